//! `RawPacket`.

use bytes::Bytes;
use pyo3::prelude::*;

use super::Packet;
use crate::py::arg;
use crate::wire::{self, Raw};

/// A packet of a type that has no class of its own, or a frame that is malformed on purpose.
///
/// The payload is not checked. `type_name` gives the type's name in Artemis.
#[pyclass(module = "artemis_flow.packets", frozen, extends = Packet)]
pub struct RawPacket(pub(super) Raw);

#[pymethods]
impl RawPacket {
    #[classattr]
    fn __match_args__() -> (&'static str, &'static str, &'static str) {
        ("packet_type", "payload", "channel_id")
    }

    #[new]
    #[pyo3(
        signature = (packet_type, payload = Bytes::new(), channel_id = 0),
        text_signature = "(packet_type, payload=b'', channel_id=0)"
    )]
    fn new(
        #[pyo3(from_py_with = arg::packet_type)] packet_type: i8,
        #[pyo3(from_py_with = arg::payload)] payload: Bytes,
        #[pyo3(from_py_with = arg::channel_id)] channel_id: i64,
    ) -> PyClassInitializer<Self> {
        let raw = Raw { kind: packet_type, payload };
        PyClassInitializer::from(Packet::new(wire::Packet::Raw(raw.clone()), channel_id)).add_subclass(Self(raw))
    }

    /// The bytes after the channel.
    #[getter]
    fn payload(&self) -> &[u8] {
        &self.0.payload
    }
}
