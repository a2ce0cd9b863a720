//! The audit of one consumer.

use std::sync::Arc;

use super::at::At;
use super::fault::Fault;
use super::options::Options;
use super::ordering::BestOrdering;
use super::polling::Polling;
use super::queues::Index;
use super::refunds::Refunds;
use super::repeats::Faults;
use super::report::{ConsumerSummary, State};
use crate::ledger::{Balance, ConsumerInfo, Event, EventKind, SessionId, SessionInfo, Time};
use crate::wire::DeliveryKind;

pub(super) struct ConsumerAudit {
    pub session: SessionId,
    pub id: i64,
    /// `None` where its creation was not seen.
    pub info: Option<Arc<ConsumerInfo>>,
    pub peers: Option<Arc<SessionInfo>>,
    pub open: bool,
    /// The broker never created it.
    pub refused: bool,
    /// The consumer that had its id, and gets it back if the broker refuses this one.
    pub displaced: Option<Index>,
    pub stopped: bool,
    pub faults: Faults,
    address: Option<Arc<String>>,
    opened: At,
    /// `None` where it is unknown.
    balance: Option<Balance>,
    ordering: BestOrdering,
    refunds: Refunds,
    polling: Polling,
    /// Before the first, its creation.
    last_delivery: At,
    /// When it last acknowledged or refunded.
    last_progress: Time,
    out_of_credit: Option<At>,
    /// The longest time without credit from which it has come back, in seconds.
    longest_wait: f64,
    last_credit: Option<(i32, Time)>,
    last_size: u32,
    charged_at_last_credit: i64,
    messages: u64,
    charged: i64,
    refunded: i64,
}

impl ConsumerAudit {
    /// Starts at the first event that names the consumer.
    pub fn new(event: &Event, peers: Option<Arc<SessionInfo>>, stopped: bool, options: &Options) -> Self {
        let info = if let EventKind::Open(info) = &event.kind { Some(info.clone()) } else { None };
        let refunds = match &info {
            Some(info) => Refunds::from_creation(info.recreated, options),
            None => Refunds::from_midway(options.first_grant()),
        };
        Self {
            session: event.session,
            id: event.consumer_id,
            balance: info.as_ref().map(|_| Balance::default()),
            info,
            peers,
            open: true,
            refused: false,
            displaced: None,
            stopped,
            faults: Faults::default(),
            address: None,
            opened: At::of(event),
            ordering: BestOrdering::default(),
            refunds,
            polling: Polling::new(options),
            last_delivery: At::of(event),
            last_progress: Time::NONE,
            out_of_credit: None,
            longest_wait: 0.0,
            last_credit: None,
            last_size: 0,
            charged_at_last_credit: 0,
            messages: 0,
            charged: 0,
            refunded: 0,
        }
    }

    #[inline]
    pub fn observe(&mut self, event: &Event, options: &Options) {
        let at = At::of(event);
        match event.kind {
            EventKind::Delivery { kind: DeliveryKind::Marker, size, .. } => self.marker(at, size),
            EventKind::Delivery { kind, size, id, .. } => self.deliver(at, kind, size, id),
            EventKind::Acknowledge { message_id, individual } => {
                self.refunds.holdings.acknowledge(message_id, individual);
                self.last_progress = at.time;
            }
            EventKind::Expire { message_id } => self.refunds.holdings.expire(message_id),
            EventKind::Grant { .. } | EventKind::Reset | EventKind::Disable => self.credit(at, &event.kind, options),
            EventKind::FailedCredit { credits } => {
                self.last_credit = Some((credits, at.time));
                self.faults.raise(at, Fault::CreditAfterDisable { credits });
            }
            EventKind::ForceDelivery { .. } => {
                self.ordering.force_delivery();
                self.polling.ask();
                self.refunds.poll(options.is_overdue(self.last_delivery.time, at.time));
            }
            EventKind::Address { ref address } => self.address = Some(address.clone()),
            _ => return,
        }
        // An unknown balance stays unknown, whatever a trace that has dropped events says of it.
        if self.balance.is_some() || event.balance == Some(Balance::Unlimited) {
            self.set_balance(at, event.balance);
        }
        self.review_debt(at, options);
    }

    pub fn set_stopped(&mut self, stopped: bool) {
        self.stopped = stopped;
        self.refunds.holdings.set_stopped(stopped);
        if stopped {
            self.refunds.excuse_markers();
        }
    }

