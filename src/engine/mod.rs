//! The broker's side of flow control, as plain state machines: no lock, socket or clock.
//!
//! A packet goes from [`Session::handle`] to the [`Queue`] that holds its consumer. The queue notes the work that this
//! causes, does it in [`Queue::run_next`], and hands over what must be sent in [`Queue::drain_sent`].

mod backlog;
mod consumer;
mod directory;
mod dispatch;
mod error;
mod gate;
mod handler;
mod queue;
mod rota;
mod session;
mod stall;
mod unacknowledged;

pub use backlog::Reference;
pub use consumer::{Consumer, ConsumerKey, ConsumerSpec, Sent};
pub use directory::{Binding, Directory};
pub use error::Error;
pub use gate::{Gate, Pressure};
pub use handler::Reply;
pub use queue::{MessageIds, Queue, Retreat, check_supported};
pub use session::{Attachment, Host, Session, SessionOptions};
pub use stall::Stall;

pub use crate::wire::control::Routing;
