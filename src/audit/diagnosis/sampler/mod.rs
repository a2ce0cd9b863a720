//! Which questions to ask, and when. Every one of them only reads.
//!
//! A sample is a few listings. Questions about single queues go only to those with messages: the settings while the
//! interval runs, and the dearer ones afterwards, where a verdict depends on them.

mod closer;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::listing::{self, items, number, text, unwrapped};
use super::{Address, Queue, Sample, Survey};
use crate::proto::client;
use crate::proto::remote::Management;
use crate::wire::management::{Answer, Request};

/// The most rows that we ask a listing for. It keeps the reply below the limit on a frame.
const MOST_ROWS: usize = 50_000;
/// A listing fails if one of its queues or consumers goes while the broker writes it.
const LISTING_TRIES: usize = 5;

/// The first release 2.x that has each. A broker logs a warning when asked for what it lacks.
mod since {
    pub const ATTEMPTS: u32 = 8;
    pub const DISK_USAGE: u32 = 12;
    pub const PREPARED_COUNT: u32 = 16;
    pub const READ_LIMITS: u32 = 24;
    pub const READ_LIMITS_IN_SETTINGS: u32 = 32;
    pub const READ_LIMITS_OF_ADDRESS: u32 = 40;
    pub const BLOCKED_BY_OPERATOR: u32 = 50;
}

#[derive(Debug, thiserror::Error)]
pub enum SurveyError {
    #[error(transparent)]
    Link(#[from] client::Error),
    #[error("the broker did not give {member}: {reason:?}")]
    Refused { member: &'static str, reason: String },
    #[error("no queue or address on the broker matches {0:?}")]
    NoSuchQueue(String),
}

type Outcome<T> = Result<T, SurveyError>;

/// Samples the queues whose name or address matches one of `patterns`, or all of them, `interval` seconds apart.
pub fn survey(management: &mut dyn Management, patterns: &[String], interval: f64) -> Outcome<Survey> {
    let patterns = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    let mut sampler = Sampler { management, patterns, minor: 0, clock: 0.0, unchecked: BTreeMap::new() };
    let version = text(&sampler.require(Request::broker("version"))?).unwrap_or_default();
    sampler.minor =
        version.strip_prefix("2.").and_then(|rest| rest.split('.').next()?.parse().ok()).unwrap_or(u32::MAX);
    sampler.check_patterns()?;

    let mut survey = Survey { version, before: sampler.sample()?, ..Survey::default() };
    let Survey { before, addresses, .. } = &mut survey;
    let unlisted = before.queues.iter_mut().filter(|(_, queue)| queue.expired.is_none());
    sampler.read_queues(unlisted, "messagesExpired", |queue, count| queue.expired = count)?;
    sampler.count_attempts(before.queues.iter_mut().collect())?;
    sampler.learn_settings(before.queues.iter_mut().collect(), addresses)?;
    sampler.management.wait_until(before.time + interval)?;

    survey.after = sampler.sample()?;
    // The broker's clock is known by now, if there is a consumer whose times need it.
    survey.before.time += sampler.clock;
    survey.after.time += sampler.clock;
    sampler.compare(&mut survey)?;
    sampler.measure_space(&mut survey)?;
    sampler.read_transactions(&mut survey)?;
    sampler.look_closer(&mut survey)?;
    survey.unchecked = sampler.unchecked.into_values().collect();
    Ok(survey)
}

type Named<'a, T> = (&'a String, &'a mut T);

struct Sampler<'a> {
    management: &'a mut dyn Management,
    patterns: Vec<WildMatch>,
    /// The x of release 2.x.
    minor: u32,
    /// The broker's time when `elapsed` was 0.
    clock: f64,
    /// One sentence for each topic.
    unchecked: BTreeMap<&'static str, String>,
}

impl Sampler<'_> {
    fn ask(&mut self, requests: &[Request]) -> Outcome<Vec<Answer>> {
        let mut answers = self.management.ask(requests)?;
        for (request, answer) in requests.iter().zip(&mut answers) {
            for _ in 1..LISTING_TRIES {
                if answer.is_err() && request.resource == "broker" && request.member.starts_with("list") {
                    *answer = self.management.ask(std::slice::from_ref(request))?.remove(0);
                }
            }
        }
        Ok(answers)
    }

    /// For what no verdict can do without.
    fn require(&mut self, request: Request) -> Outcome<Value> {
        let member = request.member;
        self.ask(&[request])?.remove(0).map_err(|reason| SurveyError::Refused { member, reason })
    }

