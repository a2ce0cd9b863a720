//! Holds a client's refunds against what it was charged.

use super::at::At;
use super::fault::Fault;
use super::holdings::Holdings;
use super::options::Options;
use super::repeats::Faults;
use crate::ledger::Time;

/// After a reconnect, the Java client may still send refunds that it had queued for the old consumer.
const STALE_REFUNDS_AFTER_RECONNECT: u8 = 3;

/// The sums since a consumer was created or, if that was not seen, since the last gap.
#[derive(Default)]
pub(super) struct Refunds {
    pub holdings: Holdings,
    /// The first grant, or what the user said that it is.
    window: Option<i64>,
    /// The sums go back to the consumer's creation.
    from_start: bool,
    /// How much of the window has yet to be granted.
    window_left: Option<i64>,
    charged: i64,
    refunded: i64,
    /// `refunded`, with the byte that a window-0 client keeps back from each message counted in.
    repaid: i64,
    /// What had been delivered when the client last asked for more, which it does only with an empty buffer.
    charged_at_poll: i64,
    /// The same, for a poll so long after the last frame that none can have been under way.
    charged_at_idle_poll: i64,
    /// The excess that a stock client may have, or that has been reported.
    excused: i64,
    marker_bytes: i64,
    stale_refunds_left: u8,
    /// Since when a whole window has been owed, and the most that was.
    owing: Option<(At, i64)>,
}

impl Refunds {
    pub fn from_creation(recreated: bool, options: &Options) -> Self {
        let stale_refunds_left = if recreated { STALE_REFUNDS_AFTER_RECONNECT } else { 0 };
        let window = options.first_grant();
        Self { window, window_left: window, from_start: true, stale_refunds_left, ..Self::default() }
    }

    pub fn from_midway(window: Option<i64>) -> Self {
        Self { window, window_left: Some(0), ..Self::default() }
    }

    pub fn window(&self) -> Option<i64> {
        self.window
    }

    /// Takes a grant, and gives the part of it that is a refund.
    #[inline]
    pub fn grant(&mut self, credits: i32) -> i64 {
        let credits = i64::from(credits);
        if self.window_left.is_none() && credits > 0 {
            (self.window, self.window_left) = (Some(credits), Some(credits));
        }
        let Some(window_left) = &mut self.window_left else { return 0 };
        let refund = credits - credits.clamp(0, *window_left);
        *window_left -= credits - refund;
        let is_slow = self.window == Some(1);
        // At window 0, a credit of 1 asks for a message.
        if refund == 0 || (is_slow && credits == 1) {
            return 0;
        }
        self.refunded += refund;
        self.repaid = if is_slow { self.charged.min(self.repaid + refund + 1) } else { self.repaid + refund };
        if self.stale_refunds_left > 0 {
            self.stale_refunds_left -= 1;
            self.excused += refund.max(0);
        }
        refund
    }

    /// The over-refund, if the last grant made it larger than it has been.
    #[inline]
    pub fn take_excess(&mut self) -> Option<Fault> {
        let (refunded, charged) = (self.refunded, self.charged);
        let excess = Some(refunded - charged).filter(|excess| self.from_start && *excess > self.excused)?;
        self.excused = excess;
        Some(Fault::OverRefund { refunded, charged, excess })
    }

    #[inline]
    pub fn charge(&mut self, size: u32) {
        self.charged += i64::from(size);
    }

    pub fn poll(&mut self, is_idle: bool) {
        self.charged_at_poll = self.charged;
        if is_idle {
            self.charged_at_idle_poll = self.charged;
        }
    }

    pub fn marker(&mut self, size: u32) {
        self.marker_bytes += i64::from(size);
    }

    /// On rollback the Java client refunds all in its buffer, even markers, which were never charged.
    pub fn excuse_markers(&mut self) {
        self.excused += std::mem::take(&mut self.marker_bytes);
    }

    /// The messages, and their bytes, that the application may not have taken yet.
    pub fn backlog(&self) -> (u64, i64) {
        self.holdings.backlog(self.charged - self.repaid.max(self.charged_at_idle_poll))
    }

    /// The same, less those that came before the last poll, and counting no more than `most_bytes`.
    pub fn backlog_since_poll(&self, most_bytes: i64) -> (u64, i64) {
        self.holdings.backlog(most_bytes.min(self.charged - self.repaid.max(self.charged_at_poll)))
    }

    /// Notes whether a whole window is owed, which no batching explains.
    #[inline]
    pub fn review_debt(&mut self, at: At, options: &Options, faults: &mut Faults) {
        let owed = self.holdings.finished_bytes().max(self.charged_at_idle_poll) - self.repaid;
        if self.window.is_some_and(|window| owed >= window) {
            self.owing.get_or_insert((at, owed)).1 = owed;
        } else if self.owing.is_some() {
            self.end_debt(at.time, options, faults);
        }
    }

    pub fn is_owing(&self) -> bool {
        self.owing.is_some()
    }

    /// The debt was paid, or may have been.
    pub fn end_debt(&mut self, now: Time, options: &Options, faults: &mut Faults) {
        if let Some(((since, owed), window)) = self.owing.take().zip(self.window)
            && options.is_overdue(since.time, now)
        {
            faults.raise(since, Fault::LateRefund { owed, window, seconds: now.seconds_since(since.time) });
        }
    }

    /// The leak, if no refund is to come. In a trace without times there is nothing to wait for.
    pub fn leak(&self, now: Time, options: &Options) -> Option<(At, Fault)> {
        let ((since, owed), window) = self.owing.zip(self.window)?;
        let seconds = now.seconds_since(since.time);
        (seconds.is_none() || options.is_overdue(since.time, now))
            .then_some((since, Fault::Leak { owed, window, seconds }))
    }
}
