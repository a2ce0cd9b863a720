//! Takes the recorded captures apart, and writes them again in other forms.

use std::io::{Cursor, Write};

use artemis_flow::audit::{Options, Report, Severity};
use artemis_flow::capture::{self, CaptureError, Source};
use serde::Deserialize;

pub const FIN: u8 = 1;
pub const SYN: u8 = 2;
const ETHERNET_SIZE: usize = 14;
const IPV4_SIZE: usize = 20;

/// A TCP segment on loopback.
#[derive(Clone)]
pub struct Segment {
    pub micros: u64,
    pub ports: (u16, u16),
    pub sequence: u32,
    pub acknowledged: u32,
    pub flags: u8,
    pub payload: Vec<u8>,
}

#[derive(Deserialize)]
pub struct Expected {
    pub balances: Option<Vec<Option<i32>>>,
    pub errors: Vec<String>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

pub struct Recording {
    pub name: String,
    pub bytes: Vec<u8>,
    pub segments: Vec<Segment>,
    pub expected: Expected,
}

pub fn data(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn recordings() -> Vec<Recording> {
    let expected: std::collections::BTreeMap<String, Expected> =
        serde_json::from_slice(&data("captures/expected.json")).unwrap();
    let load = |(name, expected)| {
        let bytes = data(&format!("captures/{name}"));
        Recording { name, segments: segments(&bytes), bytes, expected }
    };
    expected.into_iter().map(load).collect()
}

pub fn recording(name: &str) -> Vec<Segment> {
    segments(&data(&format!("captures/{name}.pcap")))
}

pub fn segments(file: &[u8]) -> Vec<Segment> {
    let (mut rest, mut segments) = (&file[24..], Vec::new());
    while !rest.is_empty() {
        let (after, record) = pcap_parser::parse_pcap_frame(rest).unwrap();
        let tcp = etherparse::TcpSlice::from_slice(&record.data[ETHERNET_SIZE + IPV4_SIZE..]).unwrap();
        segments.push(Segment {
            micros: u64::from(record.ts_sec) * 1_000_000 + u64::from(record.ts_usec),
            ports: (tcp.source_port(), tcp.destination_port()),
            sequence: tcp.sequence_number(),
            acknowledged: tcp.acknowledgment_number(),
            flags: tcp.slice()[13],
            payload: tcp.payload().to_vec(),
        });
        rest = after;
    }
    segments
}

#[derive(Clone, Copy, Debug)]
pub enum Link {
    Ethernet,
    Vlan,
    Cooked,
    Cooked2,
    BsdLoopback,
    Raw,
}

#[derive(Clone, Copy, Debug)]
pub enum Container {
    Pcap,
    PcapNanoBigEndian,
    PcapNg,
}

#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub container: Container,
    pub link: Link,
    pub ipv6: bool,
    pub snap_length: usize,
}

pub const PLAIN: Form = Form { container: Container::Pcap, link: Link::Ethernet, ipv6: false, snap_length: 1 << 18 };

impl Form {
    pub fn packet(self, segment: &Segment) -> Vec<u8> {
        let ether_type: &[u8] = if self.ipv6 { &[0x86, 0xdd] } else { &[8, 0] };
        let link = match self.link {
            Link::Ethernet => [&[0; 12], ether_type].concat(),
            Link::Vlan => [&[0; 12][..], &[0x88, 0xa8, 0, 1, 0x81, 0, 0, 7], ether_type].concat(),
            Link::Cooked => [&[0; 14], ether_type].concat(),
            Link::Cooked2 => [ether_type, &[0; 18]].concat(),
            Link::BsdLoopback => vec![if self.ipv6 { 30 } else { 2 }, 0, 0, 0],
            Link::Raw => vec![],
        };
        let tcp = [
            &segment.ports.0.to_be_bytes()[..],
            &segment.ports.1.to_be_bytes(),
            &segment.sequence.to_be_bytes(),
            &segment.acknowledged.to_be_bytes(),
            &[0x50, segment.flags, 0xff, 0xff, 0, 0, 0, 0],
            &segment.payload,
        ]
        .concat();
        // As with segmentation offload, a length that does not fit is 0.
        let length = |header: usize| u16::try_from(header + tcp.len()).unwrap_or(0).to_be_bytes();
        let ip = match self.ipv6 {
            true => [&[0x60, 0, 0, 0][..], &length(0), &[6, 64], &1_u128.to_be_bytes(), &1_u128.to_be_bytes()].concat(),
            false => {
                [&[0x45, 0][..], &length(IPV4_SIZE), &[0, 0, 0, 0, 64, 6, 0, 0, 127, 0, 0, 1, 127, 0, 0, 1]].concat()
            }
        };
        [link, ip, tcp].concat()
    }

