//! Packets to events, and events to findings, as a stream.

mod estimate;
mod observer;
mod session_view;

pub use observer::{ConnectionId, Direction, Observer};
