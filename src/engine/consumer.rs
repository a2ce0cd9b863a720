//! One consumer's state, and the frames that it sends (`ServerConsumerImpl`).

use std::num::NonZeroUsize;
use std::sync::Arc;

use bytes::Bytes;

use super::Reference;
use super::backlog::{Bookmarks, Walk};
use super::unacknowledged::Unacknowledged;
use crate::ledger::{Balance, DEFAULT_TRACE_CAPACITY, Event, EventKind, SessionId, Time, Trace};
use crate::wire::{DeliverChunk, DeliverLarge, DeliverMessage, Delivery, Message};

#[derive(Debug, Clone, Copy)]
pub struct ConsumerSpec {
    pub id: i64,
    pub session: SessionId,
    pub browse_only: bool,
    pub priority: i32,
    pub pre_acknowledge: bool,
    pub started: bool,
    /// Made by a request that wanted no reply, as the Java client's are after a reconnect. The audit allows for that.
    pub recreated: bool,
    /// The session's `min_large_message_size`.
    pub chunk_size: NonZeroUsize,
    /// It starts no new message after sending this many bytes, until its burst is renewed: a socket's buffer.
    pub burst_limit: usize,
    /// Of the consumer's own trace.
    pub trace_capacity: usize,
    /// Whether its events also go to [`super::Queue::drain_events`], for a wider trace.
    pub forward_events: bool,
}

impl ConsumerSpec {
    pub const DEFAULT_CHUNK_SIZE: NonZeroUsize = NonZeroUsize::new(102_400).unwrap();

    /// A started consumer with every default.
    pub fn new(id: i64) -> Self {
        Self {
            id,
            session: 0,
            browse_only: false,
            priority: 0,
            pre_acknowledge: false,
            started: true,
            recreated: false,
            chunk_size: Self::DEFAULT_CHUNK_SIZE,
            burst_limit: usize::MAX,
            trace_capacity: DEFAULT_TRACE_CAPACITY,
            forward_events: true,
        }
    }
}

/// Names a consumer to the queue that made it. A closed consumer can still be read for as long as a key lives.
#[derive(Debug, Clone)]
pub struct ConsumerKey {
    pub(super) slot: usize,
    pub(super) token: Arc<()>,
}

impl PartialEq for ConsumerKey {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.token, &other.token)
    }
}

/// A delivered frame, with the id that acknowledges it: a chunk does not carry one itself.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Sent {
    pub delivery: Delivery,
    pub message_id: i64,
}

/// Where consumers put what they emit, each with its slot.
pub(super) struct Journal {
    pub time: Time,
    pub events: Vec<(usize, Event)>,
    pub sent: Vec<(usize, Sent)>,
}

pub(super) struct LargeDelivery {
    pub reference: Reference,
    /// How much of the body has gone; `None` before the header has.
    pub sent: Option<usize>,
}

#[derive(Default)]
pub(super) struct Browser {
    pub bookmarks: Bookmarks,
    /// Found while the browser could not take it. It is shown next, even if it has left the queue by then.
    pub held: Option<Reference>,
}

/// `R` is the consumer's recipient: whatever the queue's owner needs in order to route its outputs.
pub struct Consumer<R> {
    pub(super) key: ConsumerKey,
    pub(super) spec: ConsumerSpec,
    pub(super) recipient: R,
    pub(super) balance: Balance,
    pub(super) started: bool,
    pub(super) writable: bool,
    pub(super) burst_left: usize,
    pub(super) closed: bool,
    pub(super) large: Option<LargeDelivery>,
    pub(super) walk: Option<Walk>,
    pub(super) browser: Option<Box<Browser>>,
    pub(super) unacknowledged: Unacknowledged,
    trace: Trace,
}

#[inline(always)]
fn event_of(spec: &ConsumerSpec, balance: Balance, kind: EventKind, time: Time) -> Event {
    Event { time, packet: 0, session: spec.session, consumer_id: spec.id, balance: Some(balance), kind }
}

