//! The audit, on real captures rewritten in the ways that people make them, and on scripted traffic.

mod damaged;
mod pcap;
mod recorded;
mod rules;
mod script;
mod trace_file;
