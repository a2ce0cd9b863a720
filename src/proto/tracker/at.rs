//! A place in a recording.

use crate::ledger::{Balance, Event, EventKind, SessionId, Time};

/// When, and in which packet of a capture, something happened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct At {
    pub time: Time,
    pub packet: u32,
}

impl At {
    pub fn of(event: &Event) -> Self {
        Self { time: event.time, packet: event.packet }
    }

    pub fn of_session(self, session: SessionId, kind: EventKind) -> Event {
        Event { packet: self.packet, ..Event::of_session(self.time, session, kind) }
    }

    #[inline]
    pub fn of_consumer(self, session: SessionId, consumer_id: i64, balance: Option<Balance>, kind: EventKind) -> Event {
        Event { time: self.time, packet: self.packet, session, consumer_id, balance, kind }
    }
}
