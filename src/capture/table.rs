//! Sorts the packets of a capture into connections.

use std::net::SocketAddr;

use rustc_hash::FxHashMap;

use super::CaptureError;
use super::connection::{Connection, Protocol};
use super::foreign::Foreign;
use super::reassembly::{End, Piece, Reassembly, Stamp};
use super::records::Record;
use super::segment::{Segment, Skipped};
use super::traffic::{Traffic, TrafficSink};
use crate::audit::ConnectionId;
use crate::ledger::Flaw;

/// Past this many, the longest quiet half of the connections that are closed or not Core is forgotten.
const MAX_SPARE_CONNECTIONS: usize = 16_384;
/// The most that all connections together hold in segments out of order and in frames that have partly arrived.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
const BROKER_PORTS: [u16; 2] = [61616, 61617];

/// The two ends, the lesser first.
type Ends = [SocketAddr; 2];

struct Tracked {
    reassembly: Reassembly,
    connection: Connection,
    /// Each side's first sequence number, where its SYN was seen.
    syn: [Option<u32>; 2],
    last_packet: u64,
    /// The first packet that the snap length cut.
    snapped: Option<Box<CaptureError>>,
}

impl Tracked {
    fn buffered_bytes(&self) -> usize {
        self.reassembly.held_bytes() + self.connection.buffered_bytes()
    }

    fn flush(&mut self, sink: &mut impl TrafficSink) {
        self.reassembly.flush(&mut |side, output| self.connection.take(side, output, sink));
    }

    /// Whether this segment belongs to a later connection between the same two ports.
    fn is_replaced_by(&self, side: usize, segment: &Segment) -> bool {
        if segment.syn {
            // A SYN that was captured after the segments that follow it still lies just before them.
            return self.syn[side]
                .map_or(!self.reassembly.may_start_at(side, segment.sequence.wrapping_add(1)), |first| {
                    first != segment.sequence
                });
        }
        self.connection.closed && !segment.payload.is_empty() && !self.reassembly.is_near(side, segment.sequence)
    }
}

/// What the capture held, for the message where that was not Core.
#[derive(Default)]
struct Census {
    core_connections: u64,
    other_connections: u64,
    foreign: Vec<Foreign>,
    /// TLS is everywhere, and is worth a word beside Core only on one of Artemis's usual ports.
    tls_to_broker: bool,
    snapped: Option<Box<CaptureError>>,
    unsupported_link: Option<String>,
}

pub(super) struct ConnectionTable<'a, S> {
    sink: &'a mut S,
    tracked: FxHashMap<Ends, Box<Tracked>>,
    last_id: ConnectionId,
    sweep_at: usize,
    buffered_bytes: usize,
    /// The number of the last packet, and the latest time of any.
    latest: Stamp,
    census: Census,
}

impl<'a, S: TrafficSink> ConnectionTable<'a, S> {
    pub fn new(sink: &'a mut S) -> Self {
        let (tracked, latest, census) = Default::default();
        Self { sink, tracked, last_id: 0, sweep_at: MAX_SPARE_CONNECTIONS, buffered_bytes: 0, latest, census }
    }

    pub fn notice(&mut self, flaw: Flaw, text: String) {
        self.sink.take(self.latest, Traffic::Notice { flaw, text });
    }

