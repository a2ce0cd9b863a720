//! Puts together the report on what an auditor has seen.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::auditor::{Auditor, Subject};
use super::notes::Notes;
use super::options::{IN_FLIGHT, Options};
use super::problem::Problem;
use super::queues::Index;
use super::repeats::Problems;
use super::report::{Finding, Report};
use super::roster::Entry;
use super::verdict::Parting;
use crate::ledger::Time;
use crate::proto::At;

/// How many messages wait on the queue of that name, where that is known.
pub type Waiting<'a> = &'a dyn Fn(&str) -> Option<u64>;

impl Auditor {
    /// The report as things stand, if nothing more has happened `until` then.
    pub fn report(&self, until: Time) -> Report {
        self.conclude(until, None)
    }

    /// The report at the end of a test, when nothing more will come: open consumers are judged as if they had closed.
    pub fn final_report(&self, until: Time, waiting: Waiting) -> Report {
        self.conclude(until, Some(waiting))
    }

    /// How long to wait before the final report, for credit that may be on its way to a queue that has messages.
    pub fn wait_before_final_report(&self, now: Time, waiting: Waiting) -> Duration {
        let open = (0..self.roster.consumers.len()).filter_map(|index| self.roster.open(index));
        let owing = open.filter(|(consumer, _)| consumer.names.queue.as_deref().and_then(waiting) > Some(0));
        let ages = owing.filter_map(|(consumer, session)| now.seconds_since(consumer.owing_since(session)?));
        let longest = ages.filter(|_| !self.options.manual_credit).map(|age| IN_FLIGHT - age).fold(0.0, f64::max);
        Duration::from_secs_f64(longest)
    }

    fn conclude(&self, until: Time, test_end: Option<Waiting>) -> Report {
        let (now, options) = (self.latest.map_or(until, |latest| latest.max(until)), &self.options);
        let (mut other_problems, mut notes) = (self.other_problems.clone(), Notes::default());
        let mut raise_other = |subject, session, at, problem| {
            other_problems.entry(subject).or_insert((Some(session), Problems::default())).1.raise(at, problem);
        };
        let mut shared = self.queues.hogs(&self.roster, now, true, options);
        shared.extend(self.queues.habits(&self.roster, now, options));
        for (session, index, at, problem) in self.prepared.stuck(now, options) {
            match index {
                Some(index) => shared.push((index, at, problem)),
                None => raise_other(Subject::Session(session), session, at, problem),
            }
        }
        for (address, session, at, problem) in self.producers.owed(now, options) {
            raise_other(Subject::Address(address), session, at, problem);
        }
        let mut by_consumer = FxHashMap::<Index, Vec<(At, Problem)>>::default();
        shared.into_iter().for_each(|(index, at, problem)| by_consumer.entry(index).or_default().push((at, problem)));

        let (mut consumers, mut findings) = (Vec::with_capacity(self.roster.consumers.len()), Vec::new());
        for (index, entry) in self.roster.consumers.iter().enumerate() {
            let (summary, mut problems) = match entry {
                Entry::Open(consumer) => (consumer.summary(true).into(), consumer.problems.clone()),
                Entry::Closed(summary) => {
                    (summary.clone(), self.roster.problems.get(&index).cloned().unwrap_or_default())
                }
                Entry::Refused => continue,
            };
            let shared = by_consumer.remove(&index).unwrap_or_default();
            let is_hog = shared.iter().any(|(_, problem)| matches!(problem, Problem::Hogging { .. }));
            shared.into_iter().for_each(|(at, problem)| problems.raise(at, problem));
            if let Some((consumer, session)) = self.roster.open(index) {
                let parting = test_end
                    .map(|waiting| Parting { waiting: summary.queue.as_deref().and_then(waiting), is_closed: false });
                let mut found: Vec<_> =
                    parting.into_iter().flat_map(|it| consumer.judge_parting(session, it, now, options)).collect();
                if found.is_empty() {
                    let patience = self.queues.patience(consumer);
                    let options = Options { grace: options.grace.max(patience), ..*options };
                    found.extend(consumer.judge_open(session, is_hog, patience > 0.0, now, &options));
                }
                // One that was at work and has hung keeps its messages at any window.
                let has_hung =
                    |(_, it): &(At, Problem)| matches!(it, Problem::Starved { .. } | Problem::NotAcknowledging { .. });
                if consumer.pace.is_known() && found.iter().any(has_hung) {
                    problems.0.retain(|it| !matches!(it.problem, Problem::Hogging { .. }));
                }
                found.into_iter().for_each(|(at, problem)| problems.raise(at, problem));
                notes.add_consumer(consumer, session, &summary, problems.0.is_empty(), now, options);
            }
            findings.extend(problems.0.into_iter().map(|problem| Finding::of_consumer(problem, &summary)));
            consumers.push(summary);
        }
        for (subject, (session, problems)) in other_problems {
            let consumer_id = if let Subject::MissingConsumer(_, id) = subject { Some(id) } else { None };
            findings.extend(problems.0.into_iter().map(|problem| Finding::new(problem, session, consumer_id)));
        }
        findings.sort_by_key(|finding| (finding.severity, finding.time));
        let producers = self.producers.summaries();
        let notes = notes.finish(&producers, &findings);
        Report { consumers, producers, findings, notes }
    }
}
