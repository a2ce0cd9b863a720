//! The rules that tell the causes apart, most specific first.

use super::pace::{Change, Pace};
use super::{Address, Consumer, Queue, Survey};

/// The names that `artemis create` gives them, which are taken on trust.
const STOCK_DEAD_LETTER_ADDRESSES: [&str; 2] = ["DLQ", "ExpiryQueue"];
/// With fewer, a consumer has one message in hand and at most one to share.
const LEAST_HOARD: i64 = 3;
/// The same, beside a consumer that is idle only now and then.
const LEAST_HOARD_WITH_TRAFFIC: i64 = 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    ProducerBlocked(Full),
    Paused,
    PreparedTransaction {
        held: i64,
    },
    RedeliveryLoop {
        returned: i64,
    },
    Scheduled,
    NoConsumer,
    AwaitingConsumers,
    PageLimit(Limit),
    GroupBlocked,
    NotAcknowledging,
    NoMatch,
    NotAsking,
    Hogging {
        idle: usize,
    },
    /// No finding: nothing has moved, but that is not unusual for this consumer.
    Undecided {
        silent: f64,
        patience: f64,
    },
    /// No finding: nothing was finished, but consumers or messages came or went, so no cause held throughout.
    Changing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Full {
    ByOperator,
    At(Limit),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limit {
    pub setting: &'static str,
    pub used: i64,
    pub limit: i64,
}

/// A cause, and the consumers that it is about, the most telling first.
pub type Verdict<'a> = (Cause, Vec<&'a Consumer>);

/// At most two: what holds the producers back, and what holds the messages.
pub fn verdicts<'a>(survey: &'a Survey, name: &str, queue: &'a Queue) -> Vec<Verdict<'a>> {
    let (change, address) = (Change::of(survey, name), survey.addresses.get(&queue.address));
    // A full address whose producers get in as fast as its consumers make room works as designed.
    let flows = change.as_ref().is_some_and(|it| it.has_progress() && it.rise(|queue| queue.added) > 0);
    let full = address.and_then(|address| fullness(address, queue)).filter(|full| !flows || *full == Full::ByOperator);
    let stuck = match change {
        _ if queue.paused && queue.waiting() > 0 => Some((Cause::Paused, everyone(queue))),
        Some(change) => why_stuck(survey, &change, address),
        None => None,
    };
    // The finding for a full address says that the queue has no consumer.
    let stuck = stuck.filter(|(cause, _)| full.is_none() || *cause != Cause::NoConsumer);
    full.map(|full| (Cause::ProducerBlocked(full), Vec::new())).into_iter().chain(stuck).collect()
}

fn everyone(queue: &Queue) -> Vec<&Consumer> {
    queue.consumers.iter().collect()
}

fn reached(setting: &'static str, used: Option<i64>, limit: Option<i64>) -> Option<Limit> {
    Some(Limit { setting, used: used?, limit: limit? }).filter(|it| it.used >= it.limit)
}

fn fullness(address: &Address, queue: &Queue) -> Option<Full> {
    if address.blocked_by_operator {
        return Some(Full::ByOperator);
    }
    let (global_bytes, global_limit) = address.global.unzip();
    let limit = reached("max-size-bytes", address.bytes, address.max_bytes)
        .or(reached("max-size-messages", Some(queue.messages), address.max_messages))
        .or(reached("global-max-size", global_bytes, global_limit))?;
    address.stops_producers_when_full().then_some(Full::At(limit))
}

