//! One thing that happened to a consumer or a session. It holds no body, property or password.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Balance;
use crate::wire::{Delivery, DeliveryKind, FlowCredit};

/// Tells the sessions of one trace apart, since consumer ids are unique only within a session.
pub type SessionId = u32;

/// Nanoseconds since the epoch, or since the start of a simulation. Half the size of an `Option<i64>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    /// The in-process engine reads no clock for its events.
    pub const NONE: Self = Self(i64::MIN);

    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    pub fn nanos(self) -> Option<i64> {
        (self != Self::NONE).then_some(self.0)
    }

    pub fn seconds(self) -> Option<f64> {
        self.nanos().map(|nanos| nanos as f64 / 1e9)
    }

    pub fn seconds_since(self, earlier: Self) -> Option<f64> {
        Some(self.nanos()?.saturating_sub(earlier.nanos()?).max(0) as f64 / 1e9)
    }

    /// The time of day in UTC, to the microsecond.
    pub fn clock(self) -> String {
        let micros = self.0.div_euclid(1000).rem_euclid(86_400_000_000);
        let seconds = micros / 1_000_000;
        format!("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60, micros % 1_000_000)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub time: Time,
    /// The packet's number in its capture, from 1; 0 where there is no capture.
    pub packet: u32,
    pub session: SessionId,
    /// Means nothing unless [`EventKind::is_about_consumer`]; prefer [`Event::consumer`].
    pub consumer_id: i64,
    /// The consumer's balance after the event. `None` where it is unknown, or there is no consumer.
    pub balance: Option<Balance>,
    pub kind: EventKind,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConsumerInfo {
    pub queue: String,
    pub browse_only: bool,
    pub pre_acknowledge: bool,
    /// It has a selector, whose text is not kept.
    pub filtered: bool,
    /// It was created without asking for a reply, as the Java client does after a reconnect.
    pub recreated: bool,
}

/// Where a session on the wire runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionInfo {
    pub client: String,
    pub broker: String,
    /// It was created before the recording began.
    pub late: bool,
}

/// Something about a recording that belongs to none of its sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    LateStart,
    Gap,
    CutOff,
    BadFrame,
    OtherProtocol,
    IgnoredPacket,
}

/// The three ways in which a prompt can go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    LargeMessage,
    Browser,
    Queue,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::LargeMessage => "large-message",
            Self::Browser => "browser",
            Self::Queue => "queue",
        }
    }
}

/// The names of the variants and fields are those of the trace file, so a change needs a new version of that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum EventKind {
    Open(Arc<ConsumerInfo>),
    /// The broker refused to create the consumer that was just opened.
    OpenFailed,
    /// The address of the first message to a consumer whose creation, and so whose queue, was not seen.
    Address {
        address: Arc<String>,
    },
    Close,
    /// Any credit but 0 and -1, negative ones too.
    Grant {
        credits: i32,
    },
    Reset,
    Disable,
    /// Credit for a consumer that does not exist.
    DroppedCredit {
        credits: i32,
    },
    /// Credit after disable.
    FailedCredit {
        credits: i32,
    },
    Prompt {
        route: Route,
    },
    ForceDelivery {
        sequence: i64,
    },
    /// `id` is the message's id (for a chunk too), or a marker's sequence. `last` says that the frame ends its message.
    Delivery {
        kind: DeliveryKind,
        size: u32,
        id: i64,
        last: bool,
    },
    Acknowledge {
        message_id: i64,
        individual: bool,
    },
    /// The client said that a delivered message had expired.
    Expire {
        message_id: i64,
    },
    /// The first sight of a session on the wire.
    OpenSession(Arc<SessionInfo>),
    Start,
    Stop,
    Commit,
    Rollback,
    CloseSession,
    ProducerRequest {
        address: Arc<String>,
        credits: i32,
    },
    ProducerGrant {
        address: Arc<String>,
        credits: i32,
    },
    ProducerRefusal {
        address: Arc<String>,
        credits: i32,
    },
    /// What a tap did to the packet that comes next, such as "drop".
    Fault {
        action: Arc<String>,
    },
    /// Some of this session's traffic was not seen.
    Gap,
    /// Something to know about the recording itself. It belongs to no session.
    Notice {
        flaw: Flaw,
        text: Arc<String>,
    },
}

impl Event {
    /// An event of a session as a whole.
    pub fn of_session(time: Time, session: SessionId, kind: EventKind) -> Self {
        Self { time, packet: 0, session, consumer_id: 0, balance: None, kind }
    }

