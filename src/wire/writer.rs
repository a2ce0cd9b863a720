//! Core's own field encodings, on top of the big-endian numbers of [`BufMut`].

use bytes::BufMut;

use super::{SimpleString, text};

pub trait Writer: BufMut + Sized {
    fn put_bool(&mut self, value: bool) {
        self.put_i8(-i8::from(value));
    }

    fn put_sized_bytes(&mut self, bytes: &[u8]) {
        self.put_u32(bytes.len() as u32);
        self.put_slice(bytes);
    }

    fn put_simple_string(&mut self, text: &SimpleString) {
        self.put_sized_bytes(text.as_utf16le());
    }

    fn put_string(&mut self, text: &str) {
        text::write_string(self, text);
    }

    /// A value behind a byte that says whether it is there.
    fn put_nullable<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        self.put_u8(value.is_some().into());
        self.put_appended(value, put);
    }

    /// Java's boxed `Boolean`, `Integer` or `Long`: like a nullable value, but its flag is a Core boolean.
    fn put_boxed<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        self.put_bool(value.is_some());
        self.put_appended(value, put);
    }

    /// A field that a later wire version added at the end.
    fn put_appended<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        if let Some(value) = value {
            put(self, value);
        }
    }
}

impl<B: BufMut> Writer for B {}