    pub fn rollback(&mut self, at: At, options: &Options) {
        self.refunds.excuse_markers();
        self.refunds.holdings.rollback();
        self.review_debt(at, options);
    }

    pub fn gap(&mut self, now: Time, options: &Options) {
        self.refunds.end_debt(now, options, &mut self.faults);
        self.refunds = Refunds::from_midway(self.refunds.window());
        self.polling = Polling::default();
        self.charged_at_last_credit = self.charged;
        self.balance.take_if(|balance| *balance != Balance::Unlimited);
        self.out_of_credit = None;
    }

    pub fn close(&mut self, now: Time, options: &Options) {
        // Without times, a client that closes at once cannot be told from one that waited.
        if let Some((at, leak)) = self.refunds.leak(now, options).filter(|_| now != Time::NONE) {
            self.faults.raise(at, leak);
        }
        self.open = false;
        (self.refunds, self.ordering) = (Refunds::from_midway(self.refunds.window()), BestOrdering::default());
    }

    /// What is wrong with the state that an open consumer is left in.
    pub fn fault_at_end(&self, now: Time, options: &Options) -> Option<(At, Fault)> {
        let seconds = now.seconds_since(self.opened.time);
        let is_ungranted = self.last_credit.is_none() && self.balance.is_some() && !self.stopped;
        let never_granted = is_ungranted.then_some((self.opened, Fault::NeverGranted { seconds }));
        let fault = (self.refunds.leak(now, options))
            .or_else(|| self.polling.stale_credit(now, options))
            .or_else(|| self.starved(now, options))
            .or_else(|| self.undecided())
            .or_else(|| self.refunds_stopped(now, options));
        fault.or(never_granted).filter(|_| !options.manual_credit)
    }

    /// Since when it has had nothing to do, if the broker would give it any message of its queue now.
    pub fn idle_since(&self) -> Option<Time> {
        let takes_all = self.info.as_ref().is_some_and(|info| !info.browse_only && !info.filtered);
        let has_credit = self.balance.is_some_and(Balance::allows_delivery);
        let is_empty = self.refunds.backlog_since_poll(1).0 == 0;
        (takes_all && has_credit && !self.stopped && is_empty)
            .then_some(self.last_delivery.time.max(self.last_progress))
    }

    /// Its hogging, given that other consumers are idle.
    pub fn hogging(&self, idle_consumers: usize, now: Time) -> Option<(At, Fault)> {
        let info = self.info.as_ref().filter(|info| !info.browse_only)?;
        let (messages, bytes) = self.refunds.backlog_since_poll(i64::MAX);
        // With no acknowledgements to go by, only more than one batch of refunds shows a backlog.
        let is_certain = !info.pre_acknowledge || self.refunds.window().is_some_and(|window| bytes >= window / 2);
        let seconds = now.seconds_since(self.last_delivery.time);
        (messages > 1 && is_certain)
            .then_some((self.last_delivery, Fault::Hogging { messages, bytes, idle_consumers, seconds }))
    }

    pub fn summary(&self) -> ConsumerSummary {
        ConsumerSummary {
            session: self.session,
            consumer_id: self.id,
            queue: self.info.as_ref().map(|info| info.queue.clone()),
            address: self.address.as_deref().cloned(),
            client: self.peers.as_ref().map(|peers| peers.client.clone()),
            open: self.open,
            state: match self.balance {
                Some(Balance::Metered(_)) => State::Metered,
                Some(Balance::Unlimited) => State::Unlimited,
                None => State::Unknown,
            },
            balance: self.balance.and_then(Balance::bytes),
            window: self.refunds.window(),
            messages: self.messages,
            charged: self.charged,
            refunded: self.refunded,
            drift: self.refunded - self.charged,
            last_credit: self.last_credit.map(|(credits, _)| credits),
            last_credit_time: self.last_credit.and_then(|(_, time)| time.seconds()),
        }
    }

    fn marker(&mut self, at: At, size: u32) {
        self.ordering.marker();
        self.refunds.marker(size);
        if self.stopped {
            self.refunds.excuse_markers();
        }
        if self.balance == Some(Balance::Metered(1)) && self.refunds.window() == Some(1) {
            self.polling.marker(at);
        }
    }

