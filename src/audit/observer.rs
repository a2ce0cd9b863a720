//! From frames on the wire to events.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::at::At;
use super::session_view::SessionView;
use crate::ledger::{Balance, Event, EventKind, Flaw, SessionId, SessionInfo, Time};
use crate::wire::{CreateSession, DecodeError, Frame, Packet, kind};

/// Any number that tells the open connections of one observer apart.
pub type ConnectionId = u64;

/// Frames that cross a session's close must not look like a new session, so this many closed channels are remembered.
const CLOSED_CHANNELS_KEPT: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToBroker,
    ToClient,
}

impl Direction {
    /// The way that this type of packet goes, for the types that bear on flow control.
    pub fn of_kind(packet_kind: i8) -> Option<Self> {
        use kind::*;
        match packet_kind {
            SESS_FLOWTOKEN
            | SESS_ACKNOWLEDGE
            | SESS_INDIVIDUAL_ACKNOWLEDGE
            | SESS_EXPIRED
            | SESS_CREATECONSUMER
            | SESS_CONSUMER_CLOSE
            | SESS_FORCE_CONSUMER_DELIVERY
            | SESS_START
            | SESS_STOP
            | SESS_COMMIT
            | SESS_ROLLBACK
            | SESS_CLOSE
            | SESS_PRODUCER_REQUEST_CREDITS
            | CREATESESSION
            | CREATESESSION_V2
            | REATTACH_SESSION
            | SESS_SEND
            | SESS_SEND_LARGE
            | SESS_SEND_CONTINUATION => Some(Self::ToBroker),
            SESS_RECEIVE_MSG
            | SESS_RECEIVE_LARGE_MSG
            | SESS_RECEIVE_CONTINUATION
            | SESS_PRODUCER_CREDITS
            | SESS_PRODUCER_FAIL_CREDITS
            | DISCONNECT_CONSUMER
            | EXCEPTION
            | NULL_RESPONSE
            | SESS_QUEUEQUERY_RESP
            | SESS_QUEUEQUERY_RESP_V2
            | SESS_QUEUEQUERY_RESP_V3 => Some(Self::ToClient),
            _ => None,
        }
    }
}

struct ConnectionView {
    client: SocketAddr,
    broker: SocketAddr,
    /// Every session on it was seen being created.
    whole: bool,
    sessions: FxHashMap<i64, SessionView>,
    closed_channels: VecDeque<i64>,
}

/// Follows a set of connections, and tells what their frames do to each consumer's credit.
#[derive(Default)]
pub struct Observer {
    connections: FxHashMap<ConnectionId, ConnectionView>,
    last_session: SessionId,
}

impl Observer {
    /// Starts to follow a connection. `from_start` says that its first frame is still to come.
    pub fn connect(&mut self, connection: ConnectionId, client: SocketAddr, broker: SocketAddr, from_start: bool) {
        let (sessions, closed_channels) = Default::default();
        let view = ConnectionView { client, broker, whole: from_start, sessions, closed_channels };
        self.connections.insert(connection, view);
    }

    /// Takes the next frame. `packet` is its number in a capture, or 0.
    #[inline]
    pub fn frame(
        &mut self,
        connection: ConnectionId,
        direction: Direction,
        time: Time,
        packet: u32,
        frame: &Frame,
        record: &mut impl FnMut(Event),
    ) {
        let Some(view) = self.connections.get_mut(&connection) else { return };
        if Direction::of_kind(frame.kind()) != Some(direction) {
            return;
        }
        let at = At { time, packet };
        if let Err(error) = view.frame(at, frame, &mut self.last_session, record) {
            let text = format!("a {} frame does not decode: {error}", kind::name(frame.kind()));
            record(Event { packet, ..Event::notice(time, Flaw::BadFrame, text) });
            self.gap(connection, time, packet, record);
        }
    }

    /// Says that frames went unseen, which makes the balances on this connection unknown.
    pub fn gap(&mut self, connection: ConnectionId, time: Time, packet: u32, record: &mut impl FnMut(Event)) {
        let Some(view) = self.connections.get_mut(&connection) else { return };
        view.whole = false;
        for session in view.sessions_in_order() {
            session.gap(At { time, packet }, record);
        }
    }

    /// Ends a connection, and with it its sessions.
    pub fn disconnect(&mut self, connection: ConnectionId, time: Time, packet: u32, record: &mut impl FnMut(Event)) {
        let Some(mut view) = self.connections.remove(&connection) else { return };
        for session in view.sessions_in_order() {
            record(At { time, packet }.of_session(session.id, EventKind::CloseSession));
        }
    }

    /// The id under which the events of an open session are recorded.
    pub fn session(&self, connection: ConnectionId, channel: i64) -> Option<SessionId> {
        Some(self.connections.get(&connection)?.sessions.get(&channel)?.id)
    }

    /// The balance of a consumer of an open session, where it is known.
    pub fn balance(&self, connection: ConnectionId, channel: i64, consumer_id: i64) -> Option<Balance> {
        self.connections.get(&connection)?.sessions.get(&channel)?.balance(consumer_id)
    }
}

impl ConnectionView {
    #[inline]
    fn frame(
        &mut self,
        at: At,
        frame: &Frame,
        last_session: &mut SessionId,
        record: &mut impl FnMut(Event),
    ) -> Result<(), DecodeError> {
        let channel = frame.channel();
        match frame.kind() {
            kind::SESS_SEND | kind::SESS_SEND_LARGE | kind::SESS_SEND_CONTINUATION | kind::NULL_RESPONSE => {}
            // The session, if the broker still has it, brings its consumers from another connection.
            kind::REATTACH_SESSION => self.whole = false,
            kind::CREATESESSION | kind::CREATESESSION_V2 => {
                let request = CreateSession::read(&mut frame.reader())?;
                self.close_session(at, request.channel, record);
                self.open_session(at, request.channel, true, last_session, record).pre_acknowledge =
                    request.pre_acknowledge;
            }
            kind::SESS_CLOSE => self.close_session(at, channel, record),
            _ => match self.sessions.get_mut(&channel) {
                Some(session) => session.frame(at, frame, record)?,
                None if self.closed_channels.contains(&channel) => {}
                None if matches!(frame.packet()?, Packet::Raw(_) | Packet::ExceptionReply(_)) => {}
                None => self.open_session(at, channel, self.whole, last_session, record).frame(at, frame, record)?,
            },
        }
        Ok(())
    }

    fn open_session(
        &mut self,
        at: At,
        channel: i64,
        whole: bool,
        last_session: &mut SessionId,
        record: &mut impl FnMut(Event),
    ) -> &mut SessionView {
        *last_session = last_session.wrapping_add(1);
        let info = SessionInfo { client: self.client.to_string(), broker: self.broker.to_string(), late: !whole };
        record(at.of_session(*last_session, EventKind::OpenSession(Arc::new(info))));
        self.sessions.entry(channel).or_insert(SessionView::new(*last_session, whole))
    }

    fn close_session(&mut self, at: At, channel: i64, record: &mut impl FnMut(Event)) {
        if let Some(session) = self.sessions.remove(&channel) {
            record(at.of_session(session.id, EventKind::CloseSession));
        }
        self.closed_channels.truncate(CLOSED_CHANNELS_KEPT - 1);
        self.closed_channels.push_front(channel);
    }

    fn sessions_in_order(&mut self) -> Vec<&mut SessionView> {
        let mut sessions: Vec<_> = self.sessions.values_mut().collect();
        sessions.sort_unstable_by_key(|session| session.id);
        sessions
    }
}
