//! A connection that a server has no room for. The client is told why, in answer to its first request.

use std::time::Duration;

use super::{Connection, Ending, Now, Output, Peer};
use crate::wire::{CreateSession, ExceptionReply, FrameDecoder, Payload, code};

/// How long the client has to ask.
const TIME_TO_ASK: Duration = Duration::from_secs(2);
const MAX_REQUEST_SIZE: usize = 64 << 10;

pub struct RefusedConnection {
    decoder: FrameDecoder,
    reason: String,
    asked: bool,
    finished: bool,
    deadline: Duration,
}

impl RefusedConnection {
    pub fn new(reason: String, now: Now) -> Self {
        let (decoder, deadline) = (FrameDecoder::new(MAX_REQUEST_SIZE), now.elapsed + TIME_TO_ASK);
        Self { decoder, reason, asked: false, finished: false, deadline }
    }
}

impl Connection for RefusedConnection {
    fn receive(&mut self, _: Peer, bytes: &[u8], _: Now) {
        self.decoder.push(bytes);
        while let Some(frame) = self.decoder.next_frame().inspect_err(|_| self.finished = true).ok().flatten() {
            self.asked |= frame.channel() == CreateSession::CHANNEL;
        }
    }

    fn receive_end(&mut self, _: Peer, _: Ending, _: Now) {
        self.finished = true;
    }

    fn advance(&mut self, now: Now) {
        self.finished |= now.elapsed >= self.deadline;
    }

    fn transmit(&mut self, _: Peer, out: &mut Vec<u8>, _: Now) -> Output {
        if std::mem::take(&mut self.asked) {
            let text = Some(self.reason.clone());
            let reply = ExceptionReply { code: code::NOT_CONNECTED, text, correlation_id: None };
            out.extend_from_slice(reply.to_frame(CreateSession::CHANNEL).bytes());
        }
        Output::Open
    }

    fn deadline(&self) -> Option<Duration> {
        Some(self.deadline)
    }

    fn is_finished(&self) -> bool {
        self.finished
    }
}
