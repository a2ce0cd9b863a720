//! What reading a capture gives.

use std::net::SocketAddr;

use super::reassembly::Stamp;
use crate::audit::ConnectionId;
use crate::ledger::Flaw;
use crate::wire::Frame;

/// The next thing on a Core connection, in an order that the two ends could have seen.
pub enum Traffic<'a> {
    /// Comes before the first frame that bears on flow control.
    Connect {
        connection: ConnectionId,
        client: SocketAddr,
        broker: SocketAddr,
        from_start: bool,
    },
    Frame {
        connection: ConnectionId,
        from: &'a SocketAddr,
        to: &'a SocketAddr,
        frame: &'a Frame,
    },
    /// Frames went unseen here.
    Gap {
        connection: ConnectionId,
    },
    Disconnect {
        connection: ConnectionId,
    },
    Notice {
        flaw: Flaw,
        text: String,
    },
}

/// Takes the traffic of a capture.
pub trait TrafficSink {
    fn take(&mut self, stamp: Stamp, traffic: Traffic);
}
