//! One client's connection through the tap. Each direction has a reader, a [`Line`] and a writer.

use std::io::{self, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Shared;
use super::fault::{Action, Fault, Sighting};
use super::line::{Item, Line};
use crate::audit::{Direction, Observer};
use crate::ledger::{Event, EventKind, Flaw, Time};
use crate::net::server::{Accepted, HangUp, ServerError, Supervisor, read_all};
use crate::sync::wall_clock;
use crate::wire::{
    DEFAULT_MAX_FRAME_SIZE, DecodeError, Frame, FrameDecoder, HANDSHAKE, Packet, ProducerCredits, ProducerCreditsFail,
    ProducerCreditsRequest, SendLarge, SendMessage, SimpleString, kind,
};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

pub fn serve(tap: &Arc<Shared>, supervisor: &Supervisor, accepted: Accepted) {
    let Accepted { number, socket: client, client: client_address } = accepted;
    let (broker_address, broker) =
        match tap.upstream.dial(DIAL_TIMEOUT).and_then(|broker| Ok((broker.peer_addr()?, broker))) {
            Ok(dialled) => dialled,
            Err(source) => return supervisor.fail(ServerError::Upstream { url: tap.upstream.to_string(), source }),
        };
    let (to_broker, to_client, queues) = Default::default();
    let link =
        Arc::new(Link { tap: tap.clone(), number, client_address, client, broker, to_broker, to_client, queues });
    tap.observer.lock().connect(number, client_address, broker_address, true);
    supervisor.run(
        number,
        link.clone(),
        || link.read(Direction::ToBroker, supervisor),
        &[&|| link.write(Direction::ToBroker), &|| link.read(Direction::ToClient, supervisor), &|| {
            link.write(Direction::ToClient)
        }],
    );
    link.observe(|observer, now, mut record| observer.disconnect(number, now, 0, &mut record));
}

struct Link {
    tap: Arc<Shared>,
    number: u64,
    client_address: SocketAddr,
    client: TcpStream,
    broker: TcpStream,
    to_broker: Line,
    to_client: Line,
    /// The queue of each open consumer, by channel and id, for the faults that name a queue.
    queues: Mutex<FxHashMap<(i64, i64), SimpleString>>,
}

impl HangUp for Link {
    fn hang_up(&self) {
        for (line, socket) in [(&self.to_broker, &self.broker), (&self.to_client, &self.client)] {
            line.close();
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Link {
    /// The source, the line and the destination.
    fn path(&self, direction: Direction) -> (&TcpStream, &Line, &TcpStream) {
        match direction {
            Direction::ToBroker => (&self.client, &self.to_broker, &self.broker),
            Direction::ToClient => (&self.broker, &self.to_client, &self.client),
        }
    }

    fn read(&self, direction: Direction, supervisor: &Supervisor) {
        let (source, line, _) = self.path(direction);
        let mut decoder = Some(FrameDecoder::default());
        // A reset ends the stream just as a close does.
        let _: io::Result<()> = read_all(source, |piece| {
            match &mut decoder {
                None => self.forward(direction, Item::Bytes(Bytes::copy_from_slice(piece))),
                Some(frames) => {
                    frames.push(piece);
                    if let Err(error) = self.forward_frames(direction, frames, supervisor) {
                        self.note_lost_framing(&error);
                        self.forward(direction, Item::Bytes(Bytes::copy_from_slice(frames.pending())));
                        decoder = None;
                    }
                }
            }
            line.flush();
            Ok(())
        });
        if let Some(frames) = decoder {
            self.forward(direction, Item::Bytes(Bytes::copy_from_slice(frames.pending())));
        }
        self.forward(direction, Item::End);
        line.flush();
    }

    fn forward_frames(
        &self,
        direction: Direction,
        decoder: &mut FrameDecoder,
        supervisor: &Supervisor,
    ) -> Result<(), DecodeError> {
        loop {
            // The decoder swallows the handshake.
            if decoder.offset() == 0 && decoder.pending().starts_with(HANDSHAKE) {
                self.forward(direction, Item::Bytes(Bytes::from_static(HANDSHAKE)));
            }
            let Some(frame) = decoder.next_frame()? else { return Ok(()) };
            if direction == Direction::ToClient {
                self.observe_frames(direction, [&frame]);
            }
            match self.find_fault(&frame) {
                None => self.forward(direction, Item::Frame(frame)),
                Some(fault) => {
                    self.apply(&fault, direction, frame).unwrap_or_else(|error| supervisor.fail(error));
                    fault.note_fired();
                }
            }
        }
    }

    fn forward(&self, direction: Direction, item: Item) {
        self.path(direction).1.push(item, self.latency(), false);
    }

    fn latency(&self) -> Duration {
        *self.tap.latency.lock()
    }

    /// The fault that hits this frame, which is then already in the trace.
    fn find_fault(&self, frame: &Frame) -> Option<Arc<Fault>> {
        let (kind, channel) = (frame.kind(), frame.channel());
        let changes_consumers =
            matches!(kind, kind::SESS_CREATECONSUMER | kind::SESS_CONSUMER_CLOSE | kind::SESS_CLOSE);
        if !changes_consumers && !self.tap.faults.any_for(kind) {
            return None;
        }
        let packet = frame.packet().ok();
        let consumer_id = packet.as_ref().and_then(Packet::consumer_id);
        let queue = packet.as_ref().and_then(|packet| self.track_queue(channel, packet));
        let sighting = Sighting { kind, connection: self.number, consumer_id, queue: queue.as_ref() };
        let fault = self.tap.faults.hit(&sighting)?;

        let mut action = fault.describe();
        if let Some(Packet::FlowCredit(credit)) = packet {
            action += &format!(" of {} credits", credit.credits);
        }
        action.extend(consumer_id.map(|id| format!(" for consumer {id}")));
        self.observe(|observer, now, record| {
            let session = observer.session(self.number, channel).unwrap_or_default();
            record(Event::of_session(now, session, EventKind::Fault { action: action.into() }));
        });
        Some(fault)
    }

    /// Keeps `queues` up to date, and returns the queue of the packet's consumer, or the address of its producer.
    fn track_queue(&self, channel: i64, packet: &Packet) -> Option<SimpleString> {
        let mut queues = self.queues.lock();
        match packet {
            Packet::CreateConsumer(new) => _ = queues.insert((channel, new.consumer_id), new.queue.detached()),
            Packet::CloseConsumer(closed) => return queues.remove(&(channel, closed.consumer_id)),
            Packet::CloseSession(_) => queues.retain(|key, _| key.0 != channel),
            Packet::SendMessage(SendMessage { message, .. }) | Packet::SendLarge(SendLarge { message }) => {
                return message.address.clone();
            }
            Packet::ProducerCreditsRequest(ProducerCreditsRequest { address, .. })
            | Packet::ProducerCredits(ProducerCredits { address, .. })
            | Packet::ProducerCreditsFail(ProducerCreditsFail { address, .. }) => return Some(address.clone()),
            _ => {}
        }
        queues.get(&(channel, packet.consumer_id()?)).cloned()
    }

    /// If a rewrite fails, the frame goes on unchanged.
    fn apply(&self, fault: &Fault, direction: Direction, frame: Frame) -> Result<(), ServerError> {
        let forward = |item| self.forward(direction, item);
        match &fault.action {
            Action::Drop => {}
            Action::Cut => forward(Item::Cut),
            Action::Duplicate => [frame.clone(), frame].map(Item::Frame).into_iter().for_each(forward),
            Action::Delay { by, overtake } => {
                self.path(direction).1.push(Item::Frame(frame), self.latency() + *by, *overtake);
            }
            Action::Rewrite(rewrite) => {
                let mut bytes =
                    rewrite(&frame).inspect_err(|_| forward(Item::Frame(frame))).map_err(ServerError::Callback)?;
                while let Some(frame) = split_frame(&mut bytes) {
                    forward(Item::Frame(frame));
                }
                if !bytes.is_empty() && direction == Direction::ToBroker {
                    self.observe(|observer, now, mut record| observer.gap(self.number, now, 0, &mut record));
                }
                forward(Item::Bytes(bytes));
            }
        }
        Ok(())
    }

    fn write(&self, direction: Direction) {
        let (_, line, mut destination) = self.path(direction);
        while let Some(mut items) = line.take_due() {
            let last = items.iter().position(|item| matches!(item, Item::End | Item::Cut));
            items.truncate(last.map_or(items.len(), |last| last + 1));
            // Before the write, so that no answer is traced ahead of its cause.
            if direction == Direction::ToBroker {
                let frames =
                    items.iter().filter_map(|item| if let Item::Frame(frame) = item { Some(frame) } else { None });
                self.observe_frames(direction, frames);
            }
            let written = destination.write_all(&items.iter().map(Item::bytes).collect::<Vec<_>>().concat());
            match items.last() {
                Some(Item::Cut) => return self.hang_up(),
                // The other direction may still hold the destination's last words, and ends by itself.
                _ if written.is_err() => return line.close(),
                Some(Item::End) => return drop(destination.shutdown(Shutdown::Write)),
                _ => {}
            }
        }
    }

    fn observe(&self, tell: impl FnOnce(&mut Observer, Time, &mut dyn FnMut(Event))) {
        let trace = &self.tap.trace;
        tell(&mut self.tap.observer.lock(), wall_clock(), &mut |event| trace.lock().record(event));
    }

    fn observe_frames<'a>(&self, direction: Direction, frames: impl IntoIterator<Item = &'a Frame>) {
        self.observe(|observer, now, mut record| {
            frames.into_iter().for_each(|frame| observer.frame(self.number, direction, now, 0, frame, &mut record));
        });
    }

    fn note_lost_framing(&self, error: &DecodeError) {
        let client = self.client_address;
        let text = format!("the connection from {client} is not Core from here on, and is forwarded unread: {error}");
        self.observe(|observer, now, mut record| {
            record(Event::notice(now, Flaw::BadFrame, text));
            observer.gap(self.number, now, 0, &mut record);
        });
    }
}

/// Takes the whole frame at the start of `bytes`, if there is one.
fn split_frame(bytes: &mut Bytes) -> Option<Frame> {
    let size = Frame::size_from_length(i32::from_be_bytes(*bytes.first_chunk()?), DEFAULT_MAX_FRAME_SIZE).ok()?;
    Frame::parse((size <= bytes.len()).then(|| bytes.split_to(size))?, DEFAULT_MAX_FRAME_SIZE).ok()
}
