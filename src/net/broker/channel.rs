//! A session's channel. Flow packets go to the engine; the management of queues and addresses is answered here.

use super::catalog::{Catalog, Refusal};
use super::sender::Sender;
use crate::engine::{Error, Reply};
use crate::ledger::SessionId;
use crate::net::server::{ServerError, Supervisor};
use crate::sync::Session;
use crate::wire::control::{
    AddMetadata, AddressQuery, CreateAddress, CreateQueue, DeleteQueue, PacketsConfirmed, QueueQuery,
};
use crate::wire::{
    CreateConsumer, CreateSession, DecodeError, ExceptionReply, Frame, NullReply, Packet, Payload, kind,
};

const MANAGEMENT_ADDRESS: &str = "activemq.management";

/// The refusal of a packet that belongs to a feature which the broker lacks.
pub fn refuse_packet(packet_kind: i8) -> Option<Refusal> {
    use kind::*;
    let feature = match packet_kind {
        SESS_XA_FAILED | SESS_XA_START..=SESS_XA_GET_TIMEOUT_RESP => "XA transactions",
        REPLICATION_RESPONSE..=REPLICATION_SYNC_FILE | REPLICATION_START_FINISH_SYNC | BACKUP_REGISTRATION => {
            "persistence or its replication"
        }
        CLUSTER_CONNECT | NODE_ANNOUNCE | BACKUP_REQUEST | QUORUM_VOTE | SCALEDOWN_ANNOUNCEMENT => "clustering",
        FEDERATION_DOWNSTREAM_CONNECT => "federation",
        _ => return None,
    };
    Some(Refusal::unsupported(format!("{feature} (the packet {})", name(packet_kind))))
}

pub fn exception(refusal: &Refusal, correlation_id: Option<i64>, channel: i64) -> Frame {
    ExceptionReply { code: refusal.code(), text: Some(refusal.to_string()), correlation_id }.to_frame(channel)
}

/// Tells a client that keeps its packets for resending when it may let go of them.
struct Confirmations {
    window: usize,
    unconfirmed_bytes: usize,
    last: i32,
}

/// A request's reply, if it has one of its own, or why it failed.
type Outcome = Result<Option<Frame>, Refusal>;

pub struct Channel<'a> {
    catalog: &'a Catalog,
    sender: &'a Sender,
    number: i64,
    id: SessionId,
    session: Session,
    wire_version: i32,
    confirmations: Option<Confirmations>,
}

/// A session that is still open by now has lost its client.
impl Drop for Channel<'_> {
    fn drop(&mut self) {
        self.session.change(|session| session.close(true));
        self.catalog.session_closed(self.id);
        self.sender.detach(self.number);
    }
}

impl<'a> Channel<'a> {
    pub fn open(
        catalog: &'a Catalog,
        sender: &'a Sender,
        id: SessionId,
        session: Session,
        request: &CreateSession,
    ) -> Self {
        sender.attach(request.channel, &session);
        let window = usize::try_from(request.confirmation_window).ok();
        let confirmations = window.map(|window| Confirmations { window, unconfirmed_bytes: 0, last: -1 });
        Self { catalog, sender, number: request.channel, id, session, wire_version: request.version, confirmations }
    }

    pub fn handle(&mut self, frame: &Frame, packet: &Packet, supervisor: &Supervisor) -> Result<(), DecodeError> {
        let (requires_response, outcome) = match packet {
            Packet::Raw(_) => self.manage(frame)?,
            _ => (packet.requires_response(), self.run(packet)),
        };
        let reply = match outcome {
            Ok(None) if requires_response => Some(NullReply { correlation_id: Some(-1) }.to_frame(self.number)),
            Ok(reply) => reply,
            Err(refusal) if requires_response => Some(exception(&refusal, packet.correlation_id(), self.number)),
            Err(Refusal::Engine(Error::QueueExists(_) | Error::NoSuchQueue(_))) => None,
            // The client is not listening for an answer, so its next commit fails and the broker's owner is told.
            Err(Refusal::Engine(error)) => {
                self.session.change(|session| session.mark_rollback_only(error.clone()));
                supervisor.fail(ServerError::Refused(error));
                None
            }
            Err(_) => None,
        };
        if reply.as_ref().is_none_or(|reply| reply.kind() != kind::EXCEPTION) {
            self.confirm(frame, requires_response);
        }
        reply.into_iter().for_each(|reply| self.sender.reply(reply));
        Ok(())
    }

