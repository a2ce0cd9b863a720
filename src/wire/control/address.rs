//! Creating and asking about addresses.

use bytes::BufMut;

use crate::wire::{DecodeError, Frame, Payload, Reader, SimpleString, Writer, kind};

/// Whether a message goes to every queue of its address that has this routing, or to one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    Multicast = 0,
    Anycast = 1,
}

impl Routing {
    /// Any other number means that the sender left it open.
    pub fn from_number(number: i8) -> Option<Self> {
        [Self::Multicast, Self::Anycast].into_iter().find(|routing| *routing as i8 == number)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreateAddress {
    pub address: SimpleString,
    pub routings: Vec<Routing>,
    pub requires_response: bool,
}

impl CreateAddress {
    pub fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let address = reader.simple_string("address")?;
        let numbers = reader.sized_bytes("routing_types")?;
        let routings = numbers.iter().filter_map(|&number| Routing::from_number(number as i8)).collect();
        Ok(Self { address, routings, requires_response: reader.bool("requires_response")? })
    }
}

/// Java's binding query. It changes nothing and prompts nobody, so it also serves as a round trip.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AddressQuery {
    pub address: SimpleString,
}

impl Payload for AddressQuery {
    const KIND: i8 = kind::SESS_BINDINGQUERY;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { address: reader.simple_string("address")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_simple_string(&self.address);
    }
}

/// The reply to an [`AddressQuery`], with the settings of a default broker.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AddressInfo {
    pub exists: bool,
    pub queues: Vec<SimpleString>,
    pub routings: Vec<Routing>,
}

impl AddressInfo {
    /// The wire version of Artemis 2.29, from which the reply names the address's routings.
    const ROUTINGS_FROM: i32 = 135;

    pub fn to_frame(&self, channel: i64, wire_version: i32) -> Frame {
        let names_routings = wire_version >= Self::ROUTINGS_FROM;
        let kind = if names_routings { kind::SESS_BINDINGQUERY_RESP_V5 } else { kind::SESS_BINDINGQUERY_RESP_V4 };
        Frame::build(kind, channel, |out| {
            out.put_bool(self.exists);
            out.put_u32(self.queues.len() as u32);
            self.queues.iter().for_each(|queue| out.put_simple_string(queue));
            out.put_bool(true); // auto-create queues
            out.put_bool(true); // auto-create addresses
            out.put_bool(false); // purge on no consumers
            out.put_i32(-1); // max consumers
            out.put_boxed(Some(false), Writer::put_bool); // exclusive
            out.put_boxed(Some(false), Writer::put_bool); // last value
            out.put_nullable(None, Writer::put_simple_string); // last-value key
            out.put_boxed(Some(false), Writer::put_bool); // non-destructive
            out.put_boxed(Some(0), BufMut::put_i32); // consumers before dispatch
            out.put_boxed(Some(-1), BufMut::put_i64); // delay before dispatch
            if names_routings {
                out.put_bool(self.routings.contains(&Routing::Multicast));
                out.put_bool(self.routings.contains(&Routing::Anycast));
            }
        })
    }
}
