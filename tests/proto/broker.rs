use artemis_flow::engine::Stall;
use artemis_flow::proto::Peer::Client;
use artemis_flow::proto::broker::BrokerConnection;
use artemis_flow::proto::{Connection, RefusedConnection};
use artemis_flow::sync::{Consumer, Queue};
use artemis_flow::wire::control::*;
use artemis_flow::wire::*;

use crate::script::*;

fn consuming() -> (Script<BrokerConnection>, Queue, Consumer) {
    let (broker, connection) = new_broker();
    let queue = broker.post_office.create_queue(CreateQueue::new("q".into())).unwrap();
    let mut script = Script::new(connection);
    script.send(Client, &opening());
    assert_eq!(script.read_kinds(Client), [kind::CREATESESSION_RESP, QueueInfo::KIND]);
    (script, queue, broker.sessions.consumers(None).remove(0))
}

fn ping(ttl_millis: i64) -> Vec<u8> {
    Ping { ttl_millis }.to_frame(CONTROL_CHANNEL).bytes().to_vec()
}

#[test]
fn a_silent_client_has_a_minute_until_its_ping_says_otherwise() {
    for (first_words, ttl) in [(Vec::new(), 60_000), (ping(500), 500)] {
        let (mut script, ..) = consuming();
        script.send(Client, &first_words);
        assert_eq!(script.read(Client), first_words);
        script.wait(ttl - 1);
        script.send(Client, &credit(1)[..3]);
        script.wait(ttl - 1);
        assert!(!script.connection.is_finished());
        script.wait(1);
        assert!(script.connection.is_finished());
    }
}

#[test]
fn a_ping_of_minus_one_leaves_no_deadline() {
    let (mut script, ..) = consuming();
    script.send(Client, &ping(-1));
    assert_eq!(script.connection.deadline(), None);
}

#[test]
fn a_frame_counts_once_its_last_byte_has_come() {
    let (mut script, queue, _) = consuming();
    queue.send(Message::new("x")).unwrap();
    for byte in credit(1) {
        assert_eq!(script.read(Client), b"");
        script.send(Client, &[byte]);
    }
    assert_eq!(script.read_kinds(Client), [kind::SESS_RECEIVE_MSG]);
}

#[test]
fn a_client_that_leaves_a_write_waiting_for_5_ms_is_passed_over_until_it_has_caught_up() {
    let (mut script, queue, consumer) = consuming();
    script.send(Client, &credit(-1));
    script.connection.write_blocked(Client, script.now());
    script.wait(4);
    assert_eq!(consumer.why_not_receiving(), Stall::QueueEmpty);
    script.wait(1);
    queue.send(Message::new("x")).unwrap();
    assert_eq!(consumer.why_not_receiving(), Stall::NotWritable);
    assert_eq!(script.read_kinds(Client), [kind::SESS_RECEIVE_MSG]);
}

#[test]
fn a_client_that_reads_no_answers_is_not_read_and_later_gets_them_all() {
    let query = bytes_of(QueueQuery { name: "q".into() });
    for request in [query, bytes_of(ForceDelivery { consumer_id: 0, sequence: 1 }), ping(60_000)] {
        let (mut script, ..) = consuming();
        let requests = request.repeat(80_000);
        let mut taken = script.offer(Client, &requests);
        assert!(taken < (1 << 20) + (128 << 10), "{taken}");
        let mut answers = script.read_kinds(Client).len();
        while taken < requests.len() {
            taken += script.offer(Client, &requests[taken..]);
            answers += script.read_kinds(Client).len();
        }
        assert_eq!(answers, 80_000);
    }
}

#[test]
fn a_bad_frame_ends_the_connection_after_the_answers_before_it_and_returns_its_messages() {
    let (mut script, queue, _) = consuming();
    queue.send(Message::new("x")).unwrap();
    script.send(Client, &[credit(1), vec![0xff; 8]].concat());
    assert!(script.connection.is_finished());
    assert_eq!(script.read_kinds(Client), [kind::SESS_RECEIVE_MSG]);
    script.connection.close(script.now());
    assert_eq!(queue.read(|queue| queue.waiting_count()), 1);
}

#[test]
fn the_topology_comes_in_the_form_that_the_subscriber_knows() {
    for (version, kind, answered) in [(130, kind::CLUSTER_TOPOLOGY_V2, None), (131, Topology::KIND, Some(136))] {
        let (mut script, ..) = consuming();
        let subscription = SubscribeTopology { cluster_connection: false, version: Some(version) };
        script.send(Client, subscription.to_frame(CONTROL_CHANNEL).bytes());
        let reply = frames_in(&script.read(Client)).remove(0);
        assert_eq!((reply.kind(), Topology::read(&mut reply.reader()).unwrap().version), (kind, answered));
    }
}

#[test]
fn a_refused_client_is_told_why_and_dropped() {
    let mut script = Script::new(RefusedConnection::new("no room".into(), at(millis(0))));
    script.send(Client, &opening());
    let reply: ExceptionReply = frames_in(&script.read(Client))[0].payload().unwrap();
    assert_eq!(reply.text.as_deref(), Some("no room"));
    script.wait(2000);
    assert!(script.connection.is_finished());
}
