//! Deciding that the broker has delivered all that it is going to.
//!
//! A round trip proves that the broker has handled our packets, but queues deliver on threads of their own, and only a
//! force delivery passes through those; it prompts, so it would change what it measures. Instead we work out whether a
//! frame is due, wait patiently while one is, and then ask for a short silence.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::mirror::Mirror;
use super::{ConsumerView, Error, Interrupt, RemoteSession};
use crate::engine::Stall;
use crate::wire::SimpleString;

/// How many quiet periods a frame that is due may take.
const PATIENCE: u32 = 25;

/// By queue: how many messages it holds, or how many of them some other session is taken to hold.
pub(super) type Counts = HashMap<SimpleString, usize>;

impl Mirror {
    pub(super) fn own_stall(&self, view: &ConsumerView) -> Option<Stall> {
        Stall::from_own_state(view.closed, self.started || view.browse_only, view.balance.shortfall(), view.large)
    }

    /// How many of a queue's `count` messages are not known to be with this session.
    pub(super) fn unaccounted(&self, queue: &SimpleString, count: usize) -> usize {
        let views = self.consumers.values().map(|view| view.lock());
        let held: usize = views.filter(|view| view.queue == *queue).map(|view| view.held.len()).sum();
        count.saturating_sub(held + self.uncommitted.get(queue).unwrap_or(&0))
    }

    fn queues_of_ready_consumers(&self) -> Counts {
        let views = self.consumers.values().map(|view| view.lock());
        views.filter(|view| self.own_stall(view).is_none()).map(|view| (view.queue.clone(), 0)).collect()
    }

    fn is_frame_due(&self, counts: &Counts, elsewhere: &Counts) -> bool {
        let waiting = |queue| self.unaccounted(queue, counts[queue]) > elsewhere.get(queue).copied().unwrap_or(0);
        let backlogs: Vec<_> = counts.keys().filter(|queue| waiting(queue)).collect();
        self.consumers.values().map(|view| view.lock()).any(|view| match view.large {
            _ if view.markers_due > 0 => true,
            _ if self.own_stall(&view).is_some() => false,
            Some(_) => view.prompted,
            None if view.browse_only => view.prompted && counts.get(&view.queue) > Some(&view.messages_seen),
            None => backlogs.contains(&&view.queue),
        })
    }
}

impl RemoteSession {
    /// Waits while a frame is due, as each verb does, so that the next cannot overtake a delivery that this one caused.
    pub(super) fn catch_up(&self, deadline: Instant, interrupt: Interrupt<'_>) -> Result<(), Error> {
        while Instant::now() < deadline {
            let Some(mut counts) = self.link().with(|state| {
                (!state.mirror.closed && !state.is_mid_frame()).then(|| state.mirror.queues_of_ready_consumers())
            }) else {
                break;
            };
            for (queue, count) in &mut counts {
                *count = self.query_queue(queue, interrupt)?.message_count.max(0) as usize;
            }
            let (due, seen) = self.link().with(|state| {
                (state.mirror.is_frame_due(&counts, &self.held_elsewhere().lock()), state.mirror.frames_delivered)
            });
            if due && self.wait_for_frame(seen, self.options().quiet * PATIENCE, interrupt)? {
                self.link().with(|state| state.mirror.each_consumer(|view| view.prompted |= view.large.is_some()));
                continue;
            }
            // What was due and did not come is not waited for again.
            self.link().with(|state| {
                state.mirror.each_consumer(|view| (view.markers_due, view.prompted) = (0, false));
                let unaccounted =
                    counts.iter().map(|(queue, &count)| (queue.clone(), state.mirror.unaccounted(queue, count)));
                self.held_elsewhere().lock().extend(unaccounted);
            });
            break;
        }
        Ok(())
    }

    fn wait_for_frame(&self, seen: u64, longest: Duration, interrupt: Interrupt<'_>) -> Result<bool, Error> {
        let arrived = self
            .link()
            .wait(Instant::now() + longest, interrupt, |state| (state.mirror.frames_delivered != seen).then_some(()));
        Ok(arrived?.is_some())
    }

    /// Waits until nothing is due and nothing has come for the quiet period, which lies between two round trips: a
    /// broker that is paused, or far away, is not taken for a quiet one.
    pub fn settle(&self, interrupt: Interrupt<'_>) -> Result<(), Error> {
        let deadline = Instant::now() + self.options().timeout;
        let delivered = || self.link().with(|state| state.mirror.frames_delivered);
        if self.is_closed() {
            return Ok(());
        }
        self.round_trip(interrupt)?;
        self.catch_up(deadline, interrupt)?;
        loop {
            let seen = delivered();
            self.wait_for_frame(seen, self.options().quiet, interrupt)?;
            self.round_trip(interrupt)?;
            self.catch_up(deadline, interrupt)?;
            if delivered() == seen {
                return Ok(());
            }
            if Instant::now() >= deadline {
                let seconds = self.options().timeout.as_secs_f64();
                return Err(Error::Timeout(format!("the broker was still delivering after {seconds} s")));
            }
        }
    }
}
