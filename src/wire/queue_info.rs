//! The reply to a queue query, which is also the reply to creating a consumer.

use bytes::BufMut;

use super::{DecodeError, Payload, Reader, SimpleString, Writer, kind};

/// `SESS_QUEUEQUERY_RESP_V3`. The settings that have no field here are written as a default broker has them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueueInfo {
    pub exists: bool,
    pub durable: bool,
    pub temporary: bool,
    pub consumer_count: i32,
    pub message_count: i64,
    pub filter: Option<SimpleString>,
    pub address: Option<SimpleString>,
    pub name: Option<SimpleString>,
    pub auto_create_queues: bool,
    pub auto_created: bool,
    pub anycast: bool,
    /// Replaces the window of a client that left its own at the default.
    pub default_window: Option<i32>,
}

impl QueueInfo {
    pub const DEFAULT_WINDOW: i32 = 1 << 20;

    /// An empty anycast queue on a default broker.
    pub fn new(address: SimpleString, name: SimpleString) -> Self {
        Self {
            exists: true,
            durable: false,
            temporary: false,
            consumer_count: 0,
            message_count: 0,
            filter: None,
            address: Some(address),
            name: Some(name),
            auto_create_queues: true,
            auto_created: false,
            anycast: true,
            default_window: Some(Self::DEFAULT_WINDOW),
        }
    }
}

impl Payload for QueueInfo {
    const KIND: i8 = kind::SESS_QUEUEQUERY_RESP_V3;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            exists: reader.bool("exists")?,
            durable: reader.bool("durable")?,
            temporary: reader.bool("temporary")?,
            consumer_count: reader.i32("consumer_count")?,
            message_count: reader.i64("message_count")?,
            filter: reader.nullable("filter", Reader::simple_string)?,
            address: reader.nullable("address", Reader::simple_string)?,
            name: reader.nullable("name", Reader::simple_string)?,
            auto_create_queues: reader.bool("auto_create_queues")?,
            auto_created: reader.bool("auto_created")?,
            anycast: {
                reader.bool("purge_on_no_consumers")?;
                reader.bool("routing_type")?
            },
            default_window: {
                reader.i32("max_consumers")?;
                reader.nullable("exclusive", Reader::bool)?;
                reader.nullable("last_value", Reader::bool)?;
                reader.nullable("default_window", Reader::i32)?
            },
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_bool(self.exists);
        out.put_bool(self.durable);
        out.put_bool(self.temporary);
        out.put_i32(self.consumer_count);
        out.put_i64(self.message_count);
        for text in [&self.filter, &self.address, &self.name] {
            out.put_nullable(text.as_ref(), Writer::put_simple_string);
        }
        out.put_bool(self.auto_create_queues);
        out.put_bool(self.auto_created);
        out.put_bool(false); // purge on no consumers
        out.put_u8(self.anycast.into());
        out.put_i32(-1); // max consumers
        out.put_boxed(Some(false), Writer::put_bool); // exclusive
        out.put_boxed(Some(false), Writer::put_bool); // last value
        out.put_boxed(self.default_window, BufMut::put_i32);
        out.put_nullable(None, Writer::put_simple_string); // last-value key
        out.put_boxed(Some(false), Writer::put_bool); // non-destructive
        out.put_boxed(Some(0), BufMut::put_i32); // consumers before dispatch
        out.put_boxed(Some(-1), BufMut::put_i64); // delay before dispatch
        out.put_boxed(Some(false), Writer::put_bool); // group rebalance
        out.put_boxed(Some(-1), BufMut::put_i32); // group buckets
        out.put_boxed(Some(false), Writer::put_bool); // auto-delete
        out.put_boxed(Some(0), BufMut::put_i64); // auto-delete delay
        out.put_boxed(Some(0), BufMut::put_i64); // auto-delete message count
        out.put_nullable(None, Writer::put_simple_string); // group first key
        out.put_boxed(Some(-1), BufMut::put_i64); // ring size
        out.put_boxed(Some(true), Writer::put_bool); // enabled
        out.put_boxed(Some(false), Writer::put_bool); // pause dispatch on group rebalance
        out.put_boxed(Some(false), Writer::put_bool); // managed by configuration
    }
}
