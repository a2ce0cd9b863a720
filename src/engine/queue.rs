//! A queue and its consumers: what may be asked of them. The work that follows is in `dispatch`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::backlog::Backlog;
use super::consumer::Journal;
use super::dispatch::Executor;
use super::rota::Rota;
use super::{Consumer, ConsumerKey, ConsumerSpec, Error, Reference, Sent};
use crate::ledger::{ConsumerInfo, Event, EventKind, Time};
use crate::wire::{Message, SimpleString, Value};

/// Artemis's default `max-delivery-attempts`.
const MAX_DELIVERY_ATTEMPTS: i32 = 10;

/// Properties that change who gets a message on a real broker, or when, in ways that we do not model.
const UNSUPPORTED_PROPERTIES: [(&str, &str); 4] = [
    (Message::MARKER_PROPERTY, "sending a forced-delivery marker"),
    ("_AMQ_GROUP_ID", "message groups"),
    ("_AMQ_SCHED_DELIVERY", "scheduled delivery"),
    ("_AMQ_DUPL_ID", "duplicate detection"),
];

/// Refuses a message that no queue of ours would treat as Artemis does.
pub fn check_supported(message: &Message) -> Result<(), Error> {
    if !Message::PRIORITIES.contains(&message.priority) {
        return Err(Error::BadPriority(message.priority));
    }
    let is_set = |property| message.properties.get(property).is_some_and(|value| value != Value::Null);
    match UNSUPPORTED_PROPERTIES.iter().find(|(property, _)| is_set(property)) {
        Some((property, feature)) => Err(Error::Unsupported(format!("{feature} (the property {property})"))),
        None => Ok(()),
    }
}

/// Which of a consumer's unacknowledged messages have used up a delivery attempt when they go back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retreat {
    /// None: the client may never have shown them to its application.
    Orderly,
    OldestFailed,
    /// All: the client has vanished.
    AllFailed,
}

/// The last message id given. Queues that share one never give the same id, as in one broker.
pub type MessageIds = Arc<AtomicI64>;

pub struct Queue<R> {
    pub(super) name: SimpleString,
    address: SimpleString,
    pub(super) backlog: Backlog,
    pub(super) consumers: Vec<Consumer<R>>,
    /// The slots of closed consumers, to be used again once nobody holds their keys.
    closed: VecDeque<usize>,
    pub(super) rota: Rota,
    pub(super) browsers: Vec<usize>,
    pub(super) executor: Executor,
    pub(super) journal: Journal,
    /// Acknowledged, and neither settled nor put back yet.
    uncommitted_count: usize,
    message_ids: MessageIds,
    has_had_expiring_message: bool,
    /// Milliseconds since the epoch.
    pub(super) expiry_clock: i64,
}

impl<R> Queue<R> {
    pub fn new(name: SimpleString, address: SimpleString) -> Self {
        Self {
            name,
            address,
            backlog: Backlog::default(),
            consumers: Vec::new(),
            closed: VecDeque::new(),
            rota: Rota::default(),
            browsers: Vec::new(),
            executor: Executor::default(),
            journal: Journal { time: Time::NONE, events: Vec::new(), sent: Vec::new() },
            uncommitted_count: 0,
            message_ids: MessageIds::default(),
            has_had_expiring_message: false,
            expiry_clock: 0,
        }
    }

    #[must_use]
    pub fn with_message_ids(self, message_ids: MessageIds) -> Self {
        Self { message_ids, ..self }
    }

    pub fn name(&self) -> &SimpleString {
        &self.name
    }

    pub fn address(&self) -> &SimpleString {
        &self.address
    }

    /// The messages that wait for a consumer.
    pub fn waiting_count(&self) -> usize {
        self.backlog.len()
    }

    /// As the broker counts: a message is in the queue until its acknowledgement is committed.
    pub fn message_count(&self) -> usize {
        let held: usize = self.consumers.iter().map(Consumer::unacknowledged_count).sum();
        self.waiting_count() + held + self.uncommitted_count
    }

    /// Browsers do not count, as on the broker.
    pub fn consumer_count(&self) -> usize {
        self.rota.len()
    }

    pub fn consumer(&self, key: &ConsumerKey) -> &Consumer<R> {
        &self.consumers[key.slot]
    }

    /// Sets the time that later events carry.
    pub fn set_event_time(&mut self, time: Time) {
        self.journal.time = time;
    }

    /// Sets the time, in milliseconds since the epoch, against which messages expire.
    pub fn set_expiry_clock(&mut self, now: i64) {
        self.expiry_clock = now;
    }

    /// False lets the owner save itself reading a clock.
    pub fn needs_expiry_clock(&self) -> bool {
        self.has_had_expiring_message
    }

