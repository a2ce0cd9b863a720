//! `RawPacket`.

use bytes::Bytes;
use pyo3::prelude::*;

use super::Packet;
use crate::py::arg;
use crate::wire::{self, CreateSession, Password, Raw};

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

/// The raw packet that opens a session on `channel_id`, for a client of your own. Send it after `HANDSHAKE`.
///
/// The broker answers on channel 1, with a raw `CREATESESSION_RESP` or an `ExceptionReply`.
#[pyfunction]
#[pyo3(signature = (
    channel_id, *, min_large_message_size = 102_400, auto_commit = true, pre_acknowledge = false, user = None,
    password = None, wire_version = 130
))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
pub(super) fn create_session(
    py: Python<'_>,
    #[pyo3(from_py_with = arg::channel_id)] channel_id: i64,
    #[pyo3(from_py_with = arg::min_large_message_size)] min_large_message_size: usize,
    auto_commit: bool,
    pre_acknowledge: bool,
    user: Option<String>,
    password: Option<String>,
    #[pyo3(from_py_with = arg::wire_version)] wire_version: i32,
) -> PyResult<Bound<'_, PyAny>> {
    let plain =
        CreateSession::new(channel_id, wire_version, min_large_message_size as i32, auto_commit, pre_acknowledge);
    super::from_frame(&CreateSession { user, password: password.map(Password), ..plain }.to_frame(), py)
}
