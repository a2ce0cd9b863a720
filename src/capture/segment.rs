//! From a captured packet to the TCP segment in it.

use std::net::SocketAddr;

use etherparse::{IpNumber, LaxIpSlice, TcpSlice};

use super::link::{self, UnknownLink};
use super::records::Record;

pub(super) struct Segment<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub reset: bool,
    pub payload: &'a [u8],
    /// The snap length cut the payload.
    pub snapped: bool,
}

/// Why a packet gives no segment.
pub(super) enum Skipped {
    NotTcp,
    /// The snap length cut the headers themselves.
    Snapped,
    LinkType,
}

impl<'a> Segment<'a> {
    #[inline]
    pub fn parse(record: &Record<'a>) -> Result<Self, Skipped> {
        let snapped = record.data.len() < record.length;
        let unreadable = || if snapped { Skipped::Snapped } else { Skipped::NotTcp };
        let mut packet = link::ip_packet(record.link, record.data).map_err(|UnknownLink| Skipped::LinkType)?;
        let ip = loop {
            let (ip, _) = LaxIpSlice::from_slice(packet.ok_or(Skipped::NotTcp)?).map_err(|_| unreadable())?;
            match ip.payload() {
                carried if carried.fragmented => return Err(Skipped::NotTcp),
                carried if carried.ip_number == IpNumber::TCP => break ip,
                carried => packet = link::tunnelled(carried.ip_number, carried.payload),
            }
        };
        let carried = ip.payload();
        let tcp = TcpSlice::from_slice(carried.payload).map_err(|_| unreadable())?;
        Ok(Self {
            source: SocketAddr::new(ip.source_addr(), tcp.source_port()),
            destination: SocketAddr::new(ip.destination_addr(), tcp.destination_port()),
            sequence: tcp.sequence_number(),
            acknowledged: tcp.ack().then(|| tcp.acknowledgment_number()),
            syn: tcp.syn(),
            fin: tcp.fin(),
            reset: tcp.rst(),
            payload: if tcp.rst() { &[] } else { tcp.payload() },
            snapped: snapped && carried.incomplete,
        })
    }

    /// The sequence number of the payload's first byte. A SYN takes one of its own.
    pub fn first_byte(&self) -> u32 {
        self.sequence.wrapping_add(self.syn.into())
    }
}
