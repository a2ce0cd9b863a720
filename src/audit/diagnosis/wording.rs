//! Each cause in words: its evidence, and one next step. Users' text is quoted with `{:?}`, which escapes it.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::cause::{Cause, Full, Limit};
use super::{Consumer, Disk, Finding, Queue, Survey};
use crate::ledger::count;

const PRODUCER_BLOCKED: &str = "producer-blocked";

fn messages(number: i64) -> String {
    count(number, "message")
}

fn duration(seconds: f64) -> String {
    match seconds.max(0.0) {
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        seconds => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// The first three, quoted.
fn some_of<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let texts: std::collections::BTreeSet<_> = texts.into_iter().collect();
    let shown = texts.iter().take(3).map(|text| format!("{text:?}")).collect::<Vec<_>>().join(", ");
    if texts.len() > 3 { format!("{shown} and {} more", texts.len() - 3) } else { shown }
}

/// Such as ` at 10.0.0.5:51234 (AMQP, client id "billing")`.
fn whereabouts(Consumer { client, session, .. }: &Consumer) -> String {
    let protocol = client.protocol.iter().filter(|name| *name != "CORE").map(|name| name.escape_debug().to_string());
    let details: Vec<_> = protocol.chain(client.id.iter().map(|id| format!("client id {id:?}"))).collect();
    let place = match &client.address {
        Some(address) => format!(" at {}", address.escape_debug()),
        None => format!(" of session {session:?}"),
    };
    if details.is_empty() { place } else { format!("{place} ({})", details.join(", ")) }
}

/// Host and port, checked, since they go into a line for the shell. The audit reads only Core.
fn capture_target(Consumer { client, .. }: &Consumer) -> Option<(IpAddr, u16)> {
    let (host, port) = client.address.as_ref()?.rsplit_once(':')?;
    let host = host.trim_matches(['[', ']']).split('%').next()?.parse().ok()?;
    Some((host, port.parse().ok()?)).filter(|_| client.protocol.as_deref() == Some("CORE"))
}

pub fn full_disk(Disk { used_percent, max_percent }: Disk) -> Option<Finding> {
    (used_percent > max_percent as f64).then(|| Finding {
        code: PRODUCER_BLOCKED,
        queue: None,
        address: None,
        message: format!(
            "The disk is {used_percent:.1}% full, past max-disk-usage of {max_percent}%. That stops every producer."
        ),
        advice: "Free space on the disk that has the broker's data, or raise max-disk-usage.".into(),
        figures: json!({"disk_used_percent": used_percent, "max_disk_usage": max_percent}),
        consumers: Vec::new(),
    })
}

/// The code, the message, the advice, and the figures that only this cause has.
type Words = (&'static str, String, String, Value);

/// A queue, and the consumers that a verdict is about.
pub struct Subject<'a> {
    survey: &'a Survey,
    queue: &'a Queue,
    earlier: Option<&'a Queue>,
    consumers: &'a [&'a Consumer],
}

