//! Any message that decodes has an exact size, and keeps its properties when they are rebuilt.
#![no_main]

use artemis_flow::wire::{DeliverMessage, Delivery, Frame, Payload, Properties, Value};

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let frame = Frame::build(DeliverMessage::KIND, 0, |out| out.extend(payload));
    let mut reader = frame.reader();
    let Ok(packet) = DeliverMessage::read(&mut reader) else { return };
    assert_eq!(Delivery::Message(packet.clone()).size(), reader.offset());
    assert_eq!(packet.to_frame(0).size(), reader.offset());
    let properties = &packet.message.properties;
    assert_eq!(properties.iter().collect::<Properties>(), *properties);
    assert_eq!(properties.with("added", Value::Int(1)).get("added"), Some(Value::Int(1)));
    let _ = (packet.message.marker_sequence(), format!("{packet:?}"));
});
