//! The ways in which a session or a queue fails a request.

use crate::wire::code;

/// Where Artemis has the same failure, the text starts with its number, so that logs can be compared.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("consumer {consumer_id} got the credit {credits} after -1 had disabled its flow control for good")]
    CreditAfterDisable { consumer_id: i64, credits: i32 },
    #[error("AMQ229017: there is no queue {0:?}")]
    NoSuchQueue(String),
    #[error("AMQ229019: the queue {0:?} already exists")]
    QueueExists(String),
    #[error("AMQ229025: the queue {0:?} cannot be deleted, because it has consumers")]
    QueueInUse(String),
    #[error("AMQ229027: consumer {consumer_id} holds no unacknowledged message {message_id}")]
    NoSuchMessage { consumer_id: i64, message_id: i64 },
    #[error("AMQ229028: this session has no consumer {0}")]
    NoSuchConsumer(i64),
    #[error("AMQ229029: the message has no address")]
    NoAddress,
    #[error("AMQ229030: a chunk came with no large message begun")]
    NoLargeMessage,
    #[error("an expiry was reported for consumer {0}, which this session does not have")]
    ExpiryWithoutConsumer(i64),
    #[error("this session already has a consumer {0}")]
    ConsumerExists(i64),
    #[error("the message's priority is {0}, and must be from 0 to 9")]
    BadPriority(i8),
    #[error("the session knows another queue by the name {0:?}")]
    OtherQueue(String),
    #[error("the session is closed")]
    SessionClosed,
    #[error("artemis-flow does not support {0}")]
    Unsupported(String),
    #[error("the commit was rolled back, because earlier {0}")]
    RolledBack(Box<Error>),
}

impl Error {
    /// The code in the exception reply.
    pub fn code(&self) -> i32 {
        match self {
            Self::CreditAfterDisable { .. } | Self::ExpiryWithoutConsumer(_) => code::GENERIC_EXCEPTION,
            Self::NoSuchQueue(_) => code::QUEUE_DOES_NOT_EXIST,
            Self::QueueExists(_) => code::QUEUE_EXISTS,
            Self::NoSuchMessage { .. }
            | Self::NoSuchConsumer(_)
            | Self::QueueInUse(_)
            | Self::OtherQueue(_)
            | Self::NoAddress
            | Self::NoLargeMessage
            | Self::ConsumerExists(_)
            | Self::BadPriority(_) => code::ILLEGAL_STATE,
            Self::SessionClosed => code::OBJECT_CLOSED,
            Self::Unsupported(_) => code::UNSUPPORTED_PACKET,
            Self::RolledBack(cause) => cause.code(),
        }
    }

    /// Whether the broker meets this as a `NullPointerException`, which its handler answers by failing the next commit.
    pub(super) fn is_unexpected(&self) -> bool {
        matches!(self, Self::CreditAfterDisable { .. } | Self::ExpiryWithoutConsumer(_))
    }
}