    pub fn notice(time: Time, flaw: Flaw, text: String) -> Self {
        Self::of_session(time, 0, EventKind::Notice { flaw, text: text.into() })
    }

    pub fn consumer(&self) -> Option<i64> {
        self.kind.is_about_consumer().then_some(self.consumer_id)
    }
}

impl EventKind {
    /// A credit that the broker applied.
    #[inline]
    pub fn credit(credits: i32) -> Self {
        match credits {
            FlowCredit::DISABLE => Self::Disable,
            FlowCredit::RESET => Self::Reset,
            _ => Self::Grant { credits },
        }
    }

    /// `large_message_id` names the message that a chunk belongs to, which the chunk itself does not.
    pub fn delivery(delivery: &Delivery, large_message_id: i64) -> Self {
        let id = delivery.message().map_or(large_message_id, |message| message.marker_sequence().unwrap_or(message.id));
        Self::Delivery { kind: delivery.kind(), size: delivery.size() as u32, id, last: delivery.ends_message() }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Open(_) => "open",
            Self::OpenFailed => "open-failed",
            Self::Address { .. } => "address",
            Self::Close => "close",
            Self::Grant { .. } => "grant",
            Self::Reset => "reset",
            Self::Disable => "disable",
            Self::DroppedCredit { .. } => "dropped-credit",
            Self::FailedCredit { .. } => "failed-credit",
            Self::Prompt { .. } => "prompt",
            Self::ForceDelivery { .. } => "force-delivery",
            Self::Delivery { .. } => "delivery",
            Self::Acknowledge { .. } => "acknowledge",
            Self::Expire { .. } => "expire",
            Self::OpenSession(_) => "open-session",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Commit => "commit",
            Self::Rollback => "rollback",
            Self::CloseSession => "close-session",
            Self::ProducerRequest { .. } => "producer-request",
            Self::ProducerGrant { .. } => "producer-grant",
            Self::ProducerRefusal { .. } => "producer-refusal",
            Self::Fault { .. } => "fault",
            Self::Gap => "gap",
            Self::Notice { .. } => "notice",
        }
    }

    pub fn is_about_consumer(&self) -> bool {
        !matches!(
            self,
            Self::OpenSession(_)
                | Self::Start
                | Self::Stop
                | Self::Commit
                | Self::Rollback
                | Self::CloseSession
                | Self::ProducerRequest { .. }
                | Self::ProducerGrant { .. }
                | Self::ProducerRefusal { .. }
                | Self::Fault { .. }
                | Self::Gap
                | Self::Notice { .. }
        )
    }

    /// The number in the credit packet behind this event.
    pub fn credits(&self) -> Option<i32> {
        match *self {
            Self::Reset => Some(FlowCredit::RESET),
            Self::Disable => Some(FlowCredit::DISABLE),
            Self::Grant { credits }
            | Self::DroppedCredit { credits }
            | Self::FailedCredit { credits }
            | Self::ProducerRequest { credits, .. }
            | Self::ProducerGrant { credits, .. }
            | Self::ProducerRefusal { credits, .. } => Some(credits),
            _ => None,
        }
    }

    /// The size of a delivered frame.
    pub fn size(&self) -> Option<u32> {
        match *self {
            Self::Delivery { size, .. } => Some(size),
            _ => None,
        }
    }

    pub fn message_id(&self) -> Option<i64> {
        match *self {
            Self::Delivery { kind: DeliveryKind::Marker, .. } => None,
            Self::Delivery { id, .. } => Some(id),
            Self::Acknowledge { message_id, .. } | Self::Expire { message_id } => Some(message_id),
            _ => None,
        }
    }

    /// The one word or name that qualifies this event: a prompt's route, a delivery's kind, a queue or an address.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Open(info) => Some(&info.queue),
            Self::Prompt { route } => Some(route.name()),
            Self::Delivery { kind, .. } => Some(kind.name()),
            Self::Acknowledge { individual: true, .. } => Some("individual"),
            Self::OpenSession(info) => Some(&info.client),
            Self::Notice { text, .. } => Some(text),
            Self::Address { address }
            | Self::ProducerRequest { address, .. }
            | Self::ProducerGrant { address, .. }
            | Self::ProducerRefusal { address, .. } => Some(address),
            Self::Fault { action } => Some(action),
            _ => None,
        }
    }
}
