//! Queues by name and by address (`PostOfficeImpl`).

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use super::Error;
use crate::wire::{Message, SimpleString, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    /// Each of the address's multicast queues gets every message.
    Multicast,
    /// The address's anycast queues take turns.
    Anycast,
}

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

/// Splits a fully qualified name, `address::queue`.
fn split_qualified(name: &SimpleString) -> Option<(SimpleString, SimpleString)> {
    let bytes = name.as_utf16le();
    let at = 2 * bytes.windows(4).step_by(2).position(|pair| pair == b":\0:\0")?;
    let part = |bytes| SimpleString::from_utf16le(Bytes::copy_from_slice(bytes));
    Some((part(&bytes[..at]), part(&bytes[at + 4..])))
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
        let found = match split_qualified(name) {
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
            return split_qualified(address)
                .and(self.find(address).ok())
                .map(|to| to.queue.clone())
                .into_iter()
                .collect();
        };
        let only = match message.properties.get("_AMQ_ROUTING_TYPE") {
            Some(Value::Byte(0)) => Some(Routing::Multicast),
            Some(Value::Byte(1)) => Some(Routing::Anycast),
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