    #[inline]
    fn deliver(&mut self, at: At, kind: DeliveryKind, size: u32, id: i64) {
        if kind == DeliveryKind::Chunk {
            self.refunds.holdings.chunk(id, size);
        } else {
            self.refunds.holdings.message(id, size, kind == DeliveryKind::Large);
            self.polling.message();
            self.messages += 1;
        }
        self.refunds.charge(size);
        (self.last_delivery, self.last_size) = (at, size);
        if self.balance != Some(Balance::Unlimited) {
            self.charged += i64::from(size);
        }
        if let Some(Balance::Metered(_)) = self.balance
            && let Err(best_balance) = self.ordering.charge(size)
        {
            self.faults.raise(at, Fault::OverDelivery { size, best_balance });
        }
    }

    fn credit(&mut self, at: At, kind: &EventKind, options: &Options) {
        let Some(credits) = kind.credits() else { return };
        let is_first = self.last_credit.replace((credits, at.time)).is_none();
        self.charged_at_last_credit = self.charged;
        self.ordering.credit(credits);
        let window = self.refunds.window().filter(|_| !is_first && self.balance != Some(Balance::Unlimited));
        let client_fault = match kind {
            EventKind::Reset => window.filter(|window| *window > 1).map(|window| Fault::AccidentalReset { window }),
            EventKind::Disable => {
                self.refunds.end_debt(at.time, options, &mut self.faults);
                window.map(|window| Fault::AccidentalDisable { window })
            }
            _ => {
                let refund = self.refunds.grant(credits);
                if refund != 0 {
                    (self.refunded, self.last_progress) = (self.refunded + refund, at.time);
                }
                let excess = self.refunds.take_excess();
                if let Some(Balance::Metered(before)) = self.balance
                    && let (after, true) = before.overflowing_add(credits)
                {
                    return self.faults.raise(at, Fault::Overflow { before, credits, after });
                }
                excess
            }
        };
        if options.manual_credit {
            return;
        }
        if let Some(fault) = client_fault {
            self.faults.raise(at, fault);
        }
        let shows_window_zero = matches!(credits, 0 | 1) || i64::from(credits) + 1 == i64::from(self.last_size);
        if window == Some(1)
            && let Some((at, fault)) = self.polling.credit(at.time, shows_window_zero, options)
        {
            self.faults.raise(at, fault);
        }
    }

    #[inline]
    fn set_balance(&mut self, at: At, balance: Option<Balance>) {
        self.balance = balance;
        if balance.is_some_and(|balance| !balance.allows_delivery()) {
            self.out_of_credit.get_or_insert(at);
        } else if let Some(since) = self.out_of_credit.take() {
            self.longest_wait = self.longest_wait.max(at.time.seconds_since(since.time).unwrap_or(0.0));
        }
    }

    #[inline]
    fn review_debt(&mut self, at: At, options: &Options) {
        if !options.manual_credit && self.balance != Some(Balance::Unlimited) {
            self.refunds.review_debt(at, options, &mut self.faults);
        }
    }

    /// It is out of credit with refunds due, but not for long enough to be starved or to leak.
    fn undecided(&self) -> Option<(At, Fault)> {
        let (since, balance) = self.out_of_credit.zip(self.balance?.bytes())?;
        (self.refunds.is_owing() || self.refunds.backlog().0 > 0).then_some((since, Fault::OutOfCredit { balance }))
    }

    /// What a stall looks like without a balance: the last refund was spent, and no other came.
    fn refunds_stopped(&self, now: Time, options: &Options) -> Option<(At, Fault)> {
        let (refund, _) = self.last_credit.filter(|(credits, _)| *credits > 0 && self.balance.is_none())?;
        let (since, bytes) = (self.last_delivery, self.charged - self.charged_at_last_credit);
        let is_spent = bytes > 0 && bytes + i64::from(self.last_size) >= refund.into();
        let fault = Fault::RefundsStopped { bytes, seconds: now.seconds_since(since.time) };
        (is_spent && options.is_overdue(since.time, now)).then_some((since, fault))
    }

    fn starved(&self, now: Time, options: &Options) -> Option<(At, Fault)> {
        let (since, balance) = self.out_of_credit.zip(self.balance?.bytes())?;
        let (messages, bytes) = self.refunds.backlog();
        let seconds = now.seconds_since(since.time);
        // A busy consumer is out of credit much of the time, so a recording may well end in a wait like the others.
        let is_usual = seconds.is_some_and(|seconds| seconds < self.longest_wait.min(options.grace));
        (messages > 0 && !is_usual).then_some((since, Fault::Starved { balance, messages, bytes, seconds }))
    }
}
