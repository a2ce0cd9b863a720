//! A remote session's requests and replies.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::link::{Link, PRODUCER_CHANNEL, SESSION_CHANNEL, State};
use super::quiet::Counts;
use super::{Error, Interrupt, Options, handshake};
use crate::engine;
use crate::ledger::Trace;
use crate::sync::{Outbox, SharedTrace};
use crate::wire::control::{AddressQuery, QueueQuery};
use crate::wire::{
    CloseSession, Commit, CreateConsumer, ExceptionReply, Frame, FrameDecoder, Packet, Payload, QueueInfo, SendChunk,
    SendMessage, SendTail, SimpleString, kind, version,
};

struct Shared {
    link: Link,
    options: Options,
    wire_version: i32,
    trace: SharedTrace,
    outbox: Arc<Outbox>,
    held_elsewhere: Mutex<Counts>,
    created_queues: Mutex<Vec<SimpleString>>,
    /// The start of a frame that `feed` has not had the rest of.
    fed: Mutex<FrameDecoder>,
}

#[derive(Clone)]
pub struct RemoteSession(Arc<Shared>);

/// An exception reply as an error.
pub(super) fn check_reply(reply: &Frame) -> Result<(), Error> {
    if reply.kind() != kind::EXCEPTION {
        return Ok(());
    }
    let ExceptionReply { code, text, .. } = reply.payload().map_err(Error::BadFrame)?;
    Err(Error::Broker { code, text: text.unwrap_or_else(|| "the broker gave no text".into()) })
}

impl RemoteSession {
    pub fn connect(options: Options, interrupt: Interrupt<'_>) -> Result<Self, Error> {
        let (trace, outbox) = (SharedTrace::from(Trace::new(options.trace_capacity)), Arc::<Outbox>::default());
        let (link, wire_version) = handshake::open(&options, &trace, &outbox, interrupt)?;
        let (held_elsewhere, created_queues, fed) = Default::default();
        Ok(Self(Arc::new(Shared { link, options, wire_version, trace, outbox, held_elsewhere, created_queues, fed })))
    }

    pub(super) fn link(&self) -> &Link {
        &self.0.link
    }

    pub(super) fn held_elsewhere(&self) -> &Mutex<Counts> {
        &self.0.held_elsewhere
    }

