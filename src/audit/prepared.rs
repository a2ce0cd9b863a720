//! XA transactions that are prepared, and wait for their transaction manager's decision.

use std::collections::BTreeMap;

use super::options::Options;
use super::pace::Pace;
use super::problem::Problem;
use super::queues::Index;
use crate::ledger::{SessionId, Time};
use crate::proto::At;

pub(super) struct Prepared {
    pub at: At,
    pub session: SessionId,
    /// How many messages it took from each consumer.
    pub taken: Vec<(Index, u64)>,
}

/// They outlive their sessions, and any connection may decide them.
#[derive(Default)]
pub(super) struct PreparedTransactions {
    waiting: BTreeMap<u32, Prepared>,
    pace: Pace,
    /// A decision may have been in it.
    last_gap: Option<Time>,
}

impl PreparedTransactions {
    pub fn prepare(&mut self, xid: u32, prepared: Prepared) {
        self.waiting.insert(xid, prepared);
    }

    /// Says whether the transaction had been prepared.
    pub fn decide(&mut self, xid: u32, now: Time) -> bool {
        self.waiting.remove(&xid).inspect(|prepared| self.pace.note(prepared.at.time, now)).is_some()
    }

    pub fn gap(&mut self, now: Time) {
        self.last_gap = Some(now);
    }

    /// One problem for each consumer whose messages such a transaction holds, or else one for its session.
    pub fn stuck(&self, now: Time, options: &Options) -> Vec<(SessionId, Option<Index>, At, Problem)> {
        let mut problems = Vec::new();
        for Prepared { at, session, taken } in self.waiting.values() {
            if self.pace.is_exceeded(at.time, now, options.grace) && self.last_gap < Some(at.time) {
                let problem = |messages| Problem::PreparedTransaction { messages, seconds: now.seconds_since(at.time) };
                problems.extend(taken.iter().map(|&(index, messages)| (*session, Some(index), *at, problem(messages))));
                problems.extend(taken.is_empty().then(|| (*session, None, *at, problem(0))));
            }
        }
        problems
    }
}
