//! Follows one consumer, and notes what is wrong at once. `verdict` judges the state that it ends in.

use std::sync::Arc;

use super::debts::BrokerDebts;
use super::mistake::Delivered;
use super::options::Options;
use super::ordering::BestOrdering;
use super::pace::Pace;
use super::polling::Polling;
use super::problem::Problem;
use super::queues::{Index, Predecessor};
use super::refunds::Refunds;
use super::repeats::Problems;
use super::report::{ConsumerSummary, State};
use super::session::SessionState;
use super::settling::Settling;
use crate::ledger::{Balance, ConsumerInfo, Event, EventKind, SessionId, Time};
use crate::proto::At;
use crate::wire::DeliveryKind;

/// Each is `None` where the recording does not show it.
pub(super) struct Names {
    pub client: Option<Arc<str>>,
    pub broker: Option<Arc<str>>,
    pub queue: Option<Arc<str>>,
    pub address: Option<Arc<str>>,
}

pub(super) struct ConsumerAudit {
    pub session: SessionId,
    pub id: i64,
    pub names: Names,
    /// `None` where its creation was not seen.
    pub info: Option<Arc<ConsumerInfo>>,
    pub exclusive: bool,
    /// The broker never created it.
    pub refused: bool,
    /// The consumer that had its id, and gets it back if the broker refuses this one.
    pub displaced: Option<Index>,
    /// Of a session that had ended when this one was made.
    pub predecessor: Option<Predecessor>,
    /// For [`super::session::SessionAudit::touch`].
    pub listed: [bool; 3],
    /// It pulls batches, and keeps no window.
    pub by_hand: bool,
    pub problems: Problems,
    pub opened: At,
    /// `None` where it is unknown.
    pub balance: Option<Balance>,
    /// Since when the balance has allowed delivery, or has not.
    pub balance_since: At,
    pub refunds: Refunds,
    pub polling: Polling,
    pub settling: Settling,
    pub broker_debts: BrokerDebts,
    /// Before the first, its creation.
    pub last_delivery: At,
    /// Its last sign of life or, if it held nothing then, the next delivery.
    pub silent_since: At,
    /// Of its acknowledgements and refunds, while it has messages.
    pub pace: Pace,
    /// It has asked for more since the last delivery, which it does only once it has taken all.
    pub has_asked: bool,
    pub polls_in_vain: u64,
    pub first_credit: Option<i32>,
    pub last_credit: Option<(i32, Time)>,
    pub last_size: u32,
    pub charged_at_last_credit: i64,
    pub messages: u64,
    pub charged: i64,
    refunded: i64,
    ordering: BestOrdering,
    has_refunded_one: bool,
    /// The count of its session's stops at its latest event.
    stops: u64,
}

impl ConsumerAudit {
    /// Starts at the first event that names the consumer. `recording_start` is the time of the first event of all.
    pub fn new(event: &Event, names: Names, recording_start: Option<Time>, options: &Options) -> Self {
        let (at, info) =
            (At::of(event), if let EventKind::Open(info) = &event.kind { Some(info.clone()) } else { None });
        let (refunds, broker_debts) = match &info {
            Some(info) => (Refunds::from_creation(info.recreated, options), BrokerDebts::from_creation()),
            None => (Refunds::from_midway(options.first_grant()), BrokerDebts::default()),
        };
        Self {
            session: event.session,
            id: event.consumer_id,
            names,
            balance: info.as_ref().map(|_| Balance::default()),
            balance_since: at,
            // One that is older than the recording may have been at work on a message all along.
            silent_since: At { time: recording_start.filter(|_| info.is_none()).unwrap_or(at.time), ..at },
            info,
            exclusive: false,
            refused: false,
            displaced: None,
            predecessor: None,
            listed: [false; 3],
            by_hand: false,
            problems: Problems::default(),
            opened: at,
            refunds,
            polling: Polling::new(options),
            settling: Settling::default(),
            broker_debts,
            last_delivery: at,
            pace: Pace::default(),
            has_asked: false,
            polls_in_vain: 0,
            first_credit: None,
            last_credit: None,
            last_size: 0,
            charged_at_last_credit: 0,
            messages: 0,
            charged: 0,
            refunded: 0,
            ordering: BestOrdering::default(),
            has_refunded_one: false,
            stops: 0,
        }
    }

