//! The HTTP Upgrade with which WildFly and EAP clients open a connection. Core follows it, from `ARTEMIS` on.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use httparse::{EMPTY_HEADER, Status};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::FrameDecoder;

const PROTOCOL: &str = "activemq-remoting";
const KEY_HEADER: &str = "Sec-ActiveMQRemoting-Key";
const ACCEPT_HEADER: &str = "Sec-ActiveMQRemoting-Accept";
const KEY_SUFFIX: &str = "CF70DEB8-70F9-4FBA-8B4F-DFC3E723B4CD";
const MAX_HEAD_SIZE: usize = 16 << 10;

/// How one direction of a connection begins. `head` is an HTTP message as it came.
#[derive(Debug, PartialEq, Eq)]
pub enum Opening {
    /// Too little has come to tell.
    Undecided,
    NoUpgrade,
    Request {
        head: Bytes,
        key: String,
    },
    Accepted {
        head: Bytes,
        proof: String,
    },
}

impl Opening {
    /// Takes an upgrade's request or acceptance, if there is one, from a decoder that has given no frame yet.
    pub fn take(decoder: &mut FrameDecoder) -> Self {
        let bytes = &decoder.pending()[..decoder.pending().len().min(MAX_HEAD_SIZE)];
        let mut headers = [EMPTY_HEADER; 64];
        let is_request = match bytes {
            [b'G', b'E', b'T', b' ', ..] => true,
            [b'H', b'T', b'T', b'P', ..] => false,
            [_, _, _, _, ..] => return Self::NoUpgrade,
            _ => return Self::Undecided,
        };
        let parsed = match is_request {
            true => httparse::Request::new(&mut headers).parse(bytes),
            false => httparse::Response::new(&mut headers).parse(bytes),
        };
        let size = match parsed {
            Ok(Status::Complete(size)) => size,
            Ok(Status::Partial) if bytes.len() < MAX_HEAD_SIZE => return Self::Undecided,
            _ => return Self::NoUpgrade,
        };
        let header = |name: &str| {
            let found = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into_owned()).unwrap_or_default()
        };
        if !header("Upgrade").eq_ignore_ascii_case(PROTOCOL) {
            return Self::NoUpgrade;
        }
        let value = header(if is_request { KEY_HEADER } else { ACCEPT_HEADER });
        let head = Bytes::copy_from_slice(&bytes[..size]);
        let mut rest = FrameDecoder::default();
        rest.push(&decoder.pending()[size..]);
        *decoder = rest;
        if is_request { Self::Request { head, key: value } } else { Self::Accepted { head, proof: value } }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UpgradeRequest {
    key: String,
    headers: Vec<(&'static str, String)>,
}

impl UpgradeRequest {
    /// `headers` must have `Host`, and no control character.
    pub fn new(nonce: [u8; 16], headers: Vec<(&'static str, String)>) -> Self {
        Self { key: BASE64_STANDARD.encode(nonce), headers }
    }

    pub fn encode(&self) -> Vec<u8> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        upgrade_message("GET / HTTP/1.1", &format!("{headers}{KEY_HEADER}: {}", self.key))
    }

    pub fn is_answered_by(&self, proof: &str) -> bool {
        proof == proof_of(&self.key)
    }
}

/// The server's answer to the request that has this key.
pub fn accept_upgrade(key: &str) -> Vec<u8> {
    upgrade_message("HTTP/1.1 101 Switching Protocols", &format!("{ACCEPT_HEADER}: {}", proof_of(key)))
}

fn upgrade_message(first_line: &str, headers: &str) -> Vec<u8> {
    format!("{first_line}\r\nUpgrade: {PROTOCOL}\r\nConnection: Upgrade\r\n{headers}\r\n\r\n").into()
}

fn proof_of(key: &str) -> String {
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("{key}{KEY_SUFFIX}").as_bytes()))
}
