//! Opens files and pipes, and undoes gzip and zstd.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::PathBuf;

use flate2::read::MultiGzDecoder;

use super::CaptureError;
use super::zstd::{ZstdReader, is_zstd};

/// Where a capture or a saved trace comes from.
pub enum Source {
    Path(PathBuf),
    Stream { name: String, reader: Box<dyn Read + Send> },
}

/// Told how many more bytes were read from a source, 0 if a signal broke the read. An error stops the reading.
pub type Progress<'a> = &'a dyn Fn(usize) -> io::Result<()>;

/// How many bytes tell one kind of file from another.
const HEAD_SIZE: u64 = 16;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// An open source, already decompressed.
pub(super) struct Input<'a> {
    pub name: String,
    /// The first bytes, which `reader` gives again.
    pub head: Vec<u8>,
    pub reader: Box<dyn Read + 'a>,
}

impl<'a> Input<'a> {
    pub fn open(source: Source, progress: Progress<'a>) -> Result<Self, CaptureError> {
        let (name, reader): (String, Box<dyn Read>) = match source {
            Source::Stream { name, reader } => (name, reader),
            Source::Path(path) => {
                let name = path.display().to_string();
                match File::open(path) {
                    Ok(file) => (name, Box::new(file)),
                    Err(source) => return Err(CaptureError::Io { name, source }),
                }
            }
        };
        let input = Self::peek(name, Box::new(Watched { reader, progress }))?;
        if input.head.starts_with(&GZIP_MAGIC) {
            return Self::peek(input.name, Box::new(MultiGzDecoder::new(input.reader)));
        }
        if is_zstd(&input.head) {
            return Self::peek(input.name, Box::new(ZstdReader::new(BufReader::new(input.reader))));
        }
        Ok(input)
    }

    fn peek(name: String, mut reader: Box<dyn Read + 'a>) -> Result<Self, CaptureError> {
        let mut head = Vec::new();
        match reader.by_ref().take(HEAD_SIZE).read_to_end(&mut head) {
            Ok(_) => Ok(Self { name, reader: Box::new(Cursor::new(head.clone()).chain(reader)), head }),
            Err(source) => Err(CaptureError::Io { name, source }),
        }
    }

    /// The error for a file that starts like nothing that we read.
    pub fn unrecognised(&self) -> CaptureError {
        let hint = match self.head.as_slice() {
            [] => return CaptureError::Empty { name: self.name.clone() },
            [4, 0x22, 0x4d, 0x18, ..] | [2, 0x21, 0x4c, 0x18, ..] => {
                "it is compressed with lz4, so unpack it first".into()
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] => "it is compressed with xz, so unpack it first".into(),
            [b'B', b'Z', b'h', ..] => "it is compressed with bzip2, so unpack it first".into(),
            head if head.starts_with(&GZIP_MAGIC) || is_zstd(head) => {
                "it is compressed twice, so unpack it first".into()
            }
            [b'G', b'M', b'B', b'U', ..] => "it is Network Monitor's, so convert it with `editcap`".into(),
            [b's', b'n', b'o', b'o', b'p', 0, ..] => "it is snoop's, so convert it with `editcap`".into(),
            [b'P', b'K', 3, 4, ..] => "it is a zip archive, so unpack it first".into(),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                "it is UTF-16 text. A trace is UTF-8, and PowerShell's `>` spoils a capture".into()
            }
            [b'[' | b'`' | b'#' | b'/', ..] => "a trace is JSON Lines as it was saved, with nothing around it".into(),
            head => format!("it starts with \"{}\". Make a capture with `tcpdump -w FILE`", head.escape_ascii()),
        };
        CaptureError::NotACapture { name: self.name.clone(), hint }
    }
}

struct Watched<'a> {
    reader: Box<dyn Read>,
    progress: Progress<'a>,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.reader.read(buffer) {
                Ok(count) => return (self.progress)(count).map(|()| count),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => (self.progress)(0)?,
                Err(error) => return Err(error),
            }
        }
    }
}
