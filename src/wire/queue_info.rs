//! The reply to a queue query, which is also the reply to creating a consumer.

use bytes::BufMut;

use super::control::{CreateQueue, QueueSettings, Routing};
use super::{DecodeError, Payload, Reader, SimpleString, Writer, kind};

/// `SESS_QUEUEQUERY_RESP_V3`.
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
    pub purge_on_no_consumers: bool,
    pub routing: Routing,
    /// -1 for no limit.
    pub max_consumers: i32,
    pub exclusive: bool,
    /// Replaces the window of a client that left its own at the default.
    pub default_window: Option<i32>,
    pub settings: QueueSettings,
}

impl QueueInfo {
    pub const DEFAULT_WINDOW: i32 = 1 << 20;
    /// How many of the [`QueueSettings`] come before the window.
    const BEFORE_WINDOW: usize = 1;
}

/// The queue that a request has just made on a default broker.
impl From<CreateQueue> for QueueInfo {
    fn from(queue: CreateQueue) -> Self {
        Self {
            exists: true,
            durable: queue.durable,
            temporary: if queue.shared { !queue.durable } else { queue.temporary },
            consumer_count: 0,
            message_count: 0,
            filter: queue.filter,
            address: Some(queue.address),
            name: Some(queue.name),
            auto_create_queues: true,
            auto_created: queue.auto_created,
            purge_on_no_consumers: queue.purge_on_no_consumers,
            routing: queue.routing,
            max_consumers: queue.max_consumers,
            exclusive: queue.exclusive,
            default_window: Some(Self::DEFAULT_WINDOW),
            settings: queue.settings,
        }
    }
}

impl Payload for QueueInfo {
    const KIND: i8 = kind::SESS_QUEUEQUERY_RESP_V3;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let mut info = Self {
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
            purge_on_no_consumers: reader.bool("purge")?,
            routing: Routing::read(reader)?,
            max_consumers: reader.i32("max_consumers")?,
            exclusive: reader.optional("exclusive", Reader::bool)? == Some(true),
            default_window: None,
            settings: QueueSettings::default(),
        };
        info.settings.read(reader, 0..Self::BEFORE_WINDOW)?;
        info.default_window = reader.optional("default_window", Reader::i32)?;
        info.settings.read(reader, Self::BEFORE_WINDOW..QueueSettings::ALL.end)?;
        Ok(info)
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
        out.put_bool(self.purge_on_no_consumers);
        out.put_i8(self.routing as i8);
        out.put_i32(self.max_consumers);
        out.put_boxed(Some(self.exclusive), Writer::put_bool);
        self.settings.write(out, 0..Self::BEFORE_WINDOW, true);
        out.put_boxed(self.default_window, BufMut::put_i32);
        self.settings.write(out, Self::BEFORE_WINDOW..QueueSettings::ALL.end, true);
        out.put_boxed(Some(false), Writer::put_bool); // managed by configuration
    }
}
