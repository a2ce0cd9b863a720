//! `RemoteQueue`.

use pyo3::prelude::*;

use super::blocking;
use crate::proto::remote;
use crate::py::arg;
use crate::py::convert::hash_of;
use crate::wire::{Message, QueueInfo};

/// A queue on a real broker, reached through the session that created or found it. Other sessions may consume from it.
#[pyclass(module = "artemis_flow", frozen)]
pub struct RemoteQueue(pub remote::RemoteQueue);

impl RemoteQueue {
    fn info_when_quiet(&self, py: Python<'_>) -> PyResult<QueueInfo> {
        blocking(py, &self.0.session, |interrupt| {
            self.0.session.settle(Some(&self.0.name), interrupt).and_then(|()| self.0.info(interrupt))
        })
    }

    fn identity(&self) -> (&str, &crate::wire::SimpleString) {
        (&self.0.session.settings().url, &self.0.name)
    }
}

#[pymethods]
impl RemoteQueue {
    #[getter]
    fn name(&self) -> String {
        self.0.name.to_string()
    }

    /// Whether one consumer gets all its messages.
    #[getter]
    fn exclusive(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(blocking(py, &self.0.session, |interrupt| self.0.info(interrupt))?.exclusive)
    }

    /// Adds `count` copies of a `Message`, or of a body, outside any transaction, and waits until the broker has them.
    #[pyo3(signature = (message, *, count = 1))]
    fn send(
        &self,
        py: Python<'_>,
        #[pyo3(from_py_with = arg::message_or_body)] message: Message,
        #[pyo3(from_py_with = arg::copies)] count: usize,
    ) -> PyResult<()> {
        blocking(py, &self.0.session, |interrupt| self.0.session.send(&self.0.name, message, count, false, interrupt))
    }

    /// The messages that wait, and those whose acknowledgement has not come or has not been committed.
    #[getter]
    fn message_count(&self, py: Python<'_>) -> PyResult<i64> {
        Ok(self.info_when_quiet(py)?.message_count)
    }

    /// The open consumers. Browsers do not count.
    #[getter]
    fn consumer_count(&self, py: Python<'_>) -> PyResult<i32> {
        Ok(self.info_when_quiet(py)?.consumer_count)
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    fn __hash__(&self) -> u64 {
        hash_of(self.identity())
    }

    fn __repr__(&self) -> String {
        format!("<RemoteQueue {:?} at {}>", self.0.name, self.0.session.settings().url)
    }
}
