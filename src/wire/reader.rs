//! Reads the named fields of one frame, and never past its end.

use bytes::Bytes;

use super::{DecodeError, Problem, SimpleString, text};

type Result<T> = std::result::Result<T, DecodeError>;

/// Where a field lies in its frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FieldSpan {
    pub name: &'static str,
    pub offset: usize,
    pub len: usize,
}

pub struct Reader<'a> {
    frame: &'a Bytes,
    offset: usize,
    spans: Option<&'a mut Vec<FieldSpan>>,
}

macro_rules! integers {
    ($($int:ident),*) => {$(
        #[inline]
        pub fn $int(&mut self, field: &'static str) -> Result<$int> {
            self.array(field).map($int::from_be_bytes)
        }
    )*};
}

impl<'a> Reader<'a> {
    pub fn new(frame: &'a Bytes, offset: usize) -> Self {
        Self { frame, offset, spans: None }
    }

    /// A reader that notes where each field lay.
    pub(super) fn recording(frame: &'a Bytes, spans: &'a mut Vec<FieldSpan>) -> Self {
        Self { frame, offset: 0, spans: Some(spans) }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn remaining(&self) -> usize {
        self.frame.len() - self.offset
    }

    #[inline]
    pub fn slice(&mut self, field: &'static str, len: usize) -> Result<&'a [u8]> {
        let (offset, left) = (self.offset, self.remaining());
        if len > left {
            return Err(DecodeError::new(field, offset, left as i64, Problem::CutShort { needed: len }));
        }
        if let Some(spans) = &mut self.spans {
            spans.push(FieldSpan { name: field, offset, len });
        }
        self.offset += len;
        Ok(&self.frame[offset..offset + len])
    }

    /// The next `len` bytes, shared with the frame.
    pub fn bytes(&mut self, field: &'static str, len: usize) -> Result<Bytes> {
        let start = self.offset;
        self.slice(field, len)?;
        Ok(self.since(start))
    }

    /// What has been read since `start`, shared with the frame.
    pub(super) fn since(&self, start: usize) -> Bytes {
        self.frame.slice(start..self.offset)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self, field: &'static str) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.slice(field, N)?);
        Ok(array)
    }

    integers!(i8, i16, u16, i32, i64);

    pub fn bool(&mut self, field: &'static str) -> Result<bool> {
        Ok(self.i8(field)? != 0)
    }

    /// A 32-bit count of bytes, or of things at least a byte long, that the rest of the frame can hold.
    pub fn length(&mut self, field: &'static str) -> Result<usize> {
        let offset = self.offset;
        let claimed = self.i32(field)?;
        let left = self.remaining();
        match usize::try_from(claimed) {
            Ok(len) if len <= left => Ok(len),
            Ok(_) => Err(DecodeError::new(field, offset, claimed.into(), Problem::PastEnd { left })),
            Err(_) => Err(DecodeError::new(field, offset, claimed.into(), Problem::Negative)),
        }
    }

    /// Bytes after their 32-bit length.
    pub fn sized_bytes(&mut self, field: &'static str) -> Result<Bytes> {
        let len = self.length(field)?;
        self.bytes(field, len)
    }

    pub fn simple_string(&mut self, field: &'static str) -> Result<SimpleString> {
        self.sized_bytes(field).map(SimpleString::from_utf16le)
    }

    /// A Java `String`, in whichever of its three encodings its length selects.
    pub fn string(&mut self, field: &'static str) -> Result<String> {
        text::read_string(self, field)
    }

    /// A value behind a byte that says whether it is there.
    pub fn nullable<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Self, &'static str) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.bool(field)? { read(self, field).map(Some) } else { Ok(None) }
    }

    /// A nullable value that a later release added at the end, so that an older one leaves it out.
    pub fn optional<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Self, &'static str) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.remaining() == 0 { Ok(None) } else { self.nullable(field, read) }
    }

    /// A number that a later wire version added at the end: there if the frame has room for it.
    pub fn appended<T>(
        &mut self,
        field: &'static str,
        read: impl FnOnce(&mut Self, &'static str) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.remaining() >= size_of::<T>() { read(self, field).map(Some) } else { Ok(None) }
    }
}
