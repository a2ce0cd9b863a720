//! `connect`: a session on a real broker, under manual credit.

mod consumer;
mod error;
mod exchange;
mod handshake;
mod link;
mod mirror;
mod options;
mod queue;
mod quiet;
mod session;

pub use consumer::RemoteConsumer;
pub use error::Error;
pub use link::Interrupt;
pub use mirror::ConsumerView;
pub use options::Options;
pub use queue::RemoteQueue;
pub use session::RemoteSession;
