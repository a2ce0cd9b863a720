//! What the audit keeps of one session.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::queues::Index;
use crate::ledger::{SessionInfo, Time};
use crate::proto::At;

/// What all of a session's consumers share. They look it up, so that a change costs the same however many they are.
#[derive(Default)]
pub(super) struct SessionState {
    pub info: Option<Arc<SessionInfo>>,
    /// Since when.
    pub stopped: Option<At>,
    pub started: Option<Time>,
    pub stops: u64,
    pub has_committed: bool,
    /// `None` until an XA packet is seen.
    pub in_xa_transaction: Option<bool>,
}

impl SessionState {
    /// Whether an acknowledgement now waits for a commit, if that is known.
    #[inline]
    pub fn in_transaction(&self) -> Option<bool> {
        let transacted = self.info.as_ref().and_then(|info| info.transacted);
        self.in_xa_transaction.or(transacted).or(self.has_committed.then_some(true))
    }
}

/// What happens to a whole session, and changes only the consumers that have had an event since it last happened.
#[derive(Clone, Copy)]
pub(super) enum Sweep {
    Commit,
    Rollback,
    Gap,
}

#[derive(Default)]
pub(super) struct SessionAudit {
    pub state: SessionState,
    /// Closed ones too, since credit may cross a close.
    pub consumers: FxHashMap<i64, Index>,
    /// For each [`Sweep`], the consumers that it would change.
    touched: [Vec<Index>; 3],
}

impl SessionAudit {
    /// `listed` is the consumer's own note of the lists that it is in.
    #[inline]
    pub fn touch(&mut self, index: Index, listed: &mut [bool; 3]) {
        if *listed != [true; 3] {
            let missing = self.touched.iter_mut().zip(&*listed).filter(|(_, listed)| !**listed);
            missing.for_each(|(list, _)| list.push(index));
            *listed = [true; 3];
        }
    }

    pub fn take_touched(&mut self, sweep: Sweep) -> Vec<Index> {
        std::mem::take(&mut self.touched[sweep as usize])
    }
}
