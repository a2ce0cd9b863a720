//! Captures from clusters give the report of the clean one: in tunnels, through NAT, and merged from both ends.

use artemis_flow::audit::{Report, Severity};

use crate::pcap::*;

const SECOND: u64 = 1_000_000;
const RAW: Form = Form { link: Link::Raw, ..PLAIN };

/// A time in microseconds, and an IP packet.
type Packets = Vec<(u64, Vec<u8>)>;

fn packets(segments: &[Segment]) -> Packets {
    segments.iter().map(|segment| (segment.micros, RAW.packet(segment))).collect()
}

/// The report without its packet numbers, which copies change.
fn report(packets: &Packets) -> Report {
    let mut file = RAW.write(&[]);
    for (micros, packet) in packets {
        let header = [micros / SECOND, micros % SECOND, packet.len() as u64, packet.len() as u64];
        file.extend(header.iter().flat_map(|word| (*word as u32).to_le_bytes()).chain(packet.iter().copied()));
    }
    let mut report = audit_file(&file).unwrap();
    report.findings.iter_mut().for_each(|finding| finding.packet = None);
    report
}

fn assert_all_unchanged(change: &str, rewrite: impl Fn(&[Segment]) -> Packets) {
    for Recording { name, segments, .. } in recordings() {
        let (found, clean) = (report(&rewrite(&segments)), report(&packets(&segments)));
        assert!(found == clean, "{name} {change}\n{found}\n\nin place of\n{clean}");
    }
}

fn ipv4(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let length = u16::try_from(20 + payload.len()).unwrap_or(0).to_be_bytes();
    [&[0x45, 0][..], &length, &[0, 0, 0, 0, 64, protocol, 0, 0, 10, 0, 0, 1, 10, 0, 0, 2], payload].concat()
}

fn udp(port: u16, header: &[u8], inner: &[u8]) -> Vec<u8> {
    ipv4(17, &[&[0xc0, 1][..], &port.to_be_bytes(), &[0; 4], header, inner].concat())
}

fn gre(header: &[u8], inner: &[u8]) -> Vec<u8> {
    ipv4(47, &[header, inner].concat())
}

fn ethernet(ip: &[u8]) -> Vec<u8> {
    [&[2; 12][..], &[8, 0], ip].concat()
}

fn vxlan(ip: &[u8]) -> Vec<u8> {
    udp(8472, &[8, 0, 0, 0, 0, 0, 1, 0], &ethernet(ip))
}

#[test]
fn in_every_tunnel() {
    type Wrap = fn(&[u8]) -> Vec<u8>;
    let tunnels: [(&str, Wrap); 13] = [
        ("VXLAN on 8472", vxlan),
        ("VXLAN on 4789", |ip| udp(4789, &[8, 0, 0, 0, 0, 0, 1, 0], &ethernet(ip))),
        ("Geneve with an option", |ip| {
            udp(6081, &[2, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 2, 0x80, 1, 0, 0, 0, 7], &ethernet(ip))
        }),
        ("Geneve without Ethernet", |ip| udp(6081, &[0, 0, 8, 0, 0, 0, 1, 0], ip)),
        ("GRE", |ip| gre(&[0, 0, 8, 0], ip)),
        ("GRE with every field", |ip| gre(&[0xb0, 0, 0x65, 0x58, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 1], &ethernet(ip))),
        ("ERSPAN I", |ip| gre(&[0, 0, 0x88, 0xbe], &ethernet(ip))),
        ("ERSPAN II", |ip| gre(&[0x10, 0, 0x88, 0xbe, 0, 0, 0, 1, 0x10, 0, 0, 1, 0, 0, 0, 0], &ethernet(ip))),
        ("ERSPAN III", |ip| gre(&[&[0x10, 0, 0x22, 0xeb, 0, 0, 0, 1, 0x20][..], &[0; 11]].concat(), &ethernet(ip))),
        ("ERSPAN III with a subheader", |ip| {
            gre(&[&[0, 0, 0x22, 0xeb, 0x20][..], &[0; 10], &[1], &[0; 8]].concat(), &ethernet(ip))
        }),
        ("IP in IP", |ip| ipv4(4, ip)),
        ("IP in IPv6", |ip| [&[0x60, 0, 0, 0][..], &(ip.len() as u16).to_be_bytes(), &[4, 64], &[1; 32], ip].concat()),
        ("VXLAN in ERSPAN", |ip| gre(&[0, 0, 0x88, 0xbe], &ethernet(&vxlan(ip)))),
    ];
    for (name, wrap) in tunnels {
        assert_all_unchanged(name, |segments| packets(segments).iter().map(|(time, ip)| (*time, wrap(ip))).collect());
    }
}

