//! A trace as bytes and back, so that a simulation's inputs and results can cross between processes.

use pyo3::prelude::*;

use crate::ledger::{self, file};
use crate::py::errors::ArgumentError;
use crate::py::trace::Trace;
use crate::sync::TraceSource;

#[pyfunction]
pub fn pack_trace(py: Python<'_>, trace: &Trace) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::new();
    py.detach(|| file::write(&trace.0.read(Clone::clone), &mut bytes))?;
    Ok(bytes)
}

#[pyfunction]
pub fn unpack_trace(py: Python<'_>, data: &[u8]) -> PyResult<Trace> {
    let read = || {
        let (reader, mut events) = (file::TraceReader::new(data)?, Vec::new());
        let totals = reader.totals();
        let until = reader.read_events(|event| events.push(event))?;
        let mut trace = ledger::Trace::restore(events, totals);
        trace.set_until(until);
        Ok::<_, file::TraceFileError>(trace)
    };
    let trace = py.detach(read).map_err(|error| ArgumentError::new_err(format!("not a pickled trace: {error}")))?;
    Ok(Trace(TraceSource::Shared(trace.into())))
}
