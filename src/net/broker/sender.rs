//! Everything that a connection sends, in wire order.
//!
//! The connection's reading thread sends its own answers, which spares a thread switch on every round trip. The
//! writing thread sends what other connections cause, and takes over whenever the client is slow to read.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::net::server::HangUp;
use crate::sync::Session;
use crate::wire::{Delivery, Frame};

/// A client that leaves a write waiting this long gets no new messages until it has caught up.
const PATIENCE: Duration = Duration::from_millis(5);
const BATCH_SIZE: usize = 64 << 10;
/// How far a consumer may get ahead of its socket, whatever its credit. It stands in for Artemis's socket buffers.
pub const BURST_LIMIT: usize = 4 << 20;
/// Below `BURST_LIMIT`, so that a consumer that has run out is always renewed once its burst has been written.
const RENEW_AFTER: usize = 1 << 20;

enum Outgoing {
    Delivery(Delivery, i64),
    Frame(Frame),
}

#[derive(Default)]
struct Backlog {
    sessions: BTreeMap<i64, Session>,
    waiting: VecDeque<Outgoing>,
}

impl Backlog {
    fn collect(waiting: &mut VecDeque<Outgoing>, channel: i64, session: &Session) {
        let outbox = session.outbox();
        waiting.extend(outbox.take(None).into_iter().map(|sent| Outgoing::Delivery(sent.delivery, channel)));
        waiting.extend(outbox.take_packets().iter().map(|packet| Outgoing::Frame(packet.to_frame(channel))));
    }

    fn encode_batch(&mut self, out: &mut Vec<u8>) {
        if self.waiting.is_empty() {
            self.sessions.iter().for_each(|(&channel, session)| Self::collect(&mut self.waiting, channel, session));
        }
        while out.len() < BATCH_SIZE {
            match self.waiting.pop_front() {
                Some(Outgoing::Delivery(delivery, channel)) => delivery.append_to(out, channel),
                Some(Outgoing::Frame(frame)) => out.extend_from_slice(frame.bytes()),
                None => return,
            }
        }
    }
}

#[derive(Default)]
struct Flags {
    has_work: bool,
    /// The reading thread is handling packets, and will send when it has done.
    reader_will_send: bool,
    closed: bool,
}

/// Takes no further lock, so that a queue may ring it.
#[derive(Default)]
struct Bell {
    flags: Mutex<Flags>,
    rung: Condvar,
}

impl Bell {
    fn ring(&self) {
        let mut flags = self.flags.lock();
        if !std::mem::replace(&mut flags.has_work, true) && !flags.reader_will_send {
            self.rung.notify_one();
        }
    }

    /// False once the connection is closed.
    fn wait(&self) -> bool {
        let mut flags = self.flags.lock();
        self.rung.wait_while(&mut flags, |flags| !flags.has_work && !flags.closed);
        flags.has_work = false;
        !flags.closed
    }
}

#[derive(Default)]
struct Unsent {
    bytes: Vec<u8>,
    written_since_renewal: usize,
}

pub struct Sender {
    socket: TcpStream,
    backlog: Mutex<Backlog>,
    /// Encoded and not yet written. Whoever holds it has the sole right to write.
    unsent: Mutex<Unsent>,
    bell: Arc<Bell>,
}

impl HangUp for Sender {
    fn hang_up(&self) {
        self.bell.flags.lock().closed = true;
        self.bell.rung.notify_one();
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Sender {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_write_timeout(Some(PATIENCE))?;
        let (backlog, unsent, bell) = Default::default();
        Ok(Self { socket, backlog, unsent, bell })
    }

    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    pub fn attach(&self, channel: i64, session: &Session) {
        let bell = self.bell.clone();
        session.outbox().set_waker(Box::new(move || bell.ring()));
        self.backlog.lock().sessions.insert(channel, session.clone());
    }

    pub fn detach(&self, channel: i64) {
        self.backlog.lock().sessions.remove(&channel);
    }

    /// Queues a frame behind what its session has delivered so far, so that any round trip is a barrier.
    pub fn reply(&self, frame: Frame) {
        let Backlog { sessions, waiting } = &mut *self.backlog.lock();
        if let Some(session) = sessions.get(&frame.channel()) {
            Backlog::collect(waiting, frame.channel(), session);
        }
        waiting.push_back(Outgoing::Frame(frame));
    }

    /// For the reading thread: runs `handle`, and then sends what is due if the client takes it at once.
    pub fn send_after<T>(&self, handle: impl FnOnce() -> T) -> T {
        self.bell.flags.lock().reader_will_send = true;
        let outcome = handle();
        let mut flags = self.bell.flags.lock();
        (flags.reader_will_send, flags.has_work) = (false, false);
        drop(flags);
        let sent = self.unsent.try_lock().is_some_and(|mut unsent| self.send_all(&mut unsent).unwrap_or(false));
        if !sent {
            self.bell.ring();
        }
        outcome
    }

    /// The writing thread's whole life. After a failed write the reading thread still handles what had arrived.
    pub fn run(&self) {
        while self.bell.wait() && self.send_however_long().is_ok() {}
    }

    fn send_however_long(&self) -> io::Result<()> {
        let mut unsent = self.unsent.lock();
        if self.send_all(&mut unsent)? {
            return Ok(());
        }
        self.set_writable(false);
        self.socket.set_write_timeout(None)?;
        while !self.send_all(&mut unsent)? {}
        self.socket.set_write_timeout(Some(PATIENCE))?;
        self.set_writable(true);
        Ok(())
    }

    fn sessions(&self) -> Vec<Session> {
        self.backlog.lock().sessions.values().cloned().collect()
    }

    fn set_writable(&self, writable: bool) {
        self.sessions().iter().for_each(|session| session.change(|session| session.set_writable(writable)));
    }

    /// Whether all that was due has gone. It stops at the first write that times out.
    fn send_all(&self, unsent: &mut Unsent) -> io::Result<bool> {
        let Unsent { bytes: unsent, written_since_renewal } = unsent;
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        loop {
            self.backlog.lock().encode_batch(unsent);
            if unsent.is_empty() {
                if *written_since_renewal < RENEW_AFTER {
                    return Ok(true);
                }
                *written_since_renewal = 0;
                self.sessions().iter().for_each(|session| session.change(|session| session.renew_bursts()));
                continue;
            }
            match (&self.socket).write(unsent) {
                Ok(written) => *written_since_renewal += unsent.drain(..written).len(),
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                Err(error) => return Err(error),
            }
            if !unsent.is_empty() {
                return Ok(false);
            }
        }
    }
}
