//! Artemis's filter language: a selector's text to a test on a message (`FilterImpl`).
//!
//! It follows Artemis where that departs from JMS and SQL. For one, `a = b` holds when both are missing.

mod error;
mod expression;
mod field;
mod grammar;
mod like;
mod operand;
mod token;

use std::fmt;
use std::sync::Arc;

pub use error::Error;
pub use field::group_id;

use crate::wire::{Message, SimpleString};

/// In UTF-16 units.
pub const MAX_LENGTH: usize = 100_000;
/// How many parentheses, signs and `NOT`s may enclose one value.
pub const MAX_NESTING: usize = 100;

/// Cheap to clone, and equal to another of the same text.
#[derive(Clone)]
pub struct Selector(Arc<(SimpleString, expression::Expression)>);

impl Selector {
    /// The empty text is no selector at all. A text of spaces is invalid, as on the broker.
    pub fn parse(text: &SimpleString) -> Result<Option<Self>, Error> {
        match text.as_utf16le().len() / 2 {
            0 => Ok(None),
            length if length > MAX_LENGTH => Err(Error::TooLong(length)),
            _ => Ok(Some(Self(Arc::new((text.detached(), grammar::parse(&text.to_string())?))))),
        }
    }

    pub fn text(&self) -> &SimpleString {
        &self.0.0
    }

    pub fn matches(&self, message: &Message) -> bool {
        self.0.1.matches(message)
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Selector {}

impl fmt::Debug for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(out)
    }
}
