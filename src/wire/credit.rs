//! The flow-credit packet, type 70.

use bytes::{Buf, BufMut};

use super::{DecodeError, HEADER_SIZE, Payload, Reader, kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FlowCredit {
    pub consumer_id: i64,
    pub credits: i32,
}

impl Payload for FlowCredit {
    const KIND: i8 = kind::SESS_FLOWTOKEN;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { consumer_id: reader.i64("consumer_id")?, credits: reader.i32("credits")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_i64(self.consumer_id);
        out.put_i32(self.credits);
    }
}

impl FlowCredit {
    /// Turns flow control off for good.
    pub const DISABLE: i32 = -1;
    /// Sets the balance to 0.
    pub const RESET: i32 = 0;
    pub const FRAME_SIZE: usize = 25;
    /// The length and the type.
    const PREFIX: [u8; 5] = [0, 0, 0, 21, Self::KIND as u8];

    /// Whether these bytes are a flow-credit frame with nothing trailing.
    #[inline]
    pub fn is_plain_frame(frame: &[u8; Self::FRAME_SIZE]) -> bool {
        frame.starts_with(&Self::PREFIX)
    }

    /// The packet in such a frame. Allocates nothing.
    #[inline]
    pub fn from_plain_frame(frame: &[u8; Self::FRAME_SIZE]) -> Self {
        let mut fields = &frame[HEADER_SIZE..];
        Self { consumer_id: fields.get_i64(), credits: fields.get_i32() }
    }

    /// The frame, without allocating.
    #[inline]
    pub fn to_plain_frame(self, channel: i64) -> [u8; Self::FRAME_SIZE] {
        let mut frame = [0; Self::FRAME_SIZE];
        let mut out = &mut frame[..];
        out.put_slice(&Self::PREFIX);
        out.put_i64(channel);
        out.put_i64(self.consumer_id);
        out.put_i32(self.credits);
        frame
    }

    /// What `toString()` gives in Artemis 2.11.0.
    pub fn java_string(self, channel: i64) -> String {
        let class = "SessionConsumerFlowCreditMessage";
        format!(
            "PACKET({class})[type={}, channelID={channel}, responseAsync=false, requiresResponse=false, \
             correlationID=-1, packetObject={class}, consumerID={}, credits={}]",
            Self::KIND,
            self.consumer_id,
            self.credits
        )
    }

    /// What `hashCode()` gives in Artemis 2.11.0 once the packet has been encoded, which adds its size.
    pub fn java_hash_code(self, channel: i64) -> i32 {
        let fold_long = |long: i64| (long ^ (long >> 32)) as i32;
        [fold_long(channel), Self::FRAME_SIZE as i32, Self::KIND.into(), fold_long(self.consumer_id), self.credits]
            .into_iter()
            .fold(1, |hash: i32, part| hash.wrapping_mul(31).wrapping_add(part))
    }
}
