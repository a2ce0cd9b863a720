//! An address's answer to producers that ask for credit (`PagingStoreImpl.checkMemory`).

use crate::wire::{Packet, ProducerCredits, ProducerCreditsFail, ProducerCreditsRequest};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pressure {
    /// A full address under the `BLOCK` policy: requests get no answer yet.
    Block,
    /// A full address under the `FAIL` policy: requests are refused, and stay queued all the same.
    Refuse,
}

/// `R` is where a late grant goes.
pub struct Gate<R> {
    pressure: Option<Pressure>,
    queued: Vec<(R, ProducerCredits)>,
}

impl<R> Default for Gate<R> {
    fn default() -> Self {
        Self { pressure: None, queued: Vec::new() }
    }
}

impl<R> Gate<R> {
    pub fn close(&mut self, pressure: Pressure) {
        self.pressure = Some(pressure);
    }

    /// Frees the address, and gives the grants that are now due, oldest first.
    #[must_use]
    pub fn open(&mut self) -> Vec<(R, ProducerCredits)> {
        self.pressure = None;
        std::mem::take(&mut self.queued)
    }

    /// The answer that is due at once.
    #[must_use]
    pub fn request(&mut self, request: &ProducerCreditsRequest, recipient: R) -> Option<Packet> {
        let (credits, address) = (request.credits, request.address.clone());
        let Some(pressure) = self.pressure else { return Some(ProducerCredits { credits, address }.into()) };
        self.queued.push((recipient, ProducerCredits { credits, address: address.detached() }));
        (pressure == Pressure::Refuse).then(|| ProducerCreditsFail { credits, address }.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_address_grants_every_request_once_it_is_freed_even_a_refused_one() {
        let ask = |credits| ProducerCreditsRequest { credits, address: "a".into() };
        let grant = |credits| ProducerCredits { credits, address: "a".into() };
        let mut gate = Gate::default();
        gate.close(Pressure::Block);
        assert_eq!(gate.request(&ask(1), "blocked"), None);
        gate.close(Pressure::Refuse);
        let refusal = ProducerCreditsFail { credits: 2, address: "a".into() };
        assert_eq!(gate.request(&ask(2), "refused"), Some(refusal.into()));
        assert_eq!(gate.open(), [("blocked", grant(1)), ("refused", grant(2))]);
        assert_eq!((gate.request(&ask(3), "free"), gate.open()), (Some(grant(3).into()), vec![]));
    }
}