fn why_stuck<'a>(survey: &Survey, change: &Change<'a>, address: Option<&Address>) -> Option<Verdict<'a>> {
    let queue = change.after;
    if let Some(held) = held_by_prepared_transaction(survey, change) {
        let has_uncommitted = |consumer: &&Consumer| consumer.history.is_none_or(|history| history.uncommitted > 0);
        return Some((Cause::PreparedTransaction { held }, queue.consumers.iter().filter(has_uncommitted).collect()));
    }
    // The messages of a non-destructive queue are meant to stay, and it counts no acknowledgements.
    if queue.settings.non_destructive {
        let can_be_judged = |consumer: &&Consumer| consumer.history.is_some() && !queue.hides_progress_of(consumer);
        return stopped(change, holders(change).into_iter().filter(can_be_judged).collect(), Cause::NotAcknowledging);
    }
    if change.has_progress() {
        return match stopped(change, holders(change), Cause::NotAcknowledging) {
            Some((Cause::NotAcknowledging, consumers)) => Some(blame_holders(queue, consumers)),
            undecided => hogging(change).or(undecided),
        };
    }
    if let returned @ 1.. = change.returned() {
        let is_idle = |consumer: &&Consumer| change.histories(consumer).is_some_and(|(before, after)| before == after);
        return Some((Cause::RedeliveryLoop { returned }, queue.consumers.iter().filter(|it| !is_idle(it)).collect()));
    }
    if queue.scheduled >= queue.messages {
        return Some((Cause::Scheduled, everyone(queue)));
    }
    let changing = Some((Cause::Changing, Vec::new()));
    if change.in_both(|queue| queue.delivering > 0) && (queue.consumer_count > 0 || queue.waiting() == 0) {
        return why_held(change, address).or(changing);
    }
    if queue.consumer_count == 0 && queue.waiting() > 0 {
        return (!is_storage(queue)).then(|| (Cause::NoConsumer, Vec::new()));
    }
    if change.in_both(|queue| queue.consumer_count > 0 && queue.waiting() > 0) && queue.delivering == 0 {
        return why_undelivered(change).or(changing);
    }
    changing
}

/// Messages are put in such a queue to be kept, and no consumer is expected.
fn is_storage(queue: &Queue) -> bool {
    let address = queue.address.as_str();
    let is_retroactive_history = address.starts_with("$.artemis.internal") && address.ends_with("retro");
    let is_mqtt_state = address.starts_with("$sys.mqtt.");
    queue.keeps_dead_letters
        || STOCK_DEAD_LETTER_ADDRESSES.contains(&address)
        || is_retroactive_history
        || is_mqtt_state
}

/// A healthy transaction is prepared too, for a moment, so the same one must be in both samples.
fn held_by_prepared_transaction(survey: &Survey, change: &Change<'_>) -> Option<i64> {
    let with_nobody = |queue: &Queue| queue.delivering - queue.consumers.iter().map(|it| it.held).sum::<i64>();
    let listed: i64 = change.after.transactions.values().sum();
    // An older broker has no count, and its transactions name only the address. That settles it for a plain queue. Of
    // an address's subscribers, it must be the one whose consumers do not account for all that is out for delivery.
    let at_most = |queue: &Queue| if change.name == queue.address { queue.delivering } else { with_nobody(queue) };
    let held = |queue: &Queue| queue.prepared.unwrap_or_else(|| at_most(queue).min(listed));
    // Under a wildcard, a message's address is not its queue's, so the transaction's own list does not name it.
    let is_evident = change.after.prepared.is_some() && !change.has_progress();
    let lasts = !change.after.transactions.is_empty()
        || is_evident && !survey.before.prepared.is_disjoint(&survey.after.prepared);
    Some(held(change.before).min(held(change.after))).filter(|&held| lasts && held > 0)
}

/// The consumers that have held messages throughout, or are new and hold some. Those that hold most come first.
fn holders<'a>(change: &Change<'a>) -> Vec<&'a Consumer> {
    let holds = |consumer: &&Consumer| consumer.held > 0 && change.earlier(consumer).is_none_or(|it| it.held > 0);
    let mut holders: Vec<_> = change.after.consumers.iter().filter(holds).collect();
    holders.retain(|_| change.in_both(|queue| queue.delivering > 0));
    holders.sort_by_key(|consumer| -consumer.held);
    holders
}

/// `cause` for those of the consumers that have stopped, or else the first of them that it is too early to judge.
fn stopped<'a>(change: &Change<'a>, mut consumers: Vec<&'a Consumer>, cause: Cause) -> Option<Verdict<'a>> {
    let undecided = consumers.iter().find_map(|&consumer| match change.pace(consumer) {
        Pace::Undecided { silent, patience } => Some((Cause::Undecided { silent, patience }, vec![consumer])),
        _ => None,
    });
    consumers.retain(|consumer| change.pace(consumer) == Pace::Stopped);
    if consumers.is_empty() { undecided } else { Some((cause, consumers)) }
}

