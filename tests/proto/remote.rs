//! A remote session's verbs, joined in memory to the broker's state machine.

use std::sync::Arc;
use std::time::Duration;

use artemis_flow::engine::ConsumerSpec;
use artemis_flow::proto::broker::{Broker, BrokerConnection};
use artemis_flow::proto::client::{ClientConnection, Error, Settings};
use artemis_flow::proto::remote::{Driver, RemoteConsumer, RemoteSession};
use artemis_flow::proto::{Connection, Now, Peer};
use artemis_flow::wire::*;
use parking_lot::{Mutex, MutexGuard};

use crate::script::*;

pub struct Wire {
    pub shared: Arc<Broker>,
    pub broker: Script<BrokerConnection>,
    answers: bool,
    round_trips: usize,
    bytes_sent: usize,
}

struct InMemory(Mutex<ClientConnection>, Arc<Mutex<Wire>>);

impl Driver for InMemory {
    fn lock(&self) -> MutexGuard<'_, ClientConnection> {
        self.0.lock()
    }

    fn now(&self) -> Now {
        self.1.lock().broker.now()
    }

    fn wake(&self) {}

    fn wait(&self, client: &mut MutexGuard<'_, ClientConnection>, deadline: Duration) {
        let (mut wire, mut sent) = (self.1.lock(), Vec::new());
        client.transmit(Peer::Broker, &mut sent, wire.broker.now());
        if sent.is_empty() || !wire.answers {
            return wire.broker.elapsed = deadline;
        }
        (wire.round_trips, wire.bytes_sent) = (wire.round_trips + 1, wire.bytes_sent + sent.len());
        wire.broker.send(Peer::Client, &sent);
        client.receive(Peer::Broker, &wire.broker.read(Peer::Client), wire.broker.now());
    }

    fn release(&self) {}

    fn check_process(&self) -> Result<(), Error> {
        Ok(())
    }
}

pub fn connect(auto_commit: bool) -> (RemoteSession, Arc<Mutex<Wire>>) {
    let settings = Settings { auto_commit, ..Settings::default() };
    let (shared, connection) = new_broker();
    let wire = Arc::new(Mutex::new(Wire {
        shared,
        broker: Script::new(connection),
        answers: true,
        round_trips: 0,
        bytes_sent: 0,
    }));
    let driver = InMemory(ClientConnection::new(&settings, ends(), at(Duration::ZERO)).into(), wire.clone());
    (RemoteSession::open(Box::new(driver), settings, &mut || false).unwrap(), wire)
}

fn create_consumer(session: &RemoteSession, id: i64, queue: &str) -> Result<RemoteConsumer, Error> {
    session.create_consumer(ConsumerSpec::new(id), queue.into(), &mut || false)
}

/// The bytes sent to serve each of so many queues once, and the round trips of a start and a wait for quiet after that.
fn cost_of(queue_count: i64, auto_commit: bool) -> (usize, usize) {
    let ((session, wire), never) = (connect(auto_commit), &mut || false);
    session.call(Start {}, never).unwrap();
    for id in 0..queue_count {
        let name = format!("q{id:04}");
        let queue = session.create_queue(name.as_str().into(), false, never).unwrap();
        let consumer = create_consumer(&session, id, &name).unwrap();
        consumer.receive_credits(-1, never).unwrap();
        session.send(&queue.name, Message::new("x"), 1, true, never).unwrap();
        session.commit(never).unwrap();
        assert_eq!(session.take_deliveries(Some(&consumer), never).unwrap().into_iter().count(), 1);
    }
    let before = wire.lock().round_trips;
    session.call(Start {}, never).unwrap();
    session.settle(None, never).unwrap();
    let wire = wire.lock();
    (wire.bytes_sent, wire.round_trips - before)
}

#[test]
fn work_grows_with_the_queues_and_a_verbs_round_trips_do_not() {
    for auto_commit in [true, false] {
        let (few, many) = (cost_of(40, auto_commit), cost_of(400, auto_commit));
        assert!(many.0 <= 10 * few.0, "{few:?} {many:?}");
        assert_eq!((few.1, many.1), (6, 6));
    }
}

#[test]
fn a_call_fails_at_its_deadline() {
    let (session, wire) = connect(true);
    wire.lock().answers = false;
    assert!(matches!(session.commit(&mut || false), Err(Error::Timeout(_))));
    assert_eq!(wire.lock().broker.elapsed, Duration::from_secs(10));
}

#[test]
fn a_refused_consumer_is_undone_and_the_one_that_had_its_id_is_back() {
    let ((session, _), never) = (connect(true), &mut || false);
    session.create_queue("q".into(), false, never).unwrap();
    let first = create_consumer(&session, 0, "q").unwrap();
    first.receive_credits(7, never).unwrap();
    assert!(create_consumer(&session, 1, "missing").is_err());
    for requires_response in [true, false] {
        let (queue, filter) = ("missing".into(), None);
        let again =
            CreateConsumer { consumer_id: 0, queue, filter, browse_only: false, requires_response, priority: 0 };
        assert_eq!(session.call(again, never).is_err(), requires_response);
    }
    first.receive_credits(1, never).unwrap();
    assert_eq!(session.consumers().iter().map(RemoteConsumer::identity).collect::<Vec<_>>(), [first.identity()]);
    assert_eq!(first.read(|view| view.balance.bytes()), Some(8));
}
