//! Why a text is refused as a selector.

use super::MAX_LENGTH;

/// How many characters an error quotes.
const EXCERPT_LENGTH: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// `position` counts characters from 1, and `excerpt` starts there.
    #[error("AMQ229020: invalid selector at position {position} ({}): {problem}", quote(.excerpt))]
    Invalid { position: usize, excerpt: String, problem: String },
    #[error("AMQ229020: the selector has {0} characters, and the limit is {MAX_LENGTH}")]
    TooLong(usize),
    #[error("XPath in selectors")]
    XPath,
}

impl Error {
    /// `offset` is in bytes.
    pub(super) fn invalid(text: &str, offset: usize, problem: impl Into<String>) -> Self {
        let (before, after) = text.split_at(offset);
        let excerpt = after.chars().take(EXCERPT_LENGTH).collect();
        Self::Invalid { position: before.chars().count() + 1, excerpt, problem: problem.into() }
    }
}

fn quote(excerpt: &str) -> String {
    if excerpt.is_empty() { "its end".into() } else { format!("{excerpt:?}") }
}
