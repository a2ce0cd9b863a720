//! Traces that several threads write and read.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::{Mutex, MutexGuard};

use super::Consumer;
use crate::ledger::{Time, Trace};

pub fn wall_clock() -> Time {
    Time::from_nanos(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64))
}

#[derive(Clone, Default)]
pub struct SharedTrace(Arc<Mutex<Trace>>);

impl From<Trace> for SharedTrace {
    fn from(trace: Trace) -> Self {
        Self(Arc::new(Mutex::new(trace)))
    }
}

impl SharedTrace {
    /// Take no other lock while this is held.
    pub fn lock(&self) -> MutexGuard<'_, Trace> {
        self.0.lock()
    }
}

/// A live view of a trace, wherever it is kept.
#[derive(Clone)]
pub enum TraceSource {
    Shared(SharedTrace),
    Consumer(Consumer),
}

impl TraceSource {
    /// `read` runs under a lock: it must take no other, and run no Python code.
    pub fn read<T>(&self, read: impl FnOnce(&Trace) -> T) -> T {
        match self {
            Self::Shared(trace) => read(&trace.lock()),
            Self::Consumer(consumer) => consumer.read(|state| read(state.trace())),
        }
    }
}
