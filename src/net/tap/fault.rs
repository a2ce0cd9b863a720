//! What a test has asked the tap to do, and to which packets.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};

use crate::wire::{Frame, SimpleString, kind};

/// Gives the bytes to send in a frame's place. It runs with no lock held.
pub type Rewrite = Box<dyn Fn(&Frame) -> Result<Bytes, Box<dyn std::error::Error + Send + Sync>> + Send + Sync>;

pub enum Action {
    Drop,
    Delay { by: Duration, overtake: bool },
    Duplicate,
    Rewrite(Rewrite),
    Cut,
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Drop => "drop",
            Self::Delay { .. } => "delay",
            Self::Duplicate => "duplicate",
            Self::Rewrite(_) => "rewrite",
            Self::Cut => "cut",
        }
    }
}

/// What a fault can know of a packet.
pub struct Sighting<'a> {
    pub kind: i8,
    pub connection: u64,
    pub consumer_id: Option<i64>,
    /// The queue of that consumer or, in a producer's packet, the address.
    pub queue: Option<&'a SimpleString>,
}

/// Matches the packets of one type that also agree with every field that is set.
pub struct Selector {
    pub kind: i8,
    pub connection: Option<u64>,
    pub consumer_id: Option<i64>,
    pub queue: Option<SimpleString>,
    /// Which of the matches are hit, counted from 1 when the fault is set.
    pub hits: Range<u64>,
}

impl Selector {
    fn matches(&self, packet: &Sighting<'_>) -> bool {
        self.kind == packet.kind
            && self.connection.is_none_or(|connection| connection == packet.connection)
            && self.consumer_id.is_none_or(|id| Some(id) == packet.consumer_id)
            && self.queue.as_ref().is_none_or(|queue| Some(queue) == packet.queue)
    }
}

#[derive(Default)]
struct Progress {
    matched: u64,
    fired: u64,
    cancelled: bool,
}

pub struct Fault {
    pub(super) action: Action,
    selector: Selector,
    progress: Mutex<Progress>,
    fired: Condvar,
}

impl Fault {
    /// How many of the packets that it has seen matched, and how many of those it hit.
    pub fn matched_and_fired(&self) -> (u64, u64) {
        let progress = self.progress.lock();
        (progress.matched, progress.fired)
    }

    /// Whether it has hit `count` packets by the deadline.
    pub fn wait(&self, count: u64, deadline: Instant) -> bool {
        let mut progress = self.progress.lock();
        self.fired.wait_while_until(&mut progress, |progress| progress.fired < count, deadline);
        progress.fired >= count
    }

    pub fn cancel(&self) {
        self.progress.lock().cancelled = true;
    }

    /// Such as "drop SESS_FLOWTOKEN".
    pub fn describe(&self) -> String {
        format!("{} {}", self.action.name(), kind::name(self.selector.kind))
    }

    pub(super) fn note_fired(&self) {
        self.progress.lock().fired += 1;
        self.fired.notify_all();
    }

    fn is_spent(&self) -> bool {
        let progress = self.progress.lock();
        progress.cancelled || progress.matched + 1 >= self.selector.hits.end
    }

    fn count_match(&self) -> bool {
        let mut progress = self.progress.lock();
        progress.matched += 1;
        self.selector.hits.contains(&progress.matched)
    }
}

/// The faults that may still fire, oldest first.
#[derive(Default)]
pub struct Faults(Mutex<Vec<Arc<Fault>>>);

impl Faults {
    pub fn add(&self, selector: Selector, action: Action) -> Arc<Fault> {
        let fault = Arc::new(Fault { action, selector, progress: Mutex::default(), fired: Condvar::new() });
        self.0.lock().push(fault.clone());
        fault
    }

    /// Spares the decoding of packets that no fault could match.
    pub fn any_for(&self, kind: i8) -> bool {
        self.0.lock().iter().any(|fault| fault.selector.kind == kind)
    }

    /// Counts the packet for every fault that it matches, and returns the oldest that hits it.
    pub fn hit(&self, packet: &Sighting<'_>) -> Option<Arc<Fault>> {
        let mut faults = self.0.lock();
        let spent: Vec<_> = faults.extract_if(.., |fault| fault.is_spent()).collect();
        let hits = faults.iter().filter(|fault| fault.selector.matches(packet) && fault.count_match());
        let oldest = hits.reduce(|oldest, _| oldest).cloned();
        // A rewrite holds the caller's code, which must not be dropped under the lock.
        drop(faults);
        drop(spent);
        oldest
    }
}
