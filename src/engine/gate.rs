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
