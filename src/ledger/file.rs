//! A trace as a versioned JSON Lines file.
