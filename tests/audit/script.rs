//! Plays a short script of wire traffic through the observer.

use std::sync::Arc;

use artemis_flow::audit::{Direction, Observer, Options, Report, audit_trace};
use artemis_flow::ledger::{Time, Trace};
use artemis_flow::wire::*;

const CHANNEL: i64 = 10;

/// The words of a script, for the consumer last chosen with `@ID` (0 at first):
///
/// - `open`, `other` (on another queue), `reopen` (without a reply), `browse`, `select`, `close`, `refuse`
/// - `start`, `stop`, `rollback`, `hangup`
/// - `+N` or `-N`: credit
/// - `mN`, `lN`, `kN`: a message, a large header or a chunk in a frame of N bytes. Ids count from 1, or from `idN`
/// - `aID`, `iID`, `xID`: acknowledge up to, acknowledge alone, expire
/// - `force`, `marker`; `ask`, `give`, `deny` for a producer; `gap`; `wN`: wait N milliseconds
///
/// The session is created and started first, and acknowledges beforehand if the script starts with `preack`.
pub fn trace(script: &str) -> Trace {
    let (mut trace, mut observer) = (Trace::new(1 << 20), Observer::default());
    let address = "127.0.0.1:1".parse().unwrap();
    observer.connect(0, address, address, true);
    let (mut consumer_id, mut last_id, mut now) = (0, 0, 0);
    let words =
        script.strip_prefix("preack").map_or(format!("session start {script}"), |rest| format!("preack start{rest}"));
    for (number, word) in (1..).zip(words.split_whitespace()) {
        let (verb, amount) = word.split_at(word.find(|letter: char| letter.is_ascii_digit()).unwrap_or(word.len()));
        let amount: i64 = amount.parse().unwrap_or(0);
        let mut message = |padding: i64| {
            last_id += 1;
            Message { id: last_id, ..Message::new(vec![0; padding as usize]) }
        };
        let create = CreateConsumer {
            consumer_id,
            queue: if verb == "other" { "other" } else { "q" }.into(),
            filter: (verb == "select").then(|| "a = 1".into()),
            browse_only: verb == "browse",
            requires_response: verb != "reopen",
            priority: 0,
        };
        let (time, record) = (Time::from_nanos(now), &mut |event| trace.record(event));
        let packet: Packet = match verb {
            "session" | "preack" => {
                observer.frame(0, Direction::ToBroker, time, number, &session_frame(verb == "preack"), record);
                continue;
            }
            "@" | "id" | "w" | "gap" | "hangup" => {
                match verb {
                    "@" => consumer_id = amount,
                    "id" => last_id = amount - 1,
                    "w" => now += amount * 1_000_000,
                    "gap" => observer.gap(0, time, number, record),
                    _ => observer.disconnect(0, time, number, record),
                }
                continue;
            }
            "open" | "other" | "reopen" | "browse" | "select" => create.into(),
            "close" => CloseConsumer { consumer_id }.into(),
            "refuse" => ExceptionReply { code: code::QUEUE_DOES_NOT_EXIST, text: None, correlation_id: None }.into(),
            "start" => Start {}.into(),
            "stop" => Stop {}.into(),
            "rollback" => Rollback { last_as_delivered: false }.into(),
            "+" => FlowCredit { consumer_id, credits: amount as i32 }.into(),
            "-" => FlowCredit { consumer_id, credits: -amount as i32 }.into(),
            "m" => DeliverMessage { consumer_id, message: message(amount - 59).into(), delivery_count: 1 }.into(),
            "l" => DeliverLarge { consumer_id, message: message(0).into(), body_size: 1, delivery_count: 1 }.into(),
            "k" => DeliverChunk { consumer_id, body: vec![0; amount as usize - 26].into(), continues: true }.into(),
            "marker" => {
                DeliverMessage { consumer_id, message: Arc::new(Message::marker(0, "q".into(), 0)), delivery_count: 0 }
                    .into()
            }
            "force" => ForceDelivery { consumer_id, sequence: 0 }.into(),
            "a" => Acknowledge { consumer_id, message_id: amount, requires_response: false }.into(),
            "i" => IndividualAcknowledge { consumer_id, message_id: amount, requires_response: false }.into(),
            "x" => Expired { consumer_id, message_id: amount }.into(),
            "ask" => ProducerCreditsRequest { credits: 100, address: "q".into() }.into(),
            "give" => ProducerCredits { credits: 100, address: "q".into() }.into(),
            "deny" => ProducerCreditsFail { credits: 100, address: "q".into() }.into(),
            _ => panic!("no such word: {word}"),
        };
        let mut frame = packet.to_frame(CHANNEL);
        if verb == "l" {
            let padded = [&frame.bytes()[HEADER_SIZE..], &vec![0; amount as usize - frame.size()]].concat();
            frame = Frame::build(frame.kind(), CHANNEL, |out| out.extend(padded));
        }
        assert!(!["m", "l", "k"].contains(&verb) || frame.size() as i64 == amount);
        observer.frame(0, Direction::of_kind(frame.kind()).unwrap(), time, number, &frame, record);
    }
    trace.set_until(Time::from_nanos(now));
    trace
}

fn session_frame(pre_acknowledge: bool) -> Frame {
    CreateSession {
        name: "session".into(),
        channel: CHANNEL,
        version: version::NEWEST,
        user: Some("alice".into()),
        password: Some(Password("s3cret".into())),
        min_large_message_size: 1000,
        xa: false,
        auto_commit_sends: true,
        auto_commit_acks: true,
        confirmation_window: -1,
        pre_acknowledge,
        default_address: None,
    }
    .to_frame()
}

pub fn report(script: &str) -> Report {
    audit_trace(&trace(script), Options::default())
}