    /// Asks one question about each subject, all at once. A refusal is noted, and leaves its subject as it was.
    fn ask_each<T>(
        &mut self,
        subjects: impl IntoIterator<Item = (Request, T)>,
        mut store: impl FnMut(T, Value),
    ) -> Outcome<()> {
        let (requests, subjects): (Vec<_>, Vec<_>) = subjects.into_iter().unzip();
        let answers = self.ask(&requests)?;
        for ((Request { resource, member, .. }, subject), answer) in requests.iter().zip(subjects).zip(answers) {
            match answer {
                Ok(result) => store(subject, result),
                Err(reason) => self.skip(member, format!("{member} of {resource:?}: the broker said {reason:?}.")),
            }
        }
        Ok(())
    }

    /// Null if it is refused.
    fn ask_one(&mut self, request: Request) -> Outcome<Value> {
        let mut answer = Value::Null;
        self.ask_each([(request, ())], |(), result| answer = result)?;
        Ok(answer)
    }

    fn read_queues<'q>(
        &mut self,
        queues: impl IntoIterator<Item = Named<'q, Queue>>,
        attribute: &'static str,
        store: impl Fn(&mut Queue, Option<i64>),
    ) -> Outcome<()> {
        let requests = queues.into_iter().map(|(name, queue)| (Request::queue(name, attribute), queue));
        self.ask_each(requests, |queue, result| store(queue, number(&result)))
    }

    fn read_addresses<'q>(
        &mut self,
        addresses: impl IntoIterator<Item = Named<'q, Address>>,
        attribute: &'static str,
        store: impl Fn(&mut Address, &Value),
    ) -> Outcome<()> {
        let requests = addresses.into_iter().map(|(name, address)| (Request::address(name, attribute), address));
        self.ask_each(requests, |address, result| store(address, &result))
    }

    fn skip(&mut self, topic: &'static str, sentence: impl Into<String>) {
        self.unchecked.entry(topic).or_insert_with(|| sentence.into());
    }

    /// Whether the release has something. If not, notes what goes unchecked.
    fn has(&mut self, minor: u32, what: &'static str) -> bool {
        if self.minor < minor {
            self.skip(what, format!("{what}: a broker tells that from release 2.{minor}."));
        }
        self.minor >= minor
    }

    /// A misspelt name must not pass for a healthy queue.
    fn check_patterns(&mut self) -> Outcome<()> {
        if self.patterns.is_empty() {
            return Ok(());
        }
        let lists = [self.require(Request::broker("queueNames"))?, self.require(Request::broker("addressNames"))?];
        let names = || {
            lists.iter().flat_map(items).filter_map(Value::as_str).filter(|name| *name != self.management.reply_queue())
        };
        let unmatched = self.patterns.iter().find(|pattern| !names().any(|name| pattern.matches(name)));
        unmatched.map_or(Ok(()), |pattern| Err(SurveyError::NoSuchQueue(pattern.to_string())))
    }

    fn is_chosen(&self, name: &str, queue: &Queue) -> bool {
        let matches = |pattern: &WildMatch| pattern.matches(name) || pattern.matches(&queue.address);
        !self.management.is_reply_queue(name) && (self.patterns.is_empty() || self.patterns.iter().any(matches))
    }

    /// Its time is on our own clock.
    fn sample(&mut self) -> Outcome<Sample> {
        let unreadable = |member| SurveyError::Refused { member, reason: "its answer has an unknown form".into() };
        // The broker always sorts. By a column that is nearly the same in every row, that takes it one pass.
        let with_messages = json!({
            "field": "MESSAGE_COUNT", "operation": "GREATER_THAN", "value": "0", "sortColumn": "temporary", "sortOrder": "asc",
        });
        let page = unwrapped(&self.require(paged("listQueues", &with_messages))?);
        let mut sample = Sample { time: self.management.elapsed(), ..Sample::default() };
        for row in page["data"].as_array().ok_or_else(|| unreadable("listQueues"))? {
            let (name, queue) = listing::queue(row).ok_or_else(|| unreadable("listQueues"))?;
            if queue.messages > 0 && self.is_chosen(&name, &queue) {
                sample.queues.insert(name, queue);
            }
        }
        if page["data"][0]["scheduledCount"].is_null() {
            self.read_queues(&mut sample.queues, "scheduledCount", |queue, count| {
                queue.scheduled = count.unwrap_or(0)
            })?;
        }
        if number(&page["count"]) > Some(MOST_ROWS as i64) {
            self.skip("rows", format!("The queues with messages after the first {MOST_ROWS}."));
        }
        if sample.queues.values().any(|queue| queue.consumer_count > 0) {
            let rows = unwrapped(&self.require(Request::broker("listAllConsumersAsJSON").call([]))?);
            let rows = rows.as_array().ok_or_else(|| unreadable("listAllConsumersAsJSON"))?;
            for (name, consumer) in rows.iter().filter_map(listing::consumer) {
                if name == self.management.reply_queue() {
                    self.clock = consumer.created;
                } else if let Some(queue) = sample.queues.get_mut(&name) {
                    if consumer.history.is_none() {
                        self.skip("history", NO_HISTORY);
                    }
                    queue.consumers.push(consumer);
                }
            }
        }
        if sample.queues.values().any(|queue| queue.delivering > 0) {
            let lines = self.ask_one(Request::broker("listPreparedTransactions").call([]))?;
            sample.prepared = items(&lines).iter().filter_map(listing::transaction_id).collect();
        }
        if !sample.prepared.is_empty() && self.minor >= since::PREPARED_COUNT {
            let holding = sample.queues.iter_mut().filter(|(_, queue)| queue.delivering > 0);
            self.read_queues(holding, "preparedTransactionMessageCount", |queue, count| queue.prepared = count)?;
        }
        Ok(sample)
    }

    fn count_attempts(&mut self, queues: Vec<Named<'_, Queue>>) -> Outcome<()> {
        if self.has(since::ATTEMPTS, "Whether messages are rolled back") {
            self.read_queues(queues, "acknowledgeAttempts", |queue, count| queue.attempts = count)?;
        }
        Ok(())
    }

    fn learn_settings(
        &mut self,
        mut queues: Vec<Named<'_, Queue>>,
        addresses: &mut BTreeMap<String, Address>,
    ) -> Outcome<()> {
        let names: Vec<_> = queues.iter().map(|(name, _)| name.as_str()).collect();
        for (settings, (_, queue)) in self.management.dispatch_settings(&names)?.into_iter().zip(&mut queues) {
            queue.settings = settings;
        }
        // Only the settings of the address that a dead letter came from may name the address that it is on.
        let mut wanted: BTreeSet<_> = queues.iter().map(|(_, queue)| queue.address.clone()).collect();
        let unattended = queues.iter().filter(|(_, queue)| queue.consumer_count == 0 && queue.waiting() > 0);
        let first_messages = unattended.map(|(name, _)| (Request::queue(name, "firstMessageAsJSON"), ()));
        self.ask_each(first_messages, |(), result| wanted.extend(listing::original_address(&unwrapped(&result))))?;

        wanted.retain(|name| !addresses.contains_key(name));
        let requests =
            wanted.into_iter().map(|name| (Request::broker("getAddressSettingsAsJSON").call([json!(name)]), name));
        self.ask_each(requests, |name, result| drop(addresses.insert(name, listing::address(&unwrapped(&result)))))
    }

    /// Brings the second sample up to what is known of the first.
    fn compare(&mut self, Survey { before, after, addresses, .. }: &mut Survey) -> Outcome<()> {
        let (mut new, mut still) = (Vec::new(), Vec::new());
        for (name, queue) in &mut after.queues {
            match before.queues.get(name).filter(|earlier| earlier.id == queue.id) {
                None => new.push((name, queue)),
                Some(earlier) => {
                    queue.settings = earlier.settings;
                    still.extend((queue.acknowledged == earlier.acknowledged).then_some((name, queue)));
                }
            }
        }
        self.count_attempts(each(&mut still).collect())?;
        // The counters are read one after another, so what looks like a rollback may be progress that came just now.
        still.retain(|(name, queue)| queue.attempts != before.queues[*name].attempts || !queue.consumers.is_empty());
        self.read_queues(each(&mut still), "messagesExpired", |queue, count| queue.expired = count)?;
        self.read_queues(still, "messagesAcknowledged", |queue, count| {
            queue.acknowledged = count.unwrap_or(queue.acknowledged);
        })?;
        self.learn_settings(new, addresses)?;

        let graveyards: BTreeSet<_> = addresses.values().flat_map(|it| it.dead_letter_addresses.clone()).collect();
        after.queues.values_mut().for_each(|queue| queue.keeps_dead_letters = graveyards.contains(&queue.address));
        let in_use: BTreeSet<_> = after.queues.values().map(|queue| &queue.address).collect();
        addresses.retain(|name, _| in_use.contains(name));
        Ok(())
    }
}

const NO_HISTORY: &str = "When each consumer last acknowledged: this broker does not tell. So a message that takes \
    longer than the interval looks like a hang, and a hung consumer beside busy ones may go unseen.";

fn paged(operation: &'static str, options: &Value) -> Request {
    Request::broker(operation).call([options.to_string().into(), 1.into(), MOST_ROWS.into()])
}

/// Goes through a choice without using it up.
fn each<'a, T>(chosen: &'a mut [Named<'_, T>]) -> impl Iterator<Item = Named<'a, T>> {
    chosen.iter_mut().map(|(name, item)| (&**name, &mut **item))
}
