//! Network shells over the codec and the engine: `connect`, `Broker` and `Tap`.

pub mod client;
pub mod url;
