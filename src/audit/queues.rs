//! What shows only when the consumers of a queue are compared: hogging, churn, and a client that has come back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::consumer::ConsumerAudit;
use super::options::Options;
use super::pace::Pace;
use super::problem::Problem;
use super::roster::Roster;
use super::settling::Rollbacks;
use crate::ledger::{SessionId, Time};
use crate::proto::At;

/// A consumer's place in the order of creation.
pub(super) type Index = usize;
/// The broker, where it is known, and the name.
type QueueKey = (Option<Arc<str>>, Arc<str>);

/// Reviews come this often, but only so often that they look at about one consumer for each event, beyond a few.
const REVIEW_INTERVAL_NANOS: i64 = 100_000_000;
const CONSUMERS_FOR_FREE: usize = 32;
const CONSUMERS_FOR_CHURN: u64 = 5;

/// The last consumer of a queue that had granted a window and then closed.
#[derive(Clone, Copy)]
pub(super) struct Predecessor {
    pub session: SessionId,
    pub window: i32,
}

/// The consumers of a queue that were sent several messages, took one and closed.
struct Churn {
    first: At,
    latest: Index,
    consumers: u64,
    returned: u64,
    /// Of their lives.
    pace: Pace,
}

/// What is left of a queue's closed consumers. It is small, since each temporary queue leaves one.
#[derive(Default)]
struct History {
    closed: u64,
    churn: Option<Box<Churn>>,
    /// For an application that makes a new consumer for each attempt, with the latest.
    rollbacks: Option<Box<(Rollbacks, Index)>>,
    predecessor: Option<Predecessor>,
}

impl History {
    fn habitual_churn(&self) -> Option<&Churn> {
        self.churn.as_deref().filter(|it| it.consumers >= CONSUMERS_FOR_CHURN && 2 * it.consumers > self.closed)
    }
}

#[derive(Default)]
pub(super) struct Queues {
    open: BTreeMap<QueueKey, BTreeSet<Index>>,
    histories: BTreeMap<QueueKey, History>,
    open_count: usize,
    next_review: i64,
    events_since_review: usize,
}

impl Queues {
    pub fn join(&mut self, index: Index, consumer: &ConsumerAudit) -> Option<Predecessor> {
        let key = key(consumer)?;
        let predecessor = self.histories.get(&key).and_then(|history| history.predecessor);
        self.open.entry(key).or_default().insert(index);
        self.open_count += 1;
        predecessor
    }

    pub fn leave(&mut self, index: Index, consumer: &ConsumerAudit, now: Time) {
        let Some(key) = key(consumer) else { return };
        if let Some(members) = self.open.get_mut(&key) {
            members.remove(&index);
            self.open_count -= 1;
            if members.is_empty() {
                self.open.remove(&key);
            }
        }
        if consumer.refused || !consumer.acknowledges() && consumer.refunds.window().is_none() {
            return;
        }
        let (history, settling) = (self.histories.entry(key).or_default(), &consumer.settling);
        let predecessor =
            consumer.refunds.window().map(|window| Predecessor { session: consumer.session, window: window as i32 });
        history.predecessor = predecessor.or(history.predecessor);
        history.closed += u64::from(consumer.messages > 0);
        if settling.acknowledged == 1 && consumer.messages > 1 && settling.rollbacks.is_empty() {
            let none =
                Churn { first: consumer.opened, latest: index, consumers: 0, returned: 0, pace: Pace::default() };
            let churn = history.churn.get_or_insert_with(|| none.into());
            (churn.latest, churn.consumers) = (index, churn.consumers + 1);
            churn.returned += consumer.messages - 1;
            churn.pace.note(consumer.opened.time, now);
        }
        history.rollbacks.take_if(|_| settling.settled > 0);
        if !settling.rollbacks.is_empty() {
            let (rollbacks, latest) = &mut **history.rollbacks.get_or_insert_default();
            rollbacks.extend(&settling.rollbacks);
            *latest = index;
        }
    }

    /// How many seconds this consumer may sit on its messages because that is all that its queue's consumers do.
    pub fn patience(&self, consumer: &ConsumerAudit) -> f64 {
        let history = key(consumer).and_then(|key| self.histories.get(&key));
        history.and_then(History::habitual_churn).map_or(0.0, |churn| churn.pace.patience())
    }

    /// Churn, and loops that go through many consumers. Each is pinned on the latest consumer that took part.
    pub fn habits(&self, roster: &Roster, now: Time, options: &Options) -> Vec<(Index, At, Problem)> {
        let mut found = Vec::new();
        for history in self.histories.values() {
            if let Some(&Churn { first, latest, consumers, returned, .. }) = history.habitual_churn() {
                found.push((latest, first, Problem::Churn { consumers, returned }));
            }
            if let Some((rollbacks, index)) = history.rollbacks.as_deref()
                && !roster.has(*index, "redelivery-loop")
            {
                found.extend(rollbacks.redelivery_loop(false, now, options).map(|(at, it)| (*index, at, it)));
            }
        }
        found
    }

    /// Whether it is time, before an event, to look for hogging.
    #[inline]
    pub fn is_review_due(&mut self, now: Time) -> bool {
        self.events_since_review += 1;
        let is_affordable = self.events_since_review + CONSUMERS_FOR_FREE >= self.open_count;
        let Some(nanos) = now.nanos().filter(|nanos| *nanos >= self.next_review && is_affordable) else { return false };
        (self.next_review, self.events_since_review) = (nanos.saturating_add(REVIEW_INTERVAL_NANOS), 0);
        true
    }

    /// The consumers that hold a backlog while others idle, where a smaller window would help.
    ///
    /// Both must have gone on for the grace period, unless the recording `has_ended` before the first has shown a pace.
    #[cold]
    pub fn hogs(&self, roster: &Roster, now: Time, has_ended: bool, options: &Options) -> Vec<(Index, At, Problem)> {
        let mut hogs = Vec::new();
        for members in self.open.values().filter(|members| members.len() > 1) {
            let members = || members.iter().filter_map(|index| Some((*index, roster.open(*index)?)));
            if members().any(|(_, (consumer, _))| consumer.exclusive) {
                continue;
            }
            // The priorities of the idle consumers, and of those that have been for the grace period.
            let (mut idle, mut long_idle) = (Vec::new(), Vec::new());
            for (_, (consumer, session)) in members() {
                if let Some(since) = consumer.idle_since(session) {
                    idle.push(consumer.priority());
                    long_idle.extend(options.is_overdue(since, now).then(|| consumer.priority()));
                }
            }
            idle.sort_unstable();
            long_idle.sort_unstable();
            for (index, (consumer, session)) in members().filter(|_| !idle.is_empty()) {
                let at_once = has_ended && !consumer.pace.is_known();
                let priorities = if at_once { &idle } else { &long_idle };
                let peers = priorities.len() - priorities.partition_point(|priority| *priority < consumer.priority());
                let hogging = (peers > 0).then(|| consumer.hogging(session, peers, now)).flatten();
                let hogging = hogging.filter(|(since, _)| at_once || options.is_overdue(since.time, now));
                hogs.extend(hogging.map(|(since, problem)| (index, since, problem)));
            }
        }
        hogs
    }
}

fn key(consumer: &ConsumerAudit) -> Option<QueueKey> {
    Some((consumer.names.broker.clone(), consumer.names.queue.clone()?))
}
