//! One client's connection: its pings, and the opening and closing of its sessions.

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Shared;
use super::catalog::Refusal;
use super::channel::{Channel, exception, refuse_packet};
use super::linger::Linger;
use super::sender::{BURST_LIMIT, Sender};
use crate::engine::SessionOptions;
use crate::ledger::{Event, EventKind, Flaw, SessionInfo};
use crate::net::server::{Accepted, HangUp, Supervisor, read_all};
use crate::sync::{Session, wall_clock};
use crate::wire::control::{CONTROL_CHANNEL, ConnectReply, Ping, ReattachReply, Topology};
use crate::wire::{CreateSession, CreateSessionReply, DecodeError, Frame, FrameDecoder, Payload, kind, version};

/// How long a client may stay silent, until a ping of its own says otherwise.
const DEFAULT_TTL: Duration = Duration::from_secs(60);

/// Why a connection is dropped.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("{0} is no Core packet type")]
    UnknownType(i8),
}

pub fn serve(broker: &Shared, supervisor: &Supervisor, accepted: Accepted) {
    let Accepted { number, socket, client } = accepted;
    // These fail only on a socket that has already been reset.
    let (Ok(address), Ok(sender)) = (socket.local_addr(), Sender::new(socket)) else { return };
    let sender = Arc::new(sender);
    let connection =
        Connection { broker, supervisor, sender: &sender, client, address, channels: FxHashMap::default() };
    supervisor.run(number, sender.clone(), || connection.read(), &[&|| sender.run()]);
}

struct Connection<'a> {
    broker: &'a Shared,
    supervisor: &'a Supervisor,
    sender: &'a Sender,
    client: SocketAddr,
    address: SocketAddr,
    channels: FxHashMap<i64, Channel<'a>>,
}

/// However the connection ends, its sessions' messages go back to their queues before the client can notice.
impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.channels.clear();
        self.sender.hang_up();
        self.broker.note_batch();
    }
}

impl Connection<'_> {
    fn read(mut self) {
        let sender = self.sender;
        let mut decoder = FrameDecoder::default();
        let _ = sender.socket().set_read_timeout(Some(DEFAULT_TTL));
        let mut linger = Linger::new();
        let outcome = read_all(sender.socket(), |piece| {
            linger.bytes_came();
            decoder.push(piece);
            let outcome = sender.send_after(|| self.handle_frames(&mut decoder));
            self.broker.note_batch();
            linger.wait_briefly(sender.socket());
            outcome
        });
        if let Err(fault @ (Fault::Decode(_) | Fault::UnknownType(_))) = outcome {
            let text = format!("the broker dropped the connection from {}: {fault}", self.client);
            self.broker.trace.lock().record(Event::notice(wall_clock(), Flaw::BadFrame, text));
        }
    }

    fn handle_frames(&mut self, decoder: &mut FrameDecoder) -> Result<(), Fault> {
        while let Some((frame, packet)) = decoder.next_packet()? {
            if !kind::is_known(frame.kind()) {
                return Err(Fault::UnknownType(frame.kind()));
            }
            let Some(channel) = self.channels.get_mut(&frame.channel()) else {
                self.handle_outside_session(&frame)?.into_iter().for_each(|reply| self.sender.reply(reply));
                continue;
            };
            channel.handle(&frame, &packet, self.supervisor)?;
            if frame.kind() == kind::SESS_CLOSE {
                self.channels.remove(&frame.channel());
            }
        }
        Ok(())
    }

    /// Like Artemis, it ignores a session's packet on a channel that has no session.
    fn handle_outside_session(&mut self, frame: &Frame) -> Result<Option<Frame>, Fault> {
        let channel = frame.channel();
        Ok(Some(match (channel, frame.kind()) {
            (CONTROL_CHANNEL, kind::PING) => {
                let ttl = u64::try_from(frame.payload::<Ping>()?.ttl_millis).ok().filter(|&ttl| ttl > 0);
                self.sender.socket().set_read_timeout(ttl.map(Duration::from_millis))?;
                frame.clone()
            }
            (CONTROL_CHANNEL, kind::SUBSCRIBE_TOPOLOGY | kind::SUBSCRIBE_TOPOLOGY_V2) => {
                let event_id = wall_clock().nanos().unwrap_or(0) / 1_000_000;
                Topology { node_id: &self.broker.node_id, event_id }.reply_to(frame)?
            }
            (CreateSession::CHANNEL, kind::CHECK_FOR_FAILOVER) => ConnectReply { accepted: true }.to_frame(channel),
            // The client then creates its session anew.
            (CreateSession::CHANNEL, kind::REATTACH_SESSION) => {
                ReattachReply { last_confirmed: -1, reattached: false }.to_frame(channel)
            }
            (CreateSession::CHANNEL, kind::CREATESESSION | kind::CREATESESSION_V2) => {
                match self.create_session(&CreateSession::read(&mut frame.reader())?) {
                    Ok(()) => CreateSessionReply { server_version: version::NEWEST }.to_frame(channel),
                    Err(refusal) => exception(&refusal, None, channel),
                }
            }
            // The Java client confirms the reply that closed its session.
            (_, kind::PACKETS_CONFIRMED) => return Ok(None),
            (_, other) => match refuse_packet(other) {
                Some(refusal) => exception(&refusal, None, channel),
                None => {
                    let text = format!("ignored {} on channel {channel}, which has no session", kind::name(other));
                    self.broker.trace.lock().record(Event::notice(wall_clock(), Flaw::IgnoredPacket, text));
                    return Ok(None);
                }
            },
        }))
    }

    fn create_session(&mut self, request: &CreateSession) -> Result<(), Refusal> {
        if !(version::OLDEST..=version::NEWEST).contains(&request.version) {
            return Err(Refusal::WireVersion(request.version));
        }
        if request.xa {
            return Err(Refusal::unsupported("XA transactions"));
        }
        if request.channel <= CreateSession::CHANNEL || self.channels.contains_key(&request.channel) {
            return Err(Refusal::BadSession("its channel is taken"));
        }
        let chunk_size = usize::try_from(request.min_large_message_size).ok().and_then(NonZeroUsize::new);
        let options = SessionOptions {
            min_large_message_size: chunk_size.ok_or(Refusal::BadSession("minLargeMessageSize must be above 0"))?,
            id: self.broker.last_session.fetch_add(1, Relaxed).wrapping_add(1),
            auto_commit_sends: request.auto_commit_sends,
            auto_commit_acks: request.auto_commit_acks,
            pre_acknowledge: request.pre_acknowledge,
            default_address: request.default_address.as_deref().map(Into::into),
            burst_limit: BURST_LIMIT,
            ..SessionOptions::default()
        };
        let Shared { catalog, trace, .. } = self.broker;
        let id = options.id;
        let info = SessionInfo { client: self.client.to_string(), broker: self.address.to_string(), late: false };
        trace.lock().record(Event::of_session(wall_clock(), id, EventKind::OpenSession(info.into())));
        let session = Session::new(catalog.post_office().clone(), options, Some(trace.clone()));
        self.channels.insert(request.channel, Channel::open(catalog, self.sender, id, session, request));
        Ok(())
    }
}
