//! One whole frame: `i32 length`, `i8 type`, `i64 channel`, payload.

use std::fmt;

use bytes::{BufMut, Bytes};

use super::{DecodeError, FieldSpan, Packet, Problem, Reader, kind};

pub const HEADER_SIZE: usize = 13;
pub(super) const LENGTH_SIZE: usize = 4;

/// The part of a frame after its header.
pub trait Payload: Sized {
    const KIND: i8;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;

    fn write(&self, out: &mut Vec<u8>);

    fn to_frame(&self, channel: i64) -> Frame {
        Frame::build(Self::KIND, channel, |out| self.write(out))
    }
}

/// Declares a packet whose payload is its fields in order, each a number or a boolean.
macro_rules! plain_payload {
    ($(#[$doc:meta])* $name:ident = $kind:ident { $($field:ident: $type:ident / $put:ident),* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Payload for $name {
            const KIND: i8 = kind::$kind;

            fn read(_reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Ok(Self { $($field: _reader.$type(stringify!($field))?),* })
            }

            fn write(&self, _out: &mut Vec<u8>) {
                $(_out.$put(self.$field);)*
            }
        }
    };
}
pub(super) use plain_payload;

/// A frame whose header is whole and whose length is right. Its payload may still be bad.
#[derive(Clone, PartialEq, Eq)]
pub struct Frame(Bytes);

impl Frame {
    /// Takes bytes that must be exactly one frame.
    pub fn parse(bytes: Bytes, max_frame_size: usize) -> Result<Self, DecodeError> {
        let claimed = Reader::new(&bytes, 0).i32("length")?;
        let size = Self::size_from_length(claimed, max_frame_size)?;
        let given = bytes.len() - LENGTH_SIZE;
        let problem = match size.cmp(&bytes.len()) {
            std::cmp::Ordering::Equal => return Ok(Self(bytes)),
            std::cmp::Ordering::Greater => Problem::PastEnd { left: given },
            std::cmp::Ordering::Less => Problem::BytesAfterFrame { given },
        };
        Err(DecodeError::new("length", 0, claimed.into(), problem))
    }

    /// The size of the whole frame that starts with this length field.
    pub fn size_from_length(claimed: i32, max_frame_size: usize) -> Result<usize, DecodeError> {
        let least = HEADER_SIZE - LENGTH_SIZE;
        let problem = match usize::try_from(claimed) {
            Err(_) => Problem::Negative,
            Ok(len) if len < least => Problem::TooSmall { least },
            Ok(len) if len > max_frame_size => Problem::OverLimit { limit: max_frame_size },
            Ok(len) => return Ok(LENGTH_SIZE + len),
        };
        Err(DecodeError::new("length", 0, claimed.into(), problem))
    }

    pub(super) fn from_checked(bytes: Bytes) -> Self {
        Self(bytes)
    }

    pub fn build(kind: i8, channel: i64, write_payload: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut out = Vec::with_capacity(64);
        Self::append(&mut out, kind, channel, write_payload);
        Self(out.into())
    }

    /// Writes a frame at the end of `out`.
    pub fn append(out: &mut Vec<u8>, kind: i8, channel: i64, write_payload: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.put_u32(0);
        out.put_i8(kind);
        out.put_i64(channel);
        write_payload(out);
        let length = (out.len() - start - LENGTH_SIZE) as u32;
        out[start..start + LENGTH_SIZE].copy_from_slice(&length.to_be_bytes());
    }

    pub fn kind(&self) -> i8 {
        self.0[LENGTH_SIZE] as i8
    }

    pub fn channel(&self) -> i64 {
        Self::channel_of(&self.0)
    }

    /// The channel in bytes that start with a whole header.
    pub fn channel_of(frame: &[u8]) -> i64 {
        bytes::Buf::get_i64(&mut &frame[LENGTH_SIZE + 1..])
    }

    /// The same frame, byte for byte, on another channel.
    #[must_use]
    pub fn on_channel(&self, channel: i64) -> Self {
        Self::build(self.kind(), channel, |out| out.put_slice(&self.0[HEADER_SIZE..]))
    }

    /// The whole frame, length prefix included: what the broker charges.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    /// A reader at the start of the payload.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.0, HEADER_SIZE)
    }

    /// The packet in this frame. Bytes after its last field are ignored, as the broker ignores them.
    pub fn packet(&self) -> Result<Packet, DecodeError> {
        Packet::read(self.kind(), &mut self.reader())
    }

    pub fn expect_kind(&self, expected: i8) -> Result<(), DecodeError> {
        if self.kind() == expected {
            return Ok(());
        }
        Err(DecodeError::new("type", LENGTH_SIZE, self.kind().into(), Problem::WrongType { expected }))
    }

    /// The payload of a frame that must be a `P`.
    pub fn payload<P: Payload>(&self) -> Result<P, DecodeError> {
        self.expect_kind(P::KIND)?;
        P::read(&mut self.reader())
    }

    /// Every byte of the frame under the name of its field, in order. What does not decode is `trailing`.
    pub fn layout(&self) -> Vec<FieldSpan> {
        let mut spans = Vec::new();
        let mut reader = Reader::recording(&self.0, &mut spans);
        let header = reader.i32("length").and(reader.i8("type")).and(reader.i64("channel_id"));
        let _ = header.and_then(|_| Packet::read(self.kind(), &mut reader));
        let _ = reader.slice("trailing", reader.remaining());
        spans.retain(|span| span.len > 0);
        // A string's presence flag, length and text are one field to a reader.
        spans.dedup_by(|next, span| (next.name == span.name).then(|| span.len += next.len).is_some());
        spans
    }
}

// The payload may hold a password.
impl fmt::Debug for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Frame({}, channel {}, {} bytes)", kind::name(self.kind()), self.channel(), self.size())
    }
}
