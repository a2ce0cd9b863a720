//! Artemis-style URLs: `tcp://host:port?name=value`, or `(tcp://a:1,tcp://b:2)?name=value`.

use std::fmt;

use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 61616;
/// How the names of Artemis's own parameters begin. One of these is no stray piece of a password, and can be quoted.
const KNOWN_PREFIXES: &str = "ackBatch blockOn callFailover clientID compress confirmation connectionLoad consumer crl \
    enabled failover forceSSL http initial keyStore maxRetry producer protocols reconnect retry socks ssl tcp trust use";

/// No variant quotes the URL, since any part of a malformed one may be a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("the URL must start with tcp://, as in tcp://127.0.0.1:61616")]
    Scheme,
    #[error("the URL has no valid host (an IPv6 address needs brackets, and a password needs percent-encoding)")]
    Host,
    #[error("the URL's port is not a number from 1 to 65535 (a password needs percent-encoding)")]
    Port,
    #[error("a parameter of the URL is not of the form name=value (a password needs percent-encoding)")]
    Parameter,
    #[error("the URL parameter {0} must be {1}")]
    Value(&'static str, &'static str),
    #[error("the {0} is masked, as ENC(...), which artemis-flow cannot unmask: give the plain one")]
    MaskedPassword(&'static str),
    #[error("{0}")]
    Unsupported(String),
    /// A file of certificates or keys.
    #[error("{0}")]
    Store(String),
}

#[derive(Clone)]
pub(super) struct Parameter {
    pub name: String,
    pub value: String,
    /// A password with a bare `;` or `&` in it would make its rest look like this parameter.
    follows_password: bool,
}

impl Parameter {
    pub fn unsupported(&self) -> UrlError {
        let is_known = KNOWN_PREFIXES.split_whitespace().any(|prefix| self.name.starts_with(prefix));
        let name = match self.follows_password && !is_known {
            true => "after the password (not named, since it may be part of it: percent-encode ; and &)".to_owned(),
            false => format!("{:?}", self.name),
        };
        UrlError::Unsupported(format!("artemis-flow does not support the URL parameter {name}"))
    }
}

pub(super) struct Url {
    pub host: String,
    pub port: u16,
    /// Those that nobody has taken yet, in order. A `user:password@` is among them.
    pub parameters: Vec<Parameter>,
}

impl Url {
    /// In a list, each broker has its own parameters, and then those after the bracket.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, UrlError> {
        let (list, shared) = match text.trim().strip_prefix('(') {
            Some(rest) => rest.split_once(")?").unwrap_or((rest.strip_suffix(')').unwrap_or(rest), "")),
            None => (text.trim(), ""),
        };
        let starts_url = |rest: &str| rest.trim_start().get(..6).is_some_and(|it| it.eq_ignore_ascii_case("tcp://"));
        let commas = list.match_indices(',').map(|(at, _)| at).filter(|at| starts_url(&list[at + 1..]));
        let mut start = 0;
        let texts = commas.chain([list.len()]).map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim());
        texts.map(|text| Self::parse(text, shared)).collect()
    }

    fn parse(text: &str, shared: &str) -> Result<Self, UrlError> {
        let (location, query) = text.split_once('?').unwrap_or((text, ""));
        let mut url = Self::from_location(location.trim_end_matches('/'))?;
        let mut follows_password = false;
        for parameter in [query, shared].iter().flat_map(|query| query.split(['&', ';'])).filter(|it| !it.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or(UrlError::Parameter)?;
            // Java reads a query as a form, in which + is a space.
            let value = unescape(&value.replace('+', " "));
            url.parameters.push(Parameter { name: name.to_owned(), value, follows_password });
            follows_password |= name.to_ascii_lowercase().ends_with("password");
        }
        Ok(url)
    }

    fn from_location(location: &str) -> Result<Self, UrlError> {
        let (scheme, authority) = location.split_once("://").ok_or(UrlError::Scheme)?;
        match scheme.to_ascii_lowercase().as_str() {
            "tcp" => {}
            "ssl" | "tls" | "tcps" => {
                return Err(UrlError::Unsupported("Artemis spells TLS as tcp://host:port?sslEnabled=true".into()));
            }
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
        let credentials = [("user", Some(user).filter(|user| !user.is_empty())), ("password", password)];
        let parameters = credentials.into_iter().filter_map(|(name, value)| {
            Some(Parameter { name: name.to_owned(), value: unescape(value?), follows_password: false })
        });
        Ok(Self { host: ipv6.unwrap_or(host).to_owned(), port, parameters: parameters.collect() })
    }

    /// Of a parameter that is given twice, the last counts.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.parameters.extract_if(.., |parameter| parameter.name == name).last().map(|parameter| parameter.value)
    }

    pub fn take_flag(&mut self, name: &'static str) -> Result<Option<bool>, UrlError> {
        let flag = self.take(name).map(|value| value.to_lowercase().parse());
        flag.transpose().map_err(|_| UrlError::Value(name, "true or false"))
    }

    pub fn bracketed_host(&self) -> String {
        if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() }
    }
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Host and port alone.
impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "tcp://{}:{}", self.bracketed_host(), self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_ports_come_in_every_usual_form() {
        for (text, shown) in [
            ("tcp://broker", "tcp://broker:61616"),
            (" TCP://127.0.0.1:5445/\n", "tcp://127.0.0.1:5445"),
            ("tcp://[::1]", "tcp://[::1]:61616"),
            ("tcp://[::1]:7?sslEnabled=false", "tcp://[::1]:7"),
            ("(tcp://a:1)?ha=true", "tcp://a:1"),
            ("(tcp://a:1,tcp://b:2)?ha=true", "tcp://a:1 tcp://b:2"),
            ("(tcp://a:1?protocols=CORE,AMQP, tcp://b)", "tcp://a:1 tcp://b:61616"),
        ] {
            let urls: Vec<_> = Url::parse_list(text).unwrap().iter().map(Url::to_string).collect();
            assert_eq!(urls.join(" "), shown);
        }
    }

    #[test]
    fn credentials_and_parameters_are_read_and_never_shown() {
        for text in [
            "tcp://al:s%40c+r%20et@h:1?a=1;b=2",
            "tcp://h:1?user=al&a=1&password=s%40c%2Br+et&b=2",
            "(tcp://h:1?user=al&a=1,tcp://other?a=3)?password=s@c%2br+et&b=2",
        ] {
            let mut url = Url::parse_list(text).unwrap().remove(0);
            assert_eq!(url.to_string(), "tcp://h:1");
            assert_eq!(
                ["user", "password", "a", "b"].map(|name| url.take(name).unwrap()),
                ["al", "s@c+r et", "1", "2"]
            );
            assert!(url.parameters.is_empty());
        }
    }

    #[test]
    fn each_fault_has_its_own_error() {
        for (text, error) in [
            ("h:1", UrlError::Scheme),
            ("amqp://h:1", UrlError::Scheme),
            ("tcp://:1", UrlError::Host),
            ("tcp://::1", UrlError::Host),
            ("tcp://h:70000", UrlError::Port),
            ("tcp://al:pass?word@h:1", UrlError::Port),
            ("tcp://h:1?password=a&b", UrlError::Parameter),
        ] {
            assert_eq!(Url::parse_list(text).err(), Some(error), "{text}");
        }
    }
}
