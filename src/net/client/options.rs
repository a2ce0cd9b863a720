//! The settings of a remote session.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::Error;
use crate::engine::ConsumerSpec;
use crate::ledger::DEFAULT_TRACE_CAPACITY;
use crate::net::url::Url;
use crate::wire::Password;

#[derive(Debug, Clone)]
pub struct Options {
    pub url: Url,
    pub min_large_message_size: NonZeroUsize,
    pub auto_commit: bool,
    pub pre_acknowledge: bool,
    /// `None` takes the newest that the broker accepts.
    pub wire_version: Option<i32>,
    /// The deadline of each call.
    pub timeout: Duration,
    /// How long the broker must be silent to count as quiet.
    pub quiet: Duration,
    pub ping_period: Duration,
    /// How long the broker keeps a silent connection; -1 for ever.
    pub connection_ttl_millis: i64,
    pub trace_capacity: usize,
}

impl Options {
    /// The defaults, changed by the URL's parameters.
    pub fn from_url(text: &str) -> Result<Self, Error> {
        let url = Url::parse(text)?;
        let mut options = Self {
            url: url.clone(),
            min_large_message_size: ConsumerSpec::DEFAULT_CHUNK_SIZE,
            auto_commit: true,
            pre_acknowledge: false,
            wire_version: None,
            timeout: Duration::from_secs(10),
            quiet: Duration::from_millis(20),
            ping_period: Duration::from_secs(30),
            connection_ttl_millis: 60_000,
            trace_capacity: DEFAULT_TRACE_CAPACITY,
        };
        for (name, value) in &url.parameters {
            let bad = |expected| Error::Argument(format!("the URL parameter {name} must be {expected}"));
            let positive =
                || value.parse::<i32>().ok().filter(|&n| n > 0).ok_or_else(|| bad("a positive 32-bit number"));
            let millis = || positive().map(|n| Duration::from_millis(n as u64));
            match name.as_str() {
                "minLargeMessageSize" => {
                    options.min_large_message_size = NonZeroUsize::MIN.saturating_add(positive()? as usize - 1);
                }
                "preAcknowledge" => {
                    options.pre_acknowledge = value.to_lowercase().parse().map_err(|_| bad("true or false"))?;
                }
                "callTimeout" => options.timeout = millis()?,
                "clientFailureCheckPeriod" => options.ping_period = millis()?,
                "connectionTTL" if value == "-1" => options.connection_ttl_millis = -1,
                "connectionTTL" => options.connection_ttl_millis = positive()?.into(),
                // These ask for what we do anyway.
                "tcpNoDelay" | "useNio" if value.eq_ignore_ascii_case("true") => {}
                "protocols" if value.to_uppercase().split(',').any(|protocol| protocol == "CORE") => {}
                _ if url.password.is_some() && text.split_once("password=").is_some_and(|it| it.1.contains(name)) => {
                    let hint = "after the password (not named, since it may be part of it: percent-encode ; and &)";
                    return Err(Error::UnsupportedParameter(hint.into()));
                }
                _ => return Err(Error::UnsupportedParameter(format!("{name:?}"))),
            }
        }
        if let Ok(ttl) = u64::try_from(options.connection_ttl_millis) {
            options.ping_period = options.ping_period.min(Duration::from_millis(ttl) / 3);
        }
        Ok(options)
    }

    /// Credentials given apart from the URL win over those in it.
    pub fn set_credentials(&mut self, user: Option<String>, password: Option<String>) {
        self.url.user = user.or(self.url.user.take());
        self.url.password = password.map(Password).or(self.url.password.take());
    }
}
