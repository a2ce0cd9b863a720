//! The socket, and the two threads that read and write it. Callers only queue bytes and wait.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::exchange::Exchange;
use super::mirror::Mirror;
use super::{Error, Options};
use crate::audit::Direction;
use crate::sync::{Outbox, SharedTrace};
use crate::wire::control::{CONTROL_CHANNEL, DisconnectConsumer, Ping};
use crate::wire::{CreateSession, Delivery, Frame, FrameDecoder, HANDSHAKE, Payload, kind};

/// The session that the user drives.
pub(super) const SESSION_CHANNEL: i64 = 10;
/// A second session, for sends that must not be in the first one's transaction.
pub(super) const PRODUCER_CHANNEL: i64 = 11;

/// The longest that a wait goes without asking its [`Interrupt`].
pub(super) const PULSE: Duration = Duration::from_millis(50);

/// Asked at the start of every wait and now and then during it, with no lock held: true ends the wait.
pub type Interrupt<'a> = &'a mut (dyn FnMut() -> bool + Send);

pub(super) struct State {
    outgoing: Vec<u8>,
    /// Whether the writer has bytes in hand.
    writing: bool,
    /// Follows what we send, raw bytes too.
    sent: FrameDecoder,
    /// Whether raw bytes, which may get replies of their own, have gone since the last fence.
    pub raw_since_fence: bool,
    pub exchanges: HashMap<i64, Exchange>,
    pub mirror: Mirror,
    pub failure: Option<Error>,
}

impl State {
    pub fn exchange(&mut self, channel: i64) -> &mut Exchange {
        self.exchanges.entry(channel).or_default()
    }

    /// Whether raw bytes have left a frame unfinished, so that anything else would land inside it.
    pub fn is_mid_frame(&self) -> bool {
        !self.sent.pending().is_empty()
    }

    pub fn is_flushed(&self) -> bool {
        self.outgoing.is_empty() && !self.writing
    }

    pub fn check_alive(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn send(&mut self, bytes: &[u8]) {
        self.outgoing.extend_from_slice(bytes);
        self.sent.push(bytes);
        while let Ok(Some(frame)) = self.sent.next_frame() {
            if let Some(exchange) = self.exchanges.get_mut(&frame.channel()) {
                exchange.sent(&frame);
            }
            let opens_session =
                || CreateSession::read(&mut frame.reader()).is_ok_and(|it| it.channel == SESSION_CHANNEL);
            if frame.channel() == SESSION_CHANNEL {
                frame.packet().iter().for_each(|packet| self.mirror.sent(packet));
                self.mirror.observe(Direction::ToBroker, &frame);
            } else if frame.kind() == kind::CREATESESSION && opens_session() {
                self.mirror.observe(Direction::ToBroker, &frame);
            }
        }
    }

    fn receive(&mut self, decoder: &mut FrameDecoder) -> Result<(), Error> {
        while let Some((frame, packet)) = decoder.next_packet().map_err(Error::BadFrame)? {
            let channel = frame.channel();
            if matches!(channel, SESSION_CHANNEL | CreateSession::CHANNEL) {
                self.mirror.observe(Direction::ToClient, &frame);
            }
            if let Ok(DisconnectConsumer { consumer_id }) = frame.payload() {
                self.mirror.consumers.get(&consumer_id).inspect(|view| view.lock().closed = true);
            }
            match (frame.kind(), Delivery::try_from(packet)) {
                (kind::DISCONNECT | kind::DISCONNECT_V2 | kind::DISCONNECT_V3, _) => {
                    return Err(Error::Lost("the broker said that it is disconnecting".into()));
                }
                (_, Ok(delivery)) if channel == SESSION_CHANNEL => self.mirror.delivered(delivery),
                (kind::PING, _) => {}
                _ if self.exchanges.contains_key(&channel) => self.exchange(channel).received(frame),
                _ => self.exchange(SESSION_CHANNEL).strays.push(frame),
            }
        }
        Ok(())
    }
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    has_outgoing: Condvar,
    socket: TcpStream,
}

impl Shared {
    /// Ends the connection. The first cause is the one that is kept.
    fn fail(&self, cause: Error) {
        self.state.lock().failure.get_or_insert(cause);
        let _ = self.socket.shutdown(Shutdown::Both);
        self.changed.notify_all();
        self.has_outgoing.notify_all();
    }

