//! The packet classes, and `FrameDecoder`.

mod base;
mod credit;
mod decoder;
mod raw;
mod typed;

use pyo3::prelude::*;

pub use base::Packet;
pub use decoder::{batch, with_packets};

use crate::wire::{self, Frame};

/// The object for a packet that was decoded from `frame`.
pub fn to_python(py: Python<'_>, frame: Frame, packet: wire::Packet) -> PyResult<Bound<'_, PyAny>> {
    typed::instantiate(py, Packet::decoded(frame, packet))
}

pub fn from_frame<'py>(frame: &Frame, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
    to_python(py, frame.clone(), frame.packet()?)
}

pub fn from_value(py: Python<'_>, packet: wire::Packet, channel: i64) -> PyResult<Bound<'_, PyAny>> {
    typed::instantiate(py, Packet::new(packet, channel))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Packet>()?;
    module.add_class::<credit::FlowCreditMessage>()?;
    module.add_class::<raw::RawPacket>()?;
    module.add_class::<decoder::FrameDecoder>()?;
    module.add_function(wrap_pyfunction!(raw::create_session, module)?)?;
    module.add("HANDSHAKE", wire::HANDSHAKE)?;
    typed::register(module)
}
