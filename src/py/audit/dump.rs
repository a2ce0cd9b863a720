//! The listing behind `artemis-flow dump`.

use pyo3::prelude::*;

use super::reading::Reading;
use crate::capture::{Filter, Listed, list_packets};
use crate::py::errors::ArgumentError;

/// Calls `write` with a line for each packet of a capture that passes every filter. An empty filter lets all through.
#[pyfunction]
#[pyo3(signature = (source, write, *, types, consumers, channels, ports, json))]
pub fn dump(
    source: &Bound<'_, PyAny>,
    write: &Bound<'_, PyAny>,
    types: Vec<String>,
    consumers: Vec<i64>,
    channels: Vec<i64>,
    ports: Vec<u16>,
    json: bool,
) -> PyResult<()> {
    let mut filter = Filter { kinds: Vec::new(), consumers, channels, ports };
    for word in types {
        let kinds = Filter::kinds_named(&word);
        if kinds.is_empty() {
            let choices = "credit, delivery, ack, producer, a number, or a name such as SESS_FLOWTOKEN";
            return Err(ArgumentError::new_err(format!("{word:?} is no packet type; give {choices}")));
        }
        filter.kinds.extend(kinds);
    }
    let reading = Reading::new(None);
    let show = |listed: Listed| {
        let line = if json { format!("{}\n", listed.to_json()) } else { format!("{listed}\n") };
        if !reading.has_failed()
            && let Err(error) = write.call1((line,))
        {
            reading.fail(error);
        }
    };
    reading.finish(list_packets(reading.sources(source)?, &filter, &|count| reading.advance(count), show))
}
