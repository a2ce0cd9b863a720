//! A proxy that forwards bytes unchanged, traces them, and injects the faults that a test asks for.
//!
//! It observes on its broker's side: a client's packet as it leaves, after any fault, and a broker's packet as it
//! arrives, before any. So the balances in the trace are always the broker's.

mod fault;
mod line;
mod link;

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
