//! Whatever pieces of two streams are captured, in whatever order, each byte comes out in its place or not at all.
#![no_main]

#[allow(dead_code)]
#[path = "../../../src/capture/reassembly.rs"]
mod reassembly;

use reassembly::{End, Output, Piece, Reassembly, Stamp};

#[derive(Debug, arbitrary::Arbitrary)]
struct Segment {
    second_side: bool,
    start: u16,
    len: u8,
    acknowledged: Option<u16>,
    fin: bool,
}

fn byte_at(position: u64) -> u8 {
    (position % 251) as u8
}

libfuzzer_sys::fuzz_target!(|input: (u32, Vec<Segment>)| {
    let (first_sequence, segments) = input;
    let (mut positions, mut ended) = ([0_u64; 2], [false; 2]);
    let mut check = |side: usize, output: Output| match output {
        _ if ended[side] => {}
        Output::Bytes(_, bytes) => {
            assert!(bytes.iter().zip(positions[side]..).all(|(&byte, position)| byte == byte_at(position)));
            positions[side] += bytes.len() as u64;
        }
        Output::Missing(count) => positions[side] += count,
        Output::End(..) => ended[side] = true,
    };
    let opening =
        [false, true].map(|second_side| Segment { second_side, start: 0, len: 0, acknowledged: None, fin: false });
    let mut reassembly = Reassembly::default();
    for (number, segment) in opening.iter().chain(&segments).enumerate() {
        let payload: Vec<u8> = (u64::from(segment.start)..).take(segment.len.into()).map(byte_at).collect();
        let piece = Piece {
            stamp: Stamp { time: 0, number: number as u64 },
            sequence: first_sequence.wrapping_add(segment.start.into()),
            acknowledged: segment.acknowledged.map(|position| first_sequence.wrapping_add(position.into())),
            payload: &payload,
            end: segment.fin.then_some(End::Fin),
        };
        reassembly.push(segment.second_side.into(), piece, &mut check);
    }
    reassembly.flush(&mut check);
    assert_eq!(reassembly.held_bytes(), 0);
});
