//! What management tells about a broker. Times are seconds since the epoch, on the broker's clock.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::wire::management::DispatchSettings;

/// Two samples, and what is known of the broker as a whole.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub version: String,
    pub before: Sample,
    /// Only this one has the results of a closer look, and only where the verdict depends on them.
    pub after: Sample,
    /// By name, for the queues of `after`.
    pub addresses: BTreeMap<String, Address>,
    pub disk: Option<Disk>,
    /// What the broker would not or could not tell, as sentences.
    pub unchecked: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Sample {
    pub time: f64,
    /// Those that have messages, by name.
    pub queues: BTreeMap<String, Queue>,
    /// The ids of the prepared XA transactions, in base 64.
    pub prepared: BTreeSet<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Queue {
    /// Differs if the queue was deleted and made again.
    pub id: i64,
    pub address: String,
    /// Waiting, delivering and scheduled together.
    pub messages: i64,
    /// With consumers, or in their transactions.
    pub delivering: i64,
    pub scheduled: i64,
    /// Counts bridges too, which `consumers` lacks.
    pub consumer_count: i64,
    pub paused: bool,
    pub exclusive: bool,
    pub added: i64,
    /// Acknowledged and committed.
    pub acknowledged: i64,
    /// Given up on after too many deliveries.
    pub killed: i64,
    pub expired: Option<i64>,
    /// Acknowledgements, whether or not they were committed.
    pub attempts: Option<i64>,
    /// Messages that prepared transactions have acknowledged.
    pub prepared: Option<i64>,
    /// Without browsers.
    pub consumers: Vec<Consumer>,

    pub settings: DispatchSettings,
    /// It is on a dead-letter or expiry address.
    pub keeps_dead_letters: bool,
    pub delivering_bytes: Option<i64>,
    pub group_count: i64,
    /// The transactions that were prepared in both samples, each with how many messages of its address it holds.
    pub transactions: BTreeMap<String, i64>,
}

impl Queue {
    /// The broker drops OpenWire's acknowledgements on a non-destructive queue, so the consumer seems to hold it all.
    pub fn hides_progress_of(&self, consumer: &Consumer) -> bool {
        self.settings.non_destructive && consumer.client.protocol.as_deref() == Some("OPENWIRE")
    }

    pub fn waiting(&self) -> i64 {
        (self.messages - self.delivering - self.scheduled).max(0)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Consumer {
    pub session: String,
    pub id: i64,
    pub created: f64,
    pub selector: Option<String>,
    /// Delivered, and not yet both acknowledged and committed.
    pub held: i64,
    /// Older brokers keep none.
    pub history: Option<History>,

    pub client: Client,
    /// How many waiting messages its selector matches.
    pub matching: Option<i64>,
    /// The message groups that it owns.
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct History {
    pub delivered: i64,
    /// Also counts what was rolled back.
    pub acknowledged: i64,
    /// The part of `acknowledged` that is in an open transaction.
    pub uncommitted: i64,
    pub last_delivered: Option<f64>,
    pub last_acknowledged: Option<f64>,
}

impl History {
    /// Messages that have left the consumer, by a commit or a rollback.
    pub fn settled(&self) -> i64 {
        self.acknowledged - self.uncommitted
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Client {
    /// Host and port, as the broker sees them.
    #[serde(rename = "client")]
    pub address: Option<String>,
    #[serde(rename = "client_id")]
    pub id: Option<String>,
    pub user: Option<String>,
    pub protocol: Option<String>,
}

/// A limit that is not set is `None`.
#[derive(Debug, Clone, Default)]
pub struct Address {
    /// What happens when it is full: `PAGE`, `BLOCK`, `FAIL` or `DROP`.
    pub policy: String,
    pub bytes: Option<i64>,
    pub max_bytes: Option<i64>,
    pub max_messages: Option<i64>,
    /// The bytes of all addresses together, and `global-max-size`.
    pub global: Option<(i64, i64)>,
    pub blocked_by_operator: bool,
    pub paging: bool,
    pub max_read_messages: Option<i64>,
    pub max_read_bytes: Option<i64>,
    /// Its dead-letter and expiry addresses.
    pub dead_letter_addresses: Vec<String>,
}

impl Address {
    pub fn stops_producers_when_full(&self) -> bool {
        matches!(self.policy.as_str(), "BLOCK" | "FAIL")
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Disk {
    pub used_percent: f64,
    pub max_percent: i64,
}
