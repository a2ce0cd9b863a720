//! One client's connection through the relay.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::delay_queue::{DelayQueue, Item};
use super::injection::{Action, Injection, PacketFacts};
use super::splitter::{Piece, Splitter, split_frame};
use super::{MAX_HELD_BYTES, Relay};
use crate::ledger::{Event, EventKind, Flaw};
use crate::proto::{Connection, ConnectionEvent, Direction, Ending, Ends, Failure, Now, Output, Peer, Tracker};
use crate::wire::{
    CreateConsumer, Frame, Packet, ProducerCredits, ProducerCreditsFail, ProducerCreditsRequest, SendLarge,
    SendMessage, SimpleString, kind,
};

const BATCH_SIZE: usize = 64 << 10;

/// A frame that the user's function is at work on.
struct Rewriting {
    injection: Arc<Injection>,
    original: Frame,
    outcome: mpsc::Receiver<Result<Bytes, Failure>>,
}

/// What goes from one peer to the other.
#[derive(Default)]
struct Stream {
    splitter: Splitter,
    /// Whatever comes after it waits in the splitter.
    rewriting: Option<Rewriting>,
    queue: DelayQueue,
    write_blocked: bool,
    ended: bool,
}

pub struct RelayConnection {
    relay: Arc<Relay>,
    number: u64,
    client: SocketAddr,
    /// By the peer that they come from.
    streams: [Stream; 2],
    tracker: Tracker,
    /// The queues named by requests for consumers that the tracker has yet to see, since they have not left.
    requested_queues: FxHashMap<(i64, i64), SimpleString>,
    events: VecDeque<ConnectionEvent>,
    is_cut: bool,
}

impl RelayConnection {
    /// `number` counts the relay's connections from 0.
    pub fn new(relay: Arc<Relay>, number: u64, Ends { client, broker }: Ends) -> Self {
        let tracker = Tracker::new(client, broker, true, relay.session_ids.clone());
        let (streams, requested_queues, events) = Default::default();
        Self { relay, number, client, streams, tracker, requested_queues, events, is_cut: false }
    }

    fn stream(&mut self, from: Peer) -> &mut Stream {
        &mut self.streams[from as usize]
    }

    fn due(&self, now: Now) -> Duration {
        now.elapsed + *self.relay.latency.lock()
    }

    fn forward(&mut self, from: Peer, item: Item, now: Now) {
        let due = self.due(now);
        self.stream(from).queue.push(item, due);
    }

    fn forward_input(&mut self, from: Peer, now: Now) {
        while self.stream(from).rewriting.is_none() {
            let piece = match self.streams[from as usize].splitter.next(|kind| self.relay.injections.any_for(kind)) {
                Ok(Some(piece)) => piece,
                Ok(None) => return,
                Err(error) => {
                    let client = self.client;
                    let text = format!(
                        "the connection from {client} is not Core from here on, and is forwarded unread: {error}"
                    );
                    self.relay.trace.lock().record(Event::notice(now.wall, Flaw::BadFrame, text));
                    self.note_gap(now);
                    continue;
                }
            };
            if from == Peer::Broker {
                self.track(Direction::ToClient, &piece, now);
            }
            if let Piece::Frame(frame) = &piece
                && let Some(injection) = self.find_injection(frame, now)
            {
                self.inject(from, injection, frame.clone(), now);
            } else {
                self.forward(from, Item::Piece(piece), now);
            }
        }
    }

    fn track(&mut self, direction: Direction, piece: &Piece, now: Now) {
        let (Piece::Frame(frame) | Piece::Part(_, Some(frame))) = piece else { return };
        if let Some(request) = consumer_request(frame) {
            self.requested_queues.remove(&(frame.channel(), request.consumer_id));
        }
        self.tracker.frame(direction, now.into(), frame, &mut |event| self.relay.trace.lock().record(event));
    }

    fn note_gap(&mut self, now: Now) {
        self.tracker.gap(now.into(), &mut |event| self.relay.trace.lock().record(event));
    }

