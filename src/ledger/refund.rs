//! The stock Java client's rule for granting and refunding credit.
