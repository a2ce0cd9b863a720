//! Undoes zstd, for a file of any number of frames, whole or cut off.

use std::io::{self, BufRead, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// An empty last block, and room for a checksum.
const END_OF_FRAME: [u8; 7] = [1, 0, 0, 0, 0, 0, 0];

/// Whether a file starts with a frame of data or, as `pzstd` writes it, with one to skip.
pub(super) fn is_zstd(head: &[u8]) -> bool {
    matches!(head, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub(super) struct ZstdReader<R> {
    source: R,
    decoder: FrameDecoder,
    cut_off: bool,
}

impl<R: BufRead> ZstdReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, decoder: FrameDecoder::new(), cut_off: false }
    }

    /// Decodes the next block, or the next frame's header.
    fn advance(&mut self) -> io::Result<()> {
        let in_frame = !self.decoder.is_finished();
        let outcome = match in_frame {
            true => self.decoder.decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1)).map(drop),
            false => self.decoder.reset(&mut self.source),
        };
        match outcome {
            Ok(()) => {}
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => {
                io::copy(&mut self.source.by_ref().take(length.into()), &mut io::sink())?;
            }
            Err(error) if !self.source.fill_buf()?.is_empty() => return Err(damaged(error)),
            Err(_) => {
                self.cut_off = true;
                // The decoder keeps back its latest megabytes until the frame ends.
                if in_frame {
                    self.decoder.decode_blocks(&END_OF_FRAME[..], BlockDecodingStrategy::All).map_err(damaged)?;
                }
            }
        }
        Ok(())
    }
}

fn damaged(problem: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("its zstd compression is damaged: {problem}"))
}

impl<R: BufRead> Read for ZstdReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if self.cut_off {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if self.decoder.is_finished() {
                let stated = self.decoder.get_checksum_from_data();
                if stated.is_some() && stated != self.decoder.get_calculated_checksum() {
                    return Err(damaged("a checksum is wrong"));
                }
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
            }
            self.advance()?;
        }
        self.decoder.read(buffer)
    }
}
