//! Any trace file that loads can be printed and audited, and audits the same after it is saved again.
#![no_main]

use artemis_flow::audit::{Options, audit_trace};
use artemis_flow::capture::{Source, load_trace};
use artemis_flow::ledger::{Trace, file};

fn load(bytes: Vec<u8>) -> Option<Trace> {
    let source = Source::Stream { name: "fuzz".into(), reader: Box::new(std::io::Cursor::new(bytes)) };
    load_trace(vec![source], 1000, &|_| Ok(())).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(trace) = load(bytes.to_vec()) else { return };
    let mut saved = Vec::new();
    file::write(&trace, &mut saved).unwrap();
    let again = load(saved).expect("what we wrote loads");
    assert_eq!(trace.ledger(usize::MAX), again.ledger(usize::MAX));
    let [one, other] = [&trace, &again].map(|trace| audit_trace(trace, Options::default()));
    assert!(trace.until().nanos().is_none() || one.to_string() == other.to_string());
});
