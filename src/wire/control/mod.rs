//! The packets that set up and keep a connection: pings, topology, queue management.

mod address;
mod connection;
mod queue;

pub use address::{AddressInfo, AddressQuery, CreateAddress, Routing};
pub use connection::{
    AddMetadata, CONTROL_CHANNEL, ConnectReply, DisconnectConsumer, PacketsConfirmed, Ping, ReattachReply, Topology,
};
pub use queue::{CreateQueue, DeleteQueue, QueueQuery};
