//! The rarer forms of a capture file give the report of the plain one.

use artemis_flow::audit::{Report, Severity};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::pcap::*;

fn leak() -> (Vec<Segment>, Report) {
    // Every resolution below can hold a 64th of a second exactly.
    let mut segments = recording("expired-large-2.11.0");
    segments.iter_mut().for_each(|segment| segment.micros -= segment.micros % 15_625);
    let report = audit(&segments).unwrap();
    assert_eq!(codes(&report, Severity::Error), ["credit-leak"]);
    (segments, report)
}

struct Writer {
    big_endian: bool,
    file: Vec<u8>,
}

impl Writer {
    /// Numbers, each with its size in bytes.
    fn numbers(&self, numbers: &[(u64, usize)]) -> Vec<u8> {
        let bytes = |&(number, size): &(u64, usize)| match self.big_endian {
            true => number.to_be_bytes()[8 - size..].to_vec(),
            false => number.to_le_bytes()[..size].to_vec(),
        };
        numbers.iter().flat_map(bytes).collect()
    }

    fn block(&mut self, kind: u64, fields: &[(u64, usize)], data: &[u8]) {
        let mut body = [&self.numbers(fields), data].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        let length = (body.len() as u64 + 12, 4);
        self.file.extend([self.numbers(&[(kind, 4), length]), body, self.numbers(&[length])].concat());
    }

    /// A section whose first interface is Wi-Fi, and whose second is Ethernet with this resolution and offset.
    fn pcapng(big_endian: bool, resolution: u64, offset: u64) -> Self {
        let mut writer = Self { big_endian, file: Vec::new() };
        writer.block(0x0a0d_0d0a, &[(0x1a2b_3c4d, 4), (1, 2), (0, 2), (u64::MAX, 8)], &[]);
        writer.block(1, &[(105, 2), (0, 6)], &[]);
        let options = [(9, 2), (1, 2), (resolution, 1), (0, 3), (14, 2), (8, 2), (offset, 8), (0, 4)];
        writer.block(1, &[&[(1, 2), (0, 6)][..], &options].concat(), &[]);
        writer
    }

    fn packet(&mut self, obsolete: bool, interface: u64, ticks: u64, packet: &[u8]) {
        let (kind, first) = if obsolete { (2, vec![(interface, 2), (7, 2)]) } else { (6, vec![(interface, 4)]) };
        let length = (packet.len() as u64, 4);
        self.block(kind, &[first, vec![(ticks >> 32, 4), (ticks, 4), length, length]].concat(), packet);
    }
}

#[test]
fn pcapng_with_any_byte_order_resolution_offset_and_packet_block() {
    let (segments, clean) = leak();
    for (big_endian, obsolete) in [(false, false), (false, true), (true, false), (true, true)] {
        for (resolution, per_second) in [(6, 1_000_000), (9, 1_000_000_000), (0x80 | 20, 1 << 20), (0x80 | 30, 1 << 30)]
        {
            for offset in [0, 1_700_000_000] {
                let mut writer = Writer::pcapng(big_endian, resolution, offset);
                for segment in &segments {
                    let ticks = (segment.micros / 15_625 - offset * 64) * (per_second / 64);
                    writer.packet(obsolete, 1, ticks, &PLAIN.packet(segment));
                }
                assert_eq!(audit_file(&writer.file).unwrap(), clean, "{big_endian} {obsolete} {resolution} {offset}");
            }
        }
    }
}

#[test]
fn custom_blocks_count_as_frames_and_another_link_is_named() {
    let (segments, clean) = leak();
    for big_endian in [false, true] {
        let mut writer = Writer::pcapng(big_endian, 6, 0);
        writer.block(0xbad, &[(32473, 4)], b"copy me");
        writer.block(0x4000_0bad, &[(32473, 4)], b"do not");
        // Name resolution is no frame.
        writer.block(4, &[(0, 4)], &[]);
        segments.iter().for_each(|segment| writer.packet(false, 1, segment.micros, &PLAIN.packet(segment)));
        let report = audit_file(&writer.file).unwrap();
        assert_eq!(report.findings[0].packet, clean.findings[0].packet.map(|number| number + 2));
        writer.packet(false, 0, 0, &[0; 30]);
        assert!(audit_file(&writer.file).unwrap().to_string().contains("link type IEEE802_11"));
    }
}

#[test]
fn modified_pcap() {
    let (segments, clean) = leak();
    for big_endian in [false, true] {
        let writer = Writer { big_endian, file: Vec::new() };
        let mut file = writer.numbers(&[(0xa1b2_cd34, 4), (2, 2), (4, 2), (0, 8), (1 << 18, 4), (1, 4)]);
        for segment in &segments {
            let (packet, micros) = (PLAIN.packet(segment), segment.micros);
            let length = (packet.len() as u64, 4);
            file.extend(writer.numbers(&[(micros / 1_000_000, 4), (micros % 1_000_000, 4), length, length, (3, 8)]));
            file.extend(packet);
        }
        assert_eq!(audit_file(&file).unwrap(), clean);
    }
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

#[test]
fn zstd_in_one_frame_or_many() {
    let (segments, clean) = leak();
    let file = PLAIN.write(&segments);
    assert_eq!(audit_file(&zstd(&file)).unwrap(), clean);
    let skipped = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, 1, 2, 3, 4];
    let frames: Vec<u8> = file.chunks(9999).flat_map(|part| [skipped.to_vec(), zstd(part)].concat()).collect();
    assert_eq!(audit_file(&frames).unwrap(), clean);
}

#[test]
fn zstd_that_is_cut_off_is_audited_up_to_there_and_damage_is_named() {
    let mut file = zstd(&PLAIN.write(&recording("window-zero-polling-2.56.0")));
    for end in [file.len() / 2, file.len() - 10, file.len() - 2] {
        let report = audit_file(&file[..end]).unwrap();
        assert!(report.consumers.len() == 1 && codes(&report, Severity::Warning).contains(&"cut-off"), "{end}");
    }
    *file.last_mut().unwrap() ^= 1;
    assert!(audit_file(&file).unwrap_err().to_string().contains("zstd compression is damaged"));
}
