//! `FlowCreditMessage`. It has its own `encode` and `decode`, which allocate nothing but their result.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::base::{Packet, parse_frame};
use crate::py::arg;
use crate::wire::{self, FlowCredit, Payload};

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
        Self::initializer(credit, Packet::new(credit.into(), channel_id))
    }

    /// Decodes one whole frame: 25 bytes, or more if its length says so, as the broker allows.
    ///
    /// Raises `DecodeError`.
    #[staticmethod]
    fn decode<'py>(data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let bytes = arg::bytes_like(data, "data")?;
        let bytes = bytes.as_bytes();
        if let Some((credit, channel)) = bytes.try_into().ok().and_then(FlowCredit::from_plain_frame) {
            return Bound::new(data.py(), Self::initializer(credit, Packet::new(credit.into(), channel)));
        }
        let frame = parse_frame(bytes)?;
        let credit = frame.payload()?;
        Bound::new(data.py(), Self::initializer(credit, Packet::decoded(frame, wire::Packet::FlowCredit(credit))))
    }

    /// The whole frame: length, type, channel, consumer id and credits.
    fn encode<'py>(this: &Bound<'py, Self>) -> Bound<'py, PyBytes> {
        let base = this.as_super().get();
        match &base.original {
            None => PyBytes::new(this.py(), &this.get().0.to_plain_frame(base.channel)),
            Some(frame) => PyBytes::new(this.py(), frame.bytes()),
        }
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
        this.get().0.java_string(this.as_super().get().channel)
    }

    /// What `hashCode()` gives in Artemis 2.11.0 once the packet has been encoded. Before that, Java's differs.
    fn java_hash_code(this: &Bound<'_, Self>) -> i32 {
        this.get().0.java_hash_code(this.as_super().get().channel)
    }
}
