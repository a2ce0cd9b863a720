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

/// The topology of a broker that is in no cluster. A Java client waits for it before it opens a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Topology<'a> {
    pub node_id: &'a str,
    pub event_id: i64,
}

impl Topology<'_> {
    /// The answer to a subscription, in the packet type that the subscriber knows.
    pub fn reply_to(&self, subscription: &Frame) -> Result<Frame, DecodeError> {
        let mut reader = subscription.reader();
        reader.bool("cluster_connection")?;
        let names_version = reader.appended("version", Reader::i32)? >= Some(version::CLIENT_ID);
        let kind = if names_version { kind::CLUSTER_TOPOLOGY_V4 } else { kind::CLUSTER_TOPOLOGY_V2 };
        Ok(Frame::build(kind, CONTROL_CHANNEL, |out| {
            out.put_bool(false); // the node has left
            out.put_string(self.node_id);
            out.put_i64(self.event_id);
            // With no connector for a primary or a backup, the client keeps the address that it dialled.
            out.put_bool(false);
            out.put_bool(false);
            out.put_bool(true); // the last node
            out.put_nullable(None, Writer::put_string); // backup group
            if names_version {
                out.put_nullable(None, Writer::put_string); // scale-down group
                out.put_i32(version::NEWEST);
            }
        }))
    }
}

/// A label on a session, in any of its three packet types. JMS sets its client id this way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AddMetadata {
    pub key: String,
    pub value: String,
    pub requires_response: bool,
}

impl AddMetadata {
    pub fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self {
            key: reader.string("key")?,
            value: reader.string("value")?,
            requires_response: reader.appended("requires_response", Reader::bool)?.unwrap_or(true),
        })
    }
}
