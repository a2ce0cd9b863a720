//! The sync layer.