fn blame_holders<'a>(queue: &Queue, mut consumers: Vec<&'a Consumer>) -> Verdict<'a> {
    consumers.sort_by_key(|consumer| consumer.groups.is_empty());
    // The owners are not listed where there are very many groups, and then whoever holds messages owns some.
    let owners_unknown = queue.consumers.iter().all(|consumer| consumer.groups.is_empty());
    let is_owner = consumers.first().is_some_and(|first| owners_unknown || !first.groups.is_empty());
    let keeps_others_waiting = queue.group_count > 1 || queue.group_count == 1 && queue.consumer_count > 1;
    (if is_owner && keeps_others_waiting { Cause::GroupBlocked } else { Cause::NotAcknowledging }, consumers)
}

/// Messages have been out for delivery all the while, and none was finished.
fn why_held<'a>(change: &Change<'a>, address: Option<&Address>) -> Option<Verdict<'a>> {
    let queue = change.after;
    let consumers = match stopped(change, holders(change), Cause::NotAcknowledging) {
        Some((Cause::NotAcknowledging, consumers)) => consumers,
        // A bridge has them, or a transaction whose consumer has closed.
        None if queue.consumers.iter().all(|consumer| consumer.held == 0) => Vec::new(),
        undecided => return hogging(change).or(undecided),
    };
    let limit = address.filter(|address| address.paging && queue.waiting() > 0).and_then(|address| {
        reached("max-read-page-messages", Some(queue.delivering), address.max_read_messages).or(reached(
            "max-read-page-bytes",
            queue.delivering_bytes,
            address.max_read_bytes,
        ))
    });
    Some(match limit {
        Some(limit) => (Cause::PageLimit(limit), consumers),
        None => blame_holders(queue, consumers),
    })
}

/// Messages have waited all the while beside consumers that hold none.
fn why_undelivered<'a>(change: &Change<'a>) -> Option<Verdict<'a>> {
    let (queue, settings) = (change.after, change.after.settings);
    let has_waited_enough = |consumer: &Consumer| {
        let waited = change.now - change.interval - consumer.created;
        settings.delay_before_dispatch_millis.is_some_and(|delay| waited * 1e3 >= delay as f64)
    };
    // Once dispatch has begun it goes on with fewer consumers.
    let was_served = |consumer: &Consumer| consumer.history.is_some_and(|history| history.delivered > 0);
    if queue.consumer_count < settings.consumers_before_dispatch
        && !queue.consumers.iter().any(|consumer| has_waited_enough(consumer) || was_served(consumer))
    {
        return Some((Cause::AwaitingConsumers, everyone(queue)));
    }
    if queue.consumers.is_empty() {
        return Some((Cause::NotAsking, Vec::new()));
    }
    let wanted: Vec<_> = queue.consumers.iter().filter(|consumer| consumer.matching != Some(0)).collect();
    if wanted.is_empty() {
        return Some((Cause::NoMatch, everyone(queue)));
    }
    // At window 0 a consumer that acknowledges before it works holds nothing meanwhile, and others may be standing by.
    let at_work = wanted.iter().copied().filter(|consumer| matches!(change.pace(consumer), Pace::Undecided { .. }));
    stopped(change, at_work.collect(), Cause::NotAsking).or_else(|| stopped(change, wanted, Cause::NotAsking))
}

fn hogging<'a>(change: &Change<'a>) -> Option<Verdict<'a>> {
    let queue = change.after;
    if queue.waiting() > 0 || queue.exclusive || queue.group_count > 0 {
        return None;
    }
    let hog = *holders(change).first()?;
    let hoard = hog.held.min(change.earlier(hog)?.held);
    let finished = match change.histories(hog) {
        Some((before, after)) => after.acknowledged - before.acknowledged,
        None => change.rise(|queue| queue.acknowledged),
    };
    let could_share = |other: &&Consumer| {
        let is_idle = other.held == 0 && change.earlier(other).is_some_and(|earlier| earlier.held == 0);
        let is_starved = match change.was_served(other) {
            // Consumers with credit take turns, so one that was passed over has a lower priority or is not asking.
            Some(false) => hoard >= LEAST_HOARD && change.was_served(hog) != Some(true),
            _ => hoard >= LEAST_HOARD_WITH_TRAFFIC && hoard > finished,
        };
        is_idle && is_starved && (other.selector.is_none() || other.selector == hog.selector)
    };
    let idle: Vec<_> = queue.consumers.iter().filter(could_share).collect();
    (!idle.is_empty()).then(|| (Cause::Hogging { idle: idle.len() }, [vec![hog], idle].concat()))
}
