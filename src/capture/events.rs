//! From the traffic of a capture to events.

use super::reassembly::Stamp;
use super::traffic::{Traffic, TrafficSink};
use crate::audit::{Direction, Observer};
use crate::ledger::{Event, Time};

impl Stamp {
    pub(super) fn event_time(self) -> Time {
        Time::from_nanos(i64::try_from(self.time).unwrap_or(i64::MAX))
    }
}

pub(super) struct EventSink<R> {
    pub observer: Observer,
    pub record: R,
}

impl<R: FnMut(Event)> TrafficSink for EventSink<R> {
    #[inline]
    fn take(&mut self, stamp: Stamp, traffic: Traffic) {
        let (time, packet) = (stamp.event_time(), u32::try_from(stamp.number).unwrap_or(0));
        let Self { observer, record } = self;
        match traffic {
            Traffic::Frame { connection, frame, .. } => {
                if let Some(direction) = Direction::of_kind(frame.kind()) {
                    observer.frame(connection, direction, time, packet, frame, record);
                }
            }
            Traffic::Connect { connection, client, broker, from_start } => {
                observer.connect(connection, client, broker, from_start);
            }
            Traffic::Gap { connection } => observer.gap(connection, time, packet, record),
            Traffic::Disconnect { connection } => observer.disconnect(connection, time, packet, record),
            Traffic::Notice { flaw, text } => record(Event { packet, ..Event::notice(time, flaw, text) }),
        }
    }
}
