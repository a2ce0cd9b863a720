//! What a reader should know that is nobody's fault, or may not be.

use super::consumer::ConsumerAudit;
use super::options::Options;
use super::report::{ConsumerSummary, Finding, ProducerSummary};
use super::session::SessionState;
use crate::ledger::{Time, count};

/// A note names this many consumers or producers, and counts the rest.
const NAMED: usize = 12;

#[derive(Default)]
struct Mentions {
    lines: Vec<String>,
    count: usize,
}

impl Mentions {
    fn add(&mut self, line: impl FnOnce() -> String) {
        self.lines.extend((self.count < NAMED).then(line));
        self.count += 1;
    }

    fn under(mut self, text: &str) -> Option<String> {
        self.lines.extend((self.count > NAMED).then(|| format!("and {} more", self.count - NAMED)));
        (self.count > 0).then(|| format!("{text}\n  {}", self.lines.join("\n  ")))
    }
}

#[derive(Default)]
pub(super) struct Notes {
    unserved: Mentions,
    halved: Mentions,
    by_hand: Mentions,
}

impl Notes {
    /// Takes an open consumer. `is_clean` says that it has no finding.
    pub fn add_consumer(
        &mut self,
        consumer: &ConsumerAudit,
        session: &SessionState,
        summary: &ConsumerSummary,
        is_clean: bool,
        now: Time,
        options: &Options,
    ) {
        let name = || summary.name();
        if is_clean && consumer.is_unserved(session, now, options) {
            self.unserved.add(|| {
                let seconds = now.seconds_since(consumer.last_delivery.time).unwrap_or(0.0);
                let (polls, held) = (consumer.polls_in_vain, consumer.unacknowledged());
                let polls = (polls > 0).then(|| format!(", {} in vain", count(polls, "poll")));
                let held = (held > 0).then(|| format!(", {held} unacknowledged"));
                format!(
                    "{}: nothing for {seconds:.1} s{}{}",
                    name(),
                    polls.unwrap_or_default(),
                    held.unwrap_or_default()
                )
            });
        }
        if let Some(window) = consumer.halved_window(options) {
            self.halved.add(|| format!("{}: {window}", name()));
        }
        if consumer.by_hand {
            self.by_hand.add(name);
        }
    }

    pub fn finish(self, producers: &[ProducerSummary], findings: &[Finding]) -> Vec<String> {
        let mut unasking = Mentions::default();
        for producer in producers.iter().filter(|it| it.open && it.requested == 0 && it.granted == 0 && it.spent > 0) {
            let (session, address, sent) = (producer.session, &producer.address, count(producer.messages, "message"));
            unasking.add(|| format!("session {session}, address {address:?}: sent {sent}"));
        }
        let is_late = findings.iter().any(|finding| finding.code == "late-start");
        let notes = [
            is_late.then(|| {
                "A late recording cannot show a consumer or producer that was already stuck, since that is silent, nor \
                 the queue, window or balance of one that was already open. Run `artemis-flow diagnose URL` against \
                 the broker."
                    .into()
            }),
            self.unserved.under(
                "A consumer that has credit and gets nothing is not held up by flow control. Its queue is empty, or the \
                 broker holds the messages back, as when the queue is paused or paging waits for acknowledgements. If \
                 messages wait, run `artemis-flow diagnose URL` against the broker.",
            ),
            self.halved.under(
                "After a reconnect the Java client grants half its window, and stays at that until the consumer is \
                 made anew.",
            ),
            self.by_hand.under("A consumer that pulls by hand, as federation does, keeps no window, so its refunds are not judged."),
            unasking.under(
                "A producer that sends and requests no credit has flow control off, or is living on a window that is \
                 not on the wire, as a bridge does at first. A bridge that has spent that and does not ask is stalled.",
            ),
        ];
        notes.into_iter().flatten().collect()
    }
}
