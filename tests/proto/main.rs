//! The connections' state machines, each against a scripted peer in memory, on virtual time.

mod broker;
mod client;
mod quiet;
mod relay;
mod remote;
mod script;