    /// The queues that this session has created and not deleted.
    pub fn created_queues(&self) -> &Mutex<Vec<SimpleString>> {
        &self.0.created_queues
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub fn wire_version(&self) -> i32 {
        self.0.wire_version
    }

    pub fn channel(&self) -> i64 {
        SESSION_CHANNEL
    }

    pub fn trace(&self) -> &SharedTrace {
        &self.0.trace
    }

    pub fn outbox(&self) -> &Outbox {
        &self.0.outbox
    }

    pub fn is_closed(&self) -> bool {
        self.link().with(|state| state.mirror.closed)
    }

    pub fn is_started(&self) -> bool {
        self.link().with(|state| state.mirror.started && !state.mirror.closed)
    }

    fn check_can_send(state: &State) -> Result<(), Error> {
        if state.mirror.closed {
            return Err(engine::Error::SessionClosed.into());
        }
        state.check_alive()?;
        if state.is_mid_frame() {
            return Err(Error::Argument("send_raw left a frame unfinished, so only send_raw can follow it".into()));
        }
        Ok(())
    }

    fn wait<T>(&self, interrupt: Interrupt<'_>, look: impl FnMut(&mut State) -> Option<T>) -> Result<T, Error> {
        let timeout = self.options().timeout;
        let late = || Error::Timeout(format!("the broker did not answer within {} s", timeout.as_secs_f64()));
        self.link().wait(Instant::now() + timeout, interrupt, look)?.ok_or_else(late)
    }

    /// Sends frames, waits until the broker has handled them, and gives what it answered.
    pub(super) fn request(
        &self,
        channel: i64,
        frames: &[Frame],
        interrupt: Interrupt<'_>,
    ) -> Result<Vec<Frame>, Error> {
        let fence = |state: &mut State, channel, awaited| {
            state.send(AddressQuery { address: "artemis-flow.round-trip".into() }.to_frame(channel).bytes());
            state.exchange(channel).fence(awaited)
        };
        let ticket = self.link().with(|state| {
            Self::check_can_send(state)?;
            if std::mem::take(&mut state.raw_since_fence) {
                fence(state, SESSION_CHANNEL, false);
            }
            frames.iter().for_each(|frame| state.send(frame.bytes()));
            Ok::<_, Error>(fence(state, channel, true))
        })?;
        self.wait(interrupt, |state| state.exchange(channel).take_replies(ticket))
    }

    /// Sends one frame on the session's channel, and gives its reply if it gets one.
    pub(super) fn ask(&self, frame: &Frame, interrupt: Interrupt<'_>) -> Result<Option<Frame>, Error> {
        let mut answers = self.request(SESSION_CHANNEL, &[frame.on_channel(SESSION_CHANNEL)], interrupt)?;
        // These can come at any time, and so between a request and its fence.
        let is_reply = |answer: &Frame| match answer.kind() {
            kind::SESS_PRODUCER_CREDITS => frame.kind() == kind::SESS_PRODUCER_REQUEST_CREDITS,
            kind::DISCONNECT_CONSUMER | kind::DISCONNECT_CONSUMER_KILL => false,
            _ => true,
        };
        let reply = answers.iter().rposition(is_reply).map(|index| answers.remove(index));
        self.link().with(|state| state.exchange(SESSION_CHANNEL).strays.extend(answers));
        Ok(reply)
    }

    /// Does nothing while raw bytes have left a frame unfinished.
    pub(super) fn round_trip(&self, interrupt: Interrupt<'_>) -> Result<(), Error> {
        if !self.link().with(|state| state.is_mid_frame()) {
            let strays = self.request(SESSION_CHANNEL, &[], interrupt)?;
            self.link().with(|state| state.exchange(SESSION_CHANNEL).strays.extend(strays));
        }
        Ok(())
    }

    pub(super) fn query_queue(&self, name: &SimpleString, interrupt: Interrupt<'_>) -> Result<QueueInfo, Error> {
        let reply = self.ask(&QueueQuery { name: name.clone() }.to_frame(SESSION_CHANNEL), interrupt)?;
        let reply = reply.ok_or_else(|| Error::Timeout("the broker did not answer a queue query".into()))?;
        check_reply(&reply)?;
        reply.payload().map_err(Error::BadFrame)
    }

    /// Sends a frame on the session's channel, lets the broker catch up, and gives the reply if there is one.
    pub fn handle_frame(&self, frame: &Frame, interrupt: Interrupt<'_>) -> Result<Option<Frame>, Error> {
        if frame.kind() == kind::SESS_CLOSE {
            return self.close(interrupt);
        }
        let reply = match frame.payload() {
            Ok(request) => self.ask_for_consumer(&request, frame, interrupt)?,
            Err(_) => self.ask(frame, interrupt)?,
        };
        self.catch_up(Instant::now() + self.options().timeout, interrupt)?;
        Ok(reply)
    }

    /// The mirror takes a consumer as made when it is asked for, so a refusal must be undone there.
    fn ask_for_consumer(
        &self,
        request: &CreateConsumer,
        frame: &Frame,
        interrupt: Interrupt<'_>,
    ) -> Result<Option<Frame>, Error> {
        let id = request.consumer_id;
        let displaced = self.link().with(|state| state.mirror.open_consumer(id).cloned());
        let reply = self.ask(frame, interrupt)?;
        let refused = match &reply {
            Some(reply) => check_reply(reply).is_err(),
            None => !self.query_queue(&request.queue, interrupt)?.exists,
        };
        if refused {
            self.link().with(|state| match displaced {
                Some(view) => state.mirror.consumers.insert(id, view),
                None => state.mirror.consumers.remove(&id),
            });
        }
        Ok(reply)
    }

    /// The frame for a packet. A send gets the closing fields of this connection's wire version, since the broker finds
    /// them by counting back from the end.
    pub fn frame_for(&self, packet: &Packet) -> Option<Frame> {
        let fitted = |tail: SendTail| {
            let usual = SendTail::for_version(self.wire_version(), tail.requires_response);
            let sender_id = usual.sender_id.map(|id| tail.sender_id.unwrap_or(id));
            Some(SendTail { correlation_id: tail.correlation_id.or(usual.correlation_id), sender_id, ..usual })
                .filter(|fitted| *fitted != tail)
        };
        match packet {
            Packet::SendMessage(send) => Some(SendMessage { tail: fitted(send.tail)?, ..send.clone() }.to_frame(0)),
            Packet::SendChunk(chunk) => Some(SendChunk { tail: fitted(chunk.tail)?, ..chunk.clone() }.to_frame(0)),
            _ => None,
        }
    }

    /// Sends a packet whose only answer that matters is an exception.
    pub fn call(&self, packet: impl Payload, interrupt: Interrupt<'_>) -> Result<(), Error> {
        self.handle_frame(&packet.to_frame(SESSION_CHANNEL), interrupt)?.iter().try_for_each(check_reply)
    }

    pub fn commit(&self, interrupt: Interrupt<'_>) -> Result<(), Error> {
        self.call(
            Commit { correlation_id: (self.wire_version() >= version::CORRELATED_COMMIT).then_some(0) },
            interrupt,
        )
    }

    /// Handles the packets in a piece of a stream. After an error, the rest of the input is gone.
    pub fn feed(&self, bytes: &[u8], replies: &mut Vec<Frame>, interrupt: Interrupt<'_>) -> Result<(), Error> {
        self.0.fed.lock().push(bytes);
        let mut handle_all = || loop {
            let Some((frame, packet)) = self.0.fed.lock().next_packet()? else { return Ok(()) };
            replies.extend(self.handle_frame(&self.frame_for(&packet).unwrap_or(frame), interrupt)?);
        };
        handle_all().inspect_err(|_| *self.0.fed.lock() = FrameDecoder::default())
    }

    /// Returns once the bytes are written, and does not wait for the broker.
    pub fn send_raw(&self, bytes: &[u8], interrupt: Interrupt<'_>) -> Result<(), Error> {
        self.link().with(|state| {
            state.check_alive()?;
            state.raw_since_fence = true;
            state.send(bytes);
            Ok::<_, Error>(())
        })?;
        self.wait(interrupt, |state| state.is_flushed().then_some(()))
    }

    /// The packets that were neither deliveries nor direct replies.
    pub fn take_strays(&self) -> Vec<Frame> {
        self.link().with(|state| std::mem::take(&mut state.exchange(SESSION_CHANNEL).strays))
    }

    /// Closes the session and the connection, and gives the broker's reply. One that is gone already closes silently.
    pub fn close(&self, interrupt: Interrupt<'_>) -> Result<Option<Frame>, Error> {
        let close_channel = |channel, interrupt: Interrupt<'_>| {
            let earlier = self.link().with(|state| {
                Self::check_can_send(state)?;
                state.send(CloseSession {}.to_frame(channel).bytes());
                Ok::<_, Error>(state.exchange(channel).strays.len())
            })?;
            self.wait(interrupt, |state| state.exchange(channel).take_answer(earlier, kind::NULL_RESPONSE))
        };
        // Replies to raw bytes must not be taken for the reply to the close.
        let mut ready =
            if self.link().with(|state| state.raw_since_fence) { self.round_trip(interrupt) } else { Ok(()) };
        if !self.options().auto_commit {
            ready = ready.and_then(|()| close_channel(PRODUCER_CHANNEL, interrupt).map(drop));
        }
        let reply = ready.and_then(|()| close_channel(SESSION_CHANNEL, interrupt));
        self.link().close();
        match reply {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            reply => Ok(reply.ok()),
        }
    }
}
