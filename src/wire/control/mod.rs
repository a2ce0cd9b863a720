//! The packets that set up and keep a connection: pings, topology, queue management.

mod address;
mod connection;
mod metadata;
mod queue;
mod settings;

pub use address::{AddressInfo, AddressQuery, CreateAddress, Routing};
pub use connection::{
    CONTROL_CHANNEL, ConnectReply, DisconnectConsumer, PacketsConfirmed, Ping, ReattachReply, SubscribeTopology,
    Topology,
};
pub use metadata::AddMetadata;
pub use queue::{CreateQueue, DeleteQueue, QueueQuery};
pub use settings::QueueSettings;

#[cfg(test)]
mod round_trips;
