//! Staying awake for a client that asks for one message at a time.
//!
//! At window 0 each message is a round trip, and much of that is the time that a sleeping thread takes to wake.

use std::net::TcpStream;
use std::time::{Duration, Instant};

/// A client counts as quick while its packets come no further apart than this.
const QUICK: Duration = Duration::from_micros(500);

pub struct Linger {
    idle_since: Instant,
    is_quick: bool,
}

impl Linger {
    pub fn new() -> Self {
        Self { idle_since: Instant::now(), is_quick: false }
    }

    pub fn bytes_came(&mut self) {
        self.is_quick = self.idle_since.elapsed() < QUICK;
    }

    /// Polls a quick client's socket for a moment, and lets any other thread that wants the processor go first.
    pub fn wait_briefly(&mut self, socket: &TcpStream) {
        self.idle_since = Instant::now();
        while self.is_quick && self.idle_since.elapsed() < QUICK && would_block(socket) {
            std::thread::yield_now();
        }
    }
}

#[cfg(unix)]
fn would_block(socket: &TcpStream) -> bool {
    let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
    let peeked = socket2::SockRef::from(socket).recv_with_flags(&mut [std::mem::MaybeUninit::uninit()], flags);
    peeked.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

/// Elsewhere a single read cannot be made non-blocking, so there is no polling.
#[cfg(not(unix))]
fn would_block(_: &TcpStream) -> bool {
    false
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn polling_takes_no_bytes_and_ends_at_a_hang_up() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut socket, _) = listener.accept().unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        assert!(would_block(&socket));

        client.write_all(b"x").unwrap();
        socket.peek(&mut [0]).unwrap();
        assert!(!would_block(&socket));

        drop(client);
        let mut bytes = Vec::new();
        socket.read_to_end(&mut bytes).unwrap();
        assert_eq!((&bytes[..], would_block(&socket)), (&b"x"[..], false));
    }
}