    /// The one that hits this frame, which is then already in the trace.
    fn find_injection(&mut self, frame: &Frame, now: Now) -> Option<Arc<Injection>> {
        let (kind, channel) = (frame.kind(), frame.channel());
        if let Some(request) = consumer_request(frame) {
            self.requested_queues.insert((channel, request.consumer_id), request.queue.detached());
        }
        if !self.relay.injections.any_for(kind) {
            return None;
        }
        let packet = frame.packet().ok();
        let consumer_id = packet.as_ref().and_then(Packet::consumer_id);
        let queue = packet.as_ref().and_then(|packet| self.queue_of(channel, packet));
        let injection =
            self.relay.injections.hit(&PacketFacts { kind, connection: self.number, consumer_id, queue })?;

        let mut action = injection.describe();
        if let Some(Packet::FlowCredit(credit)) = packet {
            action += &format!(" of {} credits", credit.credits);
        }
        action.extend(consumer_id.map(|id| format!(" for consumer {id}")));
        let session = self.tracker.session(channel).map_or(0, |session| session.id);
        self.relay.trace.lock().record(Event::of_session(
            now.wall,
            session,
            EventKind::Fault { action: action.into() },
        ));
        Some(injection)
    }

    /// The queue of the packet's consumer, or the address of its producer.
    fn queue_of<'a>(&'a self, channel: i64, packet: &'a Packet) -> Option<&'a SimpleString> {
        match packet {
            Packet::SendMessage(SendMessage { message, .. }) | Packet::SendLarge(SendLarge { message }) => {
                message.address.as_ref()
            }
            Packet::ProducerCreditsRequest(ProducerCreditsRequest { address, .. })
            | Packet::ProducerCredits(ProducerCredits { address, .. })
            | Packet::ProducerCreditsFail(ProducerCreditsFail { address, .. }) => Some(address),
            _ => {
                let id = packet.consumer_id()?;
                let tracked = || self.tracker.session(channel)?.consumer(id)?.queue.as_ref();
                self.requested_queues.get(&(channel, id)).or_else(tracked)
            }
        }
    }

    fn inject(&mut self, from: Peer, injection: Arc<Injection>, frame: Frame, now: Now) {
        let whole = |frame: &Frame| Item::Piece(Piece::Frame(frame.clone()));
        let due = self.due(now);
        match &injection.action {
            Action::Drop => {}
            Action::Cut => self.forward(from, Item::Cut, now),
            Action::Duplicate => (0..2).for_each(|_| self.forward(from, whole(&frame), now)),
            Action::Delay { by, overtake: false } => self.stream(from).queue.push(whole(&frame), due + *by),
            Action::Delay { by, overtake: true } => self.stream(from).queue.push_aside(frame, due + *by),
            Action::Replace(replacement) => self.forward_replacement(from, replacement.in_place_of(&frame), now),
            Action::Rewrite(rewrite) => {
                let ((sender, outcome), rewrite, original) = (mpsc::channel(), rewrite.clone(), frame.clone());
                self.events.push_back(ConnectionEvent::Run(Box::new(move || {
                    let bytes = rewrite(&frame).map(|replacement| replacement.in_place_of(&frame));
                    let _ = sender.send(bytes.map_err(Failure::Callback));
                })));
                self.stream(from).rewriting = Some(Rewriting { injection, original, outcome });
                return;
            }
        }
        injection.note_fired();
    }

    /// If a rewrite fails, the frame goes on unchanged.
    fn finish_rewrite(&mut self, from: Peer, now: Now) {
        let rewriting = &mut self.stream(from).rewriting;
        let outcome = match rewriting.as_ref().map(|rewriting| rewriting.outcome.try_recv()) {
            None | Some(Err(mpsc::TryRecvError::Empty)) => return,
            Some(outcome) => outcome.unwrap_or_else(|never_ran| Err(Failure::Callback(never_ran.into()))),
        };
        let Some(Rewriting { injection, original, .. }) = rewriting.take() else { return };
        let bytes = outcome.unwrap_or_else(|failure| {
            self.events.push_back(ConnectionEvent::Failed(failure));
            original.bytes().clone()
        });
        self.forward_replacement(from, bytes, now);
        injection.note_fired();
        self.forward_input(from, now);
    }

