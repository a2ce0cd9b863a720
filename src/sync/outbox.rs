//! What a session has sent and nobody has taken yet.

use std::sync::OnceLock;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use crate::engine::Sent;
use crate::wire::Packet;

/// Called when something enters an outbox, possibly under a queue's lock: it may only signal another thread.
pub type Waker = Box<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct Lane {
    sent: Vec<Sent>,
    /// Each delivery's place in the session's wire order.
    places: Vec<u64>,
}

#[derive(Default)]
struct Contents {
    /// A lane for each consumer that has something, so that taking one's deliveries does not touch the others'.
    lanes: FxHashMap<u64, Lane>,
    next_place: u64,
    next_lane: u64,
    packets: Vec<Packet>,
}

impl Contents {
    fn count(&self, lane: Option<u64>) -> usize {
        match lane {
            Some(lane) => self.lanes.get(&lane).map_or(0, |lane| lane.sent.len()),
            None => self.lanes.values().map(|lane| lane.sent.len()).sum(),
        }
    }

    fn take(&mut self, lane: Option<u64>) -> Vec<Sent> {
        let only_lane = || self.lanes.keys().next().copied().filter(|_| self.lanes.len() == 1);
        if let Some(lane) = lane.or_else(only_lane) {
            return self.lanes.remove(&lane).map_or_else(Vec::new, |lane| lane.sent);
        }
        let mut all: Vec<_> = self.lanes.drain().flat_map(|(_, lane)| lane.places.into_iter().zip(lane.sent)).collect();
        all.sort_by_key(|(place, _)| *place);
        all.into_iter().map(|(_, sent)| sent).collect()
    }
}

/// In its methods, a `lane` is one consumer's, and `None` means the whole session's.
#[derive(Default)]
pub struct Outbox {
    contents: Mutex<Contents>,
    changed: Condvar,
    waker: OnceLock<Waker>,
}

impl Outbox {
    /// Only the first waker counts.
    pub fn set_waker(&self, waker: Waker) {
        let _ = self.waker.set(waker);
    }

    /// Whether a connection takes the deliveries, so that nobody else may.
    pub fn has_waker(&self) -> bool {
        self.waker.get().is_some()
    }

    /// A lane that no other consumer has had, even one with the same id.
    pub fn new_lane(&self) -> u64 {
        let mut contents = self.contents.lock();
        contents.next_lane += 1;
        contents.next_lane
    }

    pub fn push(&self, lane: u64, deliveries: impl IntoIterator<Item = Sent>) {
        let mut guard = self.contents.lock();
        let Contents { lanes, next_place, .. } = &mut *guard;
        let lane = lanes.entry(lane).or_default();
        for sent in deliveries {
            lane.sent.push(sent);
            lane.places.push(*next_place);
            *next_place += 1;
        }
        drop(guard);
        self.wake();
    }

    /// For a packet that is no delivery and no direct reply: a producer's credit that came late.
    pub fn push_packet(&self, packet: Packet) {
        self.contents.lock().packets.push(packet);
        self.wake();
    }

    fn wake(&self) {
        self.changed.notify_all();
        if let Some(waker) = self.waker.get() {
            waker();
        }
    }

    /// Takes deliveries, in wire order.
    pub fn take(&self, lane: Option<u64>) -> Vec<Sent> {
        self.contents.lock().take(lane)
    }

    pub fn take_packets(&self) -> Vec<Packet> {
        std::mem::take(&mut self.contents.lock().packets)
    }

    pub fn count(&self, lane: Option<u64>) -> usize {
        self.contents.lock().count(lane)
    }

    /// Waits until there are at least `count` deliveries and takes them all, or nothing if the deadline passes first.
    pub fn wait(&self, lane: Option<u64>, count: usize, deadline: Instant) -> Option<Vec<Sent>> {
        let mut contents = self.contents.lock();
        self.changed.wait_while_until(&mut contents, |contents| contents.count(lane) < count, deadline);
        (contents.count(lane) >= count).then(|| contents.take(lane))
    }
}
