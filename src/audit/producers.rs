//! Producers' requests for credit that the broker has yet to grant.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::at::At;
use super::fault::Fault;
use crate::ledger::Time;

struct Waiting {
    since: At,
    credits: i32,
    requests: u64,
    /// Its refusal has been reported, so its wait need not be.
    refused: bool,
}

/// The requests of one session, by address.
#[derive(Default)]
pub(super) struct Requests(BTreeMap<Arc<String>, Waiting>);

impl Requests {
    pub fn ask(&mut self, at: At, address: &Arc<String>, credits: i32) {
        let first = Waiting { since: at, credits, requests: 0, refused: false };
        self.0.entry(address.clone()).or_insert(first).requests += 1;
    }

    pub fn refuse(&mut self, address: &Arc<String>) {
        if let Some(waiting) = self.0.get_mut(address) {
            waiting.refused = true;
        }
    }

    /// Ends the oldest request on this address, and gives its wait.
    pub fn grant(&mut self, at: At, address: &Arc<String>) -> Option<(At, Fault)> {
        let waiting = self.0.get_mut(address)?;
        let wait = waiting.wait(address, at.time);
        (waiting.since, waiting.requests, waiting.refused) = (at, waiting.requests - 1, false);
        if waiting.requests == 0 {
            self.0.remove(address);
        }
        wait
    }

    pub fn waits(&self, now: Time) -> impl Iterator<Item = (&Arc<String>, At, Fault)> {
        self.0
            .iter()
            .filter_map(move |(address, waiting)| waiting.wait(address, now).map(|(at, wait)| (address, at, wait)))
    }
}

impl Waiting {
    fn wait(&self, address: &Arc<String>, now: Time) -> Option<(At, Fault)> {
        let seconds = now.seconds_since(self.since.time);
        (!self.refused)
            .then(|| (self.since, Fault::ProducerWaited { address: address.clone(), credits: self.credits, seconds }))
    }
}
