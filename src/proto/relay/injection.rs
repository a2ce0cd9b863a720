//! The faults that a test has asked a relay to inject, and the packets that they are for.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::wire::{Frame, SimpleString, kind};

pub enum Replacement {
    /// It goes on the original's channel.
    Packet(Frame),
    Bytes(Bytes),
}

impl Replacement {
    pub(super) fn in_place_of(&self, original: &Frame) -> Bytes {
        match self {
            Self::Packet(frame) => frame.on_channel(original.channel()).bytes().clone(),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }
}

/// The user's code. It runs off the event loop with no lock held, and may block.
pub type Rewrite = Arc<dyn Fn(&Frame) -> Result<Replacement, Box<dyn std::error::Error + Send + Sync>> + Send + Sync>;

pub enum Action {
    Drop,
    Delay { by: Duration, overtake: bool },
    Duplicate,
    Replace(Replacement),
    Rewrite(Rewrite),
    Cut,
}

impl Action {
    fn name(&self) -> &'static str {
        match self {
            Self::Drop => "drop",
            Self::Delay { .. } => "delay",
            Self::Duplicate => "duplicate",
            Self::Replace(_) | Self::Rewrite(_) => "rewrite",
            Self::Cut => "cut",
        }
    }
}

/// What a filter can know of a packet.
pub(super) struct PacketFacts<'a> {
    pub kind: i8,
    pub connection: u64,
    pub consumer_id: Option<i64>,
    /// The queue of that consumer or, in a producer's packet, the address.
    pub queue: Option<&'a SimpleString>,
}

/// Matches the packets of one type that also agree with every field that is set.
pub struct PacketFilter {
    pub kind: i8,
    pub connection: Option<u64>,
    pub consumer_id: Option<i64>,
    pub queue: Option<SimpleString>,
    /// Which of the matches are hit, counted from 1 when the fault is set.
    pub hits: Range<u64>,
}

impl PacketFilter {
    fn matches(&self, packet: &PacketFacts<'_>) -> bool {
        self.kind == packet.kind
            && self.connection.is_none_or(|connection| connection == packet.connection)
            && self.consumer_id.is_none_or(|id| Some(id) == packet.consumer_id)
            && self.queue.as_ref().is_none_or(|queue| Some(queue) == packet.queue)
    }
}

/// Python's `Fault`.
pub struct Injection {
    pub(super) action: Action,
    filter: PacketFilter,
    matched: AtomicU64,
    fired: AtomicU64,
    cancelled: AtomicBool,
}

impl Injection {
    /// How many of the packets that it has seen matched.
    pub fn matched(&self) -> u64 {
        self.matched.load(SeqCst)
    }

    /// How many of those it hit.
    pub fn fired(&self) -> u64 {
        self.fired.load(SeqCst)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, SeqCst);
    }

    /// Such as "drop SESS_FLOWTOKEN".
    pub fn describe(&self) -> String {
        format!("{} {}", self.action.name(), kind::name(self.filter.kind))
    }

    pub(super) fn note_fired(&self) {
        self.fired.fetch_add(1, SeqCst);
    }

    fn is_spent(&self) -> bool {
        self.cancelled.load(SeqCst) || self.matched() + 1 >= self.filter.hits.end
    }

    fn count_match(&self) -> bool {
        self.filter.hits.contains(&(self.matched.fetch_add(1, SeqCst) + 1))
    }
}

/// Those that may still fire, oldest first.
#[derive(Default)]
pub struct Injections(Mutex<Vec<Arc<Injection>>>);

impl Injections {
    pub fn add(&self, filter: PacketFilter, action: Action) -> Arc<Injection> {
        let (matched, fired, cancelled) = Default::default();
        let injection = Arc::new(Injection { action, filter, matched, fired, cancelled });
        self.0.lock().push(injection.clone());
        injection
    }

    /// Spares the decoding of packets that none could match.
    pub(super) fn any_for(&self, kind: i8) -> bool {
        self.0.lock().iter().any(|injection| injection.filter.kind == kind && !injection.is_spent())
    }

    /// Counts the packet for every one that it matches, and returns the oldest that hits it.
    pub(super) fn hit(&self, packet: &PacketFacts<'_>) -> Option<Arc<Injection>> {
        let mut injections = self.0.lock();
        injections.retain(|injection| !injection.is_spent());
        let hits = injections.iter().filter(|injection| injection.filter.matches(packet) && injection.count_match());
        hits.reduce(|oldest, _| oldest).cloned()
    }
}
