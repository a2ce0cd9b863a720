//! What the broker owes a consumer whatever its queue holds: a marker for each poll, and the rest of a large message.

use std::collections::VecDeque;

use super::problem::{Disorder, Problem};
use crate::ledger::Time;
use crate::proto::At;
use crate::wire::DeliveryKind;

const MAX_POLLS: usize = 1024;

#[derive(Default, PartialEq)]
enum Large {
    /// At the start of a late recording, and after a rollback, whose effect comes some frames later.
    #[default]
    Unknown,
    None,
    UnderWay(i64),
}

#[derive(Default)]
pub(super) struct BrokerDebts {
    /// The sequences of the force deliveries that have no marker yet.
    polls: VecDeque<(i64, At)>,
    /// Every force delivery was seen.
    from_start: bool,
    large: Large,
    /// A rollback may not have reached the broker yet, so it may still cut a large message short.
    rolled_back: bool,
}

impl BrokerDebts {
    pub fn from_creation() -> Self {
        Self { from_start: true, large: Large::None, ..Self::default() }
    }

    pub fn poll(&mut self, at: At, sequence: i64) {
        match self.polls.len() < MAX_POLLS {
            true => self.polls.push_back((sequence, at)),
            false => self.from_start = false,
        }
    }

    pub fn rollback(&mut self) {
        (self.large, self.rolled_back) = (Large::Unknown, true);
    }

    /// For a marker, `id` is its sequence.
    #[inline]
    pub fn deliver(&mut self, at: At, kind: DeliveryKind, id: i64, last: bool) -> Option<(At, Problem)> {
        let disorder = match (kind, &self.large) {
            (DeliveryKind::Marker, _) => return self.marker(at, id),
            (DeliveryKind::Chunk, Large::None) => Some(Disorder::ChunkWithoutHeader),
            (DeliveryKind::Chunk, Large::Unknown) if !last => return None,
            (DeliveryKind::Message | DeliveryKind::Large, Large::UnderWay(_)) if !self.rolled_back => {
                Some(Disorder::MessageAmongChunks)
            }
            _ => None,
        };
        self.large = if last { Large::None } else { Large::UnderWay(id) };
        disorder.map(|what| (at, Problem::OutOfOrder { what }))
    }

    /// A client waits for the answer to its rollback before it goes on.
    pub fn client_went_on(&mut self) {
        self.rolled_back &= self.large != Large::None;
    }

    fn marker(&mut self, at: At, sequence: i64) -> Option<(At, Problem)> {
        let what = match self.polls.iter().position(|(asked, _)| *asked == sequence) {
            Some(0) => return self.polls.pop_front().and(None),
            Some(skipped) => {
                self.polls.drain(..=skipped);
                Disorder::MarkerSkipped
            }
            None if self.from_start => Disorder::MarkerUnasked,
            None => return None,
        };
        Some((at, Problem::OutOfOrder { what }))
    }

    /// The oldest force delivery that has no marker.
    pub fn missing_marker(&self, now: Time) -> Option<(At, Problem)> {
        let &(sequence, at) = self.polls.front()?;
        Some((at, Problem::MissingMarker { sequence, seconds: now.seconds_since(at.time) }))
    }

    /// The id of the large message whose last chunk has yet to come.
    pub fn large_under_way(&self) -> Option<i64> {
        if let Large::UnderWay(id) = self.large { Some(id) } else { None }
    }
}
