//! The ledger layer.
