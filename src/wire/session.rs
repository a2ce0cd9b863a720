//! Opening, starting, settling and closing a session.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use bytes::BufMut;

use super::frame::plain_payload;
use super::{DecodeError, Frame, Payload, Reader, Writer, kind};

/// Wire versions, each named for what it brought.
pub mod version {
    /// Artemis 2.7: the oldest that we speak.
    pub const OLDEST: i32 = 130;
    /// Artemis 2.18: `CREATESESSION_V2`, with a client id.
    pub const CLIENT_ID: i32 = 131;
    /// Artemis 2.21: commits carry a correlation id.
    pub const CORRELATED_COMMIT: i32 = 132;
    /// Artemis 2.28: sends name their producer.
    pub const SENDER_ID: i32 = 134;
    /// The newest that we speak.
    pub const NEWEST: i32 = 136;
}

plain_payload! { Start = SESS_START {} }
plain_payload! { Stop = SESS_STOP {} }
plain_payload! { CloseSession = SESS_CLOSE {} }
plain_payload! {
    /// With `last_as_delivered`, each consumer's oldest unacknowledged message counts as one failed attempt.
    Rollback = SESS_ROLLBACK { last_as_delivered: bool / put_bool }
}
plain_payload! { CreateSessionReply = CREATESESSION_RESP { server_version: i32 / put_i32 } }

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Commit {
    pub correlation_id: Option<i64>,
}

impl Payload for Commit {
    const KIND: i8 = kind::SESS_COMMIT;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { correlation_id: reader.appended("correlation_id", Reader::i64)? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_appended(self.correlation_id, BufMut::put_i64);
    }
}

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Password(hidden)")
    }
}

/// `CREATESESSION`, or `CREATESESSION_V2`, which only adds a client id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreateSession {
    pub name: String,
    pub channel: i64,
    pub version: i32,
    pub user: Option<String>,
    pub password: Option<Password>,
    pub min_large_message_size: i32,
    pub xa: bool,
    pub auto_commit_sends: bool,
    pub auto_commit_acks: bool,
    /// The confirmation window, -1 for none. It has nothing to do with consumer credit.
    pub confirmation_window: i32,
    pub pre_acknowledge: bool,
    pub default_address: Option<String>,
}

impl CreateSession {
    /// The channel on which sessions are created.
    pub const CHANNEL: i64 = 1;

    /// A session with no credentials, no XA and no confirmations.
    pub fn new(
        channel: i64,
        version: i32,
        min_large_message_size: i32,
        auto_commit: bool,
        pre_acknowledge: bool,
    ) -> Self {
        Self {
            // The broker keeps its sessions by name, so ours must differ from those of every other process.
            name: format!("artemis-flow-{:016x}", RandomState::new().hash_one(std::process::id())),
            channel,
            version,
            user: None,
            password: None,
            min_large_message_size,
            xa: false,
            auto_commit_sends: auto_commit,
            auto_commit_acks: auto_commit,
            confirmation_window: -1,
            pre_acknowledge,
            default_address: None,
        }
    }

    /// Reads the payload of either packet type.
    pub fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            name: reader.string("name")?,
            channel: reader.i64("session_channel_id")?,
            version: reader.i32("version")?,
            user: reader.nullable("user", Reader::string)?,
            password: reader.nullable("password", Reader::string)?.map(Password),
            min_large_message_size: reader.i32("min_large_message_size")?,
            xa: reader.bool("xa")?,
            auto_commit_sends: reader.bool("auto_commit_sends")?,
            auto_commit_acks: reader.bool("auto_commit_acks")?,
            confirmation_window: reader.i32("confirmation_window")?,
            pre_acknowledge: reader.bool("pre_acknowledge")?,
            default_address: reader.nullable("default_address", Reader::string)?,
        })
    }

    /// The older packet type, which brokers of every version take.
    pub fn to_frame(&self) -> Frame {
        Frame::build(kind::CREATESESSION, Self::CHANNEL, |out| {
            out.put_string(&self.name);
            out.put_i64(self.channel);
            out.put_i32(self.version);
            out.put_nullable(self.user.as_deref(), Writer::put_string);
            out.put_nullable(self.password.as_ref().map(|password| password.0.as_str()), Writer::put_string);
            out.put_i32(self.min_large_message_size);
            out.put_bool(self.xa);
            out.put_bool(self.auto_commit_sends);
            out.put_bool(self.auto_commit_acks);
            out.put_i32(self.confirmation_window);
            out.put_bool(self.pre_acknowledge);
            out.put_nullable(self.default_address.as_deref(), Writer::put_string);
        })
    }
}
