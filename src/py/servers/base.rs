//! `Server`: what `Broker` and `Tap` share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pyo3::import_exception;
use pyo3::prelude::*;

use crate::ledger::{self, Time};
use crate::net::server::{self, ServerError};
use crate::net::url::UrlError;
use crate::py::errors::{ArgumentError, ClosedError, UnsupportedError, WaitTimeoutError};
use crate::py::trace::Trace;
use crate::py::{arg, wait};
use crate::sync::{SharedTrace, TraceSource, wall_clock};

import_exception!(artemis_flow._errors, ArtemisFlowError);
import_exception!(artemis_flow._errors, ConnectError);

const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);

impl From<ServerError> for PyErr {
    fn from(error: ServerError) -> Self {
        let text = error.to_string();
        match error {
            ServerError::Listen { .. } | ServerError::Exhausted(_) | ServerError::Upstream { .. } => {
                ConnectError::new_err(text)
            }
            ServerError::Refused(_) => UnsupportedError::new_err(text),
            ServerError::Callback(error) => {
                error.downcast().map_or_else(|_| ArtemisFlowError::new_err(text), |own| *own)
            }
            ServerError::Panic(_) => ArtemisFlowError::new_err(text),
        }
    }
}

impl From<UrlError> for PyErr {
    fn from(error: UrlError) -> Self {
        match error {
            UrlError::Tls | UrlError::SeveralBrokers => UnsupportedError::new_err(error.to_string()),
            _ => ArgumentError::new_err(error.to_string()),
        }
    }
}

pub fn port(value: &Bound<'_, PyAny>) -> PyResult<u16> {
    arg::integer(value, "port", 0..=u16::MAX)
}

pub fn new_trace(capacity: usize) -> SharedTrace {
    ledger::Trace::new(capacity).into()
}

/// The base of `Broker` and `Tap`. A server runs on threads of its own from the moment it is made.
#[pyclass(module = "artemis_flow._native.servers", frozen, subclass)]
pub struct Server {
    pub server: Arc<server::Server>,
    pub trace: SharedTrace,
}

impl Server {
    pub fn check_open(&self) -> PyResult<()> {
        if self.server.is_stopping() { Err(ClosedError::new_err("the server is closed")) } else { Ok(()) }
    }

    /// For a repr: the URL, and whether it still answers.
    pub fn describe(&self) -> String {
        format!("at {}{}", self.url(), if self.closed() { ", closed" } else { "" })
    }
}

#[pymethods]
impl Server {
    /// Where clients connect, such as "tcp://127.0.0.1:40123".
    #[getter]
    fn url(&self) -> String {
        format!("tcp://{}", self.server.address())
    }

    /// The port that it listens on.
    #[getter]
    fn port(&self) -> u16 {
        self.server.address().port()
    }

    /// The events of every connection, with times. It can still be read after `close()`.
    #[getter]
    fn trace(&self) -> Trace {
        Trace(TraceSource::Shared(self.trace.clone()))
    }

    /// How many clients are connected.
    #[getter]
    fn connection_count(&self) -> usize {
        self.server.connection_count()
    }

    /// Whether `close()` has been called.
    #[getter]
    fn closed(&self) -> bool {
        self.server.is_stopping()
    }

    /// Drops every connection at once, as a network failure would. Clients may connect again.
    fn disconnect(&self) {
        self.server.disconnect_all();
    }

    /// Raises the first error that a background thread has met since the last call, if there is one.
    fn check(&self) -> PyResult<()> {
        Ok(self.server.check()?)
    }

    /// Drops every connection, frees the port and ends every thread. Then it does `check()`.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.server.stop());
        let stopped = |end: Instant| self.server.wait_stopped(end).then_some(());
        let outcome = wait::until(py, CLOSE_TIMEOUT, stopped)?;
        let mut trace = self.trace.lock();
        if trace.until() == Time::NONE {
            trace.set_until(wall_clock());
        }
        drop(trace);
        self.check()?;
        outcome.ok_or_else(|| {
            WaitTimeoutError::new_err(format!("a thread of the server still runs {CLOSE_TIMEOUT:?} after close()"))
        })
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyAny>) -> PyResult<()> {
        self.close(py)
    }
}
