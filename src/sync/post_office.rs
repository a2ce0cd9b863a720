//! The queues and addresses that a group of sessions share.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Queue;
use super::session::Outlet;
use crate::engine::{Binding, Directory, Error, Gate, MessageIds, Pressure, Routing};
use crate::ledger::EventKind;
use crate::wire::{Packet, ProducerCreditsRequest, SimpleString};

#[derive(Clone, Default)]
pub(super) struct SharedGate(Arc<Mutex<Gate<Weak<Outlet>>>>);

impl SharedGate {
    pub fn set_pressure(&self, pressure: Option<Pressure>) {
        if let Some(pressure) = pressure {
            return self.0.lock().close(pressure);
        }
        let due = self.0.lock().open();
        for (outlet, grant) in due {
            if let Some(outlet) = outlet.upgrade().filter(|outlet| outlet.wants_producer_credits.load(Relaxed)) {
                let (address, credits) = (grant.address.to_string().into(), grant.credits);
                outlet.record(0, EventKind::ProducerGrant { address, credits });
                outlet.outbox.push_packet(grant.into());
            }
        }
    }
}

#[derive(Default)]
struct Registry {
    directory: Directory<Queue>,
    gates: HashMap<SimpleString, SharedGate>,
}

#[derive(Clone, Default)]
pub struct PostOffice {
    registry: Arc<Mutex<Registry>>,
    message_ids: MessageIds,
    timed: bool,
}

impl PostOffice {
    /// One whose queues and sessions put the wall-clock time on their events.
    pub fn timed() -> Self {
        Self { timed: true, ..Self::default() }
    }

    pub(super) fn is_timed(&self) -> bool {
        self.timed
    }

    /// `act` runs under a leaf lock: it may clone handles, and must not use them.
    pub fn with_directory<T>(&self, act: impl FnOnce(&mut Directory<Queue>) -> T) -> T {
        act(&mut self.registry.lock().directory)
    }

    pub fn create_queue(&self, name: &SimpleString, address: &SimpleString, routing: Routing) -> Result<Queue, Error> {
        let (name, address) = (name.detached(), address.detached());
        let mut registry = self.registry.lock();
        let gate = registry.gates.entry(address.clone()).or_default().clone();
        let queue = Queue::on_address(name.clone(), address.clone(), gate, self.message_ids.clone(), self.timed);
        registry.directory.bind(name, Binding { queue: queue.clone(), address, routing })?;
        Ok(queue)
    }

    /// Unbinds a queue that has no consumers. Browsers do not count, as on the broker.
    pub fn delete_queue(&self, queue: &Queue) -> Result<(), Error> {
        let name = queue.name();
        if self.find_queue(name)? != *queue {
            return Err(Error::OtherQueue(name.to_string()));
        }
        if queue.read(|queue| queue.consumer_count()) > 0 {
            return Err(Error::QueueInUse(name.to_string()));
        }
        let mut registry = self.registry.lock();
        let address = registry.directory.unbind(name)?.address;
        if registry.directory.bindings_of(&address).is_empty() {
            registry.gates.remove(&address);
        }
        queue.mark_deleted();
        Ok(())
    }

    pub fn find_queue(&self, name: &SimpleString) -> Result<Queue, Error> {
        self.with_directory(|directory| directory.find(name).map(|binding| binding.queue.clone()))
    }

    /// Lets packets find a queue that was made on its own, unless its name is taken.
    pub fn adopt(&self, queue: &Queue) {
        let address = queue.read(|state| state.address().clone());
        let mut registry = self.registry.lock();
        let binding = Binding { queue: queue.clone(), address: address.clone(), routing: Routing::Anycast };
        if registry.directory.bind(queue.name().clone(), binding).is_ok() {
            registry.gates.entry(address).or_insert_with(|| queue.gate().clone());
        }
    }

    /// Holds back producer credits on an address, which need have no queue yet, or with `None` grants those held.
    pub fn set_pressure(&self, address: &SimpleString, pressure: Option<Pressure>) {
        let gate = self.registry.lock().gates.entry(address.detached()).or_default().clone();
        gate.set_pressure(pressure);
    }

    pub(super) fn request_credits(&self, request: &ProducerCreditsRequest, from: &Arc<Outlet>) -> Option<Packet> {
        let registry = self.registry.lock();
        let of_qualified_queue = || registry.directory.find(&request.address).ok().map(|binding| binding.queue.gate());
        let gate = registry.gates.get(&request.address).or_else(of_qualified_queue).cloned().unwrap_or_default();
        drop(registry);
        gate.0.lock().request(request, Arc::downgrade(from))
    }
}