/// A segment with its broker at a container's address, and with `masquerade` its client at the bridge's.
fn translated(segment: &Segment, broker: u16, masquerade: bool) -> Vec<u8> {
    let end = |port: u16| match port == broker {
        true => ([172, 17, 0, 2], if masquerade { 5445 } else { port }),
        false if masquerade => ([172, 17, 0, 1], port ^ 0x1111),
        false => ([127, 0, 0, 1], port),
    };
    let (from, to) = (end(segment.ports.0), end(segment.ports.1));
    let mut packet = RAW.packet(&Segment { ports: (from.1, to.1), ..segment.clone() });
    packet[12..20].copy_from_slice(&[from.0, to.0].concat());
    packet
}

/// As `-i any` sees it: what goes to the broker before NAT and then after, and what comes back the other way round.
fn through_nat(segments: &[Segment], broker: u16, masquerade: bool) -> Packets {
    let both = |segment: &Segment| {
        let mut copies = [RAW.packet(segment), translated(segment, broker, masquerade)];
        copies.rotate_left(usize::from(segment.ports.0 == broker));
        (segment.micros..).zip(copies)
    };
    segments.iter().flat_map(both).collect()
}

#[test]
fn before_and_after_nat() {
    for masquerade in [false, true] {
        for Recording { name, segments, .. } in recordings() {
            let mut doubled = through_nat(&segments, segments[0].ports.1, masquerade);
            doubled.chunks_mut(2).for_each(|pair| pair[1].0 = pair[0].0);
            assert_eq!(report(&doubled), report(&packets(&segments)), "{name}");
        }
    }
}

#[test]
fn through_nat_from_the_middle_even_between_two_copies() {
    let segments = recording("window-one-2.56.0");
    let figures = |report: Report| report.consumers.iter().map(|one| (one.charged, one.refunded)).collect::<Vec<_>>();
    for masquerade in [false, true] {
        let doubled = through_nat(&segments, segments[0].ports.1, masquerade);
        for start in doubled.len() / 2..doubled.len() / 2 + 24 {
            let clean = report(&packets(&segments[start / 2..]));
            assert_eq!(figures(report(&doubled[start..].to_vec())), figures(clean), "from {start}");
        }
    }
}

#[test]
fn clients_on_two_hosts_with_the_same_ports_stay_apart() {
    let segments = recording("small-window-2.56.0");
    let elsewhere = |segment: &Segment| {
        let (sequence, acknowledged) = (segment.sequence ^ 1 << 30, segment.acknowledged ^ 1 << 30);
        let other = Segment { sequence, acknowledged, ..segment.clone() };
        (segment.micros, translated(&other, segments[0].ports.1, false))
    };
    assert_eq!(report(&merged(packets(&segments), segments.iter().map(elsewhere).collect(), 0)).consumers.len(), 2);
}

/// As `mergecap` joins them, where the second host's clock is ahead.
fn merged(first: Packets, second: Packets, skew: u64) -> Packets {
    let mut all: Packets = first.into_iter().chain(second.into_iter().map(|(time, ip)| (time + skew, ip))).collect();
    all.sort_by_key(|(time, _)| *time);
    all
}

/// `mergecap` would also sort what a recording has out of order.
fn in_time_order(segments: &[Segment]) -> Vec<Segment> {
    let mut latest = 0;
    let order = |segment: &Segment| {
        latest = segment.micros.max(latest);
        Segment { micros: latest, ..segment.clone() }
    };
    segments.iter().map(order).collect()
}

#[test]
fn merged_from_both_ends() {
    for Recording { name, segments, .. } in recordings() {
        let segments = in_time_order(&segments);
        let behind_nat = |segment: &Segment| (segment.micros, translated(segment, segments[0].ports.1, true));
        let others = [packets(&segments), packets(&split(&segments, 536)), segments.iter().map(behind_nat).collect()];
        for (form, other) in others.into_iter().enumerate() {
            for skew in [SECOND / 10, 3 * SECOND, 3600 * SECOND] {
                let found = report(&merged(packets(&segments), other.clone(), skew));
                let clean = report(&packets(&segments));
                assert!(found == clean, "{name}, form {form}, {skew} ahead\n{found}\n\nin place of\n{clean}");
            }
        }
    }
}

