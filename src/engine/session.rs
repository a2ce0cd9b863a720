//! A session: its consumers, on any number of queues, and its transaction (`ServerSessionImpl`).

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use super::handler::IncomingLarge;
use super::{ConsumerKey, ConsumerSpec, Directory, Error, Queue, Reference, Retreat, check_supported};
use crate::ledger::{DEFAULT_TRACE_CAPACITY, EventKind, SessionId};
use crate::wire::{FlowCredit, Message, Packet, ProducerCreditsRequest, SimpleString};

/// What a session needs from around it. It asks for one thing at a time, so a host may put each behind a lock.
pub trait Host {
    type Queue: Clone + PartialEq;
    type Recipient;

    /// Lends a queue, and afterwards sees to the work and the outputs that `act` left in it.
    fn with_queue<T>(&self, queue: &Self::Queue, act: impl FnOnce(&mut Queue<Self::Recipient>) -> T) -> T;

    /// Does now what [`Host::with_queue`] does afterwards.
    fn catch_up(&self, handle: &Self::Queue, queue: &mut Queue<Self::Recipient>);

    fn with_directory<T>(&self, act: impl FnOnce(&mut Directory<Self::Queue>) -> T) -> T;

    /// Where the outputs of a new consumer go.
    fn new_recipient(&self) -> Self::Recipient;

    /// Puts the request to its address's [`super::Gate`].
    fn request_producer_credits(&self, request: &ProducerCreditsRequest) -> Option<Packet>;

    /// Sees to it that no request still held at a gate is granted.
    fn cancel_producer_requests(&self);

    /// Records an event that no existing consumer is there to record.
    fn record(&self, consumer_id: i64, kind: EventKind);
}

#[derive(Debug, Clone)]
pub struct SessionOptions {
    pub id: SessionId,
    pub min_large_message_size: NonZeroUsize,
    pub auto_commit_sends: bool,
    pub auto_commit_acks: bool,
    pub pre_acknowledge: bool,
    /// For messages that name none.
    pub default_address: Option<SimpleString>,
    /// See [`ConsumerSpec::burst_limit`].
    pub burst_limit: usize,
    /// Of each consumer's own trace.
    pub trace_capacity: usize,
    /// Whether a wider trace wants the consumers' events too.
    pub forward_events: bool,
}

impl Default for SessionOptions {
    fn default() -> Self {
        Self {
            id: 0,
            min_large_message_size: ConsumerSpec::DEFAULT_CHUNK_SIZE,
            auto_commit_sends: true,
            auto_commit_acks: true,
            pre_acknowledge: false,
            default_address: None,
            burst_limit: usize::MAX,
            trace_capacity: DEFAULT_TRACE_CAPACITY,
            forward_events: true,
        }
    }
}

/// Where a consumer lives.
#[derive(Debug, Clone, PartialEq)]
pub struct Attachment<Q> {
    pub queue: Q,
    pub key: ConsumerKey,
}

struct Transaction<Q> {
    acknowledged: Vec<(Q, Vec<Reference>)>,
    sent: Vec<(Q, Message)>,
    /// Why the next commit will fail. Even a session that auto-commits has this.
    failure: Option<Error>,
}

impl<Q> Default for Transaction<Q> {
    fn default() -> Self {
        Self { acknowledged: Vec::new(), sent: Vec::new(), failure: None }
    }
}

/// The list that `groups` has for `queue`. A session uses few queues.
fn group_of<'a, Q: Clone + PartialEq, T>(groups: &'a mut Vec<(Q, Vec<T>)>, queue: &Q) -> &'a mut Vec<T> {
    let index = groups.iter().position(|(other, _)| other == queue).unwrap_or_else(|| {
        groups.push((queue.clone(), Vec::new()));
        groups.len() - 1
    });
    &mut groups[index].1
}

pub struct Session<H: Host> {
    pub(super) host: H,
    pub(super) options: SessionOptions,
    consumers: BTreeMap<i64, Attachment<H::Queue>>,
    transaction: Transaction<H::Queue>,
    pub(super) incoming_large: Option<IncomingLarge>,
    started: bool,
    writable: bool,
    closed: bool,
}

impl<H: Host> Session<H> {
    /// A session is stopped until [`Session::start`].
    pub fn new(host: H, options: SessionOptions) -> Self {
        Self {
            host,
            options,
            consumers: BTreeMap::new(),
            transaction: Transaction::default(),
            incoming_large: None,
            started: false,
            writable: true,
            closed: false,
        }
    }

