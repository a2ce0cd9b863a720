//! What the wire tells about a remote session and its consumers.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Options;
use crate::audit::{Direction, Observer};
use crate::engine::Sent;
use crate::ledger::{Balance, Event, EventKind, Trace};
use crate::sync::{Outbox, SharedTrace, wall_clock};
use crate::wire::{CreateConsumer, Delivery, Frame, Packet, SimpleString};

/// The sequence of a force delivery that stands in for a bare prompt. Its marker is not handed out.
pub(super) const PROMPT_SEQUENCE: i64 = i64::MIN;

pub struct ConsumerView {
    pub queue: SimpleString,
    pub browse_only: bool,
    pub balance: Balance,
    pub closed: bool,
    pub trace: SharedTrace,
    /// The ids of the messages that it has not acknowledged.
    pub held: VecDeque<i64>,
    /// Of the large message in progress: how much of its body has come, and its size.
    pub(super) large: Option<(usize, usize)>,
    pub(super) lane: u64,
    pub(super) markers_due: usize,
    /// Whether something has prompted it since the session was last seen to have caught up.
    pub(super) prompted: bool,
    pub(super) messages_seen: usize,
    last_message_id: i64,
}

pub(super) type SharedView = Arc<Mutex<ConsumerView>>;

pub(super) struct Mirror {
    observer: Observer,
    trace: SharedTrace,
    outbox: Arc<Outbox>,
    auto_commit: bool,
    pre_acknowledge: bool,
    trace_capacity: usize,
    /// A closed consumer stays until the next is created, since frames may still be on their way to it.
    pub consumers: BTreeMap<i64, SharedView>,
    pub started: bool,
    pub closed: bool,
    /// By queue: acknowledgements that are not committed yet.
    pub uncommitted: HashMap<SimpleString, usize>,
    pub frames_delivered: u64,
}

impl Mirror {
    pub fn new(options: &Options, ends: (SocketAddr, SocketAddr), trace: SharedTrace, outbox: Arc<Outbox>) -> Self {
        let mut observer = Observer::default();
        observer.connect(0, ends.0, ends.1, true);
        Self {
            observer,
            trace,
            outbox,
            auto_commit: options.auto_commit,
            pre_acknowledge: options.pre_acknowledge,
            trace_capacity: options.trace_capacity,
            consumers: BTreeMap::new(),
            started: false,
            closed: false,
            uncommitted: HashMap::new(),
            frames_delivered: 0,
        }
    }

    pub fn open_consumer(&self, id: i64) -> Option<&SharedView> {
        self.consumers.get(&id).filter(|view| !view.lock().closed)
    }

    /// Writes a frame's events to the session's trace and its consumers'.
    pub fn observe(&mut self, direction: Direction, frame: &Frame) {
        let Self { observer, trace, consumers, .. } = self;
        observer.frame(0, direction, wall_clock(), 0, frame, &mut |event: Event| {
            let concerned = match (event.consumer(), &event.kind) {
                (Some(id), _) => consumers.range(id..=id),
                (None, EventKind::Start | EventKind::Stop | EventKind::Rollback) => consumers.range(..),
                (None, _) => consumers.range(0..0),
            };
            for (_, view) in concerned {
                let mut view = view.lock();
                view.balance = event.balance.unwrap_or(view.balance);
                view.trace.lock().record(event.clone());
            }
            trace.lock().record(event);
        });
    }

