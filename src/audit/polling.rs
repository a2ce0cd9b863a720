//! Watches a window-0 consumer for the credit that an empty poll must take back.

use super::at::At;
use super::fault::Fault;
use super::options::Options;
use crate::ledger::Time;

#[derive(Default)]
enum Poll {
    #[default]
    None,
    Asked,
    /// The marker came with no message before it, and the client has sent no credit since.
    Empty {
        at: At,
        messages: u64,
    },
}

#[derive(Default)]
pub(super) struct Polling {
    poll: Poll,
    /// Windows 0 and 1 both start with a credit of 1, and only window 0 has to take it back.
    is_window_zero: bool,
}

impl Polling {
    pub fn new(options: &Options) -> Self {
        Self { poll: Poll::None, is_window_zero: options.window == Some(0) }
    }

    pub fn ask(&mut self) {
        if matches!(self.poll, Poll::None) {
            self.poll = Poll::Asked;
        }
    }

    pub fn marker(&mut self, at: At) {
        if matches!(self.poll, Poll::Asked) {
            self.poll = Poll::Empty { at, messages: 0 };
        }
    }

    #[inline]
    pub fn message(&mut self) {
        match &mut self.poll {
            Poll::Empty { messages, .. } => *messages += 1,
            poll => *poll = Poll::None,
        }
    }

    /// Takes a credit after the first. `shows_window_zero` says that no other window would send it.
    pub fn credit(&mut self, now: Time, shows_window_zero: bool, options: &Options) -> Option<(At, Fault)> {
        self.is_window_zero |= shows_window_zero;
        // A message can cross the reset on the wire, so one that is taken at once is no fault.
        let is_stale = matches!(self.poll, Poll::Empty { at, messages: 1.. } if options.is_overdue(at.time, now));
        let fault = self.stale_credit(now, options).filter(|_| is_stale);
        self.poll = Poll::None;
        fault
    }

    pub fn stale_credit(&self, now: Time, options: &Options) -> Option<(At, Fault)> {
        let Poll::Empty { at, messages } = self.poll else { return None };
        (self.is_window_zero && (messages > 0 || options.is_overdue(at.time, now)))
            .then(|| (at, Fault::StaleCredit { messages, seconds: now.seconds_since(at.time) }))
    }
}
