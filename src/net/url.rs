//! Artemis-style URLs: `tcp://host:port?name=value`.

use std::fmt;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::wire::Password;

const DEFAULT_PORT: u16 = 61616;

/// No variant quotes the URL, since any part of a malformed one may be a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("the URL asks for TLS, which artemis-flow does not support: use a plain tcp:// acceptor")]
    Tls,
    #[error("the URL must start with tcp://, as in tcp://127.0.0.1:61616")]
    Scheme,
    #[error("the URL lists several brokers, and failover is not supported: give one")]
    SeveralBrokers,
    #[error("the URL has no valid host (an IPv6 address needs brackets, and a password needs percent-encoding)")]
    Host,
    #[error("the URL's port is not a number from 1 to 65535 (a password needs percent-encoding)")]
    Port,
    #[error("a parameter of the URL is not of the form name=value (a password needs percent-encoding)")]
    Parameter,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub host: String,
    pub port: u16,
    pub user: Option<String>,
    pub password: Option<Password>,
    /// The parameters that are not about credentials or TLS, in order. Some, such as key stores', are secret too.
    pub parameters: Vec<(String, String)>,
}

impl Url {
    /// Credentials may come as `user:password@` or, as Artemis has them, as parameters.
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        let (location, query) = text.trim().split_once('?').unwrap_or((text.trim(), ""));
        // Artemis puts a list of brokers in brackets, each with parameters of its own.
        let query = query.replacen(")?", "&", usize::from(location.starts_with('(')));
        let query = if location.starts_with('(') { query.strip_suffix(')').unwrap_or(&query) } else { &query };
        if text.contains(",tcp://") {
            return Err(UrlError::SeveralBrokers);
        }
        let mut url = Self::from_location(location.trim_start_matches('(').trim_end_matches([')', '/']))?;
        for parameter in query.split(['&', ';']).filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or(UrlError::Parameter)?;
            match (name, unescape(value)) {
                ("user", user) => url.user = Some(user),
                ("password", password) => url.password = Some(Password(password)),
                ("sslEnabled", value) if value.eq_ignore_ascii_case("false") => {}
                ("sslEnabled", _) => return Err(UrlError::Tls),
                (_, value) => url.parameters.push((name.to_owned(), value)),
            }
        }
        Ok(url)
    }

    fn from_location(location: &str) -> Result<Self, UrlError> {
        let (scheme, authority) = location.split_once("://").ok_or(UrlError::Scheme)?;
        match scheme.to_ascii_lowercase().as_str() {
            "tcp" => {}
            "ssl" | "tls" | "tcps" => return Err(UrlError::Tls),
            _ => return Err(UrlError::Scheme),
        }
        let (credentials, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = credentials.split_once(':').map_or((credentials, None), |(u, p)| (u, Some(p)));
        let (host, port) = match place.rsplit_once(':') {
            Some((host, port)) if !place.ends_with(']') => {
                (host, port.parse().ok().filter(|&port| port != 0).ok_or(UrlError::Port)?)
            }
            _ => (place, DEFAULT_PORT),
        };
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        if ipv6.is_none() && (host.is_empty() || host.contains(|c: char| !c.is_alphanumeric() && !"-._".contains(c))) {
            return Err(UrlError::Host);
        }
        Ok(Self {
            host: ipv6.unwrap_or(host).to_owned(),
            port,
            user: (!user.is_empty()).then(|| unescape(user)),
            password: password.map(unescape).map(Password),
            parameters: Vec::new(),
        })
    }

    /// Connects to the first of the host's addresses that answers within `timeout`, with Nagle's delay off.
    pub fn dial(&self, timeout: Duration) -> io::Result<TcpStream> {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in (self.host.as_str(), self.port).to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = outcome?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Host and port alone.
impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(out, "tcp://[{host}]:{port}") } else { write!(out, "tcp://{host}:{port}") }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn host_and_port_come_in_every_usual_form() {
        for (text, shown) in [
            ("tcp://broker", "tcp://broker:61616"),
            (" TCP://127.0.0.1:5445/\n", "tcp://127.0.0.1:5445"),
            ("tcp://[::1]", "tcp://[::1]:61616"),
            ("tcp://[::1]:7?sslEnabled=false", "tcp://[::1]:7"),
            ("(tcp://a:1)?ha=true", "tcp://a:1"),
        ] {
            assert_eq!(Url::parse(text).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn credentials_and_parameters_are_read_and_never_shown() {
        for text in [
            "tcp://al:s%40cret@h:1?a=1;b=2",
            "tcp://h:1?user=al&a=1&password=s%40cret&b=2",
            "(tcp://h:1?user=al&a=1)?password=s@cret&b=2",
        ] {
            let url = Url::parse(text).unwrap();
            assert_eq!((url.user.as_deref(), &url.password), (Some("al"), &Some(Password("s@cret".into()))));
            assert_eq!(url.parameters, [("a".into(), "1".into()), ("b".into(), "2".into())]);
            assert_eq!(format!("{url:?}"), "tcp://h:1");
        }
    }

    #[test]
    fn each_fault_has_its_own_error() {
        for (text, error) in [
            ("tcp://h:1?sslEnabled=true", UrlError::Tls),
            ("ssl://h:1", UrlError::Tls),
            ("h:1", UrlError::Scheme),
            ("amqp://h:1", UrlError::Scheme),
            ("(tcp://a:1,tcp://b:2)", UrlError::SeveralBrokers),
            ("tcp://:1", UrlError::Host),
            ("tcp://::1", UrlError::Host),
            ("tcp://h:70000", UrlError::Port),
            ("tcp://al:pass?word@h:1", UrlError::Port),
            ("tcp://h:1?password=a&b", UrlError::Parameter),
        ] {
            assert_eq!(Url::parse(text), Err(error), "{text}");
        }
    }
}