    #[inline]
    pub fn observe(&mut self, event: &Event, session: &SessionState, options: &Options) {
        let at = At::of(event);
        self.follow_stops(session);
        match event.kind {
            EventKind::Delivery { kind, size, id, last, body, count, grouped } => {
                if let Some((at, problem)) = self.broker_debts.deliver(at, kind, id, last) {
                    self.problems.raise(at, problem);
                }
                let frame = Delivered { id, size, body, kind, last, expired: false, dropped: false };
                match kind {
                    DeliveryKind::Marker => self.marker(at, frame, session),
                    _ => self.deliver(at, frame, count, grouped),
                }
            }
            EventKind::Acknowledge { message_id, individual } => {
                self.progress(at, session);
                let messages = self.refunds.holdings.acknowledge(message_id, individual);
                self.settling.acknowledge(messages.max(1), session.in_transaction());
                self.broker_debts.client_went_on();
            }
            EventKind::Expire { message_id } => {
                self.progress(at, session);
                self.refunds.expire(message_id);
            }
            EventKind::Grant { .. } | EventKind::Reset | EventKind::Disable => {
                self.credit(at, &event.kind, session, options);
            }
            EventKind::FailedCredit { credits } => {
                self.last_credit = Some((credits, at.time));
                self.problems.raise(at, Problem::CreditAfterDisable { credits });
            }
            EventKind::ForceDelivery { sequence } => self.poll(at, sequence, options),
            EventKind::Address { ref address } => return self.names.address = Some(address.as_str().into()),
            EventKind::Exclusive => return self.exclusive = true,
            _ => return,
        }
        // An unknown balance stays unknown, whatever a trace that has dropped events says of it.
        if self.balance.is_some() || event.balance == Some(Balance::Unlimited) {
            if self.balance.map(Balance::allows_delivery) != event.balance.map(Balance::allows_delivery) {
                self.balance_since = at;
            }
            self.balance = event.balance;
        }
        self.review_debt(at, options);
    }

    /// Gives how many messages the transaction took from it.
    pub fn commit(&mut self, at: At) -> u64 {
        self.settling.commit(at, self.refunds.holdings.unacknowledged() > 0)
    }

    pub fn rollback(&mut self, at: At, session: &SessionState, options: &Options) {
        self.follow_stops(session);
        self.progress(at, session);
        self.refunds.rollback(at.time);
        self.settling.rollback(at);
        self.broker_debts.rollback();
        self.review_debt(at, options);
    }

    pub fn gap(&mut self, now: Time, options: &Options) {
        self.refunds.end_debt(now, options, &mut self.problems);
        self.refunds = Refunds::from_midway(self.refunds.window());
        (self.polling, self.broker_debts, self.settling) = Default::default();
        self.charged_at_last_credit = self.charged;
        self.balance.take_if(|balance| *balance != Balance::Unlimited);
    }

    pub fn summary(&self, open: bool) -> ConsumerSummary {
        ConsumerSummary {
            session: self.session,
            consumer_id: self.id,
            queue: self.names.queue.clone(),
            address: self.names.address.clone(),
            client: self.names.client.clone(),
            open,
            state: match self.balance {
                Some(Balance::Metered(_)) => State::Metered,
                Some(Balance::Unlimited) => State::Unlimited,
                None => State::Unknown,
            },
            balance: self.balance.and_then(Balance::bytes),
            window: self.refunds.window(),
            manual_credit: self.by_hand,
            messages: self.messages,
            charged: self.charged,
            refunded: self.refunded,
            drift: self.refunded - self.charged,
            last_credit: self.last_credit.map(|(credits, _)| credits),
            last_credit_time: self.last_credit.and_then(|(_, time)| time.seconds()),
            mistake: self.refunds.likely_mistake(),
        }
    }

    /// Whether its credit is meant to keep a window, and so can be judged.
    pub fn keeps_window(&self, options: &Options) -> bool {
        !options.manual_credit && !self.by_hand
    }

    #[inline]
    fn follow_stops(&mut self, session: &SessionState) {
        if std::mem::replace(&mut self.stops, session.stops) != session.stops {
            self.refunds.holdings.set_stopped(false);
            self.refunds.excuse_markers();
        }
        self.refunds.holdings.set_stopped(session.stopped.is_some());
    }

    /// The time that a session spends stopped says nothing about its application's pace.
    #[inline]
    fn progress(&mut self, at: At, session: &SessionState) {
        if session.stopped.is_none() || session.stops > 0 {
            self.pace.note(self.silent_since.time.max(session.started.unwrap_or(Time::NONE)), at.time);
        }
        self.silent_since = at;
    }

    fn poll(&mut self, at: At, sequence: i64, options: &Options) {
        self.ordering.force_delivery();
        self.broker_debts.poll(at, sequence);
        self.refunds.poll(options.is_overdue(self.last_delivery.time, at.time));
        (self.silent_since, self.has_asked) = (at, true);
        let has_credit = self.balance.is_none_or(Balance::allows_delivery);
        if self.polling.ask() && !has_credit && self.keeps_window(options) {
            self.problems.raise(at, Problem::PollWithoutCredit { sequence });
        }
    }

