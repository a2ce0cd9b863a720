//! From a captured packet to the TCP segment in it.

use std::net::SocketAddr;

use etherparse::{EtherType, IpNumber, LaxIpSlice, TcpSlice};
use pcap_parser::Linktype;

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
        let (ip, _) = LaxIpSlice::from_slice(ip_packet(record.link, record.data)?).map_err(|_| unreadable())?;
        let carried = ip.payload();
        if carried.ip_number != IpNumber::TCP || carried.fragmented {
            return Err(Skipped::NotTcp);
        }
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
}

/// Strips the link layer.
fn ip_packet(link: Linktype, data: &[u8]) -> Result<&[u8], Skipped> {
    const OPENBSD_RAW: Linktype = Linktype(14);
    const BSD_RAW: Linktype = Linktype(12);
    const VLAN_TAG_SIZE: usize = 4;
    let (mut type_offset, mut header_size) = match link {
        Linktype::ETHERNET => (12, 14),
        Linktype::LINUX_SLL => (14, 16),
        Linktype::LINUX_SLL2 => (0, 20),
        // The address family differs between systems; the IP header's own version does not.
        Linktype::NULL | Linktype::LOOP => return data.get(4..).ok_or(Skipped::NotTcp),
        Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 | BSD_RAW | OPENBSD_RAW => return Ok(data),
        _ => return Err(Skipped::LinkType),
    };
    while let Some(rest) = data.get(header_size..) {
        match EtherType(u16::from_be_bytes([data[type_offset], data[type_offset + 1]])) {
            EtherType::IPV4 | EtherType::IPV6 => return Ok(rest),
            EtherType::VLAN_TAGGED_FRAME | EtherType::PROVIDER_BRIDGING | EtherType::VLAN_DOUBLE_TAGGED_FRAME => {
                type_offset = header_size + 2;
                header_size += VLAN_TAG_SIZE;
            }
            _ => break,
        }
    }
    Err(Skipped::NotTcp)
}
