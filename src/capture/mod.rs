//! The capture layer.