impl<R> Consumer<R> {
    pub(super) fn new(slot: usize, spec: ConsumerSpec, recipient: R) -> Self {
        Self {
            key: ConsumerKey { slot, token: Arc::new(()) },
            spec,
            recipient,
            balance: Balance::default(),
            started: spec.started || spec.browse_only,
            writable: true,
            burst_left: spec.burst_limit,
            closed: false,
            large: None,
            walk: None,
            browser: spec.browse_only.then(Box::default),
            unacknowledged: Unacknowledged::default(),
            trace: Trace::new(spec.trace_capacity),
        }
    }

    pub fn spec(&self) -> &ConsumerSpec {
        &self.spec
    }

    pub fn recipient(&self) -> &R {
        &self.recipient
    }

    pub fn balance(&self) -> Balance {
        self.balance
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn unacknowledged_count(&self) -> usize {
        self.unacknowledged.len()
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Whether it would take a new message now.
    pub(super) fn is_ready(&self) -> bool {
        self.balance.allows_delivery() && self.started && self.has_room() && self.large.is_none()
    }

    pub(super) fn has_room(&self) -> bool {
        self.writable && self.burst_left > 0
    }

    /// `kind` is made once for each trace, in place, which is cheaper than a clone.
    #[inline(always)]
    pub(super) fn record(&mut self, kind: impl Fn() -> EventKind, journal: &mut Journal) {
        if self.spec.forward_events {
            let event = || event_of(&self.spec, self.balance, kind(), journal.time);
            journal.events.extend(std::iter::once_with(|| (self.key.slot, event())));
        }
        self.record_privately(kind, journal);
    }

    /// For what happens to the whole session, whose trace has it already.
    #[inline(always)]
    pub(super) fn record_privately(&mut self, kind: impl Fn() -> EventKind, journal: &Journal) {
        self.trace.record_with(|| event_of(&self.spec, self.balance, kind(), journal.time));
    }

    /// Sends a message, or only makes it the large message in progress.
    pub(super) fn begin(&mut self, reference: Reference, journal: &mut Journal) {
        if reference.message.large {
            self.large = Some(LargeDelivery { reference, sent: None });
        } else {
            let message_id = reference.id();
            let Reference { message, delivery_count } = reference;
            let packet = DeliverMessage { consumer_id: self.spec.id, message, delivery_count };
            self.send_charged(Delivery::Message(packet), message_id, journal);
        }
    }

    /// Sends one frame of the large message in progress, unless stopped or out of credit. Says whether it did.
    pub(super) fn continue_large(&mut self, journal: &mut Journal) -> bool {
        let Some(large) = self.large.as_mut().filter(|_| self.started && self.balance.allows_delivery()) else {
            return false;
        };
        let (consumer_id, message) = (self.spec.id, &large.reference.message);
        let (message_id, body_size) = (message.id, message.body.len());
        let end = large.sent.map_or(0, |start| body_size.min(start + self.spec.chunk_size.get()));
        let delivery = match large.sent.replace(end) {
            None => Delivery::Large(DeliverLarge {
                consumer_id,
                message: Arc::new(Message { body: Bytes::new(), ..Message::clone(message) }),
                body_size: body_size as i64,
                delivery_count: large.reference.delivery_count,
            }),
            Some(start) => {
                let body = message.body.slice(start..end);
                Delivery::Chunk(DeliverChunk { consumer_id, body, continues: end < body_size })
            }
        };
        if delivery.ends_message() {
            self.large = None;
        }
        self.send_charged(delivery, message_id, journal);
        true
    }

    /// A marker needs no credit and costs none.
    pub(super) fn send_marker(&mut self, marker: Message, journal: &mut Journal) {
        let message_id = marker.id;
        let packet = DeliverMessage { consumer_id: self.spec.id, message: marker.into(), delivery_count: 0 };
        self.send(Delivery::Message(packet), message_id, journal);
    }

    fn send_charged(&mut self, delivery: Delivery, message_id: i64, journal: &mut Journal) {
        self.balance.charge(delivery.size());
        self.burst_left = self.burst_left.saturating_sub(delivery.size());
        self.send(delivery, message_id, journal);
    }

    fn send(&mut self, delivery: Delivery, message_id: i64, journal: &mut Journal) {
        let kind = EventKind::delivery(&delivery, message_id);
        self.record(|| kind.clone(), journal);
        journal.sent.push((self.key.slot, Sent { delivery, message_id }));
    }
}
