//! Keeping a connection, and its sessions' channels, alive.

use bytes::BufMut;

use crate::wire::frame::plain_payload;
use crate::wire::{DecodeError, Frame, Payload, Reader, Writer, kind, version};

/// The channel of pings and topology.
pub const CONTROL_CHANNEL: i64 = 0;

plain_payload! {
    /// The broker echoes it, and drops a connection that then stays silent for `ttl_millis` (-1: never).
    Ping = PING { ttl_millis: i64 / put_i64 }
}
plain_payload! {
    /// The broker has closed a consumer, because its queue is gone.
    DisconnectConsumer = DISCONNECT_CONSUMER { consumer_id: i64 / put_i64 }
}
plain_payload! {
    /// The packets of a channel up to this one, counted from 0, need not be kept for resending.
    PacketsConfirmed = PACKETS_CONFIRMED { last: i32 / put_i32 }
}
plain_payload! {
    ReattachReply = REATTACH_SESSION_RESP { last_confirmed: i32 / put_i32, reattached: bool / put_bool }
}
plain_payload! {
    /// Artemis 2.57 asks on every connection, and older clients when they reconnect.
    ConnectReply = CHECK_FOR_FAILOVER_REPLY { accepted: bool / put_bool }
}

/// A Java client waits for the answer to this before it opens a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SubscribeTopology {
    pub cluster_connection: bool,
    /// The client's wire version, which `SUBSCRIBE_TOPOLOGY_V2` adds.
    pub version: Option<i32>,
}

impl Payload for SubscribeTopology {
    const KIND: i8 = kind::SUBSCRIBE_TOPOLOGY_V2;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let cluster_connection = reader.bool("cluster_connection")?;
        Ok(Self { cluster_connection, version: reader.appended("version", Reader::i32)? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_bool(self.cluster_connection);
        out.put_appended(self.version, BufMut::put_i32);
    }
}

/// The topology of a broker that is in no cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topology {
    pub node_id: String,
    pub event_id: i64,
    /// The broker's wire version, which `CLUSTER_TOPOLOGY_V4` adds.
    pub version: Option<i32>,
}

impl Topology {
    /// In the packet type that the subscriber knows.
    pub fn answering(subscription: SubscribeTopology, node_id: String, event_id: i64) -> Self {
        let version = (subscription.version >= Some(version::CLIENT_ID)).then_some(version::NEWEST);
        Self { node_id, event_id, version }
    }
}

impl Payload for Topology {
    const KIND: i8 = kind::CLUSTER_TOPOLOGY_V4;

    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        reader.bool("exit")?;
        let (node_id, event_id) = (reader.string("node_id")?, reader.i64("event_id")?);
        // The connectors, which vary in length, lie between. The version is last.
        let rest = reader.slice("connectors", reader.remaining())?;
        let version = rest.last_chunk().filter(|_| rest.len() > NO_CONNECTORS.len());
        Ok(Self { node_id, event_id, version: version.copied().map(i32::from_be_bytes) })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_bool(false); // the node has not left
        out.put_string(&self.node_id);
        out.put_i64(self.event_id);
        out.put_slice(&NO_CONNECTORS);
        if let Some(version) = self.version {
            out.put_nullable(None, Writer::put_string); // scale-down group
            out.put_i32(version);
        }
    }

    fn to_frame(&self, channel: i64) -> Frame {
        let kind = if self.version.is_some() { Self::KIND } else { kind::CLUSTER_TOPOLOGY_V2 };
        Frame::build(kind, channel, |out| self.write(out))
    }
}

/// No primary and no backup, so the client keeps the address that it dialled; the last node; no backup group.
const NO_CONNECTORS: [u8; 4] = [0, 0, 0xff, 0];
