//! Network shells over the codec and the engine: `connect`, `Broker` and `Tap`.

pub mod broker;
pub mod client;
pub mod server;
pub mod tap;
pub mod url;