/// A healthy recording at a pace at which it outlasts the skew, and each refund still comes well within the grace.
fn slowed(name: &str) -> Vec<Segment> {
    let mut segments = recording(name);
    let start = segments[0].micros;
    segments.iter_mut().zip(0..).for_each(|(segment, index)| segment.micros = start + index * SECOND / 20);
    segments
}

#[test]
fn two_hosts_that_start_stop_and_drop_packets_apart_accuse_nobody() {
    for name in ["window-one-2.56.0", "small-window-2.56.0"] {
        let whole = packets(&slowed(name));
        let clean = report(&whole);
        assert_eq!(clean.findings, []);
        for cut in (80..whole.len() - 1).step_by(3) {
            let (early, late) = (whole[..cut].to_vec(), whole[cut..].to_vec());
            let lossy = [&whole[..cut], &whole[cut + 1..]].concat();
            for (case, part) in [("stops", early), ("starts", late), ("drops", lossy)] {
                for (slower, faster) in [(&part, &whole), (&whole, &part)] {
                    let found = report(&merged(slower.clone(), faster.clone(), 3 * SECOND));
                    let context = format!("{name}: one host {case} at {cut}, the slower: {}\n{found}", slower == &part);
                    // The slower host's first packets then come before the other's record of the connection's start.
                    if case == "starts" && slower == &part && found.findings.iter().any(|one| one.code == "late-start")
                    {
                        assert_eq!((open_balances(&found).len(), found.findings.len()), (1, 1), "{context}");
                        continue;
                    }
                    assert_eq!((open_balances(&found), &found.findings), (open_balances(&clean), &vec![]), "{context}");
                }
            }
        }
    }
}

#[test]
fn other_traffic_on_the_faster_host_does_not_move_the_clock() {
    let whole = packets(&slowed("window-one-2.56.0"));
    for end in 100..140 {
        let cut = whole[..end].to_vec();
        let with_dns = cut.iter().flat_map(|(time, ip)| [(*time, ip.clone()), (*time, udp(53, &[], &[]))]).collect();
        assert_eq!(report(&merged(cut.clone(), with_dns, 3 * SECOND)), report(&cut), "up to {end}");
    }
}

#[test]
fn an_http_tunnel_is_named_wherever_the_capture_starts() {
    let tunnel = segments(&data("http-tunnel.pcap"));
    let last_request = tunnel.iter().rposition(|segment| segment.payload.starts_with(b"POST")).unwrap();
    for start in 0..=last_request {
        let error = audit(&tunnel[start..]).unwrap_err().to_string();
        assert!(error.contains("an HTTP tunnel") && error.contains("httpEnabled"), "from {start}: {error}");
    }
    let pieces = split(&tunnel, 40);
    for start in 0..pieces.len() / 2 {
        let error = audit(&pieces[start..]).map_or_else(|error| error.to_string(), |report| report.to_string());
        assert!(error.contains("an HTTP tunnel") && !error.contains("bad-frame"), "from piece {start}: {error}");
    }
    let beside_core = audit(&[tunnel, recording("small-window-2.56.0")].concat()).unwrap();
    assert_eq!((beside_core.consumers.len(), codes(&beside_core, Severity::Warning)), (1, vec!["other-protocol"]));
    assert!(beside_core.findings[0].message.contains("HTTP tunnel"));
}

#[test]
fn an_http_upgrade_or_a_proxy_is_no_tunnel() {
    let segments = recording("over-delivery-2.56.0");
    let exchanges: [[&[u8]; 2]; 2] = [
        [b"GET / HTTP/1.1\r\nupgrade: activemq-remoting\r\n\r\n", b"HTTP/1.1 101 Switching Protocols\r\n\r\n"],
        [b"CONNECT broker:61616 HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"],
    ];
    for [request, response] in exchanges {
        let (mut syn, mut answer) = (segments[0].clone(), segments[1].clone());
        syn.sequence -= request.len() as u32;
        answer.sequence -= response.len() as u32;
        answer.acknowledged -= request.len() as u32;
        let follow = |opening: &Segment, acknowledged, payload: &[u8]| Segment {
            sequence: opening.sequence + 1,
            acknowledged,
            flags: 0x18,
            payload: payload.into(),
            ..*opening
        };
        let preamble =
            [follow(&syn, answer.sequence + 1, request), follow(&answer, segments[0].sequence + 1, response)];
        let report = audit(&[&[syn, answer], &preamble, &segments[2..]].concat()).unwrap();
        assert_eq!(codes(&report, Severity::Error), ["over-delivery"]);
    }
}
