//! The engine against the recordings of real brokers, with no Python, so that `cargo mutants` can use them.

use std::num::NonZeroUsize;

use artemis_flow::engine::{ConsumerSpec, SessionOptions};
use artemis_flow::ledger::Event;
use artemis_flow::sync::{Consumer, PostOffice, Queue, Session};
use artemis_flow::wire::control::CreateQueue;
use artemis_flow::wire::{CloseConsumer, CreateConsumer, FlowCredit, ForceDelivery, Message, Packet, Rollback};
use artemis_flow::wire::{SendMessage, SendTail, SimpleString, Start, Stop};
use serde_json::{Value, json};

fn play(scenario: &Value) {
    let chunk_size = NonZeroUsize::new(scenario["min_large_message_size"].as_u64().unwrap() as usize).unwrap();
    let options = SessionOptions { min_large_message_size: chunk_size, ..SessionOptions::default() };
    let session = Session::new(PostOffice::default(), options, None);
    let name: SimpleString = scenario["queue"].as_str().unwrap().into();
    let queue = session.post_office().create_queue(CreateQueue::new(name.clone())).unwrap();
    for step in scenario["steps"].as_array().unwrap() {
        let number = |field: &str| step[field].as_i64().unwrap_or(0);
        let consumer_id = number("id");
        let message = Message { priority: number("priority") as i8, ..Message::new(vec![0; number("size") as usize]) };
        let handle = |packet: Packet| drop(session.handle(&packet).unwrap());
        match step["do"].as_str().unwrap() {
            "send" if step["large"] == true => drop(queue.send(Message { large: true, ..message })),
            "send" => {
                let message = Message { address: Some(name.clone()), ..message }.into();
                handle(SendMessage { message, tail: SendTail::for_version(130, false) }.into());
            }
            "create_consumer" => {
                let (queue, browse_only, priority) =
                    (name.clone(), step["browse_only"] == true, number("priority") as i32);
                handle(
                    CreateConsumer { consumer_id, queue, filter: None, browse_only, requires_response: true, priority }
                        .into(),
                );
            }
            "credit" => handle(FlowCredit { consumer_id, credits: number("credits") as i32 }.into()),
            "force_delivery" => handle(ForceDelivery { consumer_id, sequence: number("sequence") }.into()),
            "close_consumer" => handle(CloseConsumer { consumer_id }.into()),
            "start" => handle(Start {}.into()),
            "stop" => handle(Stop {}.into()),
            "rollback" => handle(Rollback { last_as_delivered: false }.into()),
            other => panic!("no such step: {other}"),
        }
        let sent = session.outbox().take(None).into_iter().map(|sent| sent.delivery);
        let shapes: Value = sent.map(|frame| json!([frame.consumer_id(), frame.kind(), frame.size()])).collect();
        assert_eq!(shapes, step["delivered"], "{}: {step}", scenario["name"]);
    }
}

#[test]
fn every_recorded_scenario_plays_step_for_step() {
    include_str!("../data/scenarios.jsonl").lines().for_each(|line| play(&serde_json::from_str(line).unwrap()));
}

fn delivery_counts(consumer: &Consumer) -> Vec<i32> {
    let count = |packet| if let Packet::DeliverMessage(packet) = packet { packet.delivery_count } else { -1 };
    consumer.take_deliveries().into_iter().map(|sent| count(sent.delivery.into())).collect()
}

#[test]
fn a_browser_shows_the_live_delivery_count_of_the_message_that_it_holds_and_of_no_other() {
    let queue = Queue::new("q".into());
    let open = |browse_only| {
        Consumer::alone(ConsumerSpec { browse_only, ..ConsumerSpec::new(0) }, &queue, SessionOptions::default())
            .unwrap()
    };
    let (browser, consumer) = (open(true), open(false));
    (0..2).for_each(|_| drop(queue.send(Message::default())));
    browser.prompt_delivery();
    consumer.receive_credits(1).unwrap();
    browser.receive_credits(1).unwrap();
    assert_eq!((delivery_counts(&consumer), delivery_counts(&browser)), (vec![1], vec![1]));

    // The browser now holds the second message, while the first is delivered a second time.
    assert!(consumer.acknowledge(-1, false).is_err());
    consumer.receive_credits(65).unwrap();
    browser.receive_credits(65).unwrap();
    assert_eq!((delivery_counts(&consumer), delivery_counts(&browser)), (vec![2], vec![0]));
}

