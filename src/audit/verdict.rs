//! Judges the state that a consumer is left in. It is stuck if it has stopped making progress at its own pace.

use super::consumer::ConsumerAudit;
use super::options::{IN_FLIGHT, Options};
use super::problem::{Problem, Severity};
use super::session::SessionState;
use crate::ledger::{Balance, Time};
use crate::proto::At;

/// A transaction may take this many grace periods before any has shown how long they usually take.
const GRACE_PERIODS_FOR_A_TRANSACTION: f64 = 10.0;
/// Twice what the Java client takes, by default, before it sends a batch of acknowledgements.
const MOST_BYTES_IN_A_BATCH: i64 = 2 << 20;

/// The consumer has closed or its test has ended, so no more credit will come.
#[derive(Clone, Copy)]
pub(super) struct Parting {
    /// How many messages its queue has, where that is known.
    pub waiting: Option<u64>,
    pub is_closed: bool,
}

type Verdict = Option<(At, Problem)>;

fn has_lasted(since: Time, now: Time, least: f64) -> bool {
    now.seconds_since(since).is_some_and(|seconds| seconds >= least)
}

impl ConsumerAudit {
    /// The one cause that best explains an open consumer, and what the broker owes it.
    ///
    /// `is_hog` says that it has been found to hog its queue, and `is_brief` that its queue's consumers never live long.
    pub fn judge_open(
        &self,
        session: &SessionState,
        is_hog: bool,
        is_brief: bool,
        now: Time,
        options: &Options,
    ) -> impl Iterator<Item = (At, Problem)> {
        let of_window = |verdict: Verdict| verdict.filter(|_| self.keeps_window(options));
        let of_application = || {
            let is_certain = session.in_transaction().is_some();
            let at_once = !is_brief && !self.pace.is_known();
            (self.settling.rollbacks.redelivery_loop(is_certain, now, options))
                .or_else(|| of_window(self.starved(session, at_once, now, options)))
                .or_else(|| of_window(self.refunds_stopped(session, now, options)))
                // Hogging already says all that is known of one that has never shown a pace.
                .or_else(|| self.not_acknowledging(session, now, options).filter(|_| !is_hog || self.pace.is_known()))
                .or_else(|| of_window(self.undecided(now).filter(|_| !is_brief)))
                .or_else(|| of_window(self.never_granted(now, Severity::Warning).filter(|_| !is_brief)))
        };
        let cause = of_window(self.refunds.leak(now, options).or_else(|| self.shortfall(now, options.grace)))
            .or_else(|| of_window(self.polling.stale_credit(now, options)))
            .or_else(|| self.missing_chunk(session, now, options))
            .or_else(|| match session.stopped.filter(|_| !self.is_browser()) {
                _ if options.manual_credit => None,
                Some(stop) if now != Time::NONE => self.not_started(session, stop, now, options),
                Some(_) => of_window(self.starved(session, true, now, options)),
                None => of_application(),
            });
        cause.into_iter().chain(self.missing_marker(now, options))
    }

    /// What was owed when the consumer closed, or its test ended.
    pub fn judge_parting(
        &self,
        session: &SessionState,
        parting: Parting,
        now: Time,
        options: &Options,
    ) -> impl Iterator<Item = (At, Problem)> {
        // Without times, a client that closes at once cannot be told from one that waited.
        let overdue = self.refunds.leak(now, options).filter(|_| now != Time::NONE);
        let of_credit = overdue
            .or_else(|| self.shortfall(now, IN_FLIGHT))
            .or_else(|| self.owed_at_end(parting, now))
            .or_else(|| self.chunks_owed_at_end(parting, now))
            .or_else(|| self.ungranted_after_reconnect(session, parting, now))
            .filter(|_| self.keeps_window(options));
        let of_broker = self.missing_marker(now, options).into_iter().chain(self.missing_chunk(session, now, options));
        let looping = self.settling.rollbacks.redelivery_loop(session.in_transaction().is_some(), now, options);
        // A test's open consumers get those from `judge_open`.
        let others = of_broker.chain(looping.filter(|_| !options.manual_credit)).filter(move |_| parting.is_closed);
        of_credit.into_iter().chain(others)
    }

    /// Since when it has lacked credit that a right client would be about to send.
    pub fn owing_since(&self, session: &SessionState) -> Option<Time> {
        let ungranted = self.has_reconnected() && self.last_credit.is_none() && session.stopped.is_none();
        let ungranted = ungranted.then(|| self.since_started(self.opened, session));
        self.refunds.owing().map(|(since, ..)| since.time).or(ungranted).filter(|_| !self.by_hand)
    }

