//! `FlowCreditMessage`. It has its own `encode` and `decode`, which allocate nothing but their result.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction};

use super::base::{Packet, parse_frame};
use crate::py::arg;
use crate::wire::{FlowCredit, Payload};

/// Grants a consumer credit, in bytes: Java's `SessionConsumerFlowCreditMessage`, packet type 70.
///
/// Two values are special. `DISABLE` (-1) turns flow control off for good, and `RESET` (0) sets the balance to 0.
#[pyclass(module = "artemis_flow", frozen, extends = Packet)]
pub struct FlowCreditMessage(pub(super) FlowCredit);

impl FlowCreditMessage {
    #[inline]
    fn initializer(credit: FlowCredit, base: Packet) -> PyClassInitializer<Self> {
        PyClassInitializer::from(base).add_subclass(Self(credit))
    }
}

/// Decodes one whole flow-credit frame: 25 bytes, or more if its length says so, as the broker allows.
///
/// Raises `DecodeError`.
#[pyfunction]
fn decode<'py>(data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, FlowCreditMessage>> {
    let plain: Option<&[u8; FlowCredit::FRAME_SIZE]> =
        data.cast_exact::<PyBytes>().ok().and_then(|bytes| bytes.as_bytes().try_into().ok());
    match plain.filter(|frame| FlowCredit::is_plain_frame(frame)) {
        Some(frame) => {
            let credit = FlowCredit::from_plain_frame(frame);
            Bound::new(data.py(), FlowCreditMessage::initializer(credit, Packet::plain_credit(*frame)))
        }
        None => decode_unusual(data),
    }
}

#[cold]
fn decode_unusual<'py>(data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, FlowCreditMessage>> {
    let frame = parse_frame(arg::bytes_like(data, "data")?.as_bytes())?;
    let credit: FlowCredit = frame.payload()?;
    Bound::new(data.py(), FlowCreditMessage::initializer(credit, Packet::decoded(frame, credit.into())))
}

#[pymethods]
impl FlowCreditMessage {
    #[classattr]
    const TYPE: i8 = FlowCredit::KIND;
    #[classattr]
    const DISABLE: i32 = FlowCredit::DISABLE;
    #[classattr]
    const RESET: i32 = FlowCredit::RESET;

    #[classattr]
    fn __match_args__() -> (&'static str, &'static str, &'static str) {
        ("consumer_id", "credits", "channel_id")
    }

    #[new]
    #[pyo3(signature = (consumer_id, credits, channel_id = 0))]
    fn new(
        #[pyo3(from_py_with = arg::consumer_id)] consumer_id: i64,
        #[pyo3(from_py_with = arg::credits)] credits: i32,
        #[pyo3(from_py_with = arg::channel_id)] channel_id: i64,
    ) -> PyClassInitializer<Self> {
        let credit = FlowCredit { consumer_id, credits };
        Self::initializer(credit, Packet::plain_credit(credit.to_plain_frame(channel_id)))
    }

    // A plain function: CPython finds and calls one much faster than a static method.
    #[classattr]
    #[pyo3(name = "decode")]
    fn decode_function(py: Python<'_>) -> PyResult<Bound<'_, PyCFunction>> {
        wrap_pyfunction!(decode, py)
    }

    /// The whole frame: length, type, channel, consumer id and credits.
    fn encode<'py>(this: &Bound<'py, Self>) -> Bound<'py, PyBytes> {
        // CPython calls a class's own method faster than an inherited one.
        PyBytes::new(this.py(), this.as_super().get().bytes())
    }

    #[getter]
    fn consumer_id(&self) -> i64 {
        self.0.consumer_id
    }

    #[getter]
    fn credits(&self) -> i32 {
        self.0.credits
    }

    /// What `toString()` gives in Artemis 2.11.0, to compare with Java logs.
    fn java_string(this: &Bound<'_, Self>) -> String {
        this.get().0.java_string(this.as_super().get().channel_id())
    }

    /// What `hashCode()` gives in Artemis 2.11.0 once the packet has been encoded. Before that, Java's differs.
    fn java_hash_code(this: &Bound<'_, Self>) -> i32 {
        this.get().0.java_hash_code(this.as_super().get().channel_id())
    }
}
