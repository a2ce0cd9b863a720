//! The settings of a remote session.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::engine::ConsumerSpec;
use crate::ledger::DEFAULT_TRACE_CAPACITY;
use crate::wire::{Password, UpgradeRequest};

#[derive(Debug, Clone)]
pub struct Settings {
    /// The broker's host and port, for messages.
    pub url: String,
    pub user: Option<String>,
    pub password: Option<Password>,
    pub upgrade: Option<UpgradeRequest>,
    pub min_large_message_size: NonZeroUsize,
    pub auto_commit: bool,
    pub pre_acknowledge: bool,
    /// `None` takes the newest that the broker accepts.
    pub wire_version: Option<i32>,
    /// The deadline of each call.
    pub timeout: Duration,
    /// How long the broker must be silent to count as quiet.
    pub quiet: Duration,
    /// With `None`, only the first ping goes, which tells the broker the time to live.
    pub ping_period: Option<Duration>,
    /// How long the broker keeps a silent connection; -1 for ever.
    pub connection_ttl_millis: i64,
    pub trace_capacity: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: String::new(),
            user: None,
            password: None,
            upgrade: None,
            min_large_message_size: ConsumerSpec::DEFAULT_CHUNK_SIZE,
            auto_commit: true,
            pre_acknowledge: false,
            wire_version: None,
            timeout: Duration::from_secs(10),
            quiet: Duration::from_millis(20),
            ping_period: Some(Duration::from_secs(30)),
            connection_ttl_millis: 60_000,
            trace_capacity: DEFAULT_TRACE_CAPACITY,
        }
    }
}
