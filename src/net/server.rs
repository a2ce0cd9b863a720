//! What `Broker` and `Tap` share: a listening socket, its threads, and the first error among them.

use std::io::{self, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

/// The pause after a failed accept, which is nearly always for want of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(20);
const WAKE_TIMEOUT: Duration = Duration::from_secs(1);
const READ_SIZE: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {host} port {port}: {source}")]
    Listen { host: String, port: u16, source: io::Error },
    #[error("cannot serve a new connection: {0}")]
    Exhausted(io::Error),
    #[error("the tap cannot reach its upstream {url}: {source}")]
    Upstream { url: String, source: io::Error },
    #[error("the broker refused a packet that asked for no reply: {0}")]
    Refused(crate::engine::Error),
    /// The caller's own code failed on one of our threads.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
    #[error("a background thread of artemis-flow failed, which is our bug: {0}")]
    Panic(String),
}

/// A connection that can be ended from any thread.
pub trait HangUp: Send + Sync {
    /// Makes every thread of the connection return soon. It does not block.
    fn hang_up(&self);
}

#[derive(Default)]
struct State {
    stopping: bool,
    stopped: bool,
    open: FxHashMap<u64, Arc<dyn HangUp>>,
    failure: Option<ServerError>,
}

/// The part of a server that its own threads use.
#[derive(Default)]
pub struct Supervisor {
    state: Mutex<State>,
    stopped: Condvar,
}

impl Supervisor {
    /// Keeps an error for the owner's thread. Later ones mostly follow from the first, and are dropped.
    pub fn fail(&self, error: ServerError) {
        let mut state = self.state.lock();
        if state.failure.is_none() {
            state.failure = Some(error);
        }
    }

    /// Runs a connection's reading and writing loops, each on a thread, until all have returned.
    pub fn run(&self, number: u64, connection: Arc<dyn HangUp>, own: impl FnOnce(), others: &[&(dyn Fn() + Sync)]) {
        {
            let mut state = self.state.lock();
            if state.stopping {
                return;
            }
            state.open.insert(number, connection.clone());
        }
        let hang_up_unless = |succeeded: bool| {
            if !succeeded {
                connection.hang_up();
            }
        };
        thread::scope(|scope| {
            let spawned = others.iter().filter_map(|work| self.spawn(scope, move || hang_up_unless(self.guard(work))));
            let threads: Vec<_> = spawned.collect();
            hang_up_unless(threads.len() == others.len());
            hang_up_unless(self.guard(own));
            threads.into_iter().for_each(join);
        });
        self.state.lock().open.remove(&number);
    }

    fn spawn<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        work: impl FnOnce() + Send + 'scope,
    ) -> Option<ScopedJoinHandle<'scope, ()>> {
        builder().spawn_scoped(scope, work).map_err(|error| self.fail(ServerError::Exhausted(error))).ok()
    }

    /// Whether `work` returned rather than panicked.
    fn guard(&self, work: impl FnOnce()) -> bool {
        let Err(panic) = catch_unwind(AssertUnwindSafe(work)) else { return true };
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        self.fail(ServerError::Panic(text.unwrap_or("no message").to_owned()));
        false
    }

    fn accept(&self, listener: TcpListener, serve: &(impl Fn(&Self, Accepted) + Sync)) {
        thread::scope(|scope| {
            let mut threads: Vec<ScopedJoinHandle<'_, ()>> = Vec::new();
            let mut number = 0;
            loop {
                let outcome = listener.accept();
                if self.state.lock().stopping {
                    break;
                }
                threads.extract_if(.., |thread| thread.is_finished()).for_each(join);
                match outcome {
                    Ok((socket, client)) => {
                        // It fails only on a socket that is already dead, which the first read will show.
                        let _ = socket.set_nodelay(true);
                        let accepted = Accepted { number, socket, client };
                        threads.extend(self.spawn(scope, move || _ = self.guard(|| serve(self, accepted))));
                        number += 1;
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        self.fail(ServerError::Exhausted(error));
                        thread::sleep(ACCEPT_RETRY);
                    }
                }
            }
            drop(listener);
            threads.into_iter().for_each(join);
        });
        self.state.lock().stopped = true;
        self.stopped.notify_all();
    }
}

