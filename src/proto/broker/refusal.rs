//! Why the broker fails a request, and how the client hears of it.

use crate::engine::Error;
use crate::wire::version::{NEWEST, OLDEST};
use crate::wire::{ExceptionReply, Frame, Payload, code, kind};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("AMQ229035: the {key:?} {value:?} is already in use")]
    DuplicateMetadata { key: String, value: String },
    #[error("artemis-flow speaks wire versions {OLDEST} to {NEWEST}, and not {0}")]
    WireVersion(i32),
    #[error("the session cannot be created: {0}")]
    BadSession(&'static str),
}

impl Refusal {
    pub fn unsupported(feature: impl Into<String>) -> Self {
        Error::Unsupported(feature.into()).into()
    }

    pub fn code(&self) -> i32 {
        match self {
            Self::Engine(error) => error.code(),
            Self::BadSession(_) => code::ILLEGAL_STATE,
            Self::DuplicateMetadata { .. } => code::DUPLICATE_METADATA,
            Self::WireVersion(_) => code::INCOMPATIBLE_VERSIONS,
        }
    }
}

/// The refusal of a packet that belongs to a feature which the broker lacks.
pub fn refuse_packet(packet_kind: i8) -> Option<Refusal> {
    use kind::*;
    let feature = match packet_kind {
        SESS_XA_FAILED | SESS_XA_START..=SESS_XA_GET_TIMEOUT_RESP => "XA transactions",
        REPLICATION_RESPONSE..=REPLICATION_SYNC_FILE | REPLICATION_START_FINISH_SYNC | BACKUP_REGISTRATION => {
            "persistence or its replication"
        }
        CLUSTER_CONNECT | NODE_ANNOUNCE | BACKUP_REQUEST | QUORUM_VOTE | SCALEDOWN_ANNOUNCEMENT => "clustering",
        FEDERATION_DOWNSTREAM_CONNECT => "federation",
        _ => return None,
    };
    Some(Refusal::unsupported(format!("{feature} (the packet {})", name(packet_kind))))
}

pub fn exception(refusal: &Refusal, correlation_id: Option<i64>, channel: i64) -> Frame {
    ExceptionReply { code: refusal.code(), text: Some(refusal.to_string()), correlation_id }.to_frame(channel)
}