    /// Call this before [`Mirror::observe`] of the same frame.
    pub fn sent(&mut self, packet: &Packet) {
        match packet {
            Packet::CreateConsumer(request) => self.add_consumer(request),
            Packet::Start(_) => {
                self.started = true;
                self.each_consumer(|view| view.prompted = true);
            }
            Packet::Stop(_) => self.started = false,
            Packet::Commit(_) => self.uncommitted.clear(),
            Packet::Rollback(_) | Packet::CloseSession(_) => {
                self.closed |= matches!(packet, Packet::CloseSession(_));
                self.uncommitted.clear();
                self.each_consumer(|view| {
                    view.held.clear();
                    (view.large, view.prompted) = (None, self.started);
                    view.closed |= self.closed;
                });
            }
            _ => {
                if let Some(view) = packet.consumer_id().and_then(|id| self.open_consumer(id)).cloned() {
                    self.sent_about(&mut view.lock(), packet);
                }
            }
        }
    }

    fn sent_about(&mut self, view: &mut ConsumerView, packet: &Packet) {
        let held_before = view.held.len();
        let position = |id| view.held.iter().position(|&held| held == id);
        match packet {
            Packet::FlowCredit(credit) => view.prompted |= { view.balance }.receive(credit.credits) == Ok(true),
            Packet::ForceDelivery(_) => (view.markers_due, view.prompted) = (view.markers_due + 1, true),
            Packet::CloseConsumer(_) => (view.closed, view.held) = (true, VecDeque::new()),
            Packet::Acknowledge(ack) => {
                drop(view.held.drain(..position(ack.message_id).map_or(held_before, |at| at + 1)))
            }
            Packet::IndividualAcknowledge(ack) => drop(position(ack.message_id).map(|at| view.held.remove(at))),
            Packet::Expired(expired) => drop(position(expired.message_id).map(|at| view.held.remove(at))),
            _ => {}
        }
        if !self.auto_commit && matches!(packet, Packet::Acknowledge(_) | Packet::IndividualAcknowledge(_)) {
            *self.uncommitted.entry(view.queue.clone()).or_default() += held_before - view.held.len();
        }
    }

    fn add_consumer(&mut self, request: &CreateConsumer) {
        self.consumers.retain(|_, view| !view.lock().closed);
        let view = ConsumerView {
            queue: request.queue.detached(),
            browse_only: request.browse_only,
            balance: Balance::default(),
            closed: false,
            trace: Trace::new(self.trace_capacity).into(),
            held: VecDeque::new(),
            large: None,
            lane: self.outbox.new_lane(),
            markers_due: 0,
            prompted: false,
            messages_seen: 0,
            last_message_id: 0,
        };
        self.consumers.insert(request.consumer_id, Arc::new(Mutex::new(view)));
    }

    pub fn each_consumer(&self, act: impl Fn(&mut ConsumerView)) {
        self.consumers.values().for_each(|view| act(&mut view.lock()));
    }

    /// A delivery to a consumer that the session does not have goes to a lane of its own, so that tests see it.
    pub fn delivered(&mut self, delivery: Delivery) {
        self.frames_delivered += 1;
        let sequence = delivery.message().and_then(|message| message.marker_sequence());
        let (mut lane, mut message_id) = (0, delivery.message().map_or(0, |message| message.id));
        if let Some(mut view) = self.consumers.get(&delivery.consumer_id()).map(|view| view.lock()) {
            lane = view.lane;
            match &delivery {
                _ if sequence.is_some() => view.markers_due = view.markers_due.saturating_sub(1),
                Delivery::Chunk(chunk) => {
                    message_id = view.last_message_id;
                    view.large =
                        view.large.filter(|_| chunk.continues).map(|(got, size)| (got + chunk.body.len(), size));
                }
                Delivery::Message(_) | Delivery::Large(_) => {
                    if let Delivery::Large(header) = &delivery {
                        view.large = Some((0, header.body_size.max(0) as usize));
                    }
                    (view.last_message_id, view.messages_seen) = (message_id, view.messages_seen + 1);
                    if !(view.browse_only || view.closed || self.pre_acknowledge) {
                        view.held.push_back(message_id);
                    }
                }
            }
        }
        if sequence != Some(PROMPT_SEQUENCE) {
            self.outbox.push(lane, [Sent { delivery, message_id }]);
        }
    }
}
