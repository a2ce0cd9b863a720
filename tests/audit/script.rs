//! Plays a short script of wire traffic through the tracker.

use std::sync::Arc;

use artemis_flow::audit::{Options, Report, Severity, audit_trace};
use artemis_flow::ledger::{Time, Trace};
use artemis_flow::proto::{At, Direction, SessionIds, Tracker};
use artemis_flow::wire::*;

const CHANNEL: i64 = 10;

/// The words of a script, for the consumer last chosen with `@ID` (0 at first):
///
/// - `open`, `other` (on another queue), `reopen` (without a reply), `browse`, `select`, `close`, `refuse`;
///   `openN` has priority N; `exclusive` or `topic` is the broker's answer
/// - `start`, `stop`, `commit`, `rollback`, `hangup`; `session` makes a new one
/// - `xa-startN`, `xa-prepareN`, `xa-commitN`, `xa-rollbackN` for transaction N, and the answers `xa-ok`, `xa-error`
/// - `+N` or `-N`: credit
/// - `mN`, `gN`, `lN`, `kN`, `eN`: a message, one in a group, a large header, a chunk or a last chunk, in a frame of N
///   bytes. `againN` is `m100` with delivery count N. Ids count from 1, or from `idN`
/// - `aID`, `iID`, `xID`: acknowledge up to, acknowledge alone, expire
/// - `force`, `marker`, with a sequence or 0; `gap`; `wN`: wait N milliseconds
/// - for a producer: `ask`, `give`, `deny`, each of 100; `ask-N`; `sN`, which costs N; `send-large`, `send-endN`
///
/// The session is created and started first. The first word may make it `preack`, `transacted`, `xa` or `unstarted`.
pub fn trace(script: &str) -> Trace {
    let (mut trace, address) = (Trace::new(1 << 20), "127.0.0.1:1".parse().unwrap());
    let mut tracker = Tracker::<()>::new(address, address, true, SessionIds::default());
    let (mut consumer_id, mut last_id, mut now) = (0, 0, 0);
    let words = match script.split_once(' ') {
        Some((kind @ ("preack" | "transacted" | "xa"), rest)) => format!("{kind} start {rest}"),
        Some(("unstarted", rest)) => format!("session {rest}"),
        _ => format!("session start {script}"),
    };
    for (number, word) in (1..).zip(words.split_whitespace()) {
        let (verb, amount) = word.split_at(word.find(|letter: char| letter.is_ascii_digit()).unwrap_or(word.len()));
        let amount: i64 = amount.parse().unwrap_or(0);
        let mut message = |padding: i64| {
            last_id += 1;
            let group = (verb == "g").then(|| ("_AMQ_GROUP_ID".into(), Value::Byte(1)));
            Message { id: last_id, properties: group.into_iter().collect(), ..Message::new(vec![0; padding as usize]) }
        };
        let create = CreateConsumer {
            consumer_id,
            queue: if verb == "other" { "other" } else { "q" }.into(),
            filter: (verb == "select").then(|| "a = 1".into()),
            browse_only: verb == "browse",
            requires_response: verb != "reopen",
            priority: amount as i32,
        };
        let (at, record) = (At { time: Time::from_nanos(now), packet: number }, &mut |event| trace.record(event));
        let raw = |kind, payload: &[u8]| Packet::Raw(Raw { kind, payload: payload.to_vec().into() });
        let xid = [&(amount as i32).to_be_bytes()[..], &[0; 8]].concat();
        let tail = SendTail::for_version(version::NEWEST, false);
        let sent = |size: i64| Arc::new(Message { address: Some("q".into()), ..Message::new(vec![0; size as usize]) });
        let packet: Packet = match verb {
            "session" | "preack" | "transacted" | "xa" => {
                tracker.frame(Direction::ToBroker, at, &session_frame(verb), record);
                continue;
            }
            "@" | "id" | "w" | "gap" | "hangup" => {
                match verb {
                    "@" => consumer_id = amount,
                    "id" => last_id = amount - 1,
                    "w" => now += amount * 1_000_000,
                    "gap" => tracker.gap(at, record),
                    _ => tracker.disconnect(at, record),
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
            "g" => DeliverMessage { consumer_id, message: message(amount - 95).into(), delivery_count: 1 }.into(),
            "again" => {
                DeliverMessage { consumer_id, message: message(41).into(), delivery_count: amount as i32 }.into()
            }
            "l" => DeliverLarge { consumer_id, message: message(0).into(), body_size: 1, delivery_count: 1 }.into(),
            "k" | "e" => {
                DeliverChunk { consumer_id, body: vec![0; amount as usize - 26].into(), continues: verb == "k" }.into()
            }
            "marker" => DeliverMessage {
                consumer_id,
                message: Arc::new(Message::marker(0, "q".into(), amount)),
                delivery_count: 0,
            }
            .into(),
            "force" => ForceDelivery { consumer_id, sequence: amount }.into(),
            "a" => Acknowledge { consumer_id, message_id: amount, requires_response: false }.into(),
            "i" => IndividualAcknowledge { consumer_id, message_id: amount, requires_response: false }.into(),
            "x" => Expired { consumer_id, message_id: amount }.into(),
            "ask" => ProducerCreditsRequest { credits: 100, address: "q".into() }.into(),
            "give" => ProducerCredits { credits: 100, address: "q".into() }.into(),
            "deny" => ProducerCreditsFail { credits: 100, address: "q".into() }.into(),
            "ask-" => ProducerCreditsRequest { credits: -amount as i32, address: "q".into() }.into(),
            "s" => SendMessage { message: sent(amount - 40), tail }.into(),
            "send-large" => SendLarge { message: sent(0) }.into(),
            "send-end" => SendChunk { body: vec![0; amount as usize].into(), body_size: Some(amount), tail }.into(),
            "commit" => Commit { correlation_id: None }.into(),
            "xa-start" => raw(kind::SESS_XA_START, &xid),
            "xa-prepare" => raw(kind::SESS_XA_PREPARE, &xid),
            "xa-commit" => raw(kind::SESS_XA_COMMIT, &xid),
            "xa-rollback" => raw(kind::SESS_XA_ROLLBACK, &xid),
            "xa-ok" => raw(kind::SESS_XA_RESP, &[0; 6]),
            "xa-error" => raw(kind::SESS_XA_RESP, &[0xff, 0, 0, 0, 100, 0]),
            "exclusive" | "topic" => {
                let address = if verb == "topic" { "news" } else { "q" };
                let queue = control::CreateQueue { address: address.into(), ..control::CreateQueue::new("q".into()) };
                let info = QueueInfo { exclusive: verb == "exclusive", ..queue.into() };
                raw(QueueInfo::KIND, &info.to_frame(CHANNEL).bytes()[HEADER_SIZE..])
            }
            _ => panic!("no such word: {word}"),
        };
        let mut frame = packet.to_frame(CHANNEL);
        if verb == "l" {
            let padded = [&frame.bytes()[HEADER_SIZE..], &vec![0; amount as usize - frame.size()]].concat();
            frame = Frame::build(frame.kind(), CHANNEL, |out| out.extend(padded));
        }
        assert!(!["m", "g", "l", "k", "e"].contains(&verb) || frame.size() as i64 == amount);
        tracker.frame(Direction::of_kind(frame.kind()).unwrap(), at, &frame, record);
    }
    trace.set_until(Time::from_nanos(now));
    trace
}

fn session_frame(kind: &str) -> Frame {
    CreateSession {
        name: "session".into(),
        channel: CHANNEL,
        version: version::NEWEST,
        user: Some("alice".into()),
        password: Some(Password("s3cret".into())),
        min_large_message_size: 1000,
        xa: kind == "xa",
        auto_commit_sends: true,
        auto_commit_acks: kind != "transacted" && kind != "xa",
        confirmation_window: -1,
        pre_acknowledge: kind == "preack",
        default_address: None,
    }
    .to_frame()
}

/// The findings' codes, an error's with `!`.
pub fn summary(report: &Report) -> String {
    let mark = |severity| if severity == Severity::Error { "!" } else { "" };
    report.findings.iter().map(|it| format!("{}{}", it.code, mark(it.severity))).collect::<Vec<_>>().join(" ")
}

/// Each case is a script and its [`summary`].
#[track_caller]
pub fn check_with(options: Options, cases: &[(&str, &str)]) {
    let wrong = cases.iter().filter_map(|(script, expected)| {
        let report = audit_trace(&trace(script), options);
        (summary(&report) != *expected).then(|| format!("{script:.300}: not {expected:?}\n{report}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[track_caller]
pub fn check(cases: &[(&str, &str)]) {
    check_with(Options::default(), cases);
}

pub fn report(script: &str) -> Report {
    audit_trace(&trace(script), Options::default())
}
