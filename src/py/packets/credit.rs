//! `FlowCreditMessage`. It has an `encode` and a `decode` of its own, for speed.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction};

use super::base::{Packet, parse_frame};
use crate::py::arg;
use crate::wire::{FlowCredit, Frame, Payload};

/// Grants a consumer credit, in bytes: Java's `SessionConsumerFlowCreditMessage`, packet type 70.
///
/// Two values are special. `DISABLE` (-1) turns flow control off for good, and `RESET` (0) sets the balance to 0.
#[pyclass(module = "artemis_flow", frozen, extends = Packet)]
pub struct FlowCreditMessage {
    credit: FlowCredit,
    /// The packet is immutable, so it is encoded once.
    frame: Py<PyBytes>,
}

impl FlowCreditMessage {
    #[inline]
    fn plain(credit: FlowCredit, channel: i64, frame: Bound<'_, PyBytes>) -> PyClassInitializer<Self> {
        PyClassInitializer::from(Packet::plain_credit(credit, channel))
            .add_subclass(Self { credit, frame: frame.unbind() })
    }

    pub(super) fn with_base(py: Python<'_>, credit: FlowCredit, base: Packet) -> PyResult<Bound<'_, Self>> {
        let frame = PyBytes::new(py, base.frame().bytes()).unbind();
        Bound::new(py, PyClassInitializer::from(base).add_subclass(Self { credit, frame }))
    }
}

/// Decodes one whole flow-credit frame: 25 bytes, or more if its length says so, as the broker allows.
///
/// Raises `DecodeError`.
#[pyfunction]
fn decode<'py>(data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, FlowCreditMessage>> {
    if let Ok(bytes) = data.cast_exact::<PyBytes>()
        && let Ok(frame) = bytes.as_bytes().try_into()
        && FlowCredit::is_plain_frame(frame)
    {
        let (credit, channel) = (FlowCredit::from_plain_frame(frame), Frame::channel_of(frame));
        return Bound::new(data.py(), FlowCreditMessage::plain(credit, channel, bytes.clone()));
    }
    decode_unusual(data)
}

#[cold]
fn decode_unusual<'py>(data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, FlowCreditMessage>> {
    let frame = parse_frame(arg::bytes_like(data, "data")?.as_bytes())?;
    let credit: FlowCredit = frame.payload()?;
    FlowCreditMessage::with_base(data.py(), credit, Packet::decoded(frame, credit.into()))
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
        py: Python<'_>,
        #[pyo3(from_py_with = arg::consumer_id)] consumer_id: i64,
        #[pyo3(from_py_with = arg::credits)] credits: i32,
        #[pyo3(from_py_with = arg::channel_id)] channel_id: i64,
    ) -> PyClassInitializer<Self> {
        let credit = FlowCredit { consumer_id, credits };
        Self::plain(credit, channel_id, PyBytes::new(py, &credit.to_plain_frame(channel_id)))
    }

    // A plain function: CPython finds and calls one much faster than a static method.
    #[classattr]
    #[pyo3(name = "decode")]
    fn decode_function(py: Python<'_>) -> PyResult<Bound<'_, PyCFunction>> {
        wrap_pyfunction!(decode, py)
    }

    /// The whole frame: length, type, channel, consumer id and credits.
    fn encode(&self, py: Python<'_>) -> Py<PyBytes> {
        self.frame.clone_ref(py)
    }

    #[getter]
    fn consumer_id(&self) -> i64 {
        self.credit.consumer_id
    }

    #[getter]
    fn credits(&self) -> i32 {
        self.credit.credits
    }

    /// What `toString()` gives in Artemis 2.11.0, to compare with Java logs.
    fn java_string(this: &Bound<'_, Self>) -> String {
        this.get().credit.java_string(this.as_super().get().channel_id())
    }

    /// What `hashCode()` gives in Artemis 2.11.0 once the packet has been encoded. Before that, Java's differs.
    fn java_hash_code(this: &Bound<'_, Self>) -> i32 {
        this.get().credit.java_hash_code(this.as_super().get().channel_id())
    }
}
