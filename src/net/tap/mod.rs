//! A proxy that forwards bytes unchanged, traces them, and injects the faults that a test asks for.
//!
//! It observes on its broker's side: a client's packet as it leaves, after any fault, and a broker's packet as it
//! arrives, before any. So the balances in the trace are always the broker's.

mod fault;
mod line;
mod link;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use fault::{Action, Fault, Rewrite, Selector};

use super::server::{Server, ServerError};
use super::url::Url;
use crate::audit::Observer;
use crate::sync::SharedTrace;

struct Shared {
    upstream: Url,
    latency: Mutex<Duration>,
    faults: fault::Faults,
    observer: Mutex<Observer>,
    trace: SharedTrace,
}

pub struct Tap {
    shared: Arc<Shared>,
    server: Arc<Server>,
}

impl Tap {
    /// `latency` is added in each direction.
    pub fn start(
        upstream: Url,
        host: &str,
        port: u16,
        latency: Duration,
        trace: SharedTrace,
    ) -> Result<Self, ServerError> {
        let (faults, observer) = Default::default();
        let shared = Arc::new(Shared { upstream, latency: latency.into(), faults, observer, trace });
        let own = shared.clone();
        let server = Server::start(host, port, move |supervisor, accepted| link::serve(&own, supervisor, accepted))?;
        let Url { host: upstream_host, port: upstream_port, .. } = &shared.upstream;
        let own = server.address();
        // Each connection would make another, without end.
        let is_own = |mut addresses: std::vec::IntoIter<SocketAddr>| addresses.any(|address| address == own);
        if *upstream_port == own.port() && (upstream_host.as_str(), own.port()).to_socket_addrs().is_ok_and(is_own) {
            let source = io::Error::other("that is the tap's own address");
            return Err(ServerError::Upstream { url: shared.upstream.to_string(), source });
        }
        Ok(Self { shared, server: server.into() })
    }

    pub fn server(&self) -> &Arc<Server> {
        &self.server
    }

    pub fn upstream(&self) -> &Url {
        &self.shared.upstream
    }

    pub fn latency(&self) -> Duration {
        *self.shared.latency.lock()
    }

    pub fn set_latency(&self, latency: Duration) {
        *self.shared.latency.lock() = latency;
    }

    pub fn add_fault(&self, selector: Selector, action: Action) -> Arc<Fault> {
        self.shared.faults.add(selector, action)
    }
}
