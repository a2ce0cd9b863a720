//! The net layer.
