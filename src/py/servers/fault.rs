//! `Fault`, and the arguments that describe one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::RwLock;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::net::tap::{self, Rewrite, Selector};
use crate::py::errors::WaitTimeoutError;
use crate::py::packets::{self, Packet};
use crate::py::{arg, wait};
use crate::wire::Frame;

type Any<'a, 'py> = &'a Bound<'py, PyAny>;

/// A fault that a `Tap` has been asked for.
#[pyclass(module = "artemis_flow", frozen)]
pub struct Fault(pub Arc<tap::Fault>);

#[pymethods]
impl Fault {
    /// How many packets it has hit.
    #[getter]
    fn fired(&self) -> u64 {
        self.0.matched_and_fired().1
    }

    /// Waits until it has hit `count` packets, or raises `WaitTimeoutError`.
    #[pyo3(signature = (count = 1, *, timeout = 5.0))]
    fn wait(&self, py: Python<'_>, #[pyo3(from_py_with = arg::count)] count: usize, timeout: f64) -> PyResult<()> {
        let fired =
            wait::until(py, arg::duration(timeout, "timeout")?, |end| self.0.wait(count as u64, end).then_some(()))?;
        fired.ok_or_else(|| WaitTimeoutError::new_err(format!("after {timeout} s, still {}", self.__repr__())))
    }

    /// Lets later packets through.
    fn cancel(&self) {
        self.0.cancel();
    }

    fn __repr__(&self) -> String {
        let (matched, fired) = self.0.matched_and_fired();
        format!("<Fault {}: matched {matched}, fired {fired}>", self.0.describe())
    }
}

pub fn packet_type(value: Any) -> PyResult<i8> {
    let of_class = value.cast::<PyType>().ok().and_then(|class| class.getattr("TYPE").ok());
    arg::integer(
        of_class.as_ref().unwrap_or(value),
        "packet, unless it is a class such as FlowCreditMessage,",
        i8::MIN..=i8::MAX,
    )
}

pub fn nth(value: Any) -> PyResult<u64> {
    arg::integer(value, "nth", 1..=i64::MAX as u64)
}

pub fn times(value: Any) -> PyResult<Option<u64>> {
    arg::optional(value, |value| arg::integer(value, "times", 1..=i64::MAX as u64))
}

pub fn selector(
    kind: i8,
    nth: u64,
    times: Option<u64>,
    consumer_id: Option<Any>,
    queue: Option<&str>,
    connection: Option<Any>,
) -> PyResult<Selector> {
    Ok(Selector {
        kind,
        hits: nth..times.map_or(u64::MAX, |times| nth + times),
        consumer_id: consumer_id.map(arg::consumer_id).transpose()?,
        queue: queue.map(Into::into),
        connection: connection.map(|value| arg::integer(value, "connection", 0..=i64::MAX as u64)).transpose()?,
    })
}

/// A packet, or bytes to send unchanged.
enum Replacement {
    Packet(Frame),
    Bytes(Bytes),
}

impl Replacement {
    fn from_python(value: Any) -> PyResult<Self> {
        match value.cast::<Packet>() {
            Ok(packet) => Ok(Self::Packet(packet.get().frame())),
            Err(_) => arg::owned_bytes(value, "a replacement, unless it is a packet,").map(Self::Bytes),
        }
    }

    fn in_place_of(&self, original: &Frame) -> Bytes {
        match self {
            Self::Packet(frame) => frame.on_channel(original.channel()).bytes().clone(),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }
}

pub fn rewrite(replacement: Any) -> PyResult<Rewrite> {
    if !replacement.is_callable() {
        let replacement = Replacement::from_python(replacement)?;
        return Ok(Box::new(move |frame| Ok(replacement.in_place_of(frame))));
    }
    let function = replacement.clone().unbind();
    Ok(Box::new(move |frame| {
        let _running = CALLBACKS.read();
        if EXITING.load(SeqCst) {
            return Ok(frame.bytes().clone());
        }
        Ok(Python::attach(|py| {
            let result = function.bind(py).call1((packets::from_frame(frame, py)?,))?;
            Replacement::from_python(&result).map(|replacement| replacement.in_place_of(frame))
        })?)
    }))
}

// Python ends a thread that wants the GIL during finalization by unwinding it, which would abort the process. So
// callbacks stop before finalization begins.
static EXITING: AtomicBool = AtomicBool::new(false);
static CALLBACKS: RwLock<()> = RwLock::new(());

#[pyfunction]
fn stop_callbacks(py: Python<'_>) {
    EXITING.store(true, SeqCst);
    py.detach(|| drop(CALLBACKS.try_write_for(Duration::from_secs(5))));
}

pub fn stop_callbacks_at_exit(py: Python<'_>) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(stop_callbacks, py)?,)).map(drop)
}
