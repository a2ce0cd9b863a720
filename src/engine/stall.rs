//! Why a consumer is not receiving.

use std::fmt;

use super::{ConsumerKey, Queue};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stall {
    Closed,
    Stopped,
    /// Out of credit between two frames of a large message.
    LargeMessage {
        needed: i64,
        sent: usize,
        size: usize,
    },
    NoCredit {
        needed: i64,
    },
    /// Its client is not reading from the socket.
    NotWritable,
    /// The queue holds its pending work.
    PendingWork,
    QueueEmpty,
    /// Messages wait and it could take one, but nothing has prompted it.
    NotPrompted,
}

impl Stall {
    /// The reason for a consumer that has this balance's `shortfall` and this `(sent, size)` of a large body, if those
    /// facts, which both ends of a connection know, give one.
    pub fn from_own_state(closed: bool, started: bool, shortfall: i64, large: Option<(usize, usize)>) -> Option<Self> {
        match large {
            _ if closed => Some(Self::Closed),
            _ if !started => Some(Self::Stopped),
            _ if shortfall == 0 => None,
            Some((sent, size)) => Some(Self::LargeMessage { needed: shortfall, sent, size }),
            None => Some(Self::NoCredit { needed: shortfall }),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Stopped => "stopped",
            Self::LargeMessage { .. } => "large-message",
            Self::NoCredit { .. } => "no-credit",
            Self::NotWritable => "not-writable",
            Self::PendingWork => "pending-work",
            Self::QueueEmpty => "queue-empty",
            Self::NotPrompted => "not-prompted",
        }
    }

    /// The least credit that would end this stall; 0 where credit is not the cause.
    pub fn credits_needed(self) -> i64 {
        match self {
            Self::LargeMessage { needed, .. } | Self::NoCredit { needed } => needed,
            _ => 0,
        }
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed => write!(out, "closed"),
            Self::Stopped => write!(out, "stopped: start its session"),
            Self::LargeMessage { needed, sent, size } => write!(
                out,
                "in the middle of a large message, with {sent} of {size} bytes sent: it needs {needed} more credit"
            ),
            Self::NoCredit { needed } => {
                write!(out, "no credit: the balance is {}, so it needs {needed} more", 1 - needed)
            }
            Self::NotWritable => write!(out, "not writable: its client is not reading from the socket"),
            Self::PendingWork => write!(out, "pending work: the queue is holding it until run_pending() is called"),
            Self::QueueEmpty => write!(out, "queue empty: there is nothing more for it"),
            Self::NotPrompted => write!(out, "not prompted: messages wait until something prompts delivery"),
        }
    }
}

impl<R> Queue<R> {
    pub fn why_not_receiving(&self, key: &ConsumerKey) -> Stall {
        let consumer = self.consumer(key);
        let large = consumer.large.as_ref().map(|large| (large.sent.unwrap_or(0), large.reference.message.body.len()));
        let has_messages = match &consumer.browser {
            Some(browser) => browser.held.is_some() || self.backlog.has_unbrowsed(&browser.bookmarks),
            None => self.waiting_count() > 0,
        };
        match Stall::from_own_state(consumer.closed, consumer.started, consumer.balance.shortfall(), large) {
            Some(stall) => stall,
            None if !consumer.has_room() => Stall::NotWritable,
            None if !has_messages && large.is_none() => Stall::QueueEmpty,
            None if self.pending_count() > 0 => Stall::PendingWork,
            None => Stall::NotPrompted,
        }
    }
}
