//! The three frames in which a broker delivers.

use std::sync::Arc;

use bytes::{BufMut, Bytes};
use serde::{Deserialize, Serialize};

use super::{DecodeError, Frame, HEADER_SIZE, Message, Packet, Payload, Reader, Writer, kind};

/// A whole message, or the marker that answers a force delivery.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeliverMessage {
    pub consumer_id: i64,
    pub message: Arc<Message>,
    pub delivery_count: i32,
}

impl DeliverMessage {
    /// The size of the frame that would deliver a message.
    pub fn size_of(message: &Message) -> usize {
        HEADER_SIZE + message.size() + 8 + 4
    }
}

impl Payload for DeliverMessage {
    const KIND: i8 = kind::SESS_RECEIVE_MSG;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let message = Message::read(reader)?.into();
        Ok(Self { message, consumer_id: reader.i64("consumer_id")?, delivery_count: reader.i32("delivery_count")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.message.write(out);
        out.put_i64(self.consumer_id);
        out.put_i32(self.delivery_count);
    }
}

/// The header of a large message. `message` has no body; that follows in [`DeliverChunk`]s.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeliverLarge {
    pub consumer_id: i64,
    pub message: Arc<Message>,
    pub body_size: i64,
    pub delivery_count: i32,
}

impl Payload for DeliverLarge {
    const KIND: i8 = kind::SESS_RECEIVE_LARGE_MSG;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            consumer_id: reader.i64("consumer_id")?,
            delivery_count: reader.i32("delivery_count")?,
            body_size: reader.i64("body_size")?,
            message: Message::read_large_header(reader)?.into(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_i64(self.consumer_id);
        out.put_i32(self.delivery_count);
        out.put_i64(self.body_size);
        self.message.write_headers(out);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DeliverChunk {
    pub consumer_id: i64,
    pub body: Bytes,
    pub continues: bool,
}

impl Payload for DeliverChunk {
    const KIND: i8 = kind::SESS_RECEIVE_CONTINUATION;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let (body, continues) = (reader.sized_bytes("body")?, reader.bool("continues")?);
        Ok(Self { body, continues, consumer_id: reader.i64("consumer_id")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_sized_bytes(&self.body);
        out.put_bool(self.continues);
        out.put_i64(self.consumer_id);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeliveryKind {
    Message,
    /// The header of a large message.
    Large,
    Chunk,
    Marker,
}

impl DeliveryKind {
    pub const ALL: [Self; 4] = [Self::Message, Self::Large, Self::Chunk, Self::Marker];

    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Large => "large",
            Self::Chunk => "chunk",
            Self::Marker => "marker",
        }
    }
}

/// Any of the three frames.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Delivery {
    Message(DeliverMessage),
    Large(DeliverLarge),
    Chunk(DeliverChunk),
}

impl Delivery {
    pub fn consumer_id(&self) -> i64 {
        match self {
            Self::Message(packet) => packet.consumer_id,
            Self::Large(packet) => packet.consumer_id,
            Self::Chunk(packet) => packet.consumer_id,
        }
    }

    pub fn kind(&self) -> DeliveryKind {
        match self {
            Self::Message(packet) if packet.message.marker_sequence().is_some() => DeliveryKind::Marker,
            Self::Message(_) => DeliveryKind::Message,
            Self::Large(_) => DeliveryKind::Large,
            Self::Chunk(_) => DeliveryKind::Chunk,
        }
    }

    /// The size of the frame, length prefix included, worked out without encoding it.
    pub fn size(&self) -> usize {
        match self {
            Self::Message(packet) => DeliverMessage::size_of(&packet.message),
            Self::Large(packet) => HEADER_SIZE + 8 + 4 + 8 + packet.message.headers_size(),
            Self::Chunk(packet) => HEADER_SIZE + 4 + packet.body.len() + 1 + 8,
        }
    }

    /// The message, or a large one's headers. A chunk has none.
    pub fn message(&self) -> Option<&Arc<Message>> {
        match self {
            Self::Message(packet) => Some(&packet.message),
            Self::Large(packet) => Some(&packet.message),
            Self::Chunk(_) => None,
        }
    }

    /// Whether this frame is the last of its message.
    pub fn ends_message(&self) -> bool {
        match self {
            Self::Message(_) => true,
            Self::Large(_) => false,
            Self::Chunk(packet) => !packet.continues,
        }
    }

    /// Writes the frame at the end of `out`.
    pub fn append_to(&self, out: &mut Vec<u8>, channel: i64) {
        match self {
            Self::Message(packet) => Frame::append(out, DeliverMessage::KIND, channel, |out| packet.write(out)),
            Self::Large(packet) => Frame::append(out, DeliverLarge::KIND, channel, |out| packet.write(out)),
            Self::Chunk(packet) => Frame::append(out, DeliverChunk::KIND, channel, |out| packet.write(out)),
        }
    }
}

impl From<Delivery> for Packet {
    fn from(delivery: Delivery) -> Self {
        match delivery {
            Delivery::Message(packet) => packet.into(),
            Delivery::Large(packet) => packet.into(),
            Delivery::Chunk(packet) => packet.into(),
        }
    }
}

impl TryFrom<Packet> for Delivery {
    /// Any other packet is handed back.
    type Error = Packet;

    fn try_from(packet: Packet) -> Result<Self, Packet> {
        match packet {
            Packet::DeliverMessage(packet) => Ok(Self::Message(packet)),
            Packet::DeliverLarge(packet) => Ok(Self::Large(packet)),
            Packet::DeliverChunk(packet) => Ok(Self::Chunk(packet)),
            other => Err(other),
        }
    }
}