    fn read_until_failure(&self) -> Error {
        let (mut decoder, mut buffer) = (FrameDecoder::default(), vec![0; 64 << 10]);
        loop {
            match (&self.socket).read(&mut buffer) {
                Ok(0) if decoder.pending().is_empty() => return Error::Lost("the broker closed it".into()),
                Ok(0) => return Error::Lost("the broker closed it in the middle of a frame".into()),
                Ok(count) => decoder.push(&buffer[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Error::Lost(error.to_string()),
            }
            if let Err(error) = self.state.lock().receive(&mut decoder) {
                return error;
            }
            self.changed.notify_all();
        }
    }

    fn write_until_failure(&self, ping: &Frame, ping_period: Duration) {
        let mut next_ping = Instant::now();
        let mut state = self.state.lock();
        while state.failure.is_none() {
            if Instant::now() >= next_ping {
                next_ping = Instant::now() + ping_period;
                if !state.is_mid_frame() {
                    state.send(ping.bytes());
                }
            }
            if state.outgoing.is_empty() {
                self.has_outgoing.wait_until(&mut state, next_ping);
                continue;
            }
            let bytes = std::mem::take(&mut state.outgoing);
            state.writing = true;
            MutexGuard::unlocked(&mut state, || {
                (&self.socket).write_all(&bytes).unwrap_or_else(|error| self.fail(Error::Lost(error.to_string())));
            });
            state.writing = false;
            self.changed.notify_all();
        }
    }
}

pub(super) struct Link {
    shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Link {
    pub fn open(options: &Options, socket: TcpStream, trace: SharedTrace, outbox: Arc<Outbox>) -> io::Result<Self> {
        let channels = [CreateSession::CHANNEL, SESSION_CHANNEL, PRODUCER_CHANNEL];
        let state = State {
            outgoing: HANDSHAKE.into(),
            writing: false,
            sent: FrameDecoder::new(i32::MAX as usize),
            raw_since_fence: false,
            exchanges: channels.into_iter().map(|channel| (channel, Exchange::default())).collect(),
            mirror: Mirror::new(options, (socket.local_addr()?, socket.peer_addr()?), trace, outbox),
            failure: None,
        };
        let (changed, has_outgoing) = Default::default();
        let shared = Arc::new(Shared { state: state.into(), changed, has_outgoing, socket });
        let link = Self { shared: shared.clone(), threads: Mutex::default() };

        let ping = Ping { ttl_millis: options.connection_ttl_millis }.to_frame(CONTROL_CHANNEL);
        let (reader, period) = (shared.clone(), options.ping_period);
        link.spawn("artemis-flow reader", move || reader.fail(reader.read_until_failure()))?;
        link.spawn("artemis-flow writer", move || shared.write_until_failure(&ping, period))?;
        Ok(link)
    }

    fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.threads.lock().push(thread::Builder::new().name(name.into()).spawn(work)?);
        Ok(())
    }

    /// Whatever `act` sends is written afterwards.
    pub fn with<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let outcome = act(&mut self.shared.state.lock());
        self.shared.has_outgoing.notify_one();
        outcome
    }

    /// Waits until `look` finds something. Gives `None` at the deadline, and an error if the connection ends first.
    pub fn wait<T>(
        &self,
        deadline: Instant,
        interrupt: Interrupt<'_>,
        mut look: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        loop {
            if interrupt() {
                return Err(Error::Interrupted);
            }
            let pulse = deadline.min(Instant::now() + PULSE);
            let mut state = self.shared.state.lock();
            loop {
                if let Some(found) = look(&mut state) {
                    return Ok(Some(found));
                }
                state.check_alive()?;
                if Instant::now() >= pulse {
                    break;
                }
                self.shared.changed.wait_until(&mut state, pulse);
            }
            if pulse == deadline {
                return Ok(None);
            }
        }
    }

    /// Drops the connection, and waits for the threads, which that wakes.
    pub fn close(&self) {
        self.with(|state| {
            state.mirror.closed = true;
            state.mirror.each_consumer(|view| view.closed = true);
        });
        self.shared.fail(crate::engine::Error::SessionClosed.into());
        for thread in std::mem::take(&mut *self.threads.lock()) {
            let _ = thread.join();
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
