//! A queue's first-in, first-out executor, and the tasks that run on it.

use std::collections::VecDeque;

use super::backlog::Bookmarks;
use super::{ConsumerKey, Queue, Reference};
use crate::ledger::{EventKind, Route};
use crate::wire::Message;

/// After this many messages a delivery task goes to the back of the line, so a marker can come in mid-flood.
const MAX_DELIVERIES_PER_TASK: usize = 1000;

#[derive(Clone, Copy)]
enum Task {
    Deliver,
    ResumeLarge { slot: usize },
    Browse { slot: usize },
    Marker { slot: usize, sequence: i64 },
}

#[derive(Default)]
pub(super) struct Executor {
    tasks: VecDeque<Task>,
    delivery_requested: bool,
}

impl Executor {
    /// At most one delivery task waits at a time.
    pub fn request_delivery(&mut self) {
        if !std::mem::replace(&mut self.delivery_requested, true) {
            self.tasks.push_back(Task::Deliver);
        }
    }

    pub fn request_marker(&mut self, slot: usize, sequence: i64) {
        self.tasks.push_back(Task::Marker { slot, sequence });
    }
}

impl<R> Queue<R> {
    /// `ServerConsumerImpl.promptDelivery`: resumes the large message, runs the browser, or has the queue deliver.
    pub fn prompt_delivery(&mut self, key: &ConsumerKey) {
        let consumer = &mut self.consumers[key.slot];
        if consumer.closed {
            return;
        }
        let route = match consumer.large {
            Some(_) => Route::LargeMessage,
            None if consumer.spec.browse_only => Route::Browser,
            None => Route::Queue,
        };
        consumer.record(|| EventKind::Prompt { route }, &mut self.journal);
        self.request_next_frame(key.slot);
    }

    fn request_next_frame(&mut self, slot: usize) {
        let consumer = &self.consumers[slot];
        match consumer.large {
            Some(_) => self.executor.tasks.push_back(Task::ResumeLarge { slot }),
            None if consumer.spec.browse_only => self.executor.tasks.push_back(Task::Browse { slot }),
            None => self.executor.request_delivery(),
        }
    }

    /// How many tasks wait to be run.
    #[inline]
    pub fn pending_count(&self) -> usize {
        self.executor.tasks.len()
    }

    /// Runs the oldest task, if there is one.
    pub fn run_next(&mut self) -> bool {
        let Some(task) = self.executor.tasks.pop_front() else { return false };
        match task {
            Task::Deliver => self.deliver(),
            Task::ResumeLarge { slot } if self.consumers[slot].large.is_none() => self.request_next_frame(slot),
            Task::ResumeLarge { slot } => self.continue_large(slot),
            Task::Browse { slot } => self.browse(slot),
            Task::Marker { slot, sequence } => {
                let marker = Message::marker(self.next_message_id(), self.name.clone(), sequence);
                self.consumers[slot].send_marker(marker, &mut self.journal);
            }
        }
        true
    }

    /// Each frame of a large message is a task of its own, so other consumers' frames come between its chunks.
    fn continue_large(&mut self, slot: usize) {
        if self.consumers[slot].continue_large(&mut self.journal) {
            self.request_next_frame(slot);
        }
    }

    /// `QueueImpl.deliver`.
    fn deliver(&mut self) {
        self.executor.delivery_requested = false;
        for _ in 0..MAX_DELIVERIES_PER_TASK {
            if self.backlog.len() == 0 || self.deliver_one().is_none() {
                return;
            }
        }
        self.executor.request_delivery();
    }

    /// Delivers or expires one message. An expired one uses up a turn, whether or not that consumer is ready.
    fn deliver_one(&mut self) -> Option<()> {
        let Self { rota, backlog, consumers, browsers, .. } = self;
        let (slot, priority, expired) = rota.offer(|slot| {
            let consumer = &mut consumers[slot];
            let message = backlog.peek(&mut consumer.walk)?;
            let expired = message.is_expired(self.expiry_clock);
            (expired || consumer.is_ready()).then_some((slot, message.priority, expired))
        })?;
        let mut reference = backlog.pop(priority, |move_on: &dyn Fn(&mut Bookmarks)| {
            for &slot in browsers.iter() {
                consumers[slot].browser.iter_mut().for_each(|browser| move_on(&mut browser.bookmarks));
            }
        })?;
        if !expired {
            self.count_attempts(&mut reference, 1);
            let consumer = &mut self.consumers[slot];
            if !consumer.spec.pre_acknowledge {
                consumer.unacknowledged.push(reference.clone());
            }
            consumer.begin(reference, &mut self.journal);
            self.continue_large(slot);
        }
        Some(())
    }

    /// A browser that holds the message sees the change too: in Artemis they share one object.
    pub(super) fn count_attempts(&mut self, reference: &mut Reference, change: i32) {
        reference.delivery_count += change;
        for &slot in &self.browsers {
            let held = self.consumers[slot].browser.as_mut().and_then(|browser| browser.held.as_mut());
            if let Some(held) = held.filter(|held| held.id() == reference.id()) {
                held.delivery_count = reference.delivery_count;
            }
        }
    }

    /// `BrowserDeliverer.run`. It shows expired messages too.
    fn browse(&mut self, slot: usize) {
        loop {
            let consumer = &mut self.consumers[slot];
            let ready = consumer.is_ready();
            let Some(browser) = &mut consumer.browser else { return };
            if browser.held.is_none() {
                browser.held = self.backlog.browse(&mut consumer.walk, &mut browser.bookmarks);
            }
            let Some(reference) = browser.held.take_if(|_| ready) else { return };
            consumer.begin(reference, &mut self.journal);
            self.continue_large(slot);
        }
    }
}
