//! What a diagnosis gives.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::cause::{Cause, verdicts};
use super::wording::{Subject, full_disk};
use super::{Client, Consumer, Survey};
use crate::ledger::count;

/// A finding lists this many of the consumers that it is about.
const MOST_CONSUMERS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub code: &'static str,
    /// `None` where it is about the whole broker.
    pub queue: Option<String>,
    pub address: Option<String>,
    pub message: String,
    pub advice: String,
    pub figures: Value,
    pub consumers: Vec<NamedConsumer>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct NamedConsumer {
    #[serde(flatten)]
    pub client: Client,
    pub selector: Option<String>,
    pub held: i64,
    pub seconds_since_acknowledgement: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diagnosis {
    /// Host and port alone.
    pub url: String,
    pub version: String,
    /// The seconds that really lay between the samples.
    pub interval: f64,
    pub queues_with_messages: usize,
    /// Those about the whole broker, and then by queue. A queue's first is its most specific cause.
    pub findings: Vec<Finding>,
    /// By queue: why it means nothing yet that nothing moved.
    pub undecided: BTreeMap<String, String>,
    pub unchecked: Vec<String>,
}

fn tenths(seconds: f64) -> f64 {
    (seconds.max(0.0) * 10.0).round() / 10.0
}

impl Diagnosis {
    pub fn new(url: String, survey: &Survey) -> Self {
        let mut diagnosis = Self {
            url,
            version: survey.version.clone(),
            interval: tenths(survey.after.time - survey.before.time),
            queues_with_messages: survey.after.queues.len(),
            findings: survey.disk.and_then(full_disk).into_iter().collect(),
            undecided: BTreeMap::new(),
            unchecked: survey.unchecked.clone(),
        };
        for (name, queue) in &survey.after.queues {
            for (cause, consumers) in verdicts(survey, name, queue) {
                let subject = Subject::new(survey, name, queue, &consumers);
                let (code, message, advice, mut figures) = subject.describe(cause);
                if let Cause::Undecided { .. } | Cause::Changing = cause {
                    diagnosis.undecided.insert(name.clone(), format!("{message} {advice}"));
                    continue;
                }
                let named = |consumer: &&Consumer| NamedConsumer {
                    client: consumer.client.clone(),
                    selector: consumer.selector.clone(),
                    held: consumer.held,
                    seconds_since_acknowledgement: subject.silence(consumer).map(tenths),
                };
                let consumers: Vec<_> = consumers.iter().take(MOST_CONSUMERS).map(named).collect();
                let counts = [
                    ("messages", queue.messages),
                    ("waiting", queue.waiting()),
                    ("delivering", queue.delivering),
                    ("scheduled", queue.scheduled),
                    ("consumers", queue.consumer_count),
                ];
                counts.into_iter().for_each(|(name, count)| figures[name] = count.into());
                figures["acknowledged"] = json!(subject.acknowledged());
                if let Some(seconds) = consumers.first().and_then(|first| first.seconds_since_acknowledgement) {
                    figures["seconds_since_acknowledgement"] = seconds.into();
                }
                let (queue, address) = (Some(name.clone()), Some(queue.address.clone()));
                diagnosis.findings.push(Finding { code, queue, address, message, advice, figures, consumers });
            }
        }
        diagnosis
    }

    /// Such as "2 findings, 25 queues with messages".
    pub fn tally(&self) -> String {
        let queues = count(self.queues_with_messages, "queue");
        format!("{}, {queues} with messages", count(self.findings.len(), "finding"))
    }
}

// Names come from users, and `{:?}` keeps their control characters off the terminal.
impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.queue, &self.address) {
            (Some(queue), Some(address)) if queue != address => {
                write!(out, "{}: queue {queue:?} of address {address:?}", self.code)?;
            }
            (Some(queue), _) => write!(out, "{}: queue {queue:?}", self.code)?,
            (None, _) => write!(out, "{}: every address", self.code)?,
        }
        write!(out, "\n  {}\n  {}", self.message, self.advice)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(out, "{finding}\n"))?;
        for (queue, message) in &self.undecided {
            writeln!(out, "too early to tell: queue {queue:?}\n  {message}\n")?;
        }
        if !self.unchecked.is_empty() {
            writeln!(out, "not checked:\n  {}\n", self.unchecked.join("\n  "))?;
        }
        let Self { url, version, interval, .. } = self;
        write!(out, "{} ({url}, Artemis {}, samples {interval} s apart)", self.tally(), version.escape_debug())
    }
}