impl<'a> Subject<'a> {
    pub fn new(survey: &'a Survey, name: &str, queue: &'a Queue, consumers: &'a [&'a Consumer]) -> Self {
        let earlier = survey.before.queues.get(name).filter(|earlier| earlier.id == queue.id);
        Self { survey, queue, earlier, consumers }
    }

    /// Between the samples.
    pub fn acknowledged(&self) -> Option<i64> {
        self.earlier.map(|earlier| self.queue.acknowledged - earlier.acknowledged)
    }

    /// The seconds since a consumer's last acknowledgement.
    pub fn silence(&self, consumer: &Consumer) -> Option<f64> {
        Some(self.survey.after.time - consumer.history?.last_acknowledged?)
    }

    fn interval(&self) -> String {
        duration(self.survey.after.time - self.survey.before.time)
    }

    /// Such as "the consumer at 10.0.0.5:51234 and 2 more".
    fn who(&self) -> String {
        match self.consumers {
            [] => "a consumer that the broker does not list, such as a bridge".into(),
            [only] => format!("the consumer{}", whereabouts(only)),
            [first, rest @ ..] => format!("the consumer{} and {} more", whereabouts(first), rest.len()),
        }
    }

    /// A sentence that names the consumers, where they are not the cause.
    fn bystanders(&self) -> String {
        if self.consumers.is_empty() { String::new() } else { format!(" Connected: {}.", self.who()) }
    }

    fn holding(&self) -> String {
        let Some((first, rest)) = self.consumers.split_first() else {
            let (held, interval) = (messages(self.queue.delivering), self.interval());
            return format!(
                "A bridge, or a transaction whose consumer has closed, holds {held} and finished none in {interval}."
            );
        };
        let age = duration(self.survey.after.time - first.created);
        let silence = match (first.history, self.silence(first)) {
            (None, _) => format!("has acknowledged none for at least {}", self.interval()),
            (_, None) => format!("has acknowledged none since it was made {age} ago"),
            (Some(history), _) if history.settled() == 0 => format!("has committed none since it was made {age} ago"),
            (Some(history), Some(seconds)) if history.uncommitted > 0 => {
                format!(
                    "has not committed the {} that it acknowledged, the last {} ago",
                    history.uncommitted,
                    duration(seconds)
                )
            }
            (_, Some(seconds)) => format!("last acknowledged {} ago", duration(seconds)),
        };
        let others = match rest.len() {
            0 => String::new(),
            others => format!(" The same goes for {}.", count(others, "other consumer")),
        };
        let (held, waiting) = (messages(first.held.min(self.queue.delivering)), self.queue.waiting());
        format!(
            "The consumer{} holds {held} and {silence}. Waiting in the queue: {waiting}.{others}",
            whereabouts(first)
        )
    }

    /// The command that records the first consumer's connection, if the audit could read that.
    fn capture(&self) -> Option<String> {
        let (host, port) = capture_target(self.consumers.first()?)?;
        Some(format!(
            "run `tcpdump -i any -w stuck.pcap 'host {host} and port {port}'` on the broker's host for a minute, and \
             then `artemis-flow audit stuck.pcap`"
        ))
    }

    fn why_held_advice(&self) -> String {
        if self.consumers.is_empty() {
            return "Check the bridge's target broker, or the application's open transactions.".into();
        }
        let alike = "A blocked listener, one very slow message, acknowledgements that are batched or never sent, and a \
                     stopped session look alike from here.";
        let dump = "a thread dump of the client shows whether a thread is inside the listener";
        match self.capture() {
            Some(capture) => format!(
                "{alike} To tell them apart, {capture}: a client that still sends credit is at work, and if it is \
                 silent, {dump}."
            ),
            None => format!("{alike} To tell them apart, {dump}."),
        }
    }

    fn not_asking(&self) -> Words {
        let waiting = messages(self.queue.waiting());
        let mut message =
            format!("The queue has {waiting} waiting, and for {} none went to {}.", self.interval(), self.who());
        if let Some(seconds) = self.consumers.first().and_then(|first| self.silence(first)) {
            message += &format!(" It last acknowledged {} ago.", duration(seconds));
        }
        let is_paging = self.survey.addresses.get(&self.queue.address).is_some_and(|address| address.paging);
        match self.consumers.first().and_then(|first| first.selector.as_ref().map(|it| (it, first.matching))) {
            Some((selector, None)) => message += &format!(" Its selector {selector:?} may match none of them."),
            Some((selector, _)) if is_paging => {
                message +=
                    &format!(" What its selector {selector:?} matches may be paged, behind messages that it does not.");
            }
            _ => {}
        }
        let alike =
            "A connection that was never started or is stopped, and a consumer without credit, look alike from here.";
        let advice = match self.capture() {
            _ if self.consumers.is_empty() => "Check that the bridge is connected to its target broker.".into(),
            Some(capture) => format!(
                "{alike} Check that the application calls start() and goes on receiving. If it does, {capture}; to see \
                 a balance, leave the port out and restart the client meanwhile."
            ),
            None => format!("{alike} Check that the application starts its connection, and grants credit or receives."),
        };
        ("not-asking", message, advice, json!({}))
    }

    fn producer_blocked(&self, full: Full) -> Words {
        let address = &self.queue.address;
        let Full::At(Limit { setting, used, limit }) = full else {
            let message = format!("An operator has blocked the address {address:?}, so its producers wait.");
            return (PRODUCER_BLOCKED, message, "Call the address's operation unblock.".into(), json!({}));
        };
        let policy = self.survey.addresses.get(address).map_or("", |address| &address.policy);
        let effect = if policy == "FAIL" { "are refused" } else { "wait" };
        let (unattended, remedy) = match self.queue.consumer_count {
            0 => (" and no consumer", "Start a consumer on the queue"),
            _ => ("", "Get the queue's messages consumed"),
        };
        let message = format!(
            "The address {address:?} is full, at {used} against {setting} of {limit}, so under the policy {policy} its \
             producers {effect}. The queue has {}{unattended}.",
            messages(self.queue.messages)
        );
        let advice = format!("{remedy}, or raise {setting}, or use the policy PAGE.");
        (PRODUCER_BLOCKED, message, advice, json!({"setting": setting, "used": used, "limit": limit, "policy": policy}))
    }

    fn hogging(&self, idle: usize) -> Words {
        let (hog, first_idle) = (self.consumers[0], self.consumers[1]);
        let message = format!(
            "The consumer{} holds {}, and the queue finished {} in {}. Nothing is left for {}, such as the one{}.",
            whereabouts(hog),
            messages(hog.held),
            self.acknowledged().unwrap_or(0),
            self.interval(),
            count(idle, "idle consumer"),
            whereabouts(first_idle),
        );
        let setting = match hog.client.protocol.as_deref() {
            Some("CORE") | None => "consumerWindowSize (`artemis-flow sweep` finds a size)",
            Some(_) => "prefetch",
        };
        let advice = format!(
            "Lower the first one's {setting}. An idle consumer that has a lower priority, or was never started, looks \
             the same from here: its own settings tell."
        );
        ("hogging", message, advice, json!({"held": hog.held, "idle_consumers": idle}))
    }

    pub fn describe(&self, cause: Cause) -> Words {
        let (queue, interval, bystanders) = (self.queue, self.interval(), self.bystanders());
        let waiting = messages(queue.waiting());
        let held = self.consumers.first().map_or(queue.delivering, |first| first.held);
        match cause {
            Cause::ProducerBlocked(full) => self.producer_blocked(full),
            Cause::Hogging { idle } => self.hogging(idle),
            Cause::NotAsking => self.not_asking(),
            Cause::NotAcknowledging => {
                ("not-acknowledging", self.holding(), self.why_held_advice(), json!({"held": held}))
            }
            Cause::GroupBlocked => {
                let groups = self.consumers.first().map_or(&[][..], |first| &first.groups);
                let owned = if groups.is_empty() { "some".into() } else { some_of(groups) };
                let of = count(queue.group_count, "message group");
                let message = format!(
                    "{} Of the queue's {of} it owns {owned}, which no other consumer may take. Once it is out of \
                     credit, the other groups wait too.",
                    self.holding()
                );
                let advice = format!("Closing that consumer frees its groups. {}", self.why_held_advice());
                ("group-blocked", message, advice, json!({"held": held, "groups": queue.group_count}))
            }
            Cause::PageLimit(Limit { setting, used, limit }) => (
                "page-limit",
                format!(
                    "The address is paging, and no more is read until some is acknowledged: consumers hold {used} \
                     against {setting} of {limit}. {}",
                    self.holding()
                ),
                format!(
                    "Acknowledge or commit in smaller batches (ackBatchSize, dupsOKBatchSize), or raise {setting}."
                ),
                json!({"held": held, "setting": setting, "used": used, "limit": limit}),
            ),
            Cause::Paused => (
                "paused",
                format!("The queue or its address is paused, with {waiting} waiting.{bystanders}"),
                "Call the operation resume on whichever is paused.".into(),
                json!({}),
            ),
            Cause::PreparedTransaction { held } => {
                let ids = if queue.transactions.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", some_of(queue.transactions.keys()))
                };
                (
                    "prepared-transaction",
                    format!("An XA transaction{ids} has stayed prepared for at least {interval}, and holds {}.{bystanders}", messages(held)),
                    "Run the transaction manager's recovery. Only if that is lost, end the transaction with the broker's \
                     operation commitPreparedTransaction or rollbackPreparedTransaction."
                        .into(),
                    json!({"prepared": held, "transactions": Vec::from_iter(queue.transactions.keys())}),
                )
            }
            Cause::RedeliveryLoop { returned } => {
                let killed = self.earlier.map_or(0, |earlier| queue.killed - earlier.killed);
                let doubt = match self.consumers.first() {
                    Some(Consumer { history: None, .. }) => " On this broker, one long transaction can look the same.",
                    _ => "",
                };
                (
                    "redelivery-loop",
                    format!(
                        "In {interval} no message was finished, though consumers gave back {returned}. Given up on as \
                         dead letters: {killed}.{bystanders}{doubt}"
                    ),
                    "Look in the application's log for the error that makes it roll back. max-delivery-attempts with a \
                     dead-letter address gets a bad message out of the way."
                        .into(),
                    json!({"returned": returned, "killed": killed}),
                )
            }
            Cause::Scheduled => (
                "scheduled",
                format!("The queue has only scheduled messages, {} in all.{bystanders}", queue.scheduled),
                "A sender's delivery delay and a redelivery-delay after a rollback look alike from here. The queue's \
                 operation listScheduledMessages shows when they are due."
                    .into(),
                json!({}),
            ),
            Cause::NoConsumer => (
                "no-consumer",
                format!("The queue has {waiting} waiting and no consumer, and none was taken in {interval}."),
                "Start the consuming application, or check that it uses this broker and this queue's name.".into(),
                json!({}),
            ),
            Cause::AwaitingConsumers => {
                let needed = queue.settings.consumers_before_dispatch;
                (
                    "awaiting-consumers",
                    format!(
                        "The queue has {waiting} waiting, and delivers none until it has {} (consumers-before-dispatch). \
                         It has {}.{bystanders}",
                        count(needed, "consumer"),
                        queue.consumer_count
                    ),
                    "Start the missing consumers, or lower consumers-before-dispatch, or set delay-before-dispatch."
                        .into(),
                    json!({"consumers_before_dispatch": needed}),
                )
            }
            Cause::NoMatch => (
                "no-match",
                format!(
                    "The queue has {waiting} waiting, and every consumer has a selector that matches none: {}.{bystanders}",
                    some_of(self.consumers.iter().filter_map(|consumer| consumer.selector.as_ref()))
                ),
                "Browse the queue, and compare the names and types of the messages' properties with the selector."
                    .into(),
                json!({"matching": 0}),
            ),
            Cause::Changing => (
                "undecided",
                format!("No message was finished in {interval}, but the queue's state changed meanwhile."),
                "Look again.".into(),
                json!({}),
            ),
            Cause::Undecided { silent, patience } => (
                "undecided",
                format!(
                    "No message was finished by {} for {}, which its pace so far or a batch would explain.",
                    self.who(),
                    duration(silent)
                ),
                format!("It would count as stuck after {}: look again then.", duration(patience)),
                json!({}),
            ),
        }
    }
}
