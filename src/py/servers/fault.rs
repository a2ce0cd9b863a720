//! `Fault`, and the arguments that describe one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::RwLock;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyType, PyWeakrefReference};

use crate::net::LoopStatus;
use crate::proto::relay::{Action, Injection, PacketFilter, Replacement};
use crate::py::errors::WaitTimeoutError;
use crate::py::packets::{self, Packet};
use crate::py::{arg, wait};

type Any<'a, 'py> = &'a Bound<'py, PyAny>;

/// A fault that a `Tap` has been asked for.
#[pyclass(module = "artemis_flow", frozen)]
pub struct Fault {
    pub injection: Arc<Injection>,
    pub status: Arc<LoopStatus>,
}

#[pymethods]
impl Fault {
    /// How many packets it has hit.
    #[getter]
    fn fired(&self) -> u64 {
        self.injection.fired()
    }

    /// Waits until it has hit `count` packets, or raises `WaitTimeoutError`.
    #[pyo3(signature = (count = 1, *, timeout = 5.0))]
    fn wait(&self, py: Python<'_>, #[pyo3(from_py_with = arg::count)] count: usize, timeout: f64) -> PyResult<()> {
        self.status.check_process()?;
        let has_fired = || (self.fired() >= count as u64).then_some(());
        let fired = wait::until(py, arg::duration(timeout, "timeout")?, |end| self.status.wait_for(end, has_fired))?;
        fired.ok_or_else(|| WaitTimeoutError::new_err(format!("after {timeout} s, still {}", self.__repr__())))
    }

    /// Lets later packets through.
    fn cancel(&self) {
        self.injection.cancel();
    }

    fn __repr__(&self) -> String {
        let (matched, fired) = (self.injection.matched(), self.fired());
        format!("<Fault {}: matched {matched}, fired {fired}>", self.injection.describe())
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

pub fn filter(
    kind: i8,
    nth: u64,
    times: Option<u64>,
    consumer_id: Option<Any>,
    queue: Option<&str>,
    connection: Option<Any>,
) -> PyResult<PacketFilter> {
    Ok(PacketFilter {
        kind,
        hits: nth..times.map_or(u64::MAX, |times| nth + times),
        consumer_id: consumer_id.map(arg::consumer_id).transpose()?,
        queue: queue.map(Into::into),
        connection: connection.map(|value| arg::integer(value, "connection", 0..=i64::MAX as u64)).transpose()?,
    })
}

fn replacement(value: Any) -> PyResult<Replacement> {
    match value.cast::<Packet>() {
        Ok(packet) => Ok(Replacement::Packet(packet.get().frame())),
        Err(_) => arg::owned_bytes(value, "a replacement, unless it is a packet,").map(Replacement::Bytes),
    }
}

/// A function goes into `kept`, which the tap shows to the garbage collector. The tap's threads refer to it weakly, or
/// one that refers to its tap would keep both for ever.
pub fn rewrite(value: Any, kept: &Bound<'_, PyList>) -> PyResult<Action> {
    if !value.is_callable() {
        return replacement(value).map(Action::Replace);
    }
    // Not every callable can be referred to weakly, and a `partial` can.
    let function = value.py().import("functools")?.call_method1("partial", (value,))?;
    kept.append(&function)?;
    let function = PyWeakrefReference::new(&function)?.unbind();
    Ok(Action::Rewrite(Arc::new(move |frame| {
        let _running = CALLBACKS.read();
        let unchanged = || Replacement::Packet(frame.clone());
        if EXITING.load(SeqCst) {
            return Ok(unchanged());
        }
        Ok(Python::attach(|py| match function.bind(py).upgrade() {
            Some(function) => replacement(&function.call1((packets::from_frame(frame, py)?,))?),
            None => Ok(unchanged()),
        })?)
    })))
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
