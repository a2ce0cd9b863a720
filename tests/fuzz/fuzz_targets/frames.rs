//! Any stream gives the same frames and error however it is split, and each packet survives re-encoding.
#![no_main]

use artemis_flow::wire::control::{AddMetadata, AddressInfo, CreateAddress, CreateQueue};
use artemis_flow::wire::{CreateSession, DecodeError, Frame, FrameDecoder, QueueInfo};

fn decode(stream: &[u8], piece: usize) -> (Vec<Frame>, Result<(), DecodeError>) {
    let (mut decoder, mut frames) = (FrameDecoder::default(), Vec::new());
    let outcome = stream.chunks(piece).try_for_each(|bytes| {
        decoder.push(bytes);
        std::iter::from_fn(|| decoder.next_frame().transpose()).try_for_each(|frame| frame.map(|it| frames.push(it)))
    });
    (frames, outcome.and_then(|()| decoder.finish()))
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let whole = decode(stream, usize::MAX);
    assert_eq!(whole, decode(stream, 1 + stream.len() % 61));
    for frame in whole.0 {
        assert_eq!(frame.layout().iter().map(|span| span.len).sum::<usize>(), frame.size());
        if let Ok(packet) = frame.packet() {
            assert_eq!(packet.to_frame(frame.channel()).packet(), Ok(packet));
        }
        if let Ok(request) = CreateSession::read(&mut frame.reader()) {
            assert_eq!(CreateSession::read(&mut request.to_frame().reader()), Ok(request));
        }
        let _ = (CreateQueue::from_frame(&frame), frame.payload::<CreateAddress>(), frame.payload::<QueueInfo>());
        let _ = (AddMetadata::from_frame(&frame), AddressInfo::from_frame(&frame));
    }
});
