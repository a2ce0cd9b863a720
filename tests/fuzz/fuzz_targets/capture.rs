//! Any file is audited or refused, without a panic.
#![no_main]

use artemis_flow::audit::Options;
use artemis_flow::capture::{self, Source};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let source = Source::Stream { name: "fuzz".into(), reader: Box::new(std::io::Cursor::new(file.to_vec())) };
    let text = capture::audit(vec![source], Options::default(), &|_| Ok(()))
        .map_or_else(|error| error.to_string(), |report| report.to_string());
    assert!(!text.is_empty() && !text.contains('\x1b'));
});
