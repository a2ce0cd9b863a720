//! Creating and asking about addresses.

use bytes::BufMut;

use super::QueueSettings;
use crate::wire::{DecodeError, Frame, Payload, Reader, SimpleString, Writer, kind};

/// Whether a message goes to every queue of its address that has this routing, or to one of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    Multicast = 0,
    Anycast = 1,
}

impl Routing {
    pub const ALL: [Self; 2] = [Self::Multicast, Self::Anycast];

    /// Any other number means that the sender left it open.
    pub fn from_number(number: i8) -> Option<Self> {
        Self::ALL.into_iter().find(|routing| *routing as i8 == number)
    }

    /// A queue's routing, which is multicast if it is left open.
    pub(in crate::wire) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self::from_number(reader.i8("routing_type")?).unwrap_or(Self::Multicast))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreateAddress {
    pub address: SimpleString,
    pub routings: Vec<Routing>,
    pub requires_response: bool,
    /// It ends with its last queue.
    pub auto_created: bool,
}

impl Payload for CreateAddress {
    const KIND: i8 = kind::CREATE_ADDRESS;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let address = reader.simple_string("address")?;
        let numbers = reader.sized_bytes("routing_types")?;
        Ok(Self {
            address,
            routings: numbers.iter().filter_map(|&number| Routing::from_number(number as i8)).collect(),
            requires_response: reader.bool("requires_response")?,
            auto_created: reader.bool("auto_created")?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_simple_string(&self.address);
        out.put_sized_bytes(&self.routings.iter().map(|&routing| routing as u8).collect::<Vec<_>>());
        out.put_bool(self.requires_response);
        out.put_bool(self.auto_created);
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

/// The reply to an [`AddressQuery`]. The address's defaults for new queues are written as a default broker has them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AddressInfo {
    pub exists: bool,
    pub queues: Vec<SimpleString>,
    pub routings: Vec<Routing>,
}

impl AddressInfo {
    /// The wire version of Artemis 2.29, from which the reply names the address's routings.
    const ROUTINGS_FROM: i32 = 135;
    /// How many of the [`QueueSettings`] the reply has.
    const SETTINGS: usize = 5;

    /// Reads `SESS_BINDINGQUERY_RESP_V4`, which names no routings, or `_V5`.
    pub fn from_frame(frame: &Frame) -> Result<Self, DecodeError> {
        let reader = &mut frame.reader();
        let exists = reader.bool("exists")?;
        let queues = (0..reader.length("queues")?).map(|_| reader.simple_string("queues")).collect::<Result<_, _>>()?;
        let mut routings = Vec::new();
        if frame.kind() != kind::SESS_BINDINGQUERY_RESP_V4 {
            frame.expect_kind(kind::SESS_BINDINGQUERY_RESP_V5)?;
            reader.slice("defaults", 3 + 4)?;
            reader.nullable("exclusive", Reader::bool)?;
            QueueSettings::default().read(reader, 0..Self::SETTINGS)?;
            for routing in Routing::ALL {
                routings.extend(reader.bool("routing_types")?.then_some(routing));
            }
        }
        Ok(Self { exists, queues, routings })
    }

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
            QueueSettings::default().write(out, 0..Self::SETTINGS, true);
            if names_routings {
                Routing::ALL.iter().for_each(|routing| out.put_bool(self.routings.contains(routing)));
            }
        })
    }
}