    /// Since when it has had nothing to do, if the broker would give it any message of its queue now.
    pub fn idle_since(&self, session: &SessionState) -> Option<Time> {
        let takes_all = self.info.as_ref().is_some_and(|info| !info.browse_only && !info.filtered);
        let is_empty = self.refunds.backlog_since_poll(1, false).0 == 0;
        // A poll is a sign of life, and no work.
        let since = if self.has_asked { self.last_delivery } else { self.silent_since };
        (takes_all && self.has_credit() && session.stopped.is_none() && is_empty)
            .then(|| self.since_started(since, session).max(self.last_delivery.time))
    }

    /// Its hogging, given that other consumers are idle. A group's messages would not go to them anyway.
    pub fn hogging(&self, session: &SessionState, idle_consumers: usize, now: Time) -> Verdict {
        let info = self.info.as_ref().filter(|info| !info.browse_only && session.stopped.is_none())?;
        let (messages, bytes) = self.refunds.backlog_since_poll(i64::MAX, true);
        // With no acknowledgements to go by, only more than one batch of refunds shows a backlog.
        let is_certain = !info.pre_acknowledge || self.refunds.window().is_some_and(|window| bytes >= window / 2);
        let seconds = now.seconds_since(self.last_delivery.time);
        (messages > self.settling.largest_batch.max(1) && is_certain)
            .then_some((self.last_delivery, Problem::Hogging { messages, bytes, idle_consumers, seconds }))
    }

    /// It has credit, has taken all that it got, and has been sent nothing for the grace period.
    pub fn is_unserved(&self, session: &SessionState, now: Time, options: &Options) -> bool {
        let is_waiting = self.has_asked || self.refunds.holdings.unacknowledged() == 0 || self.batches();
        (self.has_credit() || self.polls_in_vain > 0)
            && is_waiting
            && session.stopped.is_none()
            && !self.is_browser()
            && options.is_overdue(self.last_delivery.time, now)
    }

    /// Its window, if that is the half that the Java client grants after a reconnect.
    pub fn halved_window(&self, options: &Options) -> Option<i64> {
        let window = self.refunds.window().filter(|window| *window > 1)?;
        let before = options.first_grant().or(self.predecessor.map(|earlier| earlier.window.into()));
        // One that has the window of its predecessor may be reconnecting for the second time.
        let is_half =
            before.is_none_or(|before| window == before >> 1 || (window == before && options.window.is_none()));
        (is_half && self.info.as_ref()?.recreated).then_some(window)
    }

    pub fn priority(&self) -> i32 {
        self.info.as_ref().map_or(0, |info| info.priority)
    }

    pub fn acknowledges(&self) -> bool {
        match &self.info {
            Some(info) => !info.browse_only && !info.pre_acknowledge,
            None => self.settling.acknowledged > 0,
        }
    }

    /// The messages that the broker still counts as being delivered to it.
    pub fn unacknowledged(&self) -> u64 {
        if self.acknowledges() { self.refunds.holdings.unacknowledged() + self.settling.uncommitted } else { 0 }
    }

    fn is_browser(&self) -> bool {
        self.info.as_ref().is_some_and(|info| info.browse_only)
    }

    fn has_credit(&self) -> bool {
        self.balance.is_some_and(Balance::allows_delivery)
    }

    /// Since when, and the balance.
    fn out_of_credit(&self) -> Option<(At, i32)> {
        self.balance?.bytes().filter(|balance| *balance <= 0).map(|balance| (self.balance_since, balance))
    }

    fn has_reconnected(&self) -> bool {
        self.info.as_ref().is_some_and(|info| info.recreated) || self.predecessor.is_some()
    }

    fn since_started(&self, at: At, session: &SessionState) -> Time {
        at.time.max(session.started.unwrap_or(Time::NONE))
    }

    fn is_silent(&self, session: &SessionState, now: Time, options: &Options) -> bool {
        self.pace.is_exceeded(self.since_started(self.silent_since, session), now, options.grace)
    }

    /// It has acknowledged several messages at once, or has refunded several that it has not acknowledged.
    fn batches(&self) -> bool {
        self.settling.largest_batch > 1 || self.refunds.taken_unacknowledged().0 > 1
    }

