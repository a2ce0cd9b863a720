//! Compares the consumers of each queue, to find one that hogs it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::at::At;
use super::consumer::ConsumerAudit;
use super::fault::Fault;
use super::options::Options;
use crate::ledger::Time;

/// A consumer's place in the order of creation.
pub(super) type Index = usize;
/// The broker, where it is known, and the name.
type QueueKey = (Option<String>, String);

/// Reviews come this often, but only so often that they look at a few consumers for each event.
const REVIEW_INTERVAL_NANOS: i64 = 100_000_000;
const CONSUMERS_PER_EVENT: usize = 16;

#[derive(Default)]
pub(super) struct Queues {
    open: FxHashMap<QueueKey, BTreeSet<Index>>,
    open_count: usize,
    next_review: i64,
    events_since_review: usize,
}

impl Queues {
    pub fn join(&mut self, index: Index, consumer: &ConsumerAudit) {
        if let Some(key) = key(consumer) {
            self.open.entry(key).or_default().insert(index);
            self.open_count += 1;
        }
    }

    pub fn leave(&mut self, index: Index, consumer: &ConsumerAudit) {
        if let Some(key) = key(consumer)
            && let Some(members) = self.open.get_mut(&key)
        {
            members.remove(&index);
            self.open_count -= 1;
            if members.is_empty() {
                self.open.remove(&key);
            }
        }
    }

    /// Before an event, notes the hogging that has lasted for the grace period.
    #[inline]
    pub fn review(&mut self, consumers: &mut [ConsumerAudit], now: Time, options: &Options) {
        self.events_since_review += 1;
        let is_affordable = self.events_since_review * CONSUMERS_PER_EVENT >= self.open_count;
        let Some(nanos) = now.nanos().filter(|nanos| *nanos >= self.next_review && is_affordable) else { return };
        (self.next_review, self.events_since_review) = (nanos.saturating_add(REVIEW_INTERVAL_NANOS), 0);
        for (index, at, fault) in self.hogs(consumers, now, |since| options.is_overdue(since, now)) {
            consumers[index].faults.raise(at, fault);
        }
    }

    /// The consumers that hold a backlog while others idle, where both have gone on for long enough.
    #[cold]
    pub fn hogs(
        &self,
        consumers: &[ConsumerAudit],
        now: Time,
        is_long_enough: impl Fn(Time) -> bool,
    ) -> Vec<(Index, At, Fault)> {
        let mut hogs = Vec::new();
        for members in self.open.values() {
            let is_idle = |index: &&Index| consumers[**index].idle_since().is_some_and(&is_long_enough);
            let idle = members.iter().filter(is_idle).count();
            for &index in members.iter().filter(|_| idle > 0) {
                let hogging = consumers[index].hogging(idle, now).filter(|(since, _)| is_long_enough(since.time));
                hogs.extend(hogging.map(|(since, fault)| (index, since, fault)));
            }
        }
        hogs
    }
}

fn key(consumer: &ConsumerAudit) -> Option<QueueKey> {
    Some((consumer.peers.as_ref().map(|peers| peers.broker.clone()), consumer.info.as_ref()?.queue.clone()))
}
