//! What a URL's parameters mean: where and how to connect, and the settings of a remote session.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::Duration;

use super::dial::Endpoint;
use super::tls::{ClientTls, is_about_tls};
use super::url::{Url, UrlError};
use crate::proto::client::Settings;
use crate::wire::{Password, UpgradeRequest};

pub(super) struct ListedBroker {
    /// Host and port alone.
    pub url: String,
    pub endpoint: Endpoint,
    pub upgrade: Option<UpgradeRequest>,
}

/// The brokers that a URL lists, in order.
pub struct Target {
    pub(super) brokers: Vec<ListedBroker>,
}

impl Target {
    /// For a tap, whose clients bring their own credentials, upgrade and settings.
    pub fn upstream(text: &str) -> Result<Self, UrlError> {
        Ok(Self { brokers: Url::parse_list(text)?.iter_mut().map(take_broker).collect::<Result<_, _>>()? })
    }

    /// For `connect`, with the default settings as the URL changes them.
    pub fn with_settings(text: &str) -> Result<(Self, Settings), UrlError> {
        let (mut brokers, mut settings) = (Vec::new(), Settings::default());
        for mut url in Url::parse_list(text)? {
            brokers.push(ListedBroker { upgrade: take_upgrade(&mut url)?, ..take_broker(&mut url)? });
            apply(url, &mut settings)?;
        }
        Ok((Self { brokers }, settings))
    }

    pub(super) fn endpoints(&self) -> Vec<Endpoint> {
        self.brokers.iter().map(|broker| broker.endpoint.clone()).collect()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let urls = self.brokers.iter().map(|broker| broker.url.as_str()).collect::<Vec<_>>().join(",");
        if self.brokers.len() > 1 { write!(out, "({urls})") } else { out.write_str(&urls) }
    }
}

/// Artemis unmasks these with a codec of its own. Sent as it is, one would only be a wrong password.
pub fn check_password(name: &'static str, password: String) -> Result<Password, UrlError> {
    let is_masked = password.starts_with("ENC(") && password.ends_with(')');
    if is_masked { Err(UrlError::MaskedPassword(name)) } else { Ok(Password(password)) }
}

fn take_broker(url: &mut Url) -> Result<ListedBroker, UrlError> {
    let endpoint = Endpoint { tls: ClientTls::take_from(url)?, host: url.host.clone(), port: url.port };
    Ok(ListedBroker { url: url.to_string(), endpoint, upgrade: None })
}

fn take_upgrade(url: &mut Url) -> Result<Option<UpgradeRequest>, UrlError> {
    if url.take_flag("httpUpgradeEnabled")? != Some(true) {
        return Ok(None);
    }
    let mut headers = vec![("Host", url.bracketed_host())];
    for name in ["activemqServerName", "httpUpgradeEndpoint"] {
        match url.take(name) {
            Some(value) if value.contains(char::is_control) => return Err(UrlError::Value(name, "one line of text")),
            value => headers.extend(value.map(|value| (name, value))),
        }
    }
    Ok(Some(UpgradeRequest::new(fastrand::u128(..).to_be_bytes(), headers)))
}

/// `Some(None)` is -1.
fn take_number(url: &mut Url, name: &'static str, may_be_off: bool) -> Result<Option<Option<u32>>, UrlError> {
    match url.take(name).map(|value| value.parse::<i32>()) {
        None => Ok(None),
        Some(Ok(number @ 1..)) => Ok(Some(Some(number as u32))),
        Some(Ok(-1)) if may_be_off => Ok(Some(None)),
        _ if may_be_off => Err(UrlError::Value(name, "-1 or a positive 32-bit number")),
        _ => Err(UrlError::Value(name, "a positive 32-bit number")),
    }
}

fn apply(mut url: Url, settings: &mut Settings) -> Result<(), UrlError> {
    let millis = |number: u32| Duration::from_millis(number.into());
    if let Some(size) = take_number(&mut url, "minLargeMessageSize", false)?.flatten() {
        settings.min_large_message_size = NonZeroUsize::MIN.saturating_add(size as usize - 1);
    }
    if let Some(timeout) = take_number(&mut url, "callTimeout", false)?.flatten() {
        settings.timeout = millis(timeout);
    }
    if let Some(period) = take_number(&mut url, "clientFailureCheckPeriod", true)? {
        settings.ping_period = period.map(millis);
    }
    if let Some(ttl) = take_number(&mut url, "connectionTTL", true)? {
        settings.connection_ttl_millis = ttl.map_or(-1, i64::from);
    }
    settings.pre_acknowledge = url.take_flag("preAcknowledge")?.unwrap_or(settings.pre_acknowledge);
    settings.user = url.take("user").or(settings.user.take());
    settings.password = url.take("password").map(Password).or(settings.password.take());
    // It comes with every list of brokers. We never fail over, as the docs say.
    url.take_flag("ha")?;
    // These ask for what we do anyway.
    url.parameters.retain(|parameter| match parameter.name.as_str() {
        "tcpNoDelay" | "useNio" => !parameter.value.eq_ignore_ascii_case("true"),
        "protocols" => !parameter.value.to_uppercase().split(',').any(|protocol| protocol == "CORE"),
        "reconnectAttempts" => parameter.value != "0",
        _ => true,
    });
    match url.parameters.first() {
        Some(unused) if is_about_tls(unused) => {
            Err(UrlError::Value("sslEnabled", "given beside TLS parameters: add sslEnabled=true"))
        }
        unused => unused.map_or(Ok(()), |parameter| Err(parameter.unsupported())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pings_can_be_turned_off() {
        let (_, settings) = Target::with_settings("tcp://h?clientFailureCheckPeriod=-1&connectionTTL=-1").unwrap();
        assert_eq!((settings.ping_period, settings.connection_ttl_millis), (None, -1));
    }

    #[test]
    fn what_is_refused_is_named_unless_it_may_be_part_of_a_password() {
        for (query, words) in [
            ("callTimeout=-1", "callTimeout must be a positive"),
            ("consumerWindowSize=0", "\"consumerWindowSize\""),
            ("password=a;reconnectAttempts=-1", "\"reconnectAttempts\""),
            ("password=a;hunter2=x", "percent-encode"),
            ("sslEnabled=true;trustAll=true;trustStorePassword=a;hunter2=x", "percent-encode"),
            ("trustStorePath=ca.pem", "sslEnabled=true"),
            ("sslEnabled=true;enabledProtocols=TLSv1", "\"enabledProtocols\""),
            ("httpUpgradeEnabled=true;httpUpgradeEndpoint=a%0D%0Ab", "one line"),
        ] {
            let error = Target::with_settings(&format!("tcp://h?{query}")).err().unwrap().to_string();
            assert!(error.contains(words) && !error.contains("hunter2"), "{query}: {error}");
        }
    }
}
