//! Cuts one direction of a connection into frames.

use bytes::{Buf, Bytes, BytesMut};

use super::frame::LENGTH_SIZE;
use super::{DecodeError, FlowCredit, Frame, Packet, Problem};

/// What a client sends before its first frame.
pub const HANDSHAKE: &[u8] = b"ARTEMIS";
pub const DEFAULT_MAX_FRAME_SIZE: usize = 128 << 20;

/// Holds only the bytes that have arrived, whatever length a frame claims.
pub struct FrameDecoder {
    buffer: BytesMut,
    max_frame_size: usize,
    /// How far into the stream the buffer starts.
    offset: u64,
}

impl Default for FrameDecoder {
    fn default() -> Self {
        Self::new(DEFAULT_MAX_FRAME_SIZE)
    }
}

impl FrameDecoder {
    pub fn new(max_frame_size: usize) -> Self {
        Self { buffer: BytesMut::new(), max_frame_size, offset: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The bytes that have been pushed and not yet handed out.
    pub fn pending(&self) -> &[u8] {
        &self.buffer
    }

    /// Hands out pending bytes as they are.
    pub fn take_bytes(&mut self, count: usize) -> Bytes {
        self.offset += count as u64;
        self.buffer.split_to(count).freeze()
    }

    /// Where in the stream the next frame starts.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The next whole frame. A bad length is final, since nothing marks where the frame after it starts.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, DecodeError> {
        if self.offset == 0 {
            if self.buffer.starts_with(HANDSHAKE) {
                self.skip(HANDSHAKE.len());
            } else if HANDSHAKE.starts_with(&self.buffer) {
                return Ok(None);
            }
        }
        let Some(length) = self.buffer.first_chunk() else { return Ok(None) };
        let size = Frame::size_from_length(i32::from_be_bytes(*length), self.max_frame_size)
            .map_err(|error| error.in_stream(self.offset))?;
        if self.buffer.len() < size {
            return Ok(None);
        }
        self.offset += size as u64;
        Ok(Some(Frame::from_checked(self.buffer.split_to(size).freeze())))
    }

    /// The next whole frame, and the packet in it.
    pub fn next_packet(&mut self) -> Result<Option<(Frame, Packet)>, DecodeError> {
        let Some(frame) = self.next_frame()? else { return Ok(None) };
        let packet = frame.packet().map_err(|error| error.in_stream(self.offset - frame.size() as u64))?;
        Ok(Some((frame, packet)))
    }

    /// Moves the plain flow-credit frames that come next into `credits`, without making a [`Frame`] of each.
    pub fn take_credits(&mut self, credits: &mut Vec<FlowCredit>) {
        if self.max_frame_size < FlowCredit::FRAME_SIZE - LENGTH_SIZE {
            return;
        }
        let before = credits.len();
        let frames = self.buffer.as_chunks().0.iter();
        credits.extend(frames.take_while(|frame| FlowCredit::is_plain_frame(frame)).map(FlowCredit::from_plain_frame));
        self.skip((credits.len() - before) * FlowCredit::FRAME_SIZE);
    }

    /// Checks, once every whole frame has been taken, that the stream did not end inside one.
    pub fn finish(&self) -> Result<(), DecodeError> {
        let error = match self.buffer.split_first_chunk() {
            _ if self.buffer.is_empty() => return Ok(()),
            Some((length, rest)) => {
                DecodeError::new("length", 0, i32::from_be_bytes(*length).into(), Problem::PastEnd { left: rest.len() })
            }
            None => DecodeError::new("length", 0, self.buffer.len() as i64, Problem::CutShort { needed: LENGTH_SIZE }),
        };
        Err(error.in_stream(self.offset))
    }

    fn skip(&mut self, count: usize) {
        self.buffer.advance(count);
        self.offset += count as u64;
    }
}
