//! Which messages a remote session waits for, on virtual time. A queue that holds its work stands for a slow broker.

use std::sync::Arc;

use artemis_flow::engine::{ConsumerSpec, SessionOptions, Stall};
use artemis_flow::proto::client::Settings;
use artemis_flow::proto::remote::{RemoteConsumer, RemoteSession};
use artemis_flow::selector::Selector;
use artemis_flow::sync::{Consumer, Queue};
use artemis_flow::wire::*;
use parking_lot::Mutex;

use crate::remote::{Wire, connect};

struct Bench {
    session: RemoteSession,
    wire: Arc<Mutex<Wire>>,
    /// The broker's own handle, for what other sessions do.
    queue: Queue,
}

fn with(name: &str, value: &str) -> Message {
    Message { properties: Properties::default().with(name, Value::String(value.into())), ..Message::default() }
}

fn in_group(group: &str) -> Message {
    with("_AMQ_GROUP_ID", group)
}

impl Bench {
    fn new(exclusive: bool, auto_commit: bool) -> Self {
        let (session, wire) = connect(auto_commit);
        session.call(Start {}, &mut || false).unwrap();
        session.create_queue("q".into(), exclusive, &mut || false).unwrap();
        let queue = wire.lock().shared.post_office.find_queue(&"q".into()).unwrap();
        Self { session, wire, queue }
    }

    fn consumer(&self, spec: ConsumerSpec, selector: &str, credits: i32) -> RemoteConsumer {
        let spec = ConsumerSpec { selector: Selector::parse(&selector.into()).unwrap(), ..spec };
        let consumer = self.session.create_consumer(spec, "q".into(), &mut || false).unwrap();
        consumer.receive_credits(credits, &mut || false).unwrap();
        consumer
    }

    fn send(&self, message: Message) {
        self.session.send(&"q".into(), message, 1, true, &mut || false).unwrap();
    }

    /// Whether `act` and a wait for quiet, on a broker that delivers nothing meanwhile, wait for a frame.
    fn expects_a_frame<T>(&self, act: impl FnOnce() -> T) -> bool {
        let start = self.wire.lock().broker.elapsed;
        self.queue.set_holds_work(true);
        let _kept = act();
        self.session.settle(None, &mut || false).unwrap();
        let waited = self.wire.lock().broker.elapsed - start;
        self.queue.set_holds_work(false);
        self.session.settle(None, &mut || false).unwrap();
        waited > 2 * Settings::default().quiet
    }
}

#[test]
fn only_a_message_that_matches_is_expected() {
    let bench = Bench::new(false, true);
    let first = bench.consumer(ConsumerSpec::new(0), "region = 'eu'", -1);
    assert!(!bench.expects_a_frame(|| bench.send(with("region", "us"))));
    assert!(!bench.expects_a_frame(|| bench.queue.send(with("region", "us"))));
    assert!(bench.expects_a_frame(|| bench.send(with("region", "eu"))));
    assert!(!bench.expects_a_frame(|| bench.consumer(ConsumerSpec::new(1), "region = 'eu'", -1)));
    assert!(bench.expects_a_frame(|| bench.consumer(ConsumerSpec::new(2), "region = 'us'", 1)));
    assert!(bench.expects_a_frame(|| bench.consumer(ConsumerSpec::new(3), "", 1)), "another session's message");
    assert!(bench.expects_a_frame(|| first.close(&mut || false)), "it comes back, and consumer 1 wants it");
}

#[test]
fn a_browser_is_expected_to_get_what_matches() {
    let bench = Bench::new(false, true);
    let browser = |id| ConsumerSpec { browse_only: true, ..ConsumerSpec::new(id) };
    bench.send(with("region", "us"));
    assert!(!bench.expects_a_frame(|| bench.consumer(browser(0), "region = 'eu'", -1)));
    assert!(bench.expects_a_frame(|| bench.consumer(browser(1), "region = 'us'", -1)));
}

#[test]
fn a_transactions_messages_are_expected_once_it_ends() {
    let bench = Bench::new(false, false);
    let consumer = bench.consumer(ConsumerSpec::new(0), "region = 'eu'", -1);
    assert!(!bench.expects_a_frame(|| bench.send(with("region", "eu"))));
    assert!(bench.expects_a_frame(|| bench.session.commit(&mut || false)));
    consumer.acknowledge(consumer.read(|view| view.held[0]), false, &mut || false).unwrap();
    assert!(bench.expects_a_frame(|| bench.session.call(Rollback { last_as_delivered: false }, &mut || false)));
}

#[test]
fn nothing_is_expected_behind_an_owner_without_credit() {
    for exclusive in [false, true] {
        let bench = Bench::new(exclusive, true);
        let owner = bench.consumer(ConsumerSpec::new(0), "", 1);
        bench.send(in_group("a"));
        bench.consumer(ConsumerSpec::new(1), "", -1);
        assert!(!bench.expects_a_frame(|| [in_group("a"), in_group("b")].map(|message| bench.send(message))));
        assert!(!bench.expects_a_frame(|| bench.queue.send(in_group("c"))));
        assert!(bench.expects_a_frame(|| owner.close(&mut || false)));
    }
}

#[test]
fn nothing_is_expected_where_another_session_may_be_the_owner() {
    for exclusive in [false, true] {
        let bench = Bench::new(exclusive, true);
        let owner = Consumer::alone(ConsumerSpec::new(0), &bench.queue, SessionOptions::default()).unwrap();
        owner.receive_credits(1).unwrap();
        bench.send(in_group("a"));
        let standby = bench.consumer(ConsumerSpec::new(1), "", -1);
        assert!(!bench.expects_a_frame(|| bench.send(in_group("a"))));
        assert_eq!(standby.why_not_receiving(&mut || false).unwrap() == Stall::Exclusive { owner: None }, exclusive);
    }
}
