//! Any text is a selector or is refused with a position inside it, and no message matches both one and its negation.
#![no_main]

use std::sync::LazyLock;

use artemis_flow::selector::{Error, Selector};
use artemis_flow::wire::{Message, Value};

/// Between them, each of the names `a` to `d` has a value of every type, or none.
static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
    let values = [
        Value::Null,
        Value::Bool(true),
        Value::Byte(i8::MIN),
        Value::Short(3),
        Value::Int(i32::MIN),
        Value::Long(i64::MAX),
        Value::Float(f32::NAN.to_bits()),
        Value::Double(0.1_f64.to_bits()),
        Value::Char(0xd83d),
        Value::Bytes(vec![1, 2, 3].into()),
        Value::String("a😀_b".into()),
        Value::String("3".into()),
    ];
    let names = ["a", "b", "c", "d", "_AMQ_GROUP_ID", "_AMQ_Hops"];
    let message = |first| {
        let properties = names.into_iter().map(Into::into).zip(values.iter().cycle().skip(first).cloned()).collect();
        Message { properties, user_id: (first % 2 == 0).then_some([0xff; 16]), ..Message::default() }
    };
    (0..values.len()).map(message).collect()
});

libfuzzer_sys::fuzz_target!(|text: &str| match Selector::parse(&text.into()) {
    Ok(Some(selector)) => {
        let negation = Selector::parse(&format!("NOT ({text})").as_str().into()).ok().flatten();
        for message in MESSAGES.iter().filter(|message| selector.matches(message)) {
            assert!(!negation.as_ref().is_some_and(|negation| negation.matches(message)), "{message:?}");
        }
    }
    Err(Error::Invalid { position, .. }) => assert!((1..=text.chars().count() + 1).contains(&position)),
    Ok(None) | Err(_) => {}
});
