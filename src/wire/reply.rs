//! The broker's two general answers.

use bytes::BufMut;

use super::{DecodeError, Payload, Reader, Writer, kind};

/// The codes of Java's `ActiveMQExceptionType` that we send or look for.
pub mod code {
    pub const INTERNAL_ERROR: i32 = 0;
    pub const UNSUPPORTED_PACKET: i32 = 1;
    pub const IO_ERROR: i32 = 6;
    pub const NOT_CONNECTED: i32 = 2;
    pub const QUEUE_DOES_NOT_EXIST: i32 = 100;
    pub const QUEUE_EXISTS: i32 = 101;
    pub const OBJECT_CLOSED: i32 = 102;
    pub const INVALID_FILTER: i32 = 103;
    pub const ILLEGAL_STATE: i32 = 104;
    pub const SECURITY_EXCEPTION: i32 = 105;
    pub const ADDRESS_DOES_NOT_EXIST: i32 = 106;
    pub const INCOMPATIBLE_VERSIONS: i32 = 108;
    pub const DUPLICATE_METADATA: i32 = 114;
    pub const INVALID_TRANSIENT_QUEUE_USE: i32 = 118;
    pub const MAX_CONSUMER_LIMIT_EXCEEDED: i32 = 214;
    pub const GENERIC_EXCEPTION: i32 = 999;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct NullReply {
    pub correlation_id: Option<i64>,
}

impl Payload for NullReply {
    const KIND: i8 = kind::NULL_RESPONSE;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { correlation_id: reader.appended("correlation_id", Reader::i64)? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_appended(self.correlation_id, BufMut::put_i64);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ExceptionReply {
    pub code: i32,
    pub text: Option<String>,
    pub correlation_id: Option<i64>,
}

impl Payload for ExceptionReply {
    const KIND: i8 = kind::EXCEPTION;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            code: reader.i32("code")?,
            text: reader.nullable("text", Reader::string)?,
            correlation_id: reader.appended("correlation_id", Reader::i64)?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_i32(self.code);
        out.put_nullable(self.text.as_deref(), Writer::put_string);
        out.put_appended(self.correlation_id, BufMut::put_i64);
    }
}
