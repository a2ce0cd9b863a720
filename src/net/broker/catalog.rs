//! What a broker knows beyond the engine: who owns a queue, which addresses exist, and who is consuming.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;

use crate::engine::Error;
use crate::ledger::SessionId;
use crate::sync::{Consumer, PostOffice, Queue};
use crate::wire::control::{AddressInfo, CreateAddress, CreateQueue, Routing};
use crate::wire::version::{NEWEST, OLDEST};
use crate::wire::{QueueInfo, SimpleString, code};

/// JMS makes a temporary topic exist by putting a queue on it with this filter, which matches nothing.
const REJECTING_FILTER: &str = "_AMQX=-1";

/// Why a request fails, as the client will hear it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("AMQ229025: the queue {0:?} cannot be deleted while it has consumers")]
    QueueInUse(SimpleString),
    #[error("AMQ229200: the queue {0:?} already has as many consumers as it allows")]
    TooManyConsumers(SimpleString),
    #[error("AMQ229035: the {key:?} {value:?} is already in use")]
    DuplicateMetadata { key: String, value: String },
    #[error("artemis-flow speaks wire versions {OLDEST} to {NEWEST}, and not {0}")]
    WireVersion(i32),
    #[error("the session cannot be created: {0}")]
    BadSession(&'static str),
}

impl Refusal {
    pub fn unsupported(feature: impl Into<String>) -> Self {
        Error::Unsupported(feature.into()).into()
    }

    pub fn code(&self) -> i32 {
        const DUPLICATE_METADATA: i32 = 114;
        const MAX_CONSUMER_LIMIT_EXCEEDED: i32 = 214;
        match self {
            Self::Engine(error) => error.code(),
            Self::QueueInUse(_) | Self::BadSession(_) => code::ILLEGAL_STATE,
            Self::TooManyConsumers(_) => MAX_CONSUMER_LIMIT_EXCEEDED,
            Self::DuplicateMetadata { .. } => DUPLICATE_METADATA,
            Self::WireVersion(_) => code::INCOMPATIBLE_VERSIONS,
        }
    }
}

struct Entry {
    queue: Queue,
    request: CreateQueue,
    /// The session that a temporary queue ends with.
    owner: Option<SessionId>,
}

#[derive(Default)]
struct State {
    queues: BTreeMap<SimpleString, Entry>,
    /// The addresses that were created for themselves. Any other exists while it has a queue.
    addresses: HashMap<SimpleString, Vec<Routing>>,
    default_windows: HashMap<SimpleString, i32>,
    unique_metadata: HashMap<(String, String), SessionId>,
    /// By session and id, each with its place in the order of creation.
    consumers: BTreeMap<(SessionId, i64), (u64, Consumer)>,
    consumers_created: u64,
}

/// Its lock comes before every lock of the engine.
pub struct Catalog {
    post_office: PostOffice,
    state: Mutex<State>,
}

impl Default for Catalog {
    fn default() -> Self {
        Self { post_office: PostOffice::timed(), state: Mutex::default() }
    }
}

impl Catalog {
    pub fn post_office(&self) -> &PostOffice {
        &self.post_office
    }

    pub fn create_queue(&self, mut request: CreateQueue, creator: Option<SessionId>) -> Result<Queue, Error> {
        if let Some(setting) = request.special_settings.first() {
            return Err(Error::Unsupported(format!("the queue setting {setting}")));
        }
        let filter = request.filter.take().filter(|filter| !filter.to_string().trim().is_empty());
        if let Some(filter) = filter.as_ref().filter(|filter| *filter != REJECTING_FILTER) {
            return Err(Error::Unsupported(format!("selectors (the filter {filter:?})")));
        }
        let (address, name) = request.name.split_qualified().unwrap_or((request.address, request.name));
        let address = address.split_qualified().map_or(address, |(address, _)| address);
        let request = CreateQueue { address: address.detached(), name: name.detached(), filter, ..request };

        let mut state = self.state.lock();
        match state.queues.get(&name) {
            Some(entry) if request.shared && entry.request.address == address => return Ok(entry.queue.clone()),
            Some(_) => return Err(Error::QueueExists(name.to_string())),
            None => {}
        }
        let queue = match request.filter {
            Some(_) => Queue::new(request.name.clone()),
            None => self.post_office.create_queue(&name, &address, request.routing)?,
        };
        let owner = creator.filter(|_| request.temporary);
        state.queues.insert(request.name.clone(), Entry { queue: queue.clone(), request, owner });
        Ok(queue)
    }