    fn marker(&mut self, at: At, frame: Delivered, session: &SessionState) {
        self.ordering.marker();
        self.refunds.marker(frame);
        self.polls_in_vain += u64::from(self.has_asked);
        if session.stopped.is_some() {
            self.refunds.excuse_markers();
        }
        if self.balance == Some(Balance::Metered(1)) && self.refunds.window() == Some(1) {
            self.polling.marker(at);
        }
    }

    #[inline]
    fn deliver(&mut self, at: At, frame: Delivered, count: u16, grouped: bool) {
        let is_chunk = frame.kind == DeliveryKind::Chunk;
        // Nobody is done with a large message before its last chunk has come.
        if is_chunk || self.has_asked || self.refunds.holdings.unacknowledged() == 0 {
            self.silent_since = at;
        }
        if !is_chunk {
            self.polling.message(frame.kind == DeliveryKind::Large);
            self.settling.message(at, frame.id, count);
            self.messages += 1;
        }
        let is_metered = self.balance != Some(Balance::Unlimited);
        self.refunds.deliver(frame, grouped, is_metered);
        (self.last_delivery, self.last_size, self.has_asked, self.polls_in_vain) = (at, frame.size, false, 0);
        self.charged += if is_metered { frame.size.into() } else { 0 };
        if let Some(Balance::Metered(_)) = self.balance
            && let Err(best_balance) = self.ordering.charge(frame.size)
        {
            self.problems.raise(at, Problem::OverDelivery { size: frame.size, best_balance });
        }
    }

    fn credit(&mut self, at: At, kind: &EventKind, session: &SessionState, options: &Options) {
        let Some(credits) = kind.credits() else { return };
        let earlier = self.last_credit.replace((credits, at.time)).map(|(credits, _)| credits);
        self.charged_at_last_credit = self.charged;
        self.ordering.credit(credits);
        self.look_for_pulling(credits, earlier);
        let window = self.refunds.window().filter(|_| earlier.is_some() && self.balance != Some(Balance::Unlimited));
        // Where the window is 0 or unknown, a credit of 1 asks for a message.
        self.has_asked |= credits == 1 && self.refunds.window().is_none_or(|window| window == 1);
        let client_problem = match kind {
            EventKind::Reset => window.filter(|window| *window > 1).map(|window| Problem::AccidentalReset { window }),
            EventKind::Disable => {
                self.refunds.end_debt(at.time, options, &mut self.problems);
                window.map(|window| Problem::AccidentalDisable { window })
            }
            _ => {
                let refund = self.refunds.grant(credits, options);
                if refund != 0 {
                    self.refunded += refund;
                    self.progress(at, session);
                } else if credits == 1 && self.refunds.holdings.unacknowledged() > 0 {
                    self.progress(at, session);
                }
                let excess = self.refunds.take_excess();
                if let Some(Balance::Metered(before)) = self.balance
                    && let (after, true) = before.overflowing_add(credits)
                {
                    return self.problems.raise(at, Problem::Overflow { before, credits, after });
                }
                excess
            }
        };
        let shows_window_zero = matches!(credits, 0 | 1) || i64::from(credits) + 1 == i64::from(self.last_size);
        let stale = (window == Some(1)).then(|| self.polling.credit(at.time, credits, shows_window_zero, options));
        if self.keeps_window(options) {
            let found = client_problem.map(|problem| (at, problem)).into_iter().chain(stale.flatten());
            found.for_each(|(at, problem)| self.problems.raise(at, problem));
        }
    }

    /// A client that pulls by hand grants a batch, and takes back what is left of it with a 0. Either it has sent 1
    /// for each message on the way, as federation does, or it grants the same batch again.
    #[inline]
    fn look_for_pulling(&mut self, credits: i32, earlier: Option<i32>) {
        let batch = *self.first_credit.get_or_insert(credits);
        self.has_refunded_one |= credits == 1;
        let is_pulling = (credits == 0 && self.has_refunded_one) || (earlier == Some(0) && credits == batch);
        if is_pulling && batch > 1 && self.info.is_some() && !std::mem::replace(&mut self.by_hand, true) {
            self.problems.0.retain(|it| !it.problem.assumes_a_window());
        }
    }

    #[inline]
    fn review_debt(&mut self, at: At, options: &Options) {
        if self.keeps_window(options) && self.balance != Some(Balance::Unlimited) {
            self.refunds.review_debt(at, options, &mut self.problems);
        }
    }
}
