//! The messages that wait in a queue, and the ways in which Artemis walks them (`PriorityLinkedListImpl`).

use std::collections::VecDeque;
use std::sync::Arc;

use crate::wire::Message;

const PRIORITIES: usize = *Message::PRIORITIES.end() as usize + 1;

/// A message in one queue. Its id is also its place in the order of sending.
#[derive(Debug, Clone)]
pub struct Reference {
    pub(super) message: Arc<Message>,
    pub(super) delivery_count: i32,
}

impl Reference {
    pub(super) fn id(&self) -> i64 {
        self.message.id
    }

    fn level(&self) -> usize {
        self.message.priority as usize
    }
}

#[derive(Default)]
pub(super) struct Backlog {
    levels: [VecDeque<Reference>; PRIORITIES],
    len: usize,
    /// Artemis's guess at the highest priority in use. It is one too high after a level has been emptied.
    highest: Option<usize>,
    last_added: Option<usize>,
    /// Counts the additions that send every walk back to `highest`.
    rewinds: u64,
    /// Counts the returns of messages, after which consumers, but not browsers, walk anew.
    restores: u64,
}

/// A consumer's progress down the priorities.
///
/// It goes back up only on a rewind, or after the lowest. Take priorities 4, 4, 5, deliver the 5, and add another 5:
/// that is neither a new priority nor above `highest`, so nothing rewinds and both 4s go first.
#[derive(Debug, Clone, Copy)]
pub(super) struct Walk {
    level: usize,
    rewinds: u64,
    restores: u64,
}

/// A browser's progress within each priority.
#[derive(Debug, Default)]
pub(super) struct Bookmarks([Bookmark; PRIORITIES]);

#[derive(Debug, Default, Clone, Copy)]
struct Bookmark {
    /// The message that the browser stands on; with none, it starts from the first.
    at: Option<i64>,
    shown: Option<i64>,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, reference: Reference) {
        self.note_addition(reference.level());
        self.levels[reference.level()].push_back(reference);
    }

    /// Puts messages that had been delivered back in their places.
    pub fn restore(&mut self, mut returned: Vec<Reference>) {
        self.restores += 1;
        returned.iter().rev().for_each(|reference| self.note_addition(reference.level()));
        returned.sort_by_key(|reference| (reference.level(), reference.id()));
        for group in returned.chunk_by(|a, b| a.level() == b.level()) {
            let level = &mut self.levels[group[0].level()];
            let earlier = level.partition_point(|waiting| waiting.id() < group[group.len() - 1].id());
            let mut front: Vec<_> = level.drain(..earlier).chain(group.iter().cloned()).collect();
            front.sort_by_key(Reference::id);
            front.into_iter().rev().for_each(|reference| level.push_front(reference));
        }
    }

    fn note_addition(&mut self, level: usize) {
        if self.last_added != Some(level) || Some(level) > self.highest {
            self.rewinds += 1;
        }
        self.last_added = Some(level);
        self.highest = self.highest.max(Some(level));
        self.len += 1;
    }

    /// Moves `walk` down to the first level at which `look` finds something.
    fn descend<T>(&self, walk: &mut Option<Walk>, mut look: impl FnMut(usize) -> Option<T>) -> Option<T> {
        let walk = walk.get_or_insert(Walk { level: PRIORITIES - 1, rewinds: self.rewinds, restores: self.restores });
        if walk.rewinds != self.rewinds {
            *walk = Walk { level: self.highest.unwrap_or(0), rewinds: self.rewinds, ..*walk };
        }
        let found = (0..=walk.level).rev().find_map(|level| look(level).map(|found| (level, found)));
        walk.level = found.as_ref().map_or(PRIORITIES - 1, |(level, _)| *level);
        found.map(|(_, found)| found)
    }

    /// The message that a consumer is offered next.
    pub fn peek(&self, walk: &mut Option<Walk>) -> Option<&Message> {
        walk.take_if(|walk| walk.restores != self.restores);
        self.descend(walk, |level| self.levels[level].front().map(|reference| &*reference.message))
    }

    /// Removes the first message of a priority, and moves on the browsers that stood on it.
    pub fn pop(&mut self, priority: i8, mut each_browser: impl FnMut(&dyn Fn(&mut Bookmarks))) -> Option<Reference> {
        let level = priority as usize;
        let reference = self.levels[level].pop_front()?;
        self.len -= 1;
        if let Some(lowest_empty) = (0..=level).rev().take_while(|&level| self.levels[level].is_empty()).last() {
            self.highest = Some(lowest_empty);
        }
        each_browser(&|bookmarks| {
            let at = &mut bookmarks.0[level].at;
            if *at == Some(reference.id()) {
                *at = self.levels[level].front().map(Reference::id);
            }
        });
        Some(reference)
    }

    /// The message that a browser is shown next.
    pub fn browse(&self, walk: &mut Option<Walk>, bookmarks: &mut Bookmarks) -> Option<Reference> {
        self.descend(walk, |level| {
            let (messages, bookmark) = (&self.levels[level], &mut bookmarks.0[level]);
            let index = bookmark.at.map_or(0, |at| messages.partition_point(|reference| reference.id() < at));
            bookmark.at = Some(messages.get(index)?.id());
            let next = messages.get(index + usize::from(bookmark.at == bookmark.shown))?;
            *bookmark = Bookmark { at: Some(next.id()), shown: Some(next.id()) };
            Some(next.clone())
        })
    }

    /// Whether a browser has anything left to see.
    pub fn has_unbrowsed(&self, bookmarks: &Bookmarks) -> bool {
        self.browse(&mut None, &mut Bookmarks(bookmarks.0)).is_some()
    }
}
