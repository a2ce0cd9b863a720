//! One direction of a tapped connection: bytes that wait for their time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};

use crate::wire::Frame;

/// Past this many waiting bytes the tap stops reading, so that a slow receiver still holds its sender back.
const CAPACITY: usize = 4 << 20;

pub enum Item {
    Frame(Frame),
    /// Bytes that are no frame: the handshake, a broken frame, another protocol.
    Bytes(Bytes),
    /// The sender has finished.
    End,
    Cut,
}

impl Item {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Frame(frame) => frame.bytes(),
            Self::Bytes(bytes) => bytes,
            Self::End | Self::Cut => &[],
        }
    }
}

#[derive(Default)]
struct State {
    /// By time due, and then by arrival.
    waiting: BTreeMap<(Instant, u64), Item>,
    arrivals: u64,
    size: usize,
    /// Nothing that arrives now may leave before this.
    not_before: Option<Instant>,
    closed: bool,
}

#[derive(Default)]
pub struct Line {
    state: Mutex<State>,
    changed: Condvar,
}

impl Line {
    /// Queues an item to leave after `delay`. Later items wait behind it, unless they may `overtake`.
    pub fn push(&self, item: Item, delay: Duration, overtake: bool) {
        let mut state = self.state.lock();
        if state.closed {
            return;
        }
        let mut earliest = state.not_before;
        if matches!(item, Item::End) {
            earliest = earliest.max(state.waiting.last_key_value().map(|(&(due, _), _)| due));
        }
        let due = Instant::now() + delay;
        let due = earliest.map_or(due, |earliest| due.max(earliest));
        if !overtake {
            state.not_before = Some(due);
        }
        state.arrivals += 1;
        state.size += item.bytes().len();
        let key = (due, state.arrivals);
        state.waiting.insert(key, item);
    }

    /// Wakes the writer for what has been pushed, and waits until there is room for more.
    pub fn flush(&self) {
        self.changed.notify_all();
        self.changed.wait_while(&mut self.state.lock(), |state| state.size > CAPACITY && !state.closed);
    }

    /// Waits for items to fall due. `None` once the line is closed.
    pub fn take_due(&self) -> Option<Vec<Item>> {
        let mut state = self.state.lock();
        while !state.closed {
            let now = Instant::now();
            match state.waiting.first_key_value() {
                None => self.changed.wait(&mut state),
                Some((&(due, _), _)) if due > now => _ = self.changed.wait_until(&mut state, due),
                Some(_) => {
                    let later = state.waiting.split_off(&(now, u64::MAX));
                    let due: Vec<_> = std::mem::replace(&mut state.waiting, later).into_values().collect();
                    state.size -= due.iter().map(|item| item.bytes().len()).sum::<usize>();
                    self.changed.notify_all();
                    return Some(due);
                }
            }
        }
        None
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order_after_a_delayed_item(overtake: bool) -> Vec<u8> {
        let line = Line::default();
        line.push(Item::Bytes(Bytes::from_static(b"a")), Duration::from_millis(200), overtake);
        line.push(Item::Bytes(Bytes::from_static(b"b")), Duration::ZERO, false);
        line.push(Item::End, Duration::ZERO, false);
        let items = std::iter::from_fn(|| line.take_due()).flatten();
        items.take_while(|item| !matches!(item, Item::End)).map(|item| item.bytes()[0]).collect()
    }

    #[test]
    fn a_delayed_item_holds_back_the_next_unless_it_may_be_overtaken() {
        assert_eq!(order_after_a_delayed_item(false), b"ab");
        assert_eq!(order_after_a_delayed_item(true), b"ba");
    }
}
