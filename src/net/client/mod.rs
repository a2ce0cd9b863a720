//! `connect`: a session on a real broker, under manual credit.
