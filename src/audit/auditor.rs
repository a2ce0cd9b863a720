//! From events to findings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::at::At;
use super::consumer::ConsumerAudit;
use super::fault::{Fault, count};
use super::options::Options;
use super::producers::Requests;
use super::queues::{Index, Queues};
use super::repeats::Faults;
use super::report::{Finding, Report};
use crate::ledger::{Event, EventKind, Flaw, SessionId, SessionInfo, Time, Trace, Watcher};

#[derive(Default)]
struct SessionAudit {
    peers: Option<Arc<SessionInfo>>,
    stopped: bool,
    /// Closed ones too, since credit may cross a close.
    consumers: FxHashMap<i64, Index>,
    open: BTreeSet<Index>,
    requests: Requests,
}

/// What a finding is about, other than a consumer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Recording,
    Tap(Arc<String>),
    Address(Arc<String>),
    MissingConsumer(SessionId, i64),
}

/// Judges events as they come. Its memory grows with the number of consumers, and not with that of events.
pub struct Auditor {
    options: Options,
    consumers: Vec<ConsumerAudit>,
    sessions: FxHashMap<SessionId, SessionAudit>,
    queues: Queues,
    /// With the session in which each was first seen.
    other_faults: BTreeMap<Subject, (Option<SessionId>, Faults)>,
    missed_start: bool,
    latest: Time,
}

/// Audits the events that a trace has kept.
pub fn audit_trace(trace: &Trace, options: Options) -> Report {
    Auditor::after(trace, options).report(trace.until())
}

impl Watcher for Auditor {
    fn observe(&mut self, event: &Event) {
        Auditor::observe(self, event);
    }
}

impl Auditor {
    pub fn new(options: Options) -> Self {
        let (consumers, sessions, queues, other_faults) = Default::default();
        Self { options, consumers, sessions, queues, other_faults, missed_start: false, latest: Time::NONE }
    }

    /// An auditor that has seen the events that a trace has kept.
    pub fn after(trace: &Trace, options: Options) -> Self {
        let mut auditor = Self::new(options);
        auditor.missed(trace.dropped());
        trace.events().for_each(|event| auditor.observe(event));
        auditor
    }

    /// Says how many events came before the first that it will see.
    pub fn missed(&mut self, events: u64) {
        if events > 0 {
            self.missed_start = true;
            let text = format!("the trace has dropped its first {}", count(events, "event"));
            self.observe(&Event::notice(Time::NONE, Flaw::LateStart, text));
        }
    }

    #[inline]
    pub fn observe(&mut self, event: &Event) {
        self.latest = self.latest.max(event.time);
        self.queues.review(&mut self.consumers, event.time, &self.options);
        if !event.kind.is_about_consumer() {
            return self.observe_session(event);
        }
        let known = self.sessions.get(&event.session).and_then(|session| session.consumers.get(&event.consumer_id));
        let known = known.copied();
        if let Some(displaced) = known.and_then(|index| self.consumers[index].displaced.take()) {
            match self.sessions.get_mut(&event.session).filter(|_| event.kind == EventKind::OpenFailed) {
                Some(session) => _ = session.consumers.insert(event.consumer_id, displaced),
                None => self.close(displaced, event.time),
            }
        }
        match (&event.kind, known) {
            (EventKind::Open(_), displaced) => {
                let index = self.add_consumer(event);
                self.consumers[index].displaced = displaced;
            }
            (EventKind::Close | EventKind::OpenFailed, Some(index)) => {
                self.consumers[index].refused |= event.kind == EventKind::OpenFailed;
                self.close(index, event.time);
            }
            (_, Some(index)) if self.consumers[index].open => self.consumers[index].observe(event, &self.options),
            (&EventKind::DroppedCredit { credits }, None) if !self.missed_start => {
                let subject = Subject::MissingConsumer(event.session, event.consumer_id);
                self.raise(subject, event.session, At::of(event), Fault::UnknownConsumer { credits });
            }
            (_, Some(_)) | (EventKind::DroppedCredit { .. } | EventKind::Close | EventKind::OpenFailed, None) => {}
            (_, None) => {
                let index = self.add_consumer(event);
                self.consumers[index].observe(event, &self.options);
            }
        }
    }