    #[inline]
    pub fn push(&mut self, record: &Record) -> Result<(), CaptureError> {
        let stamp = Stamp { time: record.time, number: self.latest.number + 1 };
        self.latest = Stamp { time: record.time.max(self.latest.time), ..stamp };
        let snapped = || {
            Box::new(CaptureError::SnapLength {
                packet: stamp.number,
                captured: record.data.len(),
                length: record.length,
            })
        };
        let segment = match Segment::parse(record) {
            Ok(segment) => segment,
            Err(skipped) => {
                match skipped {
                    Skipped::NotTcp => {}
                    Skipped::Snapped => _ = self.census.snapped.get_or_insert_with(snapped),
                    Skipped::LinkType => {
                        _ = self.census.unsupported_link.get_or_insert_with(|| record.link.to_string())
                    }
                }
                return Ok(());
            }
        };

        let side = usize::from(segment.source > segment.destination);
        let ends =
            if side == 0 { [segment.source, segment.destination] } else { [segment.destination, segment.source] };
        let tracked = match self.tracked.get_mut(&ends) {
            Some(tracked) if !tracked.is_replaced_by(side, &segment) => tracked,
            _ => {
                self.make_room(ends)?;
                self.last_id += 1;
                let connection = Connection::new(self.last_id, ends, segment.syn, stamp);
                let (reassembly, syn) = Default::default();
                let fresh = Tracked { reassembly, connection, syn, last_packet: 0, snapped: None };
                self.tracked.entry(ends).or_insert(Box::new(fresh))
            }
        };
        tracked.last_packet = stamp.number;
        if segment.syn {
            tracked.syn[side] = Some(segment.sequence);
        }
        if segment.snapped {
            tracked.snapped.get_or_insert_with(snapped);
        }

        let piece = Piece {
            stamp,
            sequence: segment.sequence.wrapping_add(segment.syn.into()),
            acknowledged: segment.acknowledged,
            payload: segment.payload,
            end: if segment.reset { Some(End::Reset) } else { segment.fin.then_some(End::Fin) },
        };
        self.buffered_bytes -= tracked.buffered_bytes();
        tracked.reassembly.push(side, piece, &mut |side, output| tracked.connection.take(side, output, self.sink));
        self.buffered_bytes += tracked.buffered_bytes();

        if let Some(error) = tracked.snapped.take_if(|_| tracked.connection.protocol == Protocol::Core) {
            return Err(*error);
        }
        if self.buffered_bytes > MAX_BUFFERED_BYTES {
            for tracked in self.tracked.values_mut() {
                tracked.flush(self.sink);
                tracked.connection.drop_buffers(self.sink);
            }
            self.buffered_bytes = 0;
        }
        Ok(())
    }

    /// Ends the capture, and gives its last packet.
    pub fn finish(mut self) -> Result<Stamp, CaptureError> {
        let mut remaining: Vec<_> = self.tracked.drain().map(|(_, tracked)| tracked).collect();
        remaining.sort_unstable_by_key(|tracked| tracked.last_packet);
        for tracked in remaining {
            self.retire(tracked, Connection::finish)?;
        }
        let census = std::mem::take(&mut self.census);
        if census.core_connections > 0 {
            for protocol in census.foreign.iter().filter(|protocol| **protocol != Foreign::Tls || census.tls_to_broker)
            {
                self.notice(Flaw::OtherProtocol, format!("the capture also holds {}", protocol.name()));
            }
            return Ok(self.latest);
        }
        Err(match census {
            _ if self.latest.number == 0 => CaptureError::NoPackets,
            Census { snapped: Some(error), .. } => *error,
            Census { foreign, .. } if !foreign.is_empty() => CaptureError::Foreign(foreign),
            Census { unsupported_link: Some(name), .. } => CaptureError::LinkType(name),
            _ => CaptureError::NoCore { packets: self.latest.number, connections: census.other_connections },
        })
    }

    /// Ends the connection that had these ends before, and keeps the table small.
    #[cold]
    fn make_room(&mut self, ends: Ends) -> Result<(), CaptureError> {
        let mut leaving = vec![ends];
        if self.tracked.len() >= self.sweep_at {
            let is_spare =
                |tracked: &Tracked| tracked.connection.closed || tracked.connection.protocol != Protocol::Core;
            let spare = self.tracked.iter().filter(|(_, tracked)| is_spare(tracked));
            let mut spare: Vec<_> = spare.map(|(ends, tracked)| (tracked.last_packet, *ends)).collect();
            spare.sort_unstable();
            self.sweep_at = self.tracked.len() - spare.len() + MAX_SPARE_CONNECTIONS;
            leaving.extend(spare.iter().rev().skip(MAX_SPARE_CONNECTIONS / 2).map(|(_, ends)| *ends));
        }
        for ends in leaving {
            if let Some(tracked) = self.tracked.remove(&ends) {
                self.retire(tracked, Connection::close)?;
            }
        }
        Ok(())
    }

    fn retire(&mut self, mut tracked: Box<Tracked>, end: fn(&mut Connection, &mut S)) -> Result<(), CaptureError> {
        self.buffered_bytes -= tracked.buffered_bytes();
        tracked.flush(self.sink);
        end(&mut tracked.connection, self.sink);
        let (connection, census) = (&tracked.connection, &mut self.census);
        if connection.protocol == Protocol::Core {
            census.core_connections += 1;
            return tracked.snapped.map_or(Ok(()), |error| Err(*error));
        }
        census.other_connections += u64::from(connection.has_data());
        census.foreign.extend(connection.resembles.filter(|protocol| !census.foreign.contains(protocol)));
        census.tls_to_broker |= connection.resembles == Some(Foreign::Tls)
            && connection.ends.iter().any(|end| BROKER_PORTS.contains(&end.port()));
        census.snapped = census.snapped.take().or(tracked.snapped.filter(|_| connection.resembles.is_none()));
        Ok(())
    }
}