    pub fn is_started(&self) -> bool {
        self.started
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// The open consumers, by id.
    pub fn consumers(&self) -> &BTreeMap<i64, Attachment<H::Queue>> {
        &self.consumers
    }

    pub fn check_open(&self) -> Result<(), Error> {
        if self.closed { Err(Error::SessionClosed) } else { Ok(()) }
    }

    /// Makes the next commit fail.
    pub fn mark_rollback_only(&mut self, failure: Error) {
        self.transaction.failure = Some(failure);
    }

    pub fn create_consumer(
        &mut self,
        id: i64,
        queue: &H::Queue,
        browse_only: bool,
        priority: i32,
    ) -> Result<Attachment<H::Queue>, Error> {
        self.attach(ConsumerSpec { browse_only, priority, ..ConsumerSpec::new(id) }, queue)
    }

    /// Creates a consumer, with the session's own settings in place of those in `spec`.
    pub(super) fn attach(&mut self, spec: ConsumerSpec, queue: &H::Queue) -> Result<Attachment<H::Queue>, Error> {
        let id = spec.id;
        self.check_open()?;
        if self.consumers.contains_key(&id) {
            return Err(Error::ConsumerExists(id));
        }
        let spec = ConsumerSpec {
            session: self.options.id,
            pre_acknowledge: self.options.pre_acknowledge,
            started: self.started,
            chunk_size: self.options.min_large_message_size,
            burst_limit: self.options.burst_limit,
            trace_capacity: self.options.trace_capacity,
            forward_events: self.options.forward_events,
            ..spec
        };
        let key = self.host.with_queue(queue, |queue| {
            let key = queue.add_consumer(spec, self.host.new_recipient());
            if !self.writable {
                queue.set_writable(&key, false);
            }
            key
        });
        let attachment = Attachment { queue: queue.clone(), key };
        self.consumers.insert(id, attachment.clone());
        Ok(attachment)
    }

    fn with_consumer<T>(&self, id: i64, act: impl FnOnce(&mut Queue<H::Recipient>, &ConsumerKey) -> T) -> Option<T> {
        let Attachment { queue, key } = self.consumers.get(&id)?;
        Some(self.host.with_queue(queue, |queue| act(queue, key)))
    }

    /// Each queue must hear about all of its consumers before it delivers, or the first would get everything.
    fn consumers_by_queue(&self) -> Vec<(H::Queue, Vec<ConsumerKey>)> {
        let mut groups = Vec::new();
        for Attachment { queue, key } in self.consumers.values() {
            group_of(&mut groups, queue).push(key.clone());
        }
        groups
    }

    fn for_each_consumer(&self, act: impl Fn(&mut Queue<H::Recipient>, &ConsumerKey)) {
        for (queue, keys) in self.consumers_by_queue() {
            self.host.with_queue(&queue, |queue| keys.iter().for_each(|key| act(queue, key)));
        }
    }

    /// Closing a consumer that does not exist is no error on the broker.
    pub fn close_consumer(&mut self, id: i64) {
        self.with_consumer(id, |queue, key| queue.close_consumer(key, Retreat::Orderly));
        self.consumers.remove(&id);
    }

    /// `ServerSessionImpl.receiveConsumerCredits`. Credit for an unknown consumer is dropped.
    pub fn receive_consumer_credits(&mut self, consumer_id: i64, credits: i32) -> Result<(), Error> {
        self.receive_credit_run(&[FlowCredit { consumer_id, credits }])
    }

    /// Applies credits that are all for one consumer, each in full before the next. Gives the last failure.
    pub(super) fn receive_credit_run(&mut self, run: &[FlowCredit]) -> Result<(), Error> {
        let Some(attachment) = run.first().and_then(|first| self.consumers.get(&first.consumer_id)) else {
            for &FlowCredit { consumer_id, credits } in run {
                self.host.record(consumer_id, EventKind::DroppedCredit { credits });
            }
            return Ok(());
        };
        self.host.with_queue(&attachment.queue, |queue| {
            let mut outcome = Ok(());
            for credit in run {
                if let Err(error) = queue.receive_credits(&attachment.key, credit.credits) {
                    outcome = Err(error);
                }
                if queue.pending_count() > 0 {
                    self.host.catch_up(&attachment.queue, queue);
                }
            }
            outcome
        })
    }

    pub fn force_delivery(&mut self, consumer_id: i64, sequence: i64) {
        self.with_consumer(consumer_id, |queue, key| queue.force_delivery(key, sequence));
    }

    /// Refunds nothing. A cumulative acknowledgement of an unknown message fails after taking all that the consumer
    /// holds: they go back to the queue at once if the session auto-commits, and else when its commit fails.
    pub fn acknowledge(&mut self, consumer_id: i64, message_id: i64, individual: bool) -> Result<(), Error> {
        let Some(Attachment { queue: handle, key }) = self.consumers.get(&consumer_id) else {
            self.mark_rollback_only(Error::NoSuchConsumer(consumer_id));
            return Err(Error::NoSuchConsumer(consumer_id));
        };
        if self.options.auto_commit_acks {
            return self.host.with_queue(handle, |queue| {
                let mut taken = Vec::new();
                let outcome = queue.acknowledge(key, message_id, individual, &mut taken);
                if outcome.is_ok() {
                    queue.settle(taken)
                } else {
                    queue.put_back(taken)
                }
                outcome
            });
        }
        let taken = group_of(&mut self.transaction.acknowledged, handle);
        let outcome = self.host.with_queue(handle, |queue| queue.acknowledge(key, message_id, individual, taken));
        outcome.inspect_err(|error| self.mark_rollback_only(error.clone()))
    }

    pub fn expire(&mut self, consumer_id: i64, message_id: i64) -> Result<(), Error> {
        let expired = self.with_consumer(consumer_id, |queue, key| queue.expire(key, message_id));
        expired.ok_or(Error::ExpiryWithoutConsumer(consumer_id))
    }

    /// Sends to a queue: at once if the session auto-commits its sends, and else on commit.
    pub fn send(&mut self, queue: H::Queue, message: Message) -> Result<(), Error> {
        self.check_open()?;
        check_supported(&message)?;
        self.enqueue(queue, message.with_own_size());
        Ok(())
    }

    pub(super) fn enqueue(&mut self, queue: H::Queue, message: Message) {
        if self.options.auto_commit_sends {
            self.host.with_queue(&queue, |queue| queue.enqueue(message));
        } else {
            self.transaction.sent.push((queue, message));
        }
    }

    pub fn start(&mut self) -> Result<(), Error> {
        self.set_started(true, EventKind::Start)
    }

    pub fn stop(&mut self) -> Result<(), Error> {
        self.set_started(false, EventKind::Stop)
    }

    fn set_started(&mut self, started: bool, event: EventKind) -> Result<(), Error> {
        self.check_open()?;
        self.host.record(0, event);
        self.started = started;
        self.for_each_consumer(|queue, key| queue.set_started(key, started));
        Ok(())
    }

    /// While its connection is not writable, the session's consumers take no new message.
    pub fn set_writable(&mut self, writable: bool) {
        if std::mem::replace(&mut self.writable, writable) != writable {
            self.for_each_consumer(|queue, key| queue.set_writable(key, writable));
        }
    }

    pub fn renew_bursts(&mut self) {
        self.for_each_consumer(Queue::renew_burst);
    }

    /// A commit that fails undoes the transaction, leaves unacknowledged messages where they are, and clears the failure.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.check_open()?;
        self.host.record(0, EventKind::Commit);
        let Transaction { acknowledged, sent, failure } = std::mem::take(&mut self.transaction);
        if let Some(failure) = failure {
            for (queue, returned) in acknowledged {
                self.host.with_queue(&queue, |queue| queue.put_back(returned));
            }
            return Err(Error::RolledBack(failure.into()));
        }
        for (queue, settled) in acknowledged {
            self.host.with_queue(&queue, |queue| queue.settle(settled));
        }
        let mut by_queue = Vec::new();
        sent.into_iter().for_each(|(queue, message)| group_of(&mut by_queue, &queue).push(message));
        for (queue, messages) in by_queue {
            self.host.with_queue(&queue, |queue| messages.into_iter().for_each(|message| _ = queue.enqueue(message)));
        }
        Ok(())
    }