    /// The report as things stand, if nothing more has happened `until` then.
    pub fn report(&self, until: Time) -> Report {
        let now = self.latest.max(until);
        let mut faults: Vec<_> = self.consumers.iter().map(|consumer| consumer.faults.clone()).collect();
        for (consumer, faults) in self.consumers.iter().zip(&mut faults).filter(|(consumer, _)| consumer.open) {
            if let Some((at, fault)) = consumer.fault_at_end(now, &self.options) {
                faults.raise(at, fault);
            }
        }
        for (index, at, fault) in self.queues.hogs(&self.consumers, now, |_| true) {
            faults[index].raise(at, fault);
        }
        let mut other_faults = self.other_faults.clone();
        for (id, session) in self.sessions.iter().collect::<BTreeMap<_, _>>() {
            for (address, at, wait) in session.requests.waits(now) {
                let subject = Subject::Address(address.clone());
                other_faults.entry(subject).or_insert((Some(*id), Faults::default())).1.raise(at, wait);
            }
        }

        let (mut consumers, mut findings) = (Vec::new(), Vec::new());
        for (consumer, faults) in self.consumers.iter().zip(faults).filter(|(consumer, _)| !consumer.refused) {
            let summary = consumer.summary();
            let about =
                |fault| Finding::new(fault, Some(summary.session), Some(summary.consumer_id), summary.queue.clone());
            findings.extend(faults.0.into_iter().map(about));
            consumers.push(summary);
        }
        for (subject, (session, faults)) in other_faults {
            let consumer_id = if let Subject::MissingConsumer(_, id) = subject { Some(id) } else { None };
            findings.extend(faults.0.into_iter().map(|fault| Finding::new(fault, session, consumer_id, None)));
        }
        Report::new(consumers, findings)
    }

    fn observe_session(&mut self, event: &Event) {
        let (at, options) = (At::of(event), self.options);
        if let EventKind::Notice { flaw, text } = &event.kind {
            let faults = &mut self.other_faults.entry(Subject::Recording).or_default().1;
            return faults.raise(at, Fault::Notice { flaw: *flaw, text: text.clone() });
        }
        let session = self.sessions.entry(event.session).or_default();
        let mut each_consumer = |change: &dyn Fn(&mut ConsumerAudit)| {
            session.open.iter().for_each(|index| change(&mut self.consumers[*index]));
        };
        match &event.kind {
            EventKind::OpenSession(info) => (session.peers, session.stopped) = (Some(info.clone()), !info.late),
            EventKind::Start | EventKind::Stop => {
                let stopped = event.kind == EventKind::Stop;
                each_consumer(&|consumer| consumer.set_stopped(stopped));
                session.stopped = stopped;
            }
            EventKind::Rollback => each_consumer(&|consumer| consumer.rollback(at, &options)),
            EventKind::Gap => {
                each_consumer(&|consumer| consumer.gap(at.time, &options));
                session.requests = Requests::default();
                // A capture gives the cause in a notice of its own; a tap does not.
                if !self.other_faults.contains_key(&Subject::Recording) {
                    let text = format!("frames of session {} went unseen", event.session);
                    self.observe_session(&Event { packet: at.packet, ..Event::notice(at.time, Flaw::Gap, text) });
                }
            }
            EventKind::Fault { action } => {
                self.raise(Subject::Tap(action.clone()), event.session, at, Fault::Injected { action: action.clone() });
            }
            EventKind::CloseSession => self.close_session(event.session, at.time),
            EventKind::ProducerRequest { address, credits } => session.requests.ask(at, address, *credits),
            EventKind::ProducerGrant { address, .. } => {
                let wait = session.requests.grant(at, address);
                if let Some((since, wait)) = wait.filter(|(since, _)| options.is_long_wait(since.time, at.time)) {
                    self.raise(Subject::Address(address.clone()), event.session, since, wait);
                }
            }
            EventKind::ProducerRefusal { address, credits } => {
                session.requests.refuse(address);
                let refusal = Fault::ProducerRefused { address: address.clone(), credits: *credits };
                self.raise(Subject::Address(address.clone()), event.session, at, refusal);
            }
            _ => {}
        }
    }

    fn raise(&mut self, subject: Subject, session: SessionId, at: At, fault: Fault) {
        self.other_faults.entry(subject).or_insert((Some(session), Faults::default())).1.raise(at, fault);
    }

    #[cold]
    fn add_consumer(&mut self, event: &Event) -> Index {
        let index = self.consumers.len();
        let session = self.sessions.entry(event.session).or_default();
        session.consumers.insert(event.consumer_id, index);
        session.open.insert(index);
        let consumer = ConsumerAudit::new(event, session.peers.clone(), session.stopped, &self.options);
        self.queues.join(index, &consumer);
        self.consumers.push(consumer);
        index
    }

    #[cold]
    fn close(&mut self, index: Index, now: Time) {
        let consumer = &mut self.consumers[index];
        if !consumer.open {
            return;
        }
        self.queues.leave(index, consumer);
        consumer.close(now, &self.options);
        if let Some(session) = self.sessions.get_mut(&consumer.session) {
            session.open.remove(&index);
        }
    }

    fn close_session(&mut self, id: SessionId, now: Time) {
        let Some(session) = self.sessions.remove(&id) else { return };
        for index in session.open {
            self.close(index, now);
        }
        for (address, since, wait) in session.requests.waits(now) {
            if self.options.is_long_wait(since.time, now) {
                self.raise(Subject::Address(address.clone()), id, since, wait);
            }
        }
    }
}