    fn forward_replacement(&mut self, from: Peer, mut bytes: Bytes, now: Now) {
        while let Some(frame) = split_frame(&mut bytes) {
            self.forward(from, Item::Piece(Piece::Frame(frame)), now);
        }
        if !bytes.is_empty() && from == Peer::Client {
            self.note_gap(now);
        }
        self.forward(from, Item::Piece(Piece::Bytes(bytes)), now);
    }
}

fn consumer_request(frame: &Frame) -> Option<CreateConsumer> {
    (frame.kind() == kind::SESS_CREATECONSUMER).then(|| frame.payload().ok())?
}

impl Connection for RelayConnection {
    fn wants_input(&self, from: Peer) -> bool {
        let Stream { splitter, rewriting, queue, .. } = &self.streams[from as usize];
        // A frame that fills the whole allowance must still be able to arrive.
        let needs_rest_of_frame =
            queue.held_bytes() == 0 || (splitter.is_passing_a_frame() && queue.is_waiting_for_input());
        rewriting.is_none() && (queue.held_bytes() + splitter.held_bytes() < MAX_HELD_BYTES || needs_rest_of_frame)
    }

    fn receive(&mut self, from: Peer, bytes: &[u8], now: Now) {
        self.stream(from).splitter.push(bytes);
        self.forward_input(from, now);
    }

    /// A reset ends the stream just as a close does.
    fn receive_end(&mut self, from: Peer, ending: Ending, now: Now) {
        match (from, ending) {
            (Peer::Broker, Ending::TlsFailed(cause)) => {
                let url = self.relay.upstream.clone();
                self.events.push_back(ConnectionEvent::Failed(Failure::Upstream { url, cause }));
            }
            (Peer::Client, Ending::TlsFailed(cause)) => {
                let text = format!("the tap dropped the connection from {}: {cause}", self.client);
                self.relay.trace.lock().record(Event::notice(now.wall, Flaw::BadFrame, text));
            }
            _ => {}
        }
        let rest = self.stream(from).splitter.take_rest();
        self.forward(from, Item::Piece(Piece::Bytes(rest)), now);
        self.forward(from, Item::End, now);
    }

    fn advance(&mut self, now: Now) {
        Peer::BOTH.into_iter().for_each(|from| self.finish_rewrite(from, now));
    }

    fn transmit(&mut self, to: Peer, out: &mut Vec<u8>, now: Now) -> Output {
        let from = to.other();
        self.stream(from).write_blocked = false;
        while out.len() < BATCH_SIZE && !self.is_cut {
            let Some(item) = self.stream(from).queue.pop_due(now.elapsed, !out.is_empty()) else { break };
            out.extend_from_slice(item.bytes());
            match item {
                Item::Piece(piece) if to == Peer::Broker => self.track(Direction::ToBroker, &piece, now),
                Item::Piece(_) => {}
                Item::End => self.stream(from).ended = true,
                Item::Cut => self.is_cut = true,
            }
        }
        if self.stream(from).ended { Output::Ended } else { Output::Open }
    }

    fn write_blocked(&mut self, to: Peer, _: Now) {
        self.stream(to.other()).write_blocked = true;
    }

    fn take_event(&mut self) -> Option<ConnectionEvent> {
        self.events.pop_front()
    }

    fn deadline(&self) -> Option<Duration> {
        let movable = self.streams.iter().filter(|stream| !stream.write_blocked && !stream.ended);
        movable.filter_map(|stream| stream.queue.next_due()).min()
    }

    fn is_finished(&self) -> bool {
        self.is_cut || self.streams.iter().all(|stream| stream.ended)
    }

    fn close(&mut self, now: Now) {
        self.tracker.disconnect(now.into(), &mut |event| self.relay.trace.lock().record(event));
    }
}
