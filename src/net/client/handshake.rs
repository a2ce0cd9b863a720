//! From a URL to an open session: dialling, the wire version, and credentials.

use std::io;
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::link::{Link, PRODUCER_CHANNEL, PULSE, SESSION_CHANNEL};
use super::session::check_reply;
use super::{Error, Interrupt, Options};
use crate::sync::{Outbox, SharedTrace};
use crate::wire::{CreateSession, code, kind, version};

/// Gives the link and the wire version that the broker took.
pub(super) fn open(
    options: &Options,
    trace: &SharedTrace,
    outbox: &Arc<Outbox>,
    interrupt: Interrupt<'_>,
) -> Result<(Link, i32), Error> {
    let link = dial(options, interrupt).and_then(|socket| Link::open(options, socket, trace.clone(), outbox.clone()));
    let link = link.map_err(|cause| Error::Connect { url: options.url.to_string(), cause: cause.to_string() })?;
    let mut wire_version = options.wire_version.unwrap_or(version::NEWEST);
    let oldest = options.wire_version.unwrap_or(version::OLDEST);
    while let Err(error) = open_channel(&link, options, SESSION_CHANNEL, wire_version, interrupt) {
        match error {
            Error::Broker { code: code::INCOMPATIBLE_VERSIONS, .. } if wire_version > oldest => wire_version -= 1,
            Error::Broker { code: code::SECURITY_EXCEPTION, text } => return Err(Error::Authentication(text)),
            _ => return Err(error),
        }
    }
    if !options.auto_commit {
        open_channel(&link, options, PRODUCER_CHANNEL, wire_version, interrupt)?;
    }
    Ok((link, wire_version))
}

/// Neither a name lookup nor a TCP connect can be interrupted, so they run on a thread that can be left behind.
fn dial(options: &Options, interrupt: Interrupt<'_>) -> io::Result<TcpStream> {
    let (sender, dialled) = mpsc::channel();
    let (url, timeout, start) = (options.url.clone(), options.timeout, Instant::now());
    std::thread::Builder::new().spawn(move || sender.send(url.dial(timeout)))?;
    while start.elapsed() < timeout && !interrupt() {
        if let Ok(socket) = dialled.recv_timeout(PULSE) {
            return socket;
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn open_channel(
    link: &Link,
    options: &Options,
    channel: i64,
    version: i32,
    interrupt: Interrupt<'_>,
) -> Result<(), Error> {
    let auto_commit = options.auto_commit || channel == PRODUCER_CHANNEL;
    let chunk_size = options.min_large_message_size.get() as i32;
    let request = CreateSession {
        user: options.url.user.clone(),
        password: options.url.password.clone(),
        ..CreateSession::new(channel, version, chunk_size, auto_commit, options.pre_acknowledge)
    };
    link.with(|state| state.send(request.to_frame().bytes()));
    let reply = link.wait(Instant::now() + options.timeout, interrupt, |state| {
        state.exchange(CreateSession::CHANNEL).take_answer(0, kind::CREATESESSION_RESP)
    });
    let symptom = match reply {
        Ok(Some(reply)) => return check_reply(&reply),
        Ok(None) => format!("it did not answer the handshake within {} s", options.timeout.as_secs_f64()),
        Err(Error::BadFrame(error)) => format!("its answer is no Core frame ({error})"),
        Err(Error::Lost(_)) => "it closed the connection on the handshake, as a TLS port would".into(),
        Err(other) => return Err(other),
    };
    Err(Error::NotCore { url: options.url.to_string(), symptom })
}