#[test]
fn an_expired_message_is_dropped_even_when_nobody_has_credit() {
    let queue = Queue::new("q".into());
    let consumer = Consumer::alone(ConsumerSpec::new(0), &queue, SessionOptions::default()).unwrap();
    queue.set_fixed_time(Some(10));
    [10, 11].into_iter().for_each(|expiration| drop(queue.send(Message { expiration, ..Message::default() })));
    assert_eq!((queue.read(|queue| queue.message_count()), consumer.balance().bytes()), (1, Some(0)));
}

fn last_prompt(consumer: &Consumer) -> Event {
    consumer.read(|state| state.trace().events().rfind(|event| event.kind.name() == "prompt").cloned()).unwrap()
}

fn started_session(options: SessionOptions) -> Session {
    let session = Session::new(PostOffice::default(), options, None);
    session.start().unwrap();
    session
}

#[test]
fn a_closed_consumer_cannot_act_for_the_next_one_with_its_id() {
    let (queue, session) = (Queue::new("q".into()), started_session(SessionOptions::default()));
    let old = session.create_consumer(ConsumerSpec::new(0), &queue).unwrap();
    old.close();
    let new = session.create_consumer(ConsumerSpec::new(0), &queue).unwrap();
    let id = queue.send(Message::default()).unwrap();
    new.receive_credits(1).unwrap();
    assert!(old.acknowledge(id, false).is_err());
    old.close();
    assert_eq!((old.is_closed(), new.is_closed(), new.read(|state| state.unacknowledged_count())), (true, false, 1));
}

#[test]
fn a_consumer_takes_nothing_while_it_is_not_writable_or_has_used_up_its_burst() {
    let session = started_session(SessionOptions { burst_limit: 2 * 65, ..SessionOptions::default() });
    let queue = Queue::new("q".into());
    let consumer = session.create_consumer(ConsumerSpec::new(0), &queue).unwrap();
    consumer.receive_credits(FlowCredit::DISABLE).unwrap();
    session.change(|session| session.set_writable(false));
    (0..3).for_each(|_| drop(queue.send(Message::default())));
    assert_eq!(consumer.take_deliveries().0.len(), 0);
    session.change(|session| session.set_writable(true));
    assert_eq!((consumer.take_deliveries().0.len(), consumer.why_not_receiving().name()), (2, "not-writable"));
    session.change(|session| session.renew_bursts());
    assert_eq!(consumer.take_deliveries().0.len(), 1);
}

#[test]
fn a_resume_that_finds_its_large_message_gone_asks_for_the_next() {
    let (queue, session) = (Queue::new("q".into()), started_session(SessionOptions::default()));
    let browser = session.create_consumer(ConsumerSpec { browse_only: true, ..ConsumerSpec::new(0) }, &queue).unwrap();
    queue.send(Message { large: true, ..Message::new("first") }).unwrap();
    queue.send(Message::new("second")).unwrap();
    session.change(|session| session.stop()).unwrap();
    queue.set_holds_work(true);
    browser.receive_credits(FlowCredit::DISABLE).unwrap();
    assert_eq!((queue.run_pending(1), queue.read(|queue| queue.pending_count())), (1, 1));

    // The rollback of a stopped session prompts nobody, so only the resume that was already waiting can go on.
    session.change(|session| session.rollback(false)).unwrap();
    queue.set_holds_work(false);
    let sent = Vec::from_iter(browser.take_deliveries());
    let bodies: Vec<_> = sent.iter().map(|sent| &sent.delivery.message().unwrap().body[..]).collect();
    assert_eq!((bodies, queue.read(|queue| queue.pending_count())), (vec![&b""[..], b"second"], 0));
    assert_eq!(last_prompt(&browser).kind.detail(), Some("browser"));
}

#[test]
fn a_prompt_is_traced_with_the_way_that_it_took() {
    let (queue, session) = (Queue::new("q".into()), started_session(SessionOptions::default()));
    let consumer = session.create_consumer(ConsumerSpec::new(0), &queue).unwrap();
    queue.send(Message { large: true, ..Message::new("body") }).unwrap();
    for way in ["queue", "large-message"] {
        consumer.receive_credits(0).unwrap();
        consumer.receive_credits(1).unwrap();
        assert_eq!(last_prompt(&consumer).kind.detail(), Some(way));
    }
}
