//! Packets to session calls, and outcomes to replies (`ServerSessionPacketHandler`).

use std::sync::Arc;

use super::{ConsumerSpec, Error, Host, Routing, Session, check_supported};
use crate::ledger::EventKind;
use crate::wire::{
    CreateConsumer, ExceptionReply, FlowCredit, Frame, MAX_BODY_SIZE, Message, NullReply, Packet, Payload, QueueInfo,
    SendChunk, kind,
};

/// The answer to a packet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Packet(Packet),
    /// To a new consumer. Its owner may know more about the queue than the session does.
    QueueInfo(Box<QueueInfo>),
}

impl Reply {
    pub fn to_frame(&self, channel: i64) -> Frame {
        match self {
            Self::Packet(packet) => packet.to_frame(channel),
            Self::QueueInfo(info) => info.to_frame(channel),
        }
    }

    /// The reply to a request that failed.
    pub fn exception(error: &Error, correlation_id: Option<i64>) -> Self {
        Self::Packet(ExceptionReply { code: error.code(), text: Some(error.to_string()), correlation_id }.into())
    }
}

/// A large message whose last chunk has not come yet.
pub(super) struct IncomingLarge {
    headers: Arc<Message>,
    body: Vec<u8>,
}

impl<H: Host> Session<H> {
    /// Does what the packet asks, and gives the reply if it has one. A failure becomes an exception reply only where the
    /// packet asks for a reply; otherwise the client hears nothing, as from the broker.
    ///
    /// The error is for what we do not support and have no reply to say so in.
    pub fn handle(&mut self, packet: &Packet) -> Result<Option<Reply>, Error> {
        match self.apply(packet) {
            Ok(None) if packet.requires_response() => {
                let correlation_id = Some(packet.correlation_id().unwrap_or(-1));
                Ok(Some(Reply::Packet(NullReply { correlation_id }.into())))
            }
            Ok(reply) => Ok(reply),
            Err(error) if packet.requires_response() => Ok(Some(Reply::exception(&error, packet.correlation_id()))),
            Err(error @ (Error::Unsupported(_) | Error::BadPriority(_) | Error::ConsumerExists(_))) => Err(error),
            Err(error) => {
                self.swallow(error);
                Ok(None)
            }
        }
    }

    /// Handles flow-credit packets in order, with one visit to a queue for each run of them.
    pub fn handle_credits(&mut self, credits: &[FlowCredit]) {
        for run in credits.chunk_by(|a, b| a.consumer_id == b.consumer_id) {
            self.receive_credit_run(run).unwrap_or_else(|error| self.swallow(error));
        }
    }

    fn swallow(&mut self, error: Error) {
        if error.is_unexpected() {
            self.mark_rollback_only(error);
        }
    }

    fn apply(&mut self, packet: &Packet) -> Result<Option<Reply>, Error> {
        if !matches!(packet, Packet::FlowCredit(_)) {
            self.check_open()?;
        }
        match packet {
            Packet::FlowCredit(credit) => self.receive_consumer_credits(credit.consumer_id, credit.credits)?,
            Packet::CreateConsumer(request) => return self.create_consumer_by_name(request),
            Packet::CloseConsumer(request) => self.close_consumer(request.consumer_id),
            Packet::ForceDelivery(request) => self.force_delivery(request.consumer_id, request.sequence),
            Packet::Acknowledge(ack) => self.acknowledge(ack.consumer_id, ack.message_id, false)?,
            Packet::IndividualAcknowledge(ack) => self.acknowledge(ack.consumer_id, ack.message_id, true)?,
            Packet::Expired(expired) => self.expire(expired.consumer_id, expired.message_id)?,
            Packet::Start(_) => self.start()?,
            Packet::Stop(_) => self.stop()?,
            Packet::Commit(_) => self.commit()?,
            Packet::Rollback(request) => self.rollback(request.last_as_delivered)?,
            Packet::CloseSession(_) => self.close(false),
            Packet::SendMessage(send) => self.route(Message { large: false, ..Message::clone(&send.message) })?,
            Packet::SendLarge(send) => {
                self.incoming_large = Some(IncomingLarge { headers: send.message.clone(), body: Vec::new() });
            }
            Packet::SendChunk(chunk) => self.receive_chunk(chunk)?,
            Packet::ProducerCreditsRequest(request) => {
                let (address, credits) = (Arc::new(request.address.to_string()), request.credits);
                self.host.record(0, EventKind::ProducerRequest { address: address.clone(), credits });
                let answer = self.host.request_producer_credits(request);
                match answer {
                    Some(Packet::ProducerCredits(_)) => {
                        self.host.record(0, EventKind::ProducerGrant { address, credits })
                    }
                    Some(_) => self.host.record(0, EventKind::ProducerRefusal { address, credits }),
                    None => {}
                }
                return Ok(answer.map(Reply::Packet));
            }
            other => {
                let (number, name) = (other.kind(), kind::name(other.kind()));
                return Err(Error::Unsupported(format!("packets of type {number} ({name}) in a session")));
            }
        }
        Ok(None)
    }

    fn create_consumer_by_name(&mut self, request: &CreateConsumer) -> Result<Option<Reply>, Error> {
        let binding = self.host.with_directory(|directory| directory.find(&request.queue).cloned())?;
        if let Some(filter) = request.filter.as_ref().filter(|filter| !filter.to_string().trim().is_empty()) {
            return Err(Error::Unsupported(format!("selectors (the filter {filter:?})")));
        }
        let CreateConsumer { consumer_id, browse_only, priority, requires_response, .. } = *request;
        let spec =
            ConsumerSpec { browse_only, priority, recreated: !requires_response, ..ConsumerSpec::new(consumer_id) };
        self.attach(spec, &binding.queue)?;
        Ok(request.requires_response.then(|| {
            Reply::QueueInfo(self.host.with_queue(&binding.queue, |queue| {
                Box::new(QueueInfo {
                    consumer_count: queue.consumer_count() as i32,
                    message_count: queue.message_count() as i64,
                    anycast: binding.routing == Routing::Anycast,
                    ..QueueInfo::new(binding.address.clone(), request.queue.clone())
                })
            }))
        }))
    }

    fn receive_chunk(&mut self, chunk: &SendChunk) -> Result<(), Error> {
        let mut incoming = self.incoming_large.take().ok_or(Error::NoLargeMessage)?;
        if incoming.body.len() + chunk.body.len() > MAX_BODY_SIZE {
            return Err(Error::Unsupported(format!("a large message of more than {MAX_BODY_SIZE} bytes")));
        }
        incoming.body.extend_from_slice(&chunk.body);
        let Some(claimed_size) = chunk.body_size else {
            self.incoming_large = Some(incoming);
            return Ok(());
        };
        let message = Message { body: incoming.body.into(), large: true, ..Arc::unwrap_or_clone(incoming.headers) };
        // For a compressed body, the client claims the size before compression.
        self.route(if claimed_size >= 0 { message.with_large_size(claimed_size) } else { message })
    }

    /// The first address that a session sends to becomes its default.
    fn route(&mut self, mut message: Message) -> Result<(), Error> {
        check_supported(&message)?;
        let address =
            message.address.take().or_else(|| self.options.default_address.clone()).ok_or(Error::NoAddress)?;
        self.options.default_address.get_or_insert_with(|| address.detached());
        let mut queues = self.host.with_directory(|directory| directory.route(&address, &message));
        message.address = Some(address);
        let Some(last) = queues.pop() else { return Ok(()) };
        queues.into_iter().for_each(|queue| self.enqueue(queue, message.clone()));
        self.enqueue(last, message);
        Ok(())
    }
}
