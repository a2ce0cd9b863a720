//! Creating, deleting and asking about queues.

use bytes::BufMut;

use super::Routing;
use crate::wire::{DecodeError, Frame, Payload, Reader, SimpleString, Writer, kind};

/// Any of the four packets that create a queue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreateQueue {
    pub address: SimpleString,
    pub name: SimpleString,
    pub filter: Option<SimpleString>,
    pub durable: bool,
    /// It ends with its session.
    pub temporary: bool,
    /// Several sessions may each create it. Unless it is durable, it ends with its last consumer.
    pub shared: bool,
    pub requires_response: bool,
    pub auto_created: bool,
    pub routing: Routing,
    /// -1 for no limit.
    pub max_consumers: i32,
    /// The names of the settings that were given and that change how a queue delivers. They are never written.
    pub special_settings: Vec<&'static str>,
}

impl CreateQueue {
    /// A plain anycast queue on the address of the same name.
    pub fn new(name: SimpleString) -> Self {
        Self {
            address: name.clone(),
            name,
            filter: None,
            durable: false,
            temporary: false,
            shared: false,
            requires_response: true,
            auto_created: false,
            routing: Routing::Anycast,
            max_consumers: -1,
            special_settings: Vec::new(),
        }
    }

    pub fn from_frame(frame: &Frame) -> Result<Self, DecodeError> {
        let reader = &mut frame.reader();
        let mut queue = Self {
            address: reader.simple_string("address")?,
            name: reader.simple_string("queue")?,
            filter: reader.nullable("filter", Reader::simple_string)?,
            durable: reader.bool("durable")?,
            shared: matches!(frame.kind(), kind::CREATE_SHARED_QUEUE | kind::CREATE_SHARED_QUEUE_V2),
            routing: Routing::Multicast,
            ..Self::new(SimpleString::default())
        };
        if frame.kind() == kind::CREATE_SHARED_QUEUE_V2 {
            queue.read_routing(reader)?;
        } else if !queue.shared {
            queue.temporary = reader.bool("temporary")?;
        }
        queue.requires_response = reader.bool("requires_response")?;
        if frame.kind() == kind::CREATE_QUEUE_V2 {
            queue.auto_created = reader.bool("auto_created")?;
            queue.read_routing(reader)?;
            queue.max_consumers = reader.i32("max_consumers")?;
            queue.special_settings.extend(reader.bool("purge")?.then_some("purge-on-no-consumers"));
        } else if frame.kind() == kind::CREATE_SHARED_QUEUE_V2 {
            queue.max_consumers = optional(reader, "max_consumers", Reader::i32)?.unwrap_or(-1);
            queue.note(reader, "purge-on-no-consumers", Reader::bool, |on| on)?;
        }
        queue.read_settings(reader)?;
        Ok(queue)
    }

    fn read_routing(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.routing = Routing::from_number(reader.i8("routing_type")?).unwrap_or(Routing::Multicast);
        Ok(())
    }

    /// Each release has added some at the end, so any of them may be missing.
    fn read_settings(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.note(reader, "exclusive", Reader::bool, |on| on)?;
        self.note(reader, "last-value", Reader::bool, |on| on)?;
        self.note(reader, "last-value-key", Reader::simple_string, |_| true)?;
        self.note(reader, "non-destructive", Reader::bool, |on| on)?;
        self.note(reader, "consumers-before-dispatch", Reader::i32, |count| count > 0)?;
        optional(reader, "delay-before-dispatch", Reader::i64)?;
        optional(reader, "group-rebalance", Reader::bool)?;
        optional(reader, "group-buckets", Reader::i32)?;
        self.note(reader, "auto-delete", Reader::bool, |on| on)?;
        optional(reader, "auto-delete-delay", Reader::i64)?;
        optional(reader, "auto-delete-message-count", Reader::i64)?;
        optional(reader, "group-first-key", Reader::simple_string)?;
        self.note(reader, "ring-size", Reader::i64, |size| size != -1)?;
        self.note(reader, "enabled", Reader::bool, |on| !on)
    }

    fn note<'a, T>(
        &mut self,
        reader: &mut Reader<'a>,
        setting: &'static str,
        read: fn(&mut Reader<'a>, &'static str) -> Result<T, DecodeError>,
        is_special: fn(T) -> bool,
    ) -> Result<(), DecodeError> {
        self.special_settings.extend(optional(reader, setting, read)?.is_some_and(is_special).then_some(setting));
        Ok(())
    }

    /// As `CREATE_QUEUE_V2`, which has no way to say `shared`.
    pub fn to_frame(&self, channel: i64) -> Frame {
        Frame::build(kind::CREATE_QUEUE_V2, channel, |out| {
            out.put_simple_string(&self.address);
            out.put_simple_string(&self.name);
            out.put_nullable(self.filter.as_ref(), Writer::put_simple_string);
            out.put_bool(self.durable);
            out.put_bool(self.temporary);
            out.put_bool(self.requires_response);
            out.put_bool(self.auto_created);
            out.put_i8(self.routing as i8);
            out.put_i32(self.max_consumers);
            out.put_bool(false); // purge on no consumers
        })
    }
}

fn optional<'a, T>(
    reader: &mut Reader<'a>,
    field: &'static str,
    read: fn(&mut Reader<'a>, &'static str) -> Result<T, DecodeError>,
) -> Result<Option<T>, DecodeError> {
    if reader.remaining() == 0 { Ok(None) } else { reader.nullable(field, read) }
}

macro_rules! queue_name_payloads {
    ($($(#[$doc:meta])* $name:ident = $kind:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct $name {
            pub name: SimpleString,
        }

        impl Payload for $name {
            const KIND: i8 = kind::$kind;

            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Ok(Self { name: reader.simple_string("queue")? })
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.put_simple_string(&self.name);
            }
        }
    )*};
}

queue_name_payloads! {
    DeleteQueue = DELETE_QUEUE,
    /// Answered with a [`QueueInfo`](crate::wire::QueueInfo).
    QueueQuery = SESS_QUEUEQUERY,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_request_survives_a_round_trip() {
        let request = CreateQueue { temporary: true, filter: Some("a = 1".into()), ..CreateQueue::new("q".into()) };
        assert_eq!(CreateQueue::from_frame(&request.to_frame(10)), Ok(request));
    }

    #[test]
    fn settings_that_change_delivery_are_named() {
        let plain = CreateQueue::new("q".into()).to_frame(10);
        let frame = Frame::build(kind::CREATE_QUEUE_V2, 10, |out| {
            out.put_slice(&plain.bytes()[crate::wire::HEADER_SIZE..]);
            out.put_boxed(Some(false), Writer::put_bool);
            out.put_boxed(Some(true), Writer::put_bool);
        });
        assert_eq!(CreateQueue::from_frame(&frame).unwrap().special_settings, ["last-value"]);
    }
}
