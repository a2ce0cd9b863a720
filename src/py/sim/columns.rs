//! A trace's data in the shapes that tables, DataFrames and plots need.

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict};
use rustc_hash::FxHashMap;

use crate::ledger::{self, Balance, Event};
use crate::py::trace::Trace;
use crate::sim::Timeline;
use crate::sync::TraceSource;

/// One native-endian `i64` for each event, and one byte that says whether it is missing.
fn numbers(trace: &ledger::Trace, value: impl Fn(&Event) -> Option<i64>) -> (Vec<u8>, Vec<u8>) {
    let (mut values, mut missing) = (Vec::with_capacity(8 * trace.len()), Vec::with_capacity(trace.len()));
    for value in trace.events().map(value) {
        values.extend(value.unwrap_or(0).to_ne_bytes());
        missing.push(value.is_none().into());
    }
    (values, missing)
}

/// One native-endian `i32` for each event, which is -1 or a place among the distinct texts.
fn categories(trace: &ledger::Trace, text: impl Fn(&Event) -> Option<&str>) -> (Vec<u8>, Vec<String>) {
    let (mut codes, mut texts, mut places) = (Vec::with_capacity(4 * trace.len()), Vec::new(), FxHashMap::default());
    for text in trace.events().map(text) {
        let code = text.map_or(-1, |text| {
            *places.entry(text).or_insert_with(|| {
                texts.push(text.to_owned());
                texts.len() as i32 - 1
            })
        });
        codes.extend(code.to_ne_bytes());
    }
    (codes, texts)
}

/// How many events were dropped, the numeric columns, and the text columns.
#[pyfunction]
pub fn trace_columns<'py>(py: Python<'py>, trace: &Trace) -> PyResult<(u64, Bound<'py, PyDict>, Bound<'py, PyDict>)> {
    let columns = |trace: &ledger::Trace| {
        let numeric = [
            ("time", numbers(trace, |event| event.time.nanos())),
            ("packet", numbers(trace, |event| (event.packet > 0).then_some(event.packet.into()))),
            ("session", numbers(trace, |event| Some(event.session.into()))),
            ("consumer_id", numbers(trace, Event::consumer)),
            ("credits", numbers(trace, |event| event.kind.credits().map(i64::from))),
            ("size", numbers(trace, |event| event.kind.size().map(i64::from))),
            ("balance", numbers(trace, |event| event.balance?.bytes().map(i64::from))),
            ("unlimited", numbers(trace, |event| Some((event.balance == Some(Balance::Unlimited)).into()))),
            ("message_id", numbers(trace, |event| event.kind.message_id())),
        ];
        let kinds = categories(trace, |event| Some(event.kind.name()));
        (trace.dropped(), numeric, [("kind", kinds), ("detail", categories(trace, |event| event.kind.detail()))])
    };
    let (dropped, numeric, textual) = py.detach(|| trace.0.read(columns));
    let (numbers, texts) = (PyDict::new(py), PyDict::new(py));
    for (name, (values, missing)) in numeric {
        numbers.set_item(name, (PyByteArray::new(py, &values), PyByteArray::new(py, &missing)))?;
    }
    for (name, (codes, distinct)) in textual {
        texts.set_item(name, (PyByteArray::new(py, &codes), distinct))?;
    }
    Ok((dropped, numbers, texts))
}

/// A copy in which each event's packet number is its own number, so that an audit places findings by event.
#[pyfunction]
pub fn numbered(trace: &Trace) -> Trace {
    let copy = trace.0.read(|trace| {
        let events = (trace.dropped() + 1..).zip(trace.events());
        let events = events.map(|(number, event)| Event { packet: number as u32, ..event.clone() });
        let mut copy = ledger::Trace::restore(events.collect(), trace.totals());
        copy.set_until(trace.until());
        copy
    });
    Trace(TraceSource::Shared(copy.into()))
}

/// The time of x = 0, and each consumer's and producer's line.
#[pyfunction]
pub fn timeline<'py>(
    py: Python<'py>,
    trace: &Trace,
    by_event: bool,
    start: f64,
    end: f64,
    most: usize,
) -> PyResult<(Option<f64>, Vec<Bound<'py, PyDict>>)> {
    let timeline = py.detach(|| trace.0.read(|trace| Timeline::new(trace, by_event, start..=end, most)));
    let mut lines = Vec::new();
    for series in timeline.series {
        let points = series.points.iter().map(|point| (point.x, point.y, point.known, point.mark.name()));
        let line = PyDict::new(py);
        line.set_item("session", series.session)?;
        line.set_item("consumer_id", series.address.is_none().then_some(series.consumer_id))?;
        line.set_item("address", series.address)?;
        line.set_item("queue", series.queue)?;
        line.set_item("points", points.collect::<Vec<_>>())?;
        line.set_item("dry_spells", series.dry_spells)?;
        line.set_item("unlimited", series.unlimited)?;
        lines.push(line);
    }
    Ok((timeline.origin, lines))
}