    fn not_started(&self, session: &SessionState, stop: At, now: Time, options: &Options) -> Verdict {
        let since = if stop.time > self.opened.time { stop } else { self.opened };
        let (messages, seconds) = (self.unacknowledged(), now.seconds_since(since.time));
        let problem = Problem::NotStarted { was_started: session.stops > 0, messages, seconds };
        options.is_overdue(since.time, now).then_some((since, problem))
    }

    fn starved(&self, session: &SessionState, at_once: bool, now: Time, options: &Options) -> Verdict {
        let ((since, balance), (messages, bytes)) = (self.out_of_credit()?, self.refunds.backlog());
        // A consumer with a backlog is out of credit nearly all the time, and that is health.
        let is_stuck = at_once || (self.is_silent(session, now, options) && options.is_overdue(since.time, now));
        let seconds = now.seconds_since(since.time);
        (messages > 0 && is_stuck).then_some((since, Problem::Starved { balance, messages, bytes, seconds }))
    }

    /// What a stall looks like without a balance: the last refund was spent, and no other came.
    fn refunds_stopped(&self, session: &SessionState, now: Time, options: &Options) -> Verdict {
        let (refund, _) = self.last_credit.filter(|(credits, _)| *credits > 0 && self.balance.is_none())?;
        let (since, bytes) = (self.last_delivery, self.charged - self.charged_at_last_credit);
        // One that has taken all may be a frame short of its next refund.
        let has_taken_all = self.has_asked || self.refunds.holdings.unacknowledged() == 0;
        let is_spent = bytes > 0 && bytes + if has_taken_all { -1 } else { i64::from(self.last_size) } >= refund.into();
        let is_stuck = options.is_overdue(since.time, now) && (has_taken_all || self.is_silent(session, now, options));
        let problem = Problem::RefundsStopped { bytes, seconds: now.seconds_since(since.time) };
        (is_spent && is_stuck && (self.polls_in_vain > 0 || self.is_silent(session, now, options)))
            .then_some((since, problem))
    }

    fn not_acknowledging(&self, session: &SessionState, now: Time, options: &Options) -> Verdict {
        let (messages, settling) = (Some(self.unacknowledged()).filter(|messages| *messages > 0)?, &self.settling);
        let (is_silent, in_transaction) =
            (self.is_silent(session, now, options), session.in_transaction() == Some(true));
        let (taken, taken_bytes) = self.refunds.taken_unacknowledged();
        let patience = options.grace.max(IN_FLIGHT) * GRACE_PERIODS_FOR_A_TRANSACTION;
        let is_uncommitted = |since: &At| {
            settling.pace.is_exceeded(self.since_started(*since, session), now, patience)
                || (settling.uncommitted > 1 && is_silent && !settling.pace.is_known())
        };
        // What is left of a batch stays unacknowledged for as long as no more messages come.
        let may_be_batch = match settling.largest_batch {
            batch @ 2.. => messages <= 2 * batch,
            _ => self.batches() && !self.refunds.has_more_than_a_refund_left(),
        };
        let is_hung = is_silent && !self.has_asked && !may_be_batch;
        let has_taken_too_much = taken_bytes > MOST_BYTES_IN_A_BATCH && taken > 2 * settling.largest_batch.max(1);
        let (since, takes_more) = match settling.since {
            _ if is_hung && settling.uncommitted <= 1 => (self.silent_since, false),
            Some(since) if in_transaction && is_uncommitted(&since) => {
                (since, settling.uncommitted > 1 || self.has_asked || taken > 1)
            }
            Some(since) if !in_transaction && has_taken_too_much && options.is_overdue(since.time, now) => {
                (since, true)
            }
            _ if is_hung => (self.silent_since, false),
            _ => return None,
        };
        let (acknowledged, seconds) = (settling.acknowledged - settling.uncommitted, now.seconds_since(since.time));
        Some((since, Problem::NotAcknowledging { messages, acknowledged, seconds, takes_more }))
    }

    /// It owes a whole window, but not for long enough to leak, and has no record of paying at this pace.
    fn undecided(&self, now: Time) -> Verdict {
        let ((since, balance), _) = (self.out_of_credit()?, self.refunds.owing()?);
        let is_usual = self.refunds.has_refunded() && !self.pace.is_exceeded(self.silent_since.time, now, IN_FLIGHT);
        (!is_usual).then_some((since, Problem::OutOfCredit { balance }))
    }

