//! Packets to events, and events to findings, as a stream.
//!
//! [`Observer`] turns frames on the wire into events. [`Auditor`] judges events, whoever wrote them.

mod at;
mod auditor;
mod consumer;
mod estimate;
mod fault;
mod holdings;
mod observer;
mod options;
mod ordering;
mod polling;
mod producers;
mod queues;
mod refunds;
mod repeats;
mod report;
mod session_view;

pub use auditor::{Auditor, audit_trace};
pub use fault::{CODES, Severity};
pub use observer::{ConnectionId, Direction, Observer};
pub use options::Options;
pub use report::{ConsumerSummary, Finding, Report, State, UnknownCode, check_codes};