    #[inline]
    pub fn has_outputs(&self) -> bool {
        !(self.journal.events.is_empty() && self.journal.sent.is_empty())
    }

    /// Lends out the events that consumers have forwarded, a run of one consumer's at a time, and then drops them.
    pub fn drain_events(&mut self, mut take: impl FnMut(&R, &mut [(usize, Event)])) {
        for run in self.journal.events.chunk_by_mut(|a, b| a.0 == b.0) {
            take(&self.consumers[run[0].0].recipient, run);
        }
        self.journal.events.clear();
    }

    /// The frames that consumers have sent, in wire order, each with its consumer's recipient.
    pub fn drain_sent(&mut self) -> impl Iterator<Item = (&R, Sent)> {
        self.journal.sent.drain(..).map(|(slot, sent)| (&self.consumers[slot].recipient, sent))
    }

    /// Takes a message as a client would send it, and returns its id. With no address, it gets this queue's.
    pub fn send(&mut self, message: Message) -> Result<i64, Error> {
        check_supported(&message)?;
        Ok(self.enqueue(message.with_own_size()))
    }

    /// For a message that has been checked.
    pub(super) fn enqueue(&mut self, mut message: Message) -> i64 {
        let id = self.next_message_id();
        message.id = id;
        message.address.get_or_insert_with(|| self.address.clone());
        self.has_had_expiring_message |= message.expiration != 0;
        self.backlog.push(Reference { message: Arc::new(message), delivery_count: 0 });
        self.executor.request_delivery();
        id
    }

    pub(super) fn next_message_id(&self) -> i64 {
        self.message_ids.fetch_add(1, Relaxed) + 1
    }

    pub fn add_consumer(&mut self, spec: ConsumerSpec, recipient: R) -> ConsumerKey {
        let slot = self.vacant_slot().unwrap_or(self.consumers.len());
        let mut consumer = Consumer::new(slot, spec, recipient);
        let ConsumerSpec { browse_only, pre_acknowledge, recreated, .. } = spec;
        let info =
            ConsumerInfo { queue: self.name.to_string(), browse_only, pre_acknowledge, filtered: false, recreated };
        consumer.record(|| EventKind::Open(info.clone().into()), &mut self.journal);
        let key = consumer.key.clone();
        match self.consumers.get_mut(slot) {
            Some(vacant) => *vacant = consumer,
            None => self.consumers.push(consumer),
        }
        if browse_only {
            self.browsers.push(slot);
        } else {
            self.rota.join(slot, spec.priority);
        }
        key
    }

    /// Looks at two closed consumers, so that slots are freed faster than they are used at a constant cost.
    fn vacant_slot(&mut self) -> Option<usize> {
        // Pending tasks and outputs name consumers by slot.
        if self.has_outputs() || self.pending_count() > 0 {
            return None;
        }
        for _ in 0..2 {
            let slot = self.closed.pop_front()?;
            if Arc::strong_count(&self.consumers[slot].key.token) == 1 {
                return Some(slot);
            }
            self.closed.push_back(slot);
        }
        None
    }

    /// `ServerConsumerImpl.receiveCredits`. Credit for a closed consumer is dropped.
    #[inline]
    pub fn receive_credits(&mut self, key: &ConsumerKey, credits: i32) -> Result<(), Error> {
        let consumer = &mut self.consumers[key.slot];
        if consumer.closed {
            consumer.record(|| EventKind::DroppedCredit { credits }, &mut self.journal);
            return Ok(());
        }
        let Ok(prompts) = consumer.balance.receive(credits) else {
            consumer.record(|| EventKind::FailedCredit { credits }, &mut self.journal);
            return Err(Error::CreditAfterDisable { consumer_id: consumer.spec.id, credits });
        };
        consumer.record(|| EventKind::credit(credits), &mut self.journal);
        if prompts {
            self.prompt_delivery(key);
        }
        Ok(())
    }

    /// Prompts, and then sends a marker that carries `sequence`.
    pub fn force_delivery(&mut self, key: &ConsumerKey, sequence: i64) {
        let consumer = &mut self.consumers[key.slot];
        if !consumer.closed {
            consumer.record(|| EventKind::ForceDelivery { sequence }, &mut self.journal);
            self.prompt_delivery(key);
            self.executor.request_marker(key.slot, sequence);
        }
    }

    /// Starting prompts, even a consumer that was started. A browser never stops.
    pub fn set_started(&mut self, key: &ConsumerKey, started: bool) {
        let consumer = &mut self.consumers[key.slot];
        consumer.started = started || consumer.spec.browse_only;
        consumer.record_privately(|| if started { EventKind::Start } else { EventKind::Stop }, &self.journal);
        if started {
            self.prompt_delivery(key);
        }
    }