fn builder() -> thread::Builder {
    thread::Builder::new().name("artemis-flow".into())
}

/// A scope waits for its threads' work, and a join for the threads themselves. Their panics are already caught.
fn join(thread: ScopedJoinHandle<'_, ()>) {
    let _ = thread.join();
}

/// Hands each piece that arrives to `take`, until that returns an error or the stream ends.
pub fn read_all<E: From<io::Error>>(
    mut socket: &TcpStream,
    mut take: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut buffer = vec![0; READ_SIZE];
    loop {
        match socket.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(len) => take(&buffer[..len])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}

pub struct Accepted {
    /// Counts the connections of one server from 0.
    pub number: u64,
    pub socket: TcpStream,
    pub client: SocketAddr,
}

/// Dropping it stops it, without waiting.
pub struct Server {
    address: SocketAddr,
    supervisor: Arc<Supervisor>,
    acceptor: Mutex<Option<JoinHandle<()>>>,
}

impl Server {
    /// Calls `serve` on a new thread for each connection. Port 0 picks a free one.
    pub fn start(
        host: &str,
        port: u16,
        serve: impl Fn(&Supervisor, Accepted) + Send + Sync + 'static,
    ) -> Result<Self, ServerError> {
        let failed = |source| ServerError::Listen { host: host.to_owned(), port, source };
        let listener = TcpListener::bind((host, port)).map_err(failed)?;
        let mut address = listener.local_addr().map_err(failed)?;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let supervisor = Arc::new(Supervisor::default());
        let own = supervisor.clone();
        let acceptor = builder().spawn(move || own.accept(listener, &serve)).map_err(failed)?;
        Ok(Self { address, supervisor, acceptor: Mutex::new(Some(acceptor)) })
    }

    /// Where a client on this machine reaches the server.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn connection_count(&self) -> usize {
        self.supervisor.state.lock().open.len()
    }

    /// Ends the open connections. New ones are still accepted.
    pub fn disconnect_all(&self) {
        let open: Vec<_> = self.supervisor.state.lock().open.values().cloned().collect();
        open.iter().for_each(|connection| connection.hang_up());
    }

    /// Tells every thread to end.
    pub fn stop(&self) {
        let mut state = self.supervisor.state.lock();
        if !std::mem::replace(&mut state.stopping, true) {
            // Only a connection wakes `accept` on every platform. While the lock is held, the port is still ours.
            let _ = TcpStream::connect_timeout(&self.address, WAKE_TIMEOUT);
        }
        drop(state);
        self.disconnect_all();
    }

    pub fn is_stopping(&self) -> bool {
        self.supervisor.state.lock().stopping
    }

    /// Whether every thread has ended, and every socket is closed, by the deadline. Call `stop` first.
    pub fn wait_stopped(&self, deadline: Instant) -> bool {
        let mut state = self.supervisor.state.lock();
        self.supervisor.stopped.wait_while_until(&mut state, |state| !state.stopped, deadline);
        let stopped = state.stopped;
        drop(state);
        if let Some(acceptor) = self.acceptor.lock().take_if(|_| stopped) {
            let _ = acceptor.join();
        }
        stopped
    }

    /// Hands over, once, the error that a background thread met.
    pub fn check(&self) -> Result<(), ServerError> {
        self.supervisor.state.lock().failure.take().map_or(Ok(()), Err)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_a_connections_thread_reaches_the_owner_once() {
        let server = Server::start("127.0.0.1", 0, |_, _| panic!("boom")).unwrap();
        let mut client = TcpStream::connect(server.address()).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
        server.stop();
        assert!(server.wait_stopped(Instant::now() + Duration::from_secs(10)));
        assert!(server.check().unwrap_err().to_string().contains("boom"));
        assert!(server.check().is_ok());
    }
}
