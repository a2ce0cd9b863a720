//! Credit-based flow control of the Artemis Core protocol. `docs/architecture.md` describes the layers.

pub mod audit;
pub mod capture;
pub mod engine;
pub mod ledger;
pub mod net;
pub mod proto;
#[cfg(feature = "python")]
mod py;
pub mod selector;
pub mod sim;
pub mod sync;
pub mod wire;