    fn run(&self, packet: &Packet) -> Outcome {
        let reply = match packet {
            Packet::CreateConsumer(request) => return self.create_consumer(packet, request),
            Packet::SendMessage(send) if send.message.address.as_ref().is_some_and(|to| to == MANAGEMENT_ADDRESS) => {
                return Err(Refusal::unsupported("management messages"));
            }
            _ => self.session.handle(packet)?,
        };
        if let Packet::CloseConsumer(request) = packet {
            self.catalog.consumer_closed(self.id, request.consumer_id);
        }
        Ok(reply.map(|reply| reply.to_frame(self.number)))
    }

    fn create_consumer(&self, packet: &Packet, request: &CreateConsumer) -> Outcome {
        let reply = self.catalog.add_consumer(&request.queue, self.id, || {
            let existed = self.session.consumer(request.consumer_id).is_some();
            (self.session.handle(packet), self.session.consumer(request.consumer_id).filter(|_| !existed))
        })??;
        Ok(reply.map(|reply| match reply {
            Reply::QueueInfo(_) => self.catalog.queue_info(&request.queue).to_frame(self.number),
            other => other.to_frame(self.number),
        }))
    }

    /// Whether the client waits for an answer, and the outcome.
    fn manage(&self, frame: &Frame) -> Result<(bool, Outcome), DecodeError> {
        let catalog = self.catalog;
        Ok(match frame.kind() {
            kind::CREATE_QUEUE | kind::CREATE_QUEUE_V2 | kind::CREATE_SHARED_QUEUE | kind::CREATE_SHARED_QUEUE_V2 => {
                let request = CreateQueue::from_frame(frame)?;
                let requires_response = request.requires_response;
                (requires_response, catalog.create_queue(request, Some(self.id)).map(|_| None).map_err(Into::into))
            }
            kind::DELETE_QUEUE => (true, catalog.delete_queue(&frame.payload::<DeleteQueue>()?.name).map(|()| None)),
            kind::CREATE_ADDRESS => {
                let request = CreateAddress::read(&mut frame.reader())?;
                catalog.create_address(&request);
                (request.requires_response, Ok(None))
            }
            kind::SESS_QUEUEQUERY => {
                let info = catalog.queue_info(&frame.payload::<QueueQuery>()?.name);
                (true, Ok(Some(info.to_frame(self.number))))
            }
            kind::SESS_BINDINGQUERY => {
                let info = catalog.address_info(&frame.payload::<AddressQuery>()?.address);
                (true, Ok(Some(info.to_frame(self.number, self.wire_version))))
            }
            kind::SESS_ADD_METADATA | kind::SESS_ADD_METADATA2 => {
                (AddMetadata::read(&mut frame.reader())?.requires_response, Ok(None))
            }
            kind::SESS_UNIQUE_ADD_METADATA => {
                let AddMetadata { key, value, .. } = AddMetadata::read(&mut frame.reader())?;
                (true, catalog.claim_metadata(key, value, self.id).map(|()| None))
            }
            // The rest either only feed Artemis's statistics, or mean nothing on a session's channel.
            other => refuse_packet(other).map_or((false, Ok(None)), |refusal| (true, Err(refusal))),
        })
    }

    fn confirm(&mut self, frame: &Frame, requires_response: bool) {
        let Some(state) = &mut self.confirmations else { return };
        match frame.kind() {
            kind::PACKETS_CONFIRMED | kind::SESS_ADD_METADATA => return,
            kind::SESS_ADD_METADATA2 if !requires_response => return,
            _ => {}
        }
        state.last = state.last.wrapping_add(1);
        state.unconfirmed_bytes += frame.size();
        if state.unconfirmed_bytes >= state.window || frame.kind() == kind::SESS_CLOSE {
            state.unconfirmed_bytes = 0;
            self.sender.reply(PacketsConfirmed { last: state.last }.to_frame(self.number));
        }
    }
}
