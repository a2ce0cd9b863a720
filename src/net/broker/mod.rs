//! The engine behind a socket: an in-memory stand-in for Artemis that real clients can connect to.

mod catalog;
mod channel;
mod connection;
mod linger;
mod sender;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

pub use catalog::Catalog;

use super::server::{Server, ServerError};
use crate::sync::SharedTrace;

struct Shared {
    node_id: String,
    catalog: Catalog,
    trace: SharedTrace,
    last_session: AtomicU32,
    /// Counts the batches of packets handled, for those who wait for a client to do something.
    batches: Mutex<u64>,
    batch_handled: Condvar,
}

impl Shared {
    fn note_batch(&self) {
        *self.batches.lock() += 1;
        self.batch_handled.notify_all();
    }
}

pub struct Broker {
    shared: Arc<Shared>,
    server: Arc<Server>,
}

impl Broker {
    pub fn start(host: &str, port: u16, trace: SharedTrace) -> Result<Self, ServerError> {
        let node_id = format!("artemis-flow-{:016x}", fastrand::u64(..));
        let (catalog, last_session, batches, batch_handled) = Default::default();
        let shared = Arc::new(Shared { node_id, catalog, trace, last_session, batches, batch_handled });
        let own = shared.clone();
        let server =
            Server::start(host, port, move |supervisor, accepted| connection::serve(&own, supervisor, accepted))?;
        Ok(Self { shared, server: server.into() })
    }

    pub fn server(&self) -> &Arc<Server> {
        &self.server
    }

    pub fn catalog(&self) -> &Catalog {
        &self.shared.catalog
    }

    /// Tries `find` again whenever a client has been heard, until it gives something or the deadline passes.
    pub fn wait_for<T>(&self, deadline: Instant, find: impl Fn() -> Option<T>) -> Option<T> {
        let Shared { batches, batch_handled, .. } = &*self.shared;
        loop {
            let seen = *batches.lock();
            let found = find();
            if found.is_some() || Instant::now() >= deadline {
                return found;
            }
            batch_handled.wait_while_until(&mut batches.lock(), |batches| *batches == seen, deadline);
        }
    }
}
