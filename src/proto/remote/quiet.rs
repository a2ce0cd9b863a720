//! Deciding that the broker has delivered all that it is going to.
//!
//! A round trip proves that the broker has handled our packets, but queues deliver on threads of their own, and only a
//! force delivery passes through those; it prompts, so it would change what it measures. Instead we work out whether a
//! frame is due, wait patiently while one is, and then ask for a short silence.

use std::time::Duration;

use super::{Interrupt, RemoteSession};
use crate::proto::client::{Error, MessageCounts};
use crate::wire::SimpleString;

/// How many quiet periods a frame that is due may take.
const QUIET_PERIODS_FOR_A_DUE_FRAME: u32 = 25;

impl RemoteSession {
    /// Waits while a frame is due from one of these queues, so that the next verb cannot overtake a delivery that the
    /// last one caused. One round trip asks about all of them.
    pub(super) fn catch_up(&self, queues: &[SimpleString], interrupt: Interrupt<'_>) -> Result<(), Error> {
        self.catch_up_until(self.link().deadline_in(self.settings().timeout), queues, interrupt)
    }

    fn catch_up_until(
        &self,
        deadline: Duration,
        queues: &[SimpleString],
        interrupt: Interrupt<'_>,
    ) -> Result<(), Error> {
        let link = self.link();
        while !link.has_passed(deadline) {
            let Some(ready) = link.read(|connection| {
                let ready = queues.iter().filter(|queue| connection.session.has_ready_consumer(queue));
                (!connection.session.closed && !connection.is_mid_frame()).then(|| ready.cloned().collect::<Vec<_>>())
            }) else {
                break;
            };
            let counts =
                self.query_queues(&ready, interrupt)?.into_iter().map(|info| info.message_count.max(0) as usize);
            let counts: MessageCounts = ready.into_iter().zip(counts).collect();
            let (due, seen) = link.read(|connection| {
                let session = &connection.session;
                (queues.iter().any(|queue| session.is_frame_due(queue, &counts)), session.frames_delivered)
            });
            if !(due && self.wait_for_frame(seen, self.settings().quiet * QUIET_PERIODS_FOR_A_DUE_FRAME, interrupt)?) {
                link.read(|it| queues.iter().for_each(|queue| it.session.expect_no_more(queue, &counts)));
                break;
            }
            link.read(|connection| queues.iter().for_each(|queue| connection.session.expect_more(queue)));
        }
        Ok(())
    }

    fn wait_for_frame(&self, seen: u64, longest: Duration, interrupt: Interrupt<'_>) -> Result<bool, Error> {
        let arrived = self.link().wait(longest, interrupt, |it| (it.session.frames_delivered != seen).then_some(()));
        Ok(arrived?.is_some())
    }

    /// Waits until nothing is due, from one queue or from any, and nothing has come for the quiet period. That lies
    /// between two round trips: a broker that is paused, or far away, is not taken for a quiet one.
    pub fn settle(&self, queue: Option<&SimpleString>, interrupt: Interrupt<'_>) -> Result<(), Error> {
        let deadline = self.link().deadline_in(self.settings().timeout);
        let delivered = || self.link().read(|connection| connection.session.frames_delivered);
        if self.is_closed() {
            return Ok(());
        }
        let queues = queue.map_or_else(|| self.link().read(|it| it.session.all_queues()), |queue| vec![queue.clone()]);
        self.round_trip(interrupt)?;
        self.catch_up_until(deadline, &queues, interrupt)?;
        loop {
            let seen = delivered();
            self.wait_for_frame(seen, self.settings().quiet, interrupt)?;
            self.round_trip(interrupt)?;
            self.catch_up_until(deadline, &queues, interrupt)?;
            if delivered() == seen {
                return Ok(());
            }
            if self.link().has_passed(deadline) {
                let seconds = self.settings().timeout.as_secs_f64();
                return Err(Error::Timeout(format!("the broker was still delivering after {seconds} s")));
            }
        }
    }
}
