//! Plays the peers of a connection: send this, wait so long, expect that.

use std::sync::Arc;
use std::time::Duration;

use artemis_flow::ledger::Time;
use artemis_flow::proto::broker::{Broker, BrokerConnection};
use artemis_flow::proto::{Connection, Ends, Now, Output, Peer};
use artemis_flow::sync::SharedTrace;
use artemis_flow::wire::*;

pub const CHANNEL: i64 = 10;

pub fn at(elapsed: Duration) -> Now {
    Now { elapsed, wall: Time::from_nanos(elapsed.as_nanos() as i64) }
}

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn ends() -> Ends {
    Ends { client: "127.0.0.1:1".parse().unwrap(), broker: "127.0.0.1:2".parse().unwrap() }
}

pub fn new_broker() -> (Arc<Broker>, BrokerConnection) {
    let broker = Arc::new(Broker::new(None, SharedTrace::default()));
    (broker.clone(), BrokerConnection::new(broker, 0, ends(), Arc::new(|| {}), at(Duration::ZERO)))
}

pub fn bytes_of(packet: impl Payload) -> Vec<u8> {
    packet.to_frame(CHANNEL).bytes().to_vec()
}

pub fn credit(credits: i32) -> Vec<u8> {
    bytes_of(FlowCredit { consumer_id: 0, credits })
}

/// The handshake, a session, and a started consumer 0 of the queue "q".
pub fn opening() -> Vec<u8> {
    let session = CreateSession::new(CHANNEL, version::NEWEST, 100 << 10, true, false);
    let session = CreateSession { name: "session".into(), ..session }.to_frame();
    let (queue, filter) = ("q".into(), None);
    let consumer =
        CreateConsumer { consumer_id: 0, queue, filter, browse_only: false, requires_response: true, priority: 0 };
    [HANDSHAKE, session.bytes(), &bytes_of(consumer), &bytes_of(Start {})].concat()
}

pub fn frames_in(bytes: &[u8]) -> Vec<Frame> {
    let mut decoder = FrameDecoder::default();
    decoder.push(bytes);
    let frames = std::iter::from_fn(|| decoder.next_frame().unwrap()).collect();
    decoder.finish().unwrap();
    frames
}

pub struct Script<C> {
    pub connection: C,
    pub elapsed: Duration,
    /// By peer: whether it has been told that no more will come.
    pub ended: [bool; 2],
}

impl<C: Connection> Script<C> {
    pub fn new(connection: C) -> Self {
        Self { connection, elapsed: Duration::ZERO, ended: [false; 2] }
    }

    pub fn now(&self) -> Now {
        at(self.elapsed)
    }

    pub fn send(&mut self, from: Peer, bytes: &[u8]) {
        assert!(self.connection.wants_input(from));
        self.connection.receive(from, bytes, self.now());
    }

    /// Sends in pieces for as long as the connection reads, and says how many bytes it took.
    pub fn offer(&mut self, from: Peer, bytes: &[u8]) -> usize {
        let mut taken = 0;
        for piece in bytes.chunks(64 << 10) {
            if !self.connection.wants_input(from) {
                break;
            }
            self.send(from, piece);
            taken += piece.len();
        }
        taken
    }

    /// Advances the connection only if it asked for that, as a driver would.
    pub fn wait(&mut self, count: u64) {
        self.elapsed += millis(count);
        if self.connection.deadline().is_some_and(|deadline| deadline <= self.elapsed) {
            self.connection.advance(self.now());
        }
    }

    /// All that the connection has for a peer by now.
    pub fn read(&mut self, to: Peer) -> Vec<u8> {
        let mut all = Vec::new();
        loop {
            let mut batch = Vec::new();
            self.ended[to as usize] |= self.connection.transmit(to, &mut batch, self.now()) == Output::Ended;
            if batch.is_empty() {
                return all;
            }
            all.extend(batch);
        }
    }

    pub fn read_kinds(&mut self, to: Peer) -> Vec<i8> {
        frames_in(&self.read(to)).iter().map(Frame::kind).collect()
    }
}
