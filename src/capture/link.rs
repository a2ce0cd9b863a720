//! Link layers and tunnels: what lies around the IP packet that holds a segment.

use etherparse::{EtherType, IpNumber};
use pcap_parser::Linktype;

const ETHERNET_IN_TUNNEL: EtherType = EtherType(0x6558);
const ERSPAN_1_OR_2: EtherType = EtherType(0x88be);
const ERSPAN_3: EtherType = EtherType(0x22eb);
/// The standard port, and Linux's own, which Flannel and Cilium use.
const VXLAN_PORTS: [u16; 2] = [4789, 8472];
const GENEVE_PORT: u16 = 6081;

/// A link type that we do not read.
pub(super) struct UnknownLink;

/// The IP packet in a frame, if it holds one.
#[inline]
pub(super) fn ip_packet(link: Linktype, frame: &[u8]) -> Result<Option<&[u8]>, UnknownLink> {
    const OPENBSD_RAW: Linktype = Linktype(14);
    const BSD_RAW: Linktype = Linktype(12);
    Ok(match link {
        Linktype::ETHERNET => ip_in(ETHERNET_IN_TUNNEL, frame),
        Linktype::LINUX_SLL => ip_after_header(frame, 14, 16),
        Linktype::LINUX_SLL2 => ip_after_header(frame, 0, 20),
        // The address family differs between systems; the IP header's own version does not.
        Linktype::NULL | Linktype::LOOP => frame.get(4..),
        Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 | BSD_RAW | OPENBSD_RAW => Some(frame),
        _ => return Err(UnknownLink),
    })
}

/// The IP packet inside the payload of another, if that is a tunnel's.
pub(super) fn tunnelled(protocol: IpNumber, payload: &[u8]) -> Option<&[u8]> {
    match protocol {
        IpNumber::IPV4 | IpNumber::IPV6 => Some(payload),
        IpNumber::GRE => ip_in_gre(payload),
        IpNumber::UDP => {
            let (port, datagram) = (word(payload, 2)?, payload.get(8..)?);
            match port {
                _ if VXLAN_PORTS.contains(&port) => ip_in(ETHERNET_IN_TUNNEL, datagram.get(8..)?),
                // The first byte counts the options, in words of four bytes.
                GENEVE_PORT => ip_after_header(datagram, 2, 8 + 4 * usize::from(datagram.first()? & 0x3f)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn ip_in_gre(packet: &[u8]) -> Option<&[u8]> {
    const CHECKSUM: u16 = 0x8000;
    const KEY: u16 = 0x2000;
    const SEQUENCE: u16 = 0x1000;
    let (flags, carried) = (word(packet, 0)?, EtherType(word(packet, 2)?));
    let rest = packet.get(4 + 4 * (flags & (CHECKSUM | KEY | SEQUENCE)).count_ones() as usize..)?;
    let erspan_size = match carried {
        // Type I has neither a sequence number nor a header of its own.
        ERSPAN_1_OR_2 if flags & SEQUENCE == 0 => 0,
        ERSPAN_1_OR_2 => 8,
        // The header's last bit says that a subheader follows.
        ERSPAN_3 => 12 + 8 * usize::from(rest.get(11)? & 1),
        _ => return ip_in(carried, rest),
    };
    ip_in(ETHERNET_IN_TUNNEL, rest.get(erspan_size..)?)
}

#[inline]
fn ip_after_header(bytes: &[u8], type_offset: usize, header_size: usize) -> Option<&[u8]> {
    ip_in(EtherType(word(bytes, type_offset)?), bytes.get(header_size..)?)
}

#[inline]
fn ip_in(mut carried: EtherType, mut bytes: &[u8]) -> Option<&[u8]> {
    loop {
        let header_size = match carried {
            EtherType::IPV4 | EtherType::IPV6 => return Some(bytes),
            ETHERNET_IN_TUNNEL => 14,
            EtherType::VLAN_TAGGED_FRAME | EtherType::PROVIDER_BRIDGING | EtherType::VLAN_DOUBLE_TAGGED_FRAME => 4,
            _ => return None,
        };
        (carried, bytes) = (EtherType(word(bytes, header_size - 2)?), bytes.get(header_size..)?);
    }
}

#[inline]
fn word(bytes: &[u8], offset: usize) -> Option<u16> {
    bytes.get(offset..)?.first_chunk().copied().map(u16::from_be_bytes)
}

/// A link type that we do not read, as `tcpdump -L` calls it, with its number.
pub(super) fn name(link: Linktype) -> String {
    let name = match link.0 {
        6 => "IEEE802, Token Ring",
        8 => "SLIP",
        9 => "PPP",
        10 => "FDDI",
        50 => "PPP_SERIAL",
        51 => "PPP_ETHER, PPPoE",
        104 => "C_HDLC, Cisco HDLC",
        105 => "IEEE802_11, Wi-Fi",
        107 => "FRELAY, Frame Relay",
        109 => "ENC, IPsec",
        117 => "PFLOG",
        119 => "PRISM_HEADER, Wi-Fi",
        127 => "IEEE802_11_RADIO, Wi-Fi with radiotap",
        147..=162 => "USER, for private use",
        163 => "IEEE802_11_RADIO_AVS, Wi-Fi",
        178 => "JUNIPER_ETHER",
        187 | 201 => "BLUETOOTH_HCI_H4",
        189 | 220 => "USB_LINUX",
        192 => "PPI",
        197 => "ERF",
        226 => "IPNET, Solaris",
        227 => "CAN_SOCKETCAN",
        231 => "DBUS",
        239 => "NFLOG",
        242 => "IPOIB, IP over InfiniBand",
        247 => "INFINIBAND",
        249 => "USBPCAP",
        252 => "WIRESHARK_UPPER_PDU",
        253 => "NETLINK",
        258 => "PKTAP, macOS",
        271 => "VSOCK",
        290 => "ETW, Windows event tracing",
        number => return format!("number {number}"),
    };
    format!("{name} ({})", link.0)
}
