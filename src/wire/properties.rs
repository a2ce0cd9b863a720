//! A message's typed properties.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use bytes::{BufMut, Bytes};

use super::{DecodeError, Problem, Reader, SimpleString, Writer};

/// A property's value. Floating-point numbers are kept as their bits, so that NaN equals itself.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Null,
    Bool(bool),
    Byte(i8),
    Bytes(Bytes),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(u32),
    Double(u64),
    String(SimpleString),
    /// One UTF-16 unit.
    Char(u16),
}

mod tag {
    pub const NULL: i8 = 0;
    pub const BOOL: i8 = 2;
    pub const BYTE: i8 = 3;
    pub const BYTES: i8 = 4;
    pub const SHORT: i8 = 5;
    pub const INT: i8 = 6;
    pub const LONG: i8 = 7;
    pub const FLOAT: i8 = 8;
    pub const DOUBLE: i8 = 9;
    pub const STRING: i8 = 10;
    pub const CHAR: i8 = 11;
}

/// One property as it lies in a frame. Checking and searching use this, and so share no buffer.
struct Entry<'a> {
    name: &'a [u8],
    tag: i8,
    value: &'a [u8],
}

impl<'a> Entry<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let name_len = reader.length("property_name")?;
        let name = reader.slice("property_name", name_len)?;
        let offset = reader.offset();
        let tag = reader.i8("property_type")?;
        let len = match tag {
            tag::NULL => 0,
            tag::BOOL | tag::BYTE => 1,
            tag::SHORT | tag::CHAR => 2,
            tag::INT | tag::FLOAT => 4,
            tag::LONG | tag::DOUBLE => 8,
            tag::BYTES | tag::STRING => reader.length("property_value")?,
            _ => return Err(DecodeError::new("property_type", offset, tag.into(), Problem::UnknownPropertyType)),
        };
        Ok(Self { name, tag, value: reader.slice("property_value", len)? })
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.iter().copied().eq(name.encode_utf16().flat_map(u16::to_le_bytes))
    }

    fn value(&self, buffer: &Bytes) -> Value {
        let bits = || self.value.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self.tag {
            tag::BOOL => Value::Bool(bits() != 0),
            tag::BYTE => Value::Byte(bits() as i8),
            tag::BYTES => Value::Bytes(buffer.slice_ref(self.value)),
            tag::SHORT => Value::Short(bits() as i16),
            tag::INT => Value::Int(bits() as i32),
            tag::LONG => Value::Long(bits() as i64),
            tag::FLOAT => Value::Float(bits() as u32),
            tag::DOUBLE => Value::Double(bits()),
            tag::STRING => Value::String(SimpleString::from_utf16le(buffer.slice_ref(self.value))),
            tag::CHAR => Value::Char(bits() as u16),
            _ => Value::Null,
        }
    }
}

impl Value {
    fn write(&self, out: &mut Vec<u8>) {
        let mut tagged = |tag, bytes: &[u8]| {
            out.put_i8(tag);
            if matches!(tag, tag::BYTES | tag::STRING) { out.put_sized_bytes(bytes) } else { out.put_slice(bytes) }
        };
        match self {
            Self::Null => tagged(tag::NULL, &[]),
            Self::Bool(value) => tagged(tag::BOOL, &[if *value { 0xff } else { 0 }]),
            Self::Byte(value) => tagged(tag::BYTE, &value.to_be_bytes()),
            Self::Bytes(value) => tagged(tag::BYTES, value),
            Self::Short(value) => tagged(tag::SHORT, &value.to_be_bytes()),
            Self::Int(value) => tagged(tag::INT, &value.to_be_bytes()),
            Self::Long(value) => tagged(tag::LONG, &value.to_be_bytes()),
            Self::Float(bits) => tagged(tag::FLOAT, &bits.to_be_bytes()),
            Self::Double(bits) => tagged(tag::DOUBLE, &bits.to_be_bytes()),
            Self::String(value) => tagged(tag::STRING, value.as_utf16le()),
            Self::Char(unit) => tagged(tag::CHAR, &unit.to_be_bytes()),
        }
    }
}

/// Kept encoded, as the broker keeps them: that makes the size exact and decoding cheap.
///
/// Equality ignores their order, which in Java is that of a hash map.
#[derive(Clone, Default)]
pub struct Properties {
    /// The count and the entries, checked; empty where the message has none.
    encoded: Bytes,
}

impl Properties {
    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        if !reader.bool("properties")? {
            return Ok(Self::default());
        }
        let start = reader.offset();
        for _ in 0..reader.length("properties")? {
            Entry::read(reader)?;
        }
        Ok(Self { encoded: reader.since(start) })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_u8((!self.encoded.is_empty()).into());
        out.put_slice(&self.encoded);
    }

    pub(super) fn size(&self) -> usize {
        1 + self.encoded.len()
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut reader = Reader::new(&self.encoded, self.encoded.len().min(4));
        std::iter::from_fn(move || if reader.remaining() > 0 { Entry::read(&mut reader).ok() } else { None })
    }

    pub fn iter(&self) -> impl Iterator<Item = (SimpleString, Value)> {
        let name = |entry: &Entry<'_>| SimpleString::from_utf16le(self.encoded.slice_ref(entry.name));
        self.entries().map(move |entry| (name(&entry), entry.value(&self.encoded)))
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.entries().filter(|entry| entry.is_named(name)).last().map(|entry| entry.value(&self.encoded))
    }

    /// These properties with one added or replaced.
    #[must_use]
    pub fn with(&self, name: &str, value: Value) -> Self {
        self.iter().filter(|(other, _)| other != name).chain([(name.into(), value)]).collect()
    }

    fn by_name(&self) -> BTreeMap<SimpleString, Value> {
        self.iter().collect()
    }
}

impl FromIterator<(SimpleString, Value)> for Properties {
    fn from_iter<I: IntoIterator<Item = (SimpleString, Value)>>(entries: I) -> Self {
        let mut encoded = vec![0; 4];
        let mut count = 0_u32;
        for (name, value) in entries {
            encoded.put_simple_string(&name);
            value.write(&mut encoded);
            count += 1;
        }
        encoded[..4].copy_from_slice(&count.to_be_bytes());
        if count == 0 { Self::default() } else { Self { encoded: encoded.into() } }
    }
}

impl PartialEq for Properties {
    fn eq(&self, other: &Self) -> bool {
        self.encoded == other.encoded || self.by_name() == other.by_name()
    }
}

impl Eq for Properties {}

impl Hash for Properties {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.by_name().hash(state);
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}
