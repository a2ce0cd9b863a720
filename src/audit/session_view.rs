//! One session as an observer on the wire sees it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::at::At;
use super::estimate::Estimate;
use crate::ledger::{Balance, ConsumerInfo, Event, EventKind, SessionId};
use crate::wire::{CreateConsumer, DecodeError, Delivery, DeliveryKind, FlowCredit, Frame, Packet, SimpleString, kind};

#[derive(Default)]
struct ConsumerView {
    /// `None` where the balance is unknown.
    estimate: Option<Estimate>,
    large_message_id: i64,
    /// Its queue or, failing that, its address has been recorded.
    named: bool,
    closed: bool,
}

impl ConsumerView {
    fn balance(&self) -> Option<Balance> {
        self.estimate.as_ref().map(Estimate::balance)
    }
}

pub(super) struct SessionView {
    pub id: SessionId,
    pub pre_acknowledge: bool,
    /// Every consumer in it was seen being created.
    whole: bool,
    consumers: FxHashMap<i64, ConsumerView>,
    /// The consumer whose creation the broker has yet to answer, and the one that had its id.
    opening: Option<(i64, Option<ConsumerView>)>,
    /// The last event was a gap, so another would say nothing new.
    in_gap: bool,
}

impl SessionView {
    pub fn new(id: SessionId, whole: bool) -> Self {
        Self { id, pre_acknowledge: false, whole, consumers: FxHashMap::default(), opening: None, in_gap: false }
    }

    pub fn balance(&self, consumer_id: i64) -> Option<Balance> {
        self.consumers.get(&consumer_id)?.balance()
    }

    pub fn gap(&mut self, at: At, record: &mut impl FnMut(Event)) {
        if std::mem::replace(&mut self.in_gap, true) {
            return;
        }
        (self.whole, self.opening) = (false, None);
        for consumer in self.consumers.values_mut() {
            // Disabling is for good, so no gap can hide its end.
            consumer.estimate.take_if(|estimate| estimate.balance() != Balance::Unlimited);
        }
        record(at.of_session(self.id, EventKind::Gap));
    }

    #[inline]
    pub fn frame(&mut self, at: At, frame: &Frame, record: &mut impl FnMut(Event)) -> Result<(), DecodeError> {
        self.in_gap = false;
        let text = |address: SimpleString| Arc::new(address.to_string());
        let (consumer_id, kind) = match frame.packet()? {
            Packet::FlowCredit(credit) => (Some(credit.consumer_id), self.credit(credit)),
            Packet::Acknowledge(ack) => {
                (Some(ack.consumer_id), EventKind::Acknowledge { message_id: ack.message_id, individual: false })
            }
            Packet::IndividualAcknowledge(ack) => {
                (Some(ack.consumer_id), EventKind::Acknowledge { message_id: ack.message_id, individual: true })
            }
            Packet::Expired(expired) => {
                (Some(expired.consumer_id), EventKind::Expire { message_id: expired.message_id })
            }
            Packet::ForceDelivery(force) => {
                (Some(force.consumer_id), EventKind::ForceDelivery { sequence: force.sequence })
            }
            Packet::CreateConsumer(request) => (Some(request.consumer_id), self.open(&request)),
            Packet::CloseConsumer(close) => (Some(close.consumer_id), self.close(close.consumer_id, EventKind::Close)),
            Packet::Raw(raw) if raw.kind == kind::DISCONNECT_CONSUMER => {
                let consumer_id = frame.reader().i64("consumer_id")?;
                (Some(consumer_id), self.close(consumer_id, EventKind::Close))
            }
            Packet::ExceptionReply(_) => match self.opening.take() {
                Some((consumer_id, None)) => (Some(consumer_id), self.close(consumer_id, EventKind::OpenFailed)),
                Some((consumer_id, Some(displaced))) => {
                    self.consumers.insert(consumer_id, displaced);
                    (Some(consumer_id), EventKind::OpenFailed)
                }
                None => return Ok(()),
            },
            Packet::Start(_) => (None, EventKind::Start),
            Packet::Stop(_) => (None, EventKind::Stop),
            Packet::Commit(_) => (None, EventKind::Commit),
            Packet::Rollback(_) => (None, EventKind::Rollback),
            Packet::ProducerCreditsRequest(request) => {
                (None, EventKind::ProducerRequest { address: text(request.address), credits: request.credits })
            }
            Packet::ProducerCredits(grant) => {
                (None, EventKind::ProducerGrant { address: text(grant.address), credits: grant.credits })
            }
            Packet::ProducerCreditsFail(refusal) => {
                (None, EventKind::ProducerRefusal { address: text(refusal.address), credits: refusal.credits })
            }
            other => {
                match Delivery::try_from(other) {
                    Ok(delivery) => self.deliver(at, &delivery, frame.size() as u32, record),
                    // What is left is the queue's description, which answers a consumer's creation.
                    Err(_) => self.opening = None,
                }
                return Ok(());
            }
        };
        match consumer_id.map(|id| (id, self.consumers.get(&id))) {
            None => record(at.of_session(self.id, kind)),
            // The broker knows no such consumer either.
            Some((_, None)) if self.whole && kind.credits().is_none() => {}
            Some((id, consumer)) => record(at.of_consumer(self.id, id, consumer.and_then(ConsumerView::balance), kind)),
        }
        Ok(())
    }

