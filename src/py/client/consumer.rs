//! `RemoteConsumer`.

use std::time::Instant;

use pyo3::prelude::*;

use super::blocking;
use super::queue::RemoteQueue;
use crate::net::client;
use crate::py::batch::Batch;
use crate::py::convert::hash_of;
use crate::py::delivery::{self, Stall};
use crate::py::trace::Trace;
use crate::py::{arg, notebook};
use crate::sync::TraceSource;

/// A consumer on a real broker, with the verbs of `ServerConsumer`.
#[pyclass(module = "artemis_flow", frozen)]
pub struct RemoteConsumer(pub client::RemoteConsumer);

#[pymethods]
impl RemoteConsumer {
    #[getter]
    fn consumer_id(&self) -> i64 {
        self.0.id
    }

    #[getter]
    fn queue(&self) -> RemoteQueue {
        RemoteQueue(client::RemoteQueue {
            session: self.0.session.clone(),
            name: self.0.read(|view| view.queue.clone()),
        })
    }

    #[getter]
    fn browse_only(&self) -> bool {
        self.0.read(|view| view.browse_only)
    }

    #[getter]
    fn closed(&self) -> bool {
        self.0.read(|view| view.closed)
    }

    /// The balance once the broker is quiet, worked out from the wire. None once flow control is disabled.
    #[getter]
    fn available_credits(&self, py: Python<'_>) -> PyResult<Option<i32>> {
        blocking(py, |interrupt| self.0.session.settle(interrupt))?;
        Ok(self.0.read(|view| view.balance.bytes()))
    }

    /// How many messages it has been given and has not acknowledged, once the broker is quiet.
    #[getter]
    fn unacknowledged_count(&self, py: Python<'_>) -> PyResult<usize> {
        blocking(py, |interrupt| self.0.session.settle(interrupt))?;
        Ok(self.0.read(|view| view.held.len()))
    }

    /// This consumer's own events, with times. Prompts happen inside the broker, so it has none.
    #[getter]
    fn trace(&self) -> Trace {
        Trace(TraceSource::Shared(self.0.read(|view| view.trace.clone())))
    }

    /// Sends a flow-credit packet. After -1, any other value raises `CreditAfterDisableError` and is not sent; use
    /// `handle_packet` to send it all the same.
    fn receive_credits(&self, py: Python<'_>, #[pyo3(from_py_with = arg::credits)] credits: i32) -> PyResult<()> {
        blocking(py, |interrupt| self.0.receive_credits(credits, interrupt))
    }

    /// Prompts delivery. On the wire this is a force delivery, whose marker is not handed out.
    fn prompt_delivery(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, |interrupt| self.0.prompt_delivery(interrupt))
    }

    /// Prompts, and asks for a marker that carries `sequence`.
    fn force_delivery(&self, py: Python<'_>, #[pyo3(from_py_with = arg::sequence)] sequence: i64) -> PyResult<()> {
        blocking(py, |interrupt| self.0.force_delivery(sequence, interrupt))
    }

    /// Acknowledges a delivery (or a message id) and, unless `individual`, every one before it. Refunds nothing.
    #[pyo3(signature = (delivery, individual = false))]
    fn acknowledge(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = delivery::message_id_argument)] delivery: i64,
        individual: bool,
    ) -> PyResult<()> {
        blocking(py, |interrupt| self.0.acknowledge(delivery, individual, interrupt))
    }

    /// Closes the consumer. Its deliveries can still be taken.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, |interrupt| self.0.close(interrupt))
    }

    /// Waits until the broker is quiet, and gives the frames delivered since they were last taken, in wire order.
    fn take_deliveries(&self, py: Python<'_>) -> PyResult<Batch> {
        blocking(py, |interrupt| self.0.session.take_deliveries(Some(self.0.lane()), interrupt)).map(delivery::batch)
    }

    /// Waits until there are at least `count` deliveries, and takes all that have come.
    ///
    /// After `timeout` seconds it raises `WaitTimeoutError`, and takes nothing.
    #[pyo3(signature = (count = 1, *, timeout = 5.0))]
    fn wait_for_deliveries(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = arg::count)] count: usize,
        timeout: f64,
    ) -> PyResult<Batch> {
        let (session, lane) = (&self.0.session, Some(self.0.lane()));
        let deadline = Instant::now() + arg::duration(timeout, "timeout")?;
        let taken = blocking(py, |interrupt| session.wait_for_deliveries(lane, count, deadline, interrupt))?;
        let too_few = || delivery::too_few(count, session.outbox().count(lane), timeout, self.0.own_stall());
        taken.map(delivery::batch).ok_or_else(too_few)
    }

    /// Why nothing more is being delivered, once the broker is quiet, as far as the wire tells.
    fn why_not_receiving(&self, py: Python<'_>) -> PyResult<Stall> {
        blocking(py, |interrupt| self.0.why_not_receiving(interrupt)).map(Stall)
    }

    fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        notebook(this.py(), "consumer_html")?.call1((this,))
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.identity() == other.0.identity()
    }

    fn __hash__(&self) -> u64 {
        hash_of(self.0.identity())
    }

    fn __repr__(&self) -> String {
        self.0.read(|view| format!("<RemoteConsumer {} on {:?}, balance {}>", self.0.id, view.queue, view.balance))
    }
}
