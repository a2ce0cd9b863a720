//! Core's two kinds of string.

use std::fmt::{self, Write};

use bytes::Bytes;

use super::{DecodeError, Problem, Reader, Writer};

/// Names and string properties: little-endian UTF-16, kept as it travels so that sizes stay exact.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SimpleString(Bytes);

impl SimpleString {
    pub const fn from_utf16le(bytes: Bytes) -> Self {
        Self(bytes)
    }

    pub fn as_utf16le(&self) -> &[u8] {
        &self.0
    }

    /// A copy that does not keep the frame that it was read from alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }

    /// Splits a fully qualified name, `address::queue`.
    pub fn split_qualified(&self) -> Option<(Self, Self)> {
        let at = 2 * self.0.windows(4).step_by(2).position(|pair| pair == b":\0:\0")?;
        Some((Self(self.0.slice(..at)), Self(self.0.slice(at + 4..))))
    }

    /// The address in a name that may be fully qualified.
    #[must_use]
    pub fn address_part(&self) -> Self {
        self.split_qualified().map_or_else(|| self.clone(), |(address, _)| address)
    }

    /// The queue in a name that may be fully qualified.
    #[must_use]
    pub fn queue_part(&self) -> Self {
        self.split_qualified().map_or_else(|| self.clone(), |(_, queue)| queue)
    }

    pub fn units(&self) -> impl Iterator<Item = u16> {
        self.0.as_chunks().0.iter().copied().map(u16::from_le_bytes)
    }
}

impl From<&str> for SimpleString {
    fn from(text: &str) -> Self {
        Self(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
    }
}

impl PartialEq<str> for SimpleString {
    fn eq(&self, text: &str) -> bool {
        self.units().eq(text.encode_utf16())
    }
}

impl fmt::Display for SimpleString {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        char::decode_utf16(self.units()).try_for_each(|c| out.write_char(c.unwrap_or(char::REPLACEMENT_CHARACTER)))
    }
}

impl fmt::Debug for SimpleString {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), out)
    }
}

// A Java `String` picks its encoding by its length in UTF-16 units: big-endian units below the first bound, each unit
// as one to three UTF-8 bytes below the second, and a `SimpleString` from there on.
const UTF8_FROM: usize = 9;
const SIMPLE_FROM: usize = 0xfff;

pub(super) fn read_string(reader: &mut Reader<'_>, field: &'static str) -> Result<String, DecodeError> {
    let units: Vec<u16> = match reader.length(field)? {
        len @ ..UTF8_FROM => (0..len).map(|_| reader.u16(field)).collect::<Result<_, _>>()?,
        UTF8_FROM..SIMPLE_FROM => read_utf8_units(reader, field)?,
        _ => reader.simple_string(field)?.units().collect(),
    };
    Ok(String::from_utf16_lossy(&units))
}

fn read_utf8_units(reader: &mut Reader<'_>, field: &'static str) -> Result<Vec<u16>, DecodeError> {
    let len = reader.u16(field)?;
    let mut rest = reader.slice(field, len.into())?;
    let mut units = Vec::with_capacity(rest.len());
    while let Some(&lead) = rest.first() {
        let (needed, lead_bits) = match lead {
            ..0x80 => (1, 0x7f),
            0x80..0xe0 => (2, 0x1f),
            0xe0.. => (3, 0x0f),
        };
        let Some((unit, after)) = rest.split_at_checked(needed) else {
            let offset = reader.offset() - rest.len();
            return Err(DecodeError::new(field, offset, rest.len() as i64, Problem::CutShort { needed }));
        };
        units.push(unit[1..].iter().fold(u16::from(lead & lead_bits), |sum, byte| sum << 6 | u16::from(byte & 0x3f)));
        rest = after;
    }
    Ok(units)
}

pub(super) fn write_string(out: &mut impl Writer, text: &str) {
    let len = text.encode_utf16().count();
    out.put_u32(len as u32);
    match len {
        ..UTF8_FROM => text.encode_utf16().for_each(|unit| out.put_u16(unit)),
        UTF8_FROM..SIMPLE_FROM => {
            let mut bytes = Vec::with_capacity(text.len());
            for unit in text.encode_utf16() {
                let six_bits = |shift: u16| 0x80 | (unit >> shift) as u8 & 0x3f;
                match unit {
                    ..0x80 => bytes.push(unit as u8),
                    0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, six_bits(0)]),
                    0x800.. => bytes.extend([0xe0 | (unit >> 12) as u8, six_bits(6), six_bits(0)]),
                }
            }
            out.put_u16(bytes.len() as u16);
            out.put_slice(&bytes);
        }
        _ => out.put_simple_string(&text.into()),
    }
}
