use artemis_flow::proto::Peer::Broker;
use artemis_flow::proto::client::{ClientConnection, Settings};
use artemis_flow::proto::{Connection, Ending};
use artemis_flow::wire::*;

use crate::script::*;

fn client(settings: Settings) -> Script<ClientConnection> {
    Script::new(ClientConnection::new(&settings, ends(), at(millis(0))))
}

fn failure(script: &Script<ClientConnection>) -> String {
    script.connection.check_alive().unwrap_err().to_string()
}

#[test]
fn it_pings_at_once_and_then_three_times_in_each_time_to_live() {
    let mut script = client(Settings { connection_ttl_millis: 3000, ..Settings::default() });
    for _ in 0..3 {
        assert_eq!(script.read_kinds(Broker), [kind::PING]);
        script.wait(999);
        assert_eq!(script.read(Broker), b"");
        script.wait(1);
    }
}

#[test]
fn with_pings_off_only_the_first_goes() {
    let mut script = client(Settings { ping_period: None, ..Settings::default() });
    assert_eq!(script.read_kinds(Broker), [kind::PING]);
    assert_eq!(script.connection.deadline(), None);
}

#[test]
fn no_ping_lands_inside_an_unfinished_frame() {
    let mut script = client(Settings::default());
    script.read(Broker);
    script.connection.send_raw(&credit(1)[..9], script.now()).unwrap();
    script.wait(60_000);
    script.connection.send_raw(&credit(1)[9..], script.now()).unwrap();
    assert_eq!(script.read(Broker), credit(1));
}

#[test]
fn a_half_read_frame_is_named_when_the_broker_goes() {
    let mut script = client(Settings::default());
    script.send(Broker, &bytes_of(NullReply { correlation_id: None })[..9]);
    script.connection.receive_end(Broker, Ending::Closed, script.now());
    assert!(failure(&script).contains("in the middle of a frame"));
}

fn upgrading() -> (Script<ClientConnection>, String) {
    let upgrade = Some(UpgradeRequest::new([7; 16], vec![("Host", "h".into())]));
    let mut script = client(Settings { upgrade, ..Settings::default() });
    let mut decoder = FrameDecoder::default();
    decoder.push(&script.read(Broker));
    let Opening::Request { key, .. } = Opening::take(&mut decoder) else { panic!("no request") };
    assert_eq!(decoder.pending(), b"");
    (script, key)
}

#[test]
fn core_waits_for_the_whole_answer_to_an_upgrade() {
    let (mut script, key) = upgrading();
    for byte in accept_upgrade(&key) {
        assert_eq!(script.read(Broker), b"");
        script.send(Broker, &[byte]);
    }
    assert!(script.read(Broker).starts_with(HANDSHAKE));
}

#[test]
fn an_upgrade_that_is_turned_down_says_how() {
    let not_found = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_vec();
    for (answer, words) in [(not_found, "\"HTTP/1.1 404 Not Found\""), (accept_upgrade("other"), "another key")] {
        let (mut script, _) = upgrading();
        script.send(Broker, &answer);
        assert!(failure(&script).contains(words), "{}", failure(&script));
    }
}