    pub(super) fn delete_queue(&self, name: &SimpleString) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        let queue = state.entry(name)?.queue.clone();
        if queue.read(|queue| queue.consumer_count()) > 0 {
            return Err(Refusal::QueueInUse(name.clone()));
        }
        self.remove(&mut state, queue.name());
        Ok(())
    }

    fn remove(&self, state: &mut State, name: &SimpleString) {
        state.queues.remove(name);
        // A queue that rejects everything was never bound.
        let _ = self.post_office.with_directory(|directory| directory.unbind(name));
    }

    pub fn queue(&self, name: &SimpleString) -> Result<Queue, Error> {
        Ok(self.state.lock().entry(name)?.queue.clone())
    }

    pub fn queues(&self) -> Vec<Queue> {
        self.state.lock().queues.values().map(|entry| entry.queue.clone()).collect()
    }

    pub fn set_default_window(&self, address: SimpleString, size: i32) {
        self.state.lock().default_windows.insert(address, size);
    }

    pub(super) fn create_address(&self, request: &CreateAddress) {
        let mut state = self.state.lock();
        let routings = state.addresses.entry(address_of(&request.address).detached()).or_default();
        let new: Vec<_> = request.routings.iter().filter(|routing| !routings.contains(routing)).collect();
        routings.extend(new);
    }

    pub(super) fn address_info(&self, address: &SimpleString) -> AddressInfo {
        let address = address_of(address);
        let state = self.state.lock();
        let mut queues: Vec<_> = self.post_office.with_directory(|directory| {
            directory.bindings_of(&address).iter().map(|(name, binding)| (name.clone(), binding.routing)).collect()
        });
        let unbound = state.queues.get(&address).filter(|entry| entry.request.filter.is_some());
        queues.extend(unbound.map(|entry| (address.clone(), entry.request.routing)));
        let (queues, mut routings): (Vec<_>, Vec<_>) = queues.into_iter().unzip();
        routings.extend(state.addresses.get(&address).into_iter().flatten());
        AddressInfo { exists: !routings.is_empty(), queues, routings }
    }

    pub(super) fn queue_info(&self, name: &SimpleString) -> QueueInfo {
        let state = self.state.lock();
        let Ok(Entry { queue, request, .. }) = state.entry(name) else {
            return QueueInfo {
                exists: false,
                address: None,
                anycast: false,
                ..QueueInfo::new(name.clone(), name.clone())
            };
        };
        let plain = QueueInfo::new(request.address.clone(), request.name.clone());
        queue.read(|queue| QueueInfo {
            durable: request.durable,
            temporary: request.temporary,
            auto_created: request.auto_created,
            anycast: request.routing == Routing::Anycast,
            consumer_count: queue.consumer_count() as i32,
            message_count: queue.message_count() as i64,
            default_window: state.default_windows.get(&request.address).copied().or(plain.default_window),
            ..plain
        })
    }

    pub(super) fn claim_metadata(&self, key: String, value: String, session: SessionId) -> Result<(), Refusal> {
        match *self.state.lock().unique_metadata.entry((key.clone(), value.clone())).or_insert(session) {
            holder if holder == session => Ok(()),
            _ => Err(Refusal::DuplicateMetadata { key, value }),
        }
    }

    /// Has `create` make a consumer of the queue, if the queue has room for one, and lists it.
    pub(super) fn add_consumer<T>(
        &self,
        queue: &SimpleString,
        session: SessionId,
        create: impl FnOnce() -> (T, Option<Consumer>),
    ) -> Result<T, Refusal> {
        let mut state = self.state.lock();
        let entry = state.entry(queue)?;
        let limit = usize::try_from(entry.request.max_consumers).unwrap_or(usize::MAX);
        if entry.queue.read(|queue| queue.consumer_count()) >= limit {
            return Err(Refusal::TooManyConsumers(queue.clone()));
        }
        let (outcome, consumer) = create();
        if let Some(consumer) = consumer {
            state.consumers_created += 1;
            let place = state.consumers_created;
            state.consumers.insert((session, consumer.id()), (place, consumer));
        }
        Ok(outcome)
    }

    /// The open consumers and browsers, of one queue or of all, oldest first.
    pub fn consumers(&self, queue: Option<&SimpleString>) -> Vec<Consumer> {
        let state = self.state.lock();
        let wanted = |consumer: &Consumer| queue.is_none_or(|name| consumer.queue().name() == name);
        let mut found: Vec<_> = state.consumers.values().filter(|(_, one)| wanted(one) && !one.is_closed()).collect();
        found.sort_by_key(|(place, _)| place);
        found.into_iter().map(|(_, consumer)| consumer.clone()).collect()
    }

    pub(super) fn consumer_closed(&self, session: SessionId, consumer_id: i64) {
        let mut state = self.state.lock();
        let Some((_, consumer)) = state.consumers.remove(&(session, consumer_id)) else { return };
        let queue = consumer.queue();
        let entry = state.queues.get(queue.name()).filter(|entry| entry.queue == *queue);
        let is_transient = entry.is_some_and(|entry| entry.request.shared && !entry.request.durable);
        if is_transient && queue.read(|queue| queue.consumer_count()) == 0 {
            self.remove(&mut state, queue.name());
        }
    }

    pub(super) fn session_closed(&self, session: SessionId) {
        let own = (session, i64::MIN)..=(session, i64::MAX);
        let consumers: Vec<_> = self.state.lock().consumers.range(own).map(|(&(_, id), _)| id).collect();
        consumers.into_iter().for_each(|id| self.consumer_closed(session, id));

        let mut state = self.state.lock();
        state.unique_metadata.retain(|_, holder| *holder != session);
        let owned = state.queues.iter().filter(|(_, entry)| entry.owner == Some(session));
        for name in owned.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.remove(&mut state, &name);
        }
    }
}

impl State {
    /// The name may be fully qualified.
    fn entry(&self, name: &SimpleString) -> Result<&Entry, Error> {
        let found = match name.split_qualified() {
            Some((address, queue)) => self.queues.get(&queue).filter(|entry| entry.request.address == address),
            None => self.queues.get(name),
        };
        found.ok_or_else(|| Error::NoSuchQueue(name.to_string()))
    }
}

fn address_of(name: &SimpleString) -> SimpleString {
    name.split_qualified().map_or_else(|| name.clone(), |(address, _)| address)
}