    pub fn rollback(&mut self, last_as_delivered: bool) -> Result<(), Error> {
        self.check_open()?;
        self.host.record(0, EventKind::Rollback);
        let retreat = if last_as_delivered { Retreat::OldestFailed } else { Retreat::Orderly };
        let started = self.started;
        self.undo(|queue, keys, acknowledged| {
            queue.rollback(keys, acknowledged, retreat);
            keys.iter().filter(|_| started).for_each(|key| queue.prompt_delivery(key));
        });
        Ok(())
    }

    /// Rolls back and closes every consumer. `failed` says that the client vanished.
    pub fn close(&mut self, failed: bool) {
        if std::mem::replace(&mut self.closed, true) {
            return;
        }
        let retreat = if failed { Retreat::AllFailed } else { Retreat::Orderly };
        self.undo(|queue, keys, acknowledged| {
            queue.put_back(acknowledged);
            keys.iter().for_each(|key| queue.close_consumer(key, retreat));
        });
        self.host.cancel_producer_requests();
        self.host.record(0, EventKind::CloseSession);
        self.consumers.clear();
        (self.started, self.incoming_large) = (false, None);
    }

    /// Ends the transaction, and visits each queue once with its consumers and what had been acknowledged on it.
    fn undo(&mut self, act: impl Fn(&mut Queue<H::Recipient>, &[ConsumerKey], Vec<Reference>)) {
        let mut acknowledged = std::mem::take(&mut self.transaction).acknowledged;
        let mut consumers = self.consumers_by_queue();
        for (queue, _) in &acknowledged {
            group_of(&mut consumers, queue);
        }
        for (queue, keys) in consumers {
            let acknowledged = std::mem::take(group_of(&mut acknowledged, &queue));
            self.host.with_queue(&queue, |queue| act(queue, &keys, acknowledged));
        }
    }
}
