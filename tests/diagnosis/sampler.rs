//! What the sampler asks, and how it takes refusals.

use artemis_flow::audit::diagnosis::{Diagnosis, SurveyError, survey};
use artemis_flow::proto::client::Error;
use artemis_flow::proto::remote::Management;
use artemis_flow::wire::management::{Answer, DispatchSettings, Request};
use serde_json::{Value, json};

/// A broker with one queue, whose one consumer has a selector and gets nothing.
struct Scripted {
    version: &'static str,
    row: Value,
    /// Each entry refuses one request for that member.
    refusals: Vec<&'static str>,
    asked: Vec<&'static str>,
    elapsed: f64,
    paging: bool,
}

impl Scripted {
    fn new(version: &'static str) -> Self {
        let row = json!({
            "id": "1", "name": "q", "address": "q", "messageCount": "5", "deliveringCount": "0", "scheduledCount": "0",
            "consumerCount": "1", "messagesAdded": "5", "messagesAcked": "0", "messagesKilled": "0",
        });
        Self { version, row, refusals: Vec::new(), asked: Vec::new(), elapsed: 0.0, paging: false }
    }

    fn answer(&mut self, member: &'static str) -> Answer {
        self.asked.push(member);
        if let Some(place) = self.refusals.iter().position(|refused| *refused == member) {
            return Err(format!("no {}\x1b", self.refusals.remove(place)));
        }
        let consumer = json!({
            "consumerID": 0, "sessionID": "s", "queueName": "q", "creationTime": 1, "deliveringCount": 0, "filter": "a",
        });
        Ok(match member {
            "version" => self.version.into(),
            "listQueues" => json!({"data": [self.row], "count": 1}).to_string().into(),
            "listAllConsumersAsJSON" => json!([consumer]).to_string().into(),
            "maxDiskUsage" => 90.into(),
            "paging" => self.paging.into(),
            "scheduledCount" => 5.into(),
            _ => 0.into(),
        })
    }

    fn diagnose(&mut self) -> Result<Diagnosis, SurveyError> {
        survey(self, &[], 10.0).map(|survey| Diagnosis::new(String::new(), &survey))
    }
}

impl Management for Scripted {
    fn ask(&mut self, requests: &[Request]) -> Result<Vec<Answer>, Error> {
        Ok(requests.iter().map(|request| self.answer(request.member)).collect())
    }

    fn dispatch_settings(&mut self, queues: &[&str]) -> Result<Vec<DispatchSettings>, Error> {
        Ok(vec![DispatchSettings::default(); queues.len()])
    }

    fn is_reply_queue(&self, name: &str) -> bool {
        name == self.reply_queue()
    }

    fn reply_queue(&self) -> &str {
        "replies"
    }

    fn elapsed(&self) -> f64 {
        self.elapsed
    }

    fn wait_until(&mut self, elapsed: f64) -> Result<(), Error> {
        self.elapsed = elapsed;
        Ok(())
    }
}

#[test]
fn a_broker_is_not_asked_for_what_its_release_lacks() {
    for (version, has_them) in [("2.7.0", false), ("2.52.0.redhat-00001", true), ("3.0.0", true)] {
        let mut broker = Scripted::new(version);
        let diagnosis = broker.diagnose().unwrap();
        assert_eq!((diagnosis.findings[0].code, diagnosis.interval), ("no-match", 10.0));
        for member in ["acknowledgeAttempts", "diskStoreUsage", "blockedViaManagement"] {
            assert_eq!(broker.asked.contains(&member), has_them, "{member} of {version}");
        }
        assert_eq!(diagnosis.unchecked.iter().any(|sentence| sentence.contains("max-disk-usage")), !has_them);
    }
}

#[test]
fn a_count_that_the_listing_lacks_is_asked_for() {
    let mut broker = Scripted::new("2.7.0");
    broker.row["scheduledCount"].take();
    assert_eq!(broker.diagnose().unwrap().findings[0].code, "scheduled");
}

#[test]
fn a_listing_that_fails_is_tried_again_but_never_taken_for_empty() {
    let refusing = |times| Scripted { refusals: vec!["listQueues"; times], ..Scripted::new("2.57.0") }.diagnose();
    assert_eq!(refusing(4).unwrap().findings.len(), 1);
    assert_eq!(refusing(5).unwrap_err().to_string(), r#"the broker did not give listQueues: "no listQueues\u{1b}""#);
    let mut odd = Scripted::new("2.57.0");
    odd.row["messagesAcked"] = "many".into();
    assert!(odd.diagnose().unwrap_err().to_string().contains("unknown form"));
}

#[test]
fn a_selector_that_was_not_counted_is_not_said_to_match_nothing() {
    let refusing = Scripted { refusals: vec!["countMessages"], ..Scripted::new("2.57.0") };
    let mut deep = Scripted::new("2.57.0");
    deep.row["messageCount"] = "100001".into();
    for (mut broker, note) in [(refusing, "countMessages of \"queue.q\""), (deep, "Whether selectors match")] {
        let diagnosis = broker.diagnose().unwrap();
        assert_eq!(diagnosis.findings[0].code, "not-asking");
        assert!(diagnosis.findings[0].message.ends_with("Its selector \"a\" may match none of them."));
        assert!(diagnosis.unchecked.iter().any(|sentence| sentence.starts_with(note)), "{diagnosis}");
    }
}

#[test]
fn a_broker_that_counts_only_the_first_matches_is_said_to() {
    for (version, messages, is_noted) in [("2.33.0", "201", true), ("2.33.0", "200", false), ("2.50.0", "201", false)] {
        let mut broker = Scripted::new(version);
        broker.row["messageCount"] = messages.into();
        let diagnosis = broker.diagnose().unwrap();
        assert_eq!(diagnosis.unchecked.iter().any(|sentence| sentence.contains("past the first 200")), is_noted);
    }
}

#[test]
fn a_broker_that_has_read_limits_and_does_not_tell_them_is_said_to() {
    let is_noted = |version, paging| {
        let diagnosis = Scripted { paging, ..Scripted::new(version) }.diagnose().unwrap();
        diagnosis.unchecked.iter().any(|sentence| sentence.contains("max-read-page"))
    };
    assert_eq!(["2.23.1", "2.24.0", "2.31.2", "2.32.0"].map(|it| is_noted(it, true)), [false, true, true, false]);
    assert!(!is_noted("2.31.2", false));
}