    pub fn write(self, segments: &[Segment]) -> Vec<u8> {
        let link_type = match self.link {
            Link::Ethernet | Link::Vlan => 1,
            Link::Cooked => 113,
            Link::Cooked2 => 276,
            Link::BsdLoopback => 0,
            Link::Raw => 101,
        };
        let little = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        let big = |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
        let snap = self.snap_length as u32;
        let mut file = match self.container {
            Container::Pcap => little(&[0xa1b2_c3d4, 0x4_0002, 0, 0, snap, link_type]),
            Container::PcapNanoBigEndian => big(&[0xa1b2_3c4d, 0x2_0004, 0, 0, snap, link_type]),
            // A section, and an interface with nanosecond times.
            Container::PcapNg => {
                little(&[0x0a0d_0d0a, 28, 0x1a2b_3c4d, 1, !0, !0, 28, 1, 32, link_type, snap, 0x1_0009, 9, 0, 32])
            }
        };
        for segment in segments {
            let mut packet = self.packet(segment);
            let length = packet.len() as u32;
            packet.truncate(self.snap_length);
            let captured = packet.len() as u32;
            let (seconds, micros) = ((segment.micros / 1_000_000) as u32, (segment.micros % 1_000_000) as u32);
            let (nanos, block_size) = (segment.micros * 1000, 32 + captured.next_multiple_of(4));
            file.extend(match self.container {
                Container::Pcap => little(&[seconds, micros, captured, length]),
                Container::PcapNanoBigEndian => big(&[seconds, micros * 1000, captured, length]),
                Container::PcapNg => little(&[6, block_size, 0, (nanos >> 32) as u32, nanos as u32, captured, length]),
            });
            file.extend_from_slice(&packet);
            if let Container::PcapNg = self.container {
                file.resize(file.len().next_multiple_of(4), 0);
                file.extend(little(&[block_size]));
            }
        }
        file
    }
}

/// The same traffic in segments of at most `size` bytes.
pub fn split(segments: &[Segment], size: usize) -> Vec<Segment> {
    let mut pieces = Vec::new();
    for segment in segments {
        if segment.payload.is_empty() || segment.flags & FIN != 0 {
            pieces.push(segment.clone());
            continue;
        }
        let empty = Segment { payload: Vec::new(), ..segment.clone() };
        for (offset, payload) in (0..).step_by(size).zip(segment.payload.chunks(size)) {
            pieces.push(Segment {
                sequence: segment.sequence.wrapping_add(offset),
                payload: payload.to_vec(),
                ..empty
            });
        }
    }
    pieces
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn source(bytes: &[u8]) -> Vec<Source> {
    vec![Source::Stream { name: "the file".into(), reader: Box::new(Cursor::new(bytes.to_vec())) }]
}

pub fn audit_file(bytes: &[u8]) -> Result<Report, CaptureError> {
    capture::audit(source(bytes), Options::default(), &|_| Ok(()))
}

pub fn audit(segments: &[Segment]) -> Result<Report, CaptureError> {
    audit_file(&PLAIN.write(segments))
}

pub fn codes(report: &Report, severity: Severity) -> Vec<&'static str> {
    let findings = report.findings.iter().filter(|finding| finding.severity == severity);
    findings.map(|finding| finding.code).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

pub fn open_balances(report: &Report) -> Vec<Option<i32>> {
    report.consumers.iter().filter(|consumer| consumer.open).map(|consumer| consumer.balance).collect()
}