    fn open(&mut self, request: &CreateConsumer) -> EventKind {
        let view = ConsumerView { estimate: Some(Estimate::default()), named: true, ..ConsumerView::default() };
        let displaced = self.consumers.insert(request.consumer_id, view);
        self.opening = request.requires_response.then_some((request.consumer_id, displaced));
        EventKind::Open(Arc::new(ConsumerInfo {
            queue: request.queue.to_string(),
            browse_only: request.browse_only,
            pre_acknowledge: self.pre_acknowledge,
            filtered: request.filter.as_ref().is_some_and(|filter| !filter.as_utf16le().is_empty()),
            recreated: !request.requires_response,
        }))
    }

    fn close(&mut self, consumer_id: i64, kind: EventKind) -> EventKind {
        if let Some(consumer) = self.consumer(consumer_id) {
            consumer.closed = true;
        }
        kind
    }

    /// Where some creations went unseen, any id may be a consumer.
    fn consumer(&mut self, consumer_id: i64) -> Option<&mut ConsumerView> {
        if self.whole {
            self.consumers.get_mut(&consumer_id)
        } else {
            Some(self.consumers.entry(consumer_id).or_default())
        }
    }

    #[inline]
    fn credit(&mut self, FlowCredit { consumer_id, credits }: FlowCredit) -> EventKind {
        let Some(consumer) = self.consumer(consumer_id).filter(|consumer| !consumer.closed) else {
            return EventKind::DroppedCredit { credits };
        };
        // A disable gives the same balance whatever came before, so an unknown one becomes known.
        if credits == FlowCredit::DISABLE {
            consumer.estimate = Some(Estimate::default());
        }
        match consumer.estimate.as_mut().map(|estimate| estimate.receive(credits)) {
            Some(Err(_)) => EventKind::FailedCredit { credits },
            _ => EventKind::credit(credits),
        }
    }

    #[inline]
    fn deliver(&mut self, at: At, delivery: &Delivery, size: u32, record: &mut impl FnMut(Event)) {
        let (consumer_id, kind) = (delivery.consumer_id(), delivery.kind());
        let consumer = self.consumers.entry(consumer_id).or_default();
        let message = delivery.message();
        if !consumer.named
            && let Some(address) = message.and_then(|message| message.address.as_ref())
        {
            consumer.named = true;
            let kind = EventKind::Address { address: Arc::new(address.to_string()) };
            record(at.of_consumer(self.id, consumer_id, consumer.balance(), kind));
        }
        let id = message.map_or(consumer.large_message_id, |message| message.marker_sequence().unwrap_or(message.id));
        if kind == DeliveryKind::Large {
            consumer.large_message_id = id;
        }
        if let Some(estimate) = consumer.estimate.as_mut().filter(|_| kind != DeliveryKind::Marker) {
            estimate.charge(size);
        }
        let kind = EventKind::Delivery { kind, size, id, last: delivery.ends_message() };
        record(at.of_consumer(self.id, consumer_id, consumer.balance(), kind));
    }
}
