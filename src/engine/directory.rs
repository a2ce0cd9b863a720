//! Queues by name and by address (`PostOfficeImpl`).

use std::collections::{BTreeMap, HashMap};

use super::Error;
use crate::wire::control::Routing;
use crate::wire::{Message, SimpleString, Value};

/// `Q` is a handle to a queue.
#[derive(Debug, Clone)]
pub struct Binding<Q> {
    pub queue: Q,
    pub address: SimpleString,
    pub routing: Routing,
}

struct Address<Q> {
    bindings: Vec<(SimpleString, Binding<Q>)>,
    anycast_turn: usize,
}

pub struct Directory<Q> {
    queues: BTreeMap<SimpleString, Binding<Q>>,
    addresses: HashMap<SimpleString, Address<Q>>,
}

impl<Q> Default for Directory<Q> {
    fn default() -> Self {
        Self { queues: BTreeMap::new(), addresses: HashMap::new() }
    }
}

impl<Q: Clone> Directory<Q> {
    pub fn bind(&mut self, name: SimpleString, binding: Binding<Q>) -> Result<(), Error> {
        if self.queues.contains_key(&name) {
            return Err(Error::QueueExists(name.to_string()));
        }
        let address = self.addresses.entry(binding.address.clone());
        let address = address.or_insert(Address { bindings: Vec::new(), anycast_turn: 0 });
        address.bindings.push((name.clone(), binding.clone()));
        self.queues.insert(name, binding);
        Ok(())
    }

    pub fn unbind(&mut self, name: &SimpleString) -> Result<Binding<Q>, Error> {
        let binding = self.queues.remove(name).ok_or_else(|| Error::NoSuchQueue(name.to_string()))?;
        if let Some(address) = self.addresses.get_mut(&binding.address) {
            address.bindings.retain(|(other, _)| other != name);
            if address.bindings.is_empty() {
                self.addresses.remove(&binding.address);
            }
        }
        Ok(binding)
    }

    /// The queue of this name, which may be fully qualified.
    pub fn find(&self, name: &SimpleString) -> Result<&Binding<Q>, Error> {
        let found = match name.split_qualified() {
            Some((address, queue)) => self.queues.get(&queue).filter(|binding| binding.address == address),
            None => self.queues.get(name),
        };
        found.ok_or_else(|| Error::NoSuchQueue(name.to_string()))
    }

    /// Every queue, by name.
    pub fn bindings(&self) -> impl Iterator<Item = (&SimpleString, &Binding<Q>)> {
        self.queues.iter()
    }

    /// The queues on an address, in order of creation.
    pub fn bindings_of(&self, address: &SimpleString) -> &[(SimpleString, Binding<Q>)] {
        self.addresses.get(address).map_or(&[], |address| &address.bindings)
    }

    /// The queues that get this message. With none, the broker drops it without a word.
    pub(super) fn route(&mut self, address: &SimpleString, message: &Message) -> Vec<Q> {
        let Some(address) = self.addresses.get_mut(address) else {
            return address
                .split_qualified()
                .and(self.find(address).ok())
                .map(|to| to.queue.clone())
                .into_iter()
                .collect();
        };
        let only = match message.properties.get("_AMQ_ROUTING_TYPE") {
            Some(Value::Byte(number)) => Routing::from_number(number),
            _ => None,
        };
        let queues = |routing| {
            let bindings = address.bindings.iter().map(|(_, binding)| binding);
            bindings.filter(move |binding| binding.routing == routing && only.is_none_or(|only| only == routing))
        };
        let turn = address.anycast_turn % queues(Routing::Anycast).count().max(1);
        let chosen = queues(Routing::Multicast).chain(queues(Routing::Anycast).nth(turn));
        let chosen = chosen.map(|binding| binding.queue.clone()).collect();
        address.anycast_turn = turn + 1;
        chosen
    }
}
