//! Delivered frames, joined into the messages that an application would get.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{DeliverLarge, Delivery, MAX_BODY_SIZE, Message};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssemblyError {
    #[error("a chunk for consumer {0} has no header before it; give every frame from the header on")]
    NoHeader(i64),
    #[error(
        "the large message of consumer {consumer} has {received} of its {size} bytes; give every one of its frames"
    )]
    WrongSize { consumer: i64, received: usize, size: i64 },
    #[error("a large message has {0} bytes; the limit is {MAX_BODY_SIZE}")]
    TooLong(i64),
}

/// Takes frames in the order of the wire. Those of different consumers may be mixed.
#[derive(Default)]
pub struct Assembly {
    /// By channel and consumer.
    unfinished: BTreeMap<(i64, i64), Unfinished>,
    whole: Vec<Arc<Message>>,
}

struct Unfinished {
    header: DeliverLarge,
    body: Vec<u8>,
}

impl Unfinished {
    fn wrong_size(&self) -> AssemblyError {
        let (consumer, size) = (self.header.consumer_id, self.header.body_size);
        AssemblyError::WrongSize { consumer, received: self.body.len(), size }
    }
}

impl Assembly {
    pub fn push(&mut self, channel: i64, delivery: Delivery) -> Result<(), AssemblyError> {
        let key = (channel, delivery.consumer_id());
        // A message that starts before the last one has ended follows a rollback, which took the last one back.
        match delivery {
            Delivery::Message(packet) if packet.message.marker_sequence().is_some() => {}
            Delivery::Message(packet) => {
                self.unfinished.remove(&key);
                self.whole.push(packet.message);
            }
            Delivery::Large(header) if header.body_size > MAX_BODY_SIZE as i64 => {
                return Err(AssemblyError::TooLong(header.body_size));
            }
            Delivery::Large(header) => drop(self.unfinished.insert(key, Unfinished { header, body: Vec::new() })),
            Delivery::Chunk(chunk) => {
                let mut large = self.unfinished.remove(&key).ok_or(AssemblyError::NoHeader(chunk.consumer_id))?;
                large.body.extend_from_slice(&chunk.body);
                let missing = large.header.body_size.saturating_sub(large.body.len() as i64);
                match (chunk.continues, missing) {
                    (true, 0..) => drop(self.unfinished.insert(key, large)),
                    (false, 0) => {
                        let headers = Arc::unwrap_or_clone(large.header.message);
                        self.whole.push(Message { body: large.body.into(), ..headers }.into());
                    }
                    _ => return Err(large.wrong_size()),
                }
            }
        }
        Ok(())
    }

    /// The messages, in the order in which they ended.
    pub fn finish(self) -> Result<Vec<Arc<Message>>, AssemblyError> {
        self.unfinished.values().next().map_or(Ok(self.whole), |large| Err(large.wrong_size()))
    }
}
