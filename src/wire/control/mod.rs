//! The packets that set up and keep a connection: pings, topology, queue management.
