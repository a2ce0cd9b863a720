//! The engine, without Python.

mod properties;
mod rules;