    fn never_granted(&self, now: Time, severity: Severity) -> Verdict {
        let problem = Problem::NeverGranted { seconds: now.seconds_since(self.opened.time), severity };
        (self.last_credit.is_none() && self.balance.is_some()).then_some((self.opened, problem))
    }

    fn missing_marker(&self, now: Time, options: &Options) -> Verdict {
        self.broker_debts.missing_marker(now).filter(|(since, _)| options.is_long_wait(since.time, now))
    }

    fn missing_chunk(&self, session: &SessionState, now: Time, options: &Options) -> Verdict {
        let message_id =
            self.broker_debts.large_under_way().filter(|_| self.has_credit() && session.stopped.is_none())?;
        let since = self.since_started(self.last_delivery, session).max(self.balance_since.time);
        let problem = Problem::MissingChunk { message_id, seconds: now.seconds_since(since) };
        options.is_long_wait(since, now).then_some((self.last_delivery, problem))
    }

    /// `rest` is how many seconds without traffic show that no refund is on its way.
    fn shortfall(&self, now: Time, rest: f64) -> Verdict {
        let last_credit = self.last_credit.map_or(Time::NONE, |(_, time)| time);
        let last_work = if self.has_asked { self.last_delivery } else { self.silent_since };
        let is_at_rest = now == Time::NONE || has_lasted(last_work.time.max(last_credit), now, rest.max(IN_FLIGHT));
        self.refunds.steady_shortfall(is_at_rest).filter(|_| self.balance != Some(Balance::Unlimited))
    }

    /// It has finished with all that it got, and has left itself no credit.
    fn owed_at_end(&self, parting: Parting, now: Time) -> Verdict {
        let (since, owed, window) = self.refunds.owing()?;
        let is_settled = has_lasted(since.time, now, IN_FLIGHT) || now == Time::NONE;
        let has_refunded_last = self.charged_at_last_credit == self.charged && self.refunds.has_refunded();
        let may_be_in_flight = !is_settled && self.refunds.may_be_one_refund_behind(since.time, has_refunded_last);
        let severity = match parting.waiting {
            Some(0) => return None,
            None if now == Time::NONE => return None,
            _ if is_settled => Severity::Error,
            _ if !parting.is_closed => return None,
            // On a busy machine the Java client can take its whole buffer and close before any refund has left.
            Some(_) if has_refunded_last && !may_be_in_flight => Severity::Error,
            None if may_be_in_flight => return None,
            _ => Severity::Warning,
        };
        Some((since, Problem::OwedAtEnd { owed, window, waiting: parting.waiting, severity }))
    }

    /// It is out of credit in the middle of a large message, with nothing else left to do.
    fn chunks_owed_at_end(&self, parting: Parting, now: Time) -> Verdict {
        let ((since, _), window) = (self.out_of_credit()?, self.refunds.window()?);
        self.broker_debts.large_under_way()?;
        if self.refunds.holdings.unacknowledged() > 1 || !has_lasted(since.time, now, IN_FLIGHT) {
            return None;
        }
        // An application that has not come to the message yet looks the same, unless it has refunded chunks before.
        let may_skip_them = parting.is_closed && parting.waiting.is_some() && self.refunds.may_never_refund_chunks();
        let severity = match self.refunds.has_passed_over_chunks() {
            true => Severity::Error,
            false if may_skip_them => Severity::Warning,
            false => return None,
        };
        Some((since, Problem::OwedAtEnd { owed: self.refunds.unpaid(), window, waiting: parting.waiting, severity }))
    }

    fn ungranted_after_reconnect(&self, session: &SessionState, parting: Parting, now: Time) -> Verdict {
        if !self.has_reconnected() || session.stopped.is_some() || now == Time::NONE {
            return None;
        }
        let has_waited = has_lasted(self.since_started(self.opened, session), now, IN_FLIGHT);
        let is_recreated = self.info.as_ref()?.recreated;
        // A new consumer at window 0 grants nothing until its application asks.
        let had_window = self.predecessor.is_some_and(|earlier| earlier.window > 1);
        let severity = match parting.waiting {
            Some(1..) if (has_waited || parting.is_closed) && (is_recreated || had_window) => Severity::Error,
            _ if !has_waited => return None,
            None if is_recreated || (had_window && !parting.is_closed) => Severity::Error,
            Some(0) if !is_recreated => return None,
            _ if is_recreated || had_window || parting.waiting.is_some() => Severity::Warning,
            _ => return None,
        };
        self.never_granted(now, severity)
    }
}