    /// A consumer whose connection is not writable takes no new message.
    pub fn set_writable(&mut self, key: &ConsumerKey, writable: bool) {
        self.consumers[key.slot].writable = writable;
        if writable {
            self.prompt_delivery(key);
        }
    }

    /// Gives a consumer a new `burst_limit`, and prompts it if it had used up the last.
    pub fn renew_burst(&mut self, key: &ConsumerKey) {
        let consumer = &mut self.consumers[key.slot];
        if std::mem::replace(&mut consumer.burst_left, consumer.spec.burst_limit) == 0 {
            self.prompt_delivery(key);
        }
    }

    /// Takes a message from its consumer and, unless `individual`, all that were delivered before it.
    ///
    /// They go to `taken`, and from there to [`Queue::settle`] or [`Queue::put_back`]. Artemis looks for the message
    /// as it takes them, so a search that fails has taken them all.
    pub fn acknowledge(
        &mut self,
        key: &ConsumerKey,
        message_id: i64,
        individual: bool,
        taken: &mut Vec<Reference>,
    ) -> Result<(), Error> {
        let consumer = &mut self.consumers[key.slot];
        consumer.record(|| EventKind::Acknowledge { message_id, individual }, &mut self.journal);
        if consumer.spec.browse_only {
            return Ok(());
        }
        let missing = Error::NoSuchMessage { consumer_id: consumer.spec.id, message_id };
        if individual {
            taken.push(consumer.unacknowledged.remove(message_id).ok_or(missing)?);
            self.uncommitted_count += 1;
            return Ok(());
        }
        while let Some(reference) = consumer.unacknowledged.pop_oldest() {
            let found = reference.id() == message_id;
            taken.push(reference);
            self.uncommitted_count += 1;
            if found {
                return Ok(());
            }
        }
        Err(missing)
    }

    /// Commits acknowledgements.
    pub fn settle(&mut self, acknowledged: Vec<Reference>) {
        self.uncommitted_count -= acknowledged.len();
    }

    /// Undoes acknowledgements. Each message has used up a delivery attempt.
    pub fn put_back(&mut self, acknowledged: Vec<Reference>) {
        self.rollback(&[], acknowledged, Retreat::Orderly);
    }

    /// Drops a message that the client found to have expired.
    pub fn expire(&mut self, key: &ConsumerKey, message_id: i64) {
        let consumer = &mut self.consumers[key.slot];
        consumer.record(|| EventKind::Expire { message_id }, &mut self.journal);
        consumer.unacknowledged.remove(message_id);
    }

    /// Puts back what `consumers` hold and what their transaction had `acknowledged`. Refunds nothing.
    pub fn rollback(&mut self, consumers: &[ConsumerKey], mut acknowledged: Vec<Reference>, retreat: Retreat) {
        self.uncommitted_count -= acknowledged.len();
        for key in consumers {
            self.consumers[key.slot].record_privately(|| EventKind::Rollback, &self.journal);
            self.take_back(key, retreat, &mut acknowledged);
        }
        self.restore(acknowledged);
    }

    pub fn close_consumer(&mut self, key: &ConsumerKey, retreat: Retreat) {
        let consumer = &mut self.consumers[key.slot];
        if consumer.closed {
            return;
        }
        (consumer.closed, consumer.started) = (true, false);
        consumer.record(|| EventKind::Close, &mut self.journal);
        if consumer.browser.take().is_some() {
            self.browsers.retain(|&slot| slot != key.slot);
        } else {
            self.rota.leave(key.slot);
            self.executor.request_delivery();
        }
        let mut returned = Vec::new();
        self.take_back(key, retreat, &mut returned);
        self.restore(returned);
        self.closed.push_back(key.slot);
    }

    fn take_back(&mut self, key: &ConsumerKey, retreat: Retreat, returned: &mut Vec<Reference>) {
        let consumer = &mut self.consumers[key.slot];
        consumer.large = None;
        let mut held = std::mem::take(&mut consumer.unacknowledged);
        let mut failed = retreat != Retreat::Orderly;
        while let Some(mut reference) = held.pop_oldest() {
            self.count_attempts(&mut reference, -i32::from(!failed));
            returned.push(reference);
            failed = retreat == Retreat::AllFailed;
        }
    }

    /// Puts messages back in their places, but for those that have used up their delivery attempts.
    fn restore(&mut self, mut returned: Vec<Reference>) {
        returned.retain(|reference| reference.delivery_count < MAX_DELIVERY_ATTEMPTS);
        if returned.is_empty() {
            return;
        }
        self.backlog.restore(returned);
        self.executor.request_delivery();
    }
}
