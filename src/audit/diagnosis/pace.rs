//! What changed on a queue between the samples, and whether each consumer keeps its pace.

use rustc_hash::FxHashMap;

use super::{Consumer, History, Queue, Survey};

/// A consumer may be silent for this many times its mean time for a message.
const PATIENCE_FACTOR: f64 = 3.0;
/// No pace excuses a longer silence. It is also the broker's default timeout for a transaction.
const MOST_PATIENCE_SECONDS: f64 = 300.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pace {
    /// It has finished a message, or nothing shows that it has not.
    Moving,
    /// It has finished none, but has not been silent for long by its own standard.
    Undecided {
        silent: f64,
        patience: f64,
    },
    Stopped,
}

/// A queue that had messages in both samples.
pub struct Change<'a> {
    pub name: &'a str,
    pub before: &'a Queue,
    pub after: &'a Queue,
    pub now: f64,
    pub interval: f64,
    earlier: FxHashMap<(&'a str, i64), &'a Consumer>,
}

impl<'a> Change<'a> {
    pub fn of(survey: &'a Survey, name: &str) -> Option<Self> {
        let (name, after) = survey.after.queues.get_key_value(name)?;
        let before = survey.before.queues.get(name).filter(|before| before.id == after.id)?;
        let earlier = before.consumers.iter().map(|it| ((it.session.as_str(), it.id), it)).collect();
        Some(Self {
            name,
            before,
            after,
            now: survey.after.time,
            interval: survey.after.time - survey.before.time,
            earlier,
        })
    }

    pub fn rise(&self, counter: impl Fn(&Queue) -> i64) -> i64 {
        counter(self.after) - counter(self.before)
    }

    pub fn in_both(&self, test: impl Fn(&Queue) -> bool) -> bool {
        test(self.before) && test(self.after)
    }

    /// A counter that an operator has reset falls, and proves no standstill either.
    pub fn has_progress(&self) -> bool {
        self.rise(|queue| queue.acknowledged) != 0
    }

    /// The consumer as the first sample has it.
    pub fn earlier(&self, consumer: &Consumer) -> Option<&'a Consumer> {
        self.earlier.get(&(consumer.session.as_str(), consumer.id)).copied()
    }

    pub fn histories(&self, consumer: &Consumer) -> Option<(History, History)> {
        self.earlier(consumer)?.history.zip(consumer.history)
    }

    /// Whether the consumer was given a message between the samples, if that can be known.
    pub fn was_served(&self, consumer: &Consumer) -> Option<bool> {
        let left = |queue: &Queue| queue.delivering + queue.acknowledged + queue.killed;
        let served = self.histories(consumer).map(|(before, after)| after.delivered != before.delivered);
        served.or((self.rise(left) == 0).then_some(false))
    }

    /// How many acknowledgements were taken back between the samples, or 0 if a single rollback explains them.
    pub fn returned(&self) -> i64 {
        let by_consumer = |count: fn(&History) -> i64| -> i64 {
            let histories = self.after.consumers.iter().filter_map(|consumer| self.histories(consumer));
            histories.map(|(before, after)| count(&after) - count(&before)).sum()
        };
        // Acknowledgements that did not take a message out of the queue: they were rolled back, or are not committed.
        let in_vain = |queue: &Queue| Some(queue.attempts? - queue.acknowledged - queue.killed - queue.expired?);
        let (mut lately, mut ever) = match in_vain(self.before).zip(in_vain(self.after)) {
            Some((before, after)) if !self.after.settings.replaces_messages => (after - before, after),
            _ => (0, 0),
        };
        if self.after.consumers.iter().all(|consumer| consumer.history.is_some()) {
            let uncommitted =
                |queue: &Queue| queue.consumers.iter().filter_map(|it| it.history).map(|it| it.uncommitted).sum();
            (lately, ever) = (lately - self.rise(uncommitted), ever - uncommitted(self.after));
            // The attempts are read a moment after the consumers, in which a transaction that only grows has grown.
            if by_consumer(|history| history.uncommitted) > 0 && by_consumer(History::settled) == 0 {
                lately = 0;
            }
        } else if ever - lately <= self.after.delivering && self.rise(|queue| queue.delivering) > 0 {
            // An open transaction that goes on growing explains them. It has at least those of the first sample still.
            lately = 0;
        }
        // The queue counts no attempt for a paged message, or for one that AMQP releases. The consumer does.
        let expired = self.before.expired.zip(self.after.expired).map_or(0, |(before, after)| after - before);
        let given_back = if self.after.settings.non_destructive { 0 } else { by_consumer(History::settled) - expired };
        match (lately, self.rise(|queue| queue.killed)) {
            (1.., _) if ever > 1 => lately,
            _ if lately < 1 && given_back > 1 => given_back,
            (_, killed) => killed.max(0),
        }
    }

    /// For a consumer that holds messages, or has messages waiting for it.
    pub fn pace(&self, consumer: &Consumer) -> Pace {
        let Some(earlier) = self.earlier(consumer) else {
            // Consumers that come and go and never finish a message are no better than one that hangs.
            let replaces_one = self.after.consumers.iter().all(|other| self.earlier(other).is_none());
            return if replaces_one && !self.has_progress() { Pace::Stopped } else { Pace::Moving };
        };
        let untouched = self.was_served(consumer) == Some(false) && consumer.held == earlier.held;
        let Some((before, after)) = self.histories(consumer) else {
            return if untouched || !self.has_progress() { Pace::Stopped } else { Pace::Moving };
        };
        let is_moving = if self.has_progress() { before != after } else { after.settled() != before.settled() };
        if is_moving {
            return Pace::Moving;
        }
        let Some(last) = after.last_acknowledged.filter(|_| after.settled() > 0) else { return Pace::Stopped };

        // Idle time is in this mean too, so it errs on the side of patience.
        let usual = (last - consumer.created) / after.acknowledged.max(1) as f64;
        let mut silent = self.now - last;
        if consumer.held > 0 {
            // Time before its oldest message came is no silence. The broker knows only when the newest did.
            let holding = self.now - after.last_delivered.unwrap_or(0.0) + usual * (consumer.held - 1) as f64;
            silent = silent.min(holding);
        }
        let into_transaction = after.uncommitted - before.uncommitted;
        if into_transaction > 0 {
            silent = self.interval * after.uncommitted as f64 / into_transaction as f64;
        }
        // Deliveries beside a backlog need new credit, so the application is at work on a batch.
        let in_batch = into_transaction > 0 || !untouched && self.in_both(|queue| queue.waiting() > 0);
        // The broker acknowledges for these as it writes, so they work through a socket's worth of messages unseen.
        let reads_socket = consumer.held == 0 && matches!(consumer.client.protocol.as_deref(), Some("STOMP" | "MQTT"));
        let patience = if in_batch || reads_socket {
            MOST_PATIENCE_SECONDS
        } else {
            MOST_PATIENCE_SECONDS.min(PATIENCE_FACTOR * usual)
        };
        if silent < patience { Pace::Undecided { silent: silent.max(0.0), patience } } else { Pace::Stopped }
    }
}
