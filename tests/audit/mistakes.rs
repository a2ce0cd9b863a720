//! Clients with a mistake in their refunds, and right ones with other habits than Java's, against a model broker.

use std::collections::VecDeque;

use artemis_flow::audit::Report;

use crate::script::{report, summary};

/// A frame's word in a script, and its size.
type Frame = (char, i64);
/// What a client refunds for a frame, given the number of its message.
type Rule = fn(Frame, i64) -> i64;

#[derive(Clone, Copy)]
struct Run {
    window: i64,
    /// The client refunds once it owes this much.
    threshold: i64,
    messages: i64,
    varied: bool,
    /// Every third message is large.
    large: bool,
    /// Every fourth message has expired.
    expiring: bool,
    /// It refunds exactly the threshold, and carries the remainder.
    lumps: bool,
}

const PLAIN: Run =
    Run { window: 20_000, threshold: 1, messages: 60, varied: true, large: false, expiring: false, lumps: false };

fn play(run: Run, rule: Rule) -> Report {
    let mut random = fastrand::Rng::with_seed(1);
    let mut queued = VecDeque::new();
    for id in 1..=run.messages {
        let size = if run.varied { random.i64(100..400) } else { 165 };
        let frames =
            if run.large && id % 3 == 0 { vec![('l', 130), ('k', 526), ('e', size + 7)] } else { vec![('m', size)] };
        queued.extend(frames.into_iter().map(|frame| (id, frame)));
    }
    let (mut script, mut buffer) = (format!("open +{}", run.window), VecDeque::new());
    let (mut balance, mut owed) = (run.window, 0);
    loop {
        while balance > 0
            && let Some((id, frame)) = queued.pop_front()
        {
            script += &format!(" {}{}", frame.0, frame.1);
            balance -= frame.1;
            buffer.push_back((id, frame));
        }
        let Some((id, frame)) = buffer.pop_front() else { return report(&format!("{script} w1000")) };
        owed += rule(frame, id);
        while owed >= run.threshold {
            let refund = if run.lumps { run.threshold } else { owed };
            script += &format!(" +{refund}");
            (balance, owed) = (balance + refund, owed - refund);
        }
        if "me".contains(frame.0) {
            script += &format!(" {}{id}", if run.expiring && id % 4 == 0 { 'x' } else { 'a' });
        }
    }
}

#[test]
fn each_mistake_is_found_before_the_window_is_gone_and_named() {
    let (large, expiring) = (Run { large: true, ..PLAIN }, Run { large: true, expiring: true, ..PLAIN });
    let cases: [(Run, Rule, &str, &str); 15] = [
        (PLAIN, |(_, size), _| size - 4, "credit-leak!", "4 short for every frame: the length prefix"),
        (PLAIN, |(_, size), _| size - 13, "credit-leak!", "13 short for every frame: the frame's header"),
        (PLAIN, |(_, size), _| size - 1, "credit-leak!", "1 short"),
        (PLAIN, |(_, size), _| size - 17, "credit-leak!", "17 short"),
        (PLAIN, |(_, size), _| size - 59, "credit-leak!", "equals the body size"),
        (PLAIN, |(_, size), _| size / 2, "credit-leak!", "half"),
        (PLAIN, |(_, size), _| size + 4, "over-refund!", "4 over"),
        (PLAIN, |(_, size), _| 2 * size, "over-refund!", "every frame twice"),
        (large, |(word, size), _| if "ke".contains(word) { 0 } else { size }, "credit-leak!", "nothing for chunks"),
        (
            large,
            |(word, size), _| if "ke".contains(word) { size - 26 } else { size },
            "credit-leak!",
            "only its payload",
        ),
        (large, |(word, size), _| if word == 'e' { 0 } else { size }, "credit-leak!", "the last chunk"),
        (large, |(word, size), _| if word == 'l' { 0 } else { size }, "credit-leak!", "the header of a large"),
        (large, |(word, size), _| if word == 'm' { size } else { 2 * size }, "over-refund!", "large messages twice"),
        (expiring, |(_, size), id| if id % 4 == 0 { 0 } else { size }, "credit-leak!", "nothing for expired messages"),
        (
            expiring,
            |(word, size), id| if id % 4 == 0 && "ke".contains(word) { 0 } else { size },
            "credit-leak!",
            "chunks of expired",
        ),
    ];
    let mut wrong = Vec::new();
    for (run, rule, codes, phrase) in cases {
        for (threshold, varied, messages) in [(1, true, 60), (1, false, 60), (1000, true, 100), (1000, false, 700)] {
            let report = play(Run { threshold, varied, messages, window: 50_000, ..run }, rule);
            // An excess that is less than a batch holds back shows only in the name.
            let is_hidden = codes == "over-refund!" && report.consumers[0].drift <= 0;
            let advice = if is_hidden {
                format!("{:?}", report.consumers[0].mistake.map(|it| it.to_string()))
            } else {
                report.to_string()
            };
            if !(is_hidden || summary(&report) == codes) || !advice.contains(phrase) {
                wrong.push(format!(
                    "{phrase}, by {threshold}, varied {varied}: {} {:?}",
                    summary(&report),
                    report.consumers[0].mistake
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_large_body_that_is_refunded_again_is_named_however_many_there_are() {
    const BODY: i64 = (526 - 26) + (172 - 26);
    let at_header: Rule = |(word, size), _| size + i64::from(word == 'l') * BODY;
    for messages in [6, 60, 600] {
        let report = play(Run { large: true, varied: false, messages, ..PLAIN }, at_header);
        assert_eq!(report.consumers[0].drift, messages / 3 * BODY);
        assert!(report.to_string().contains("a large message's body twice"), "{report}");
    }
}

#[test]
fn one_refund_of_bodies_at_the_default_window_is_enough() {
    let run = Run { window: 1 << 20, threshold: 1 << 19, messages: 8000, varied: false, ..PLAIN };
    let report = play(run, |(_, size), _| size - 59);
    assert_eq!((summary(&report).as_str(), &report.findings[0].figures["refunds"]), ("credit-leak!", &1.into()));
    assert!(report.findings[0].advice.contains("equals the body size"), "{report}");
}

#[test]
fn a_shortfall_with_no_name_is_found_once_it_passes_a_batch() {
    let report = play(Run { varied: false, ..PLAIN }, |(_, size), id| if id % 10 == 0 { 0 } else { size });
    assert_eq!(summary(&report), "credit-leak!");
}

#[test]
fn a_stalled_client_has_its_mistake_named_too() {
    for (script, phrase) in [
        ("open +200 m100 m100 a2", "nothing at all"),
        ("open +198 m100 m100 a1 +1 a2 +1", "1 for each message"),
        ("open +1 m100 +95 a1 +1", "4 short"),
        ("open +300 m100 +100 a1 m100 m100 m100 rollback", "drops on rollback"),
        ("open +300 m100 m100 +100 +200 m100 +300 a3", "running total"),
        ("open +1 m373 +373 a1 l124 +124 k926 +926 e426 a2 force marker w1000 force marker", "the last chunk"),
        ("open +1 m373 +373 a1 l124 +124 k926 +900 w1000 force marker", "only its payload"),
        ("open +1 m373 +372 a1 +1 l124 +124 k926 w1000 force marker", "nothing for chunks"),
        ("open +300 force marker +142", "markers"),
        ("open +1000 m300 m300 a2 +500 m300 m400 a4 +500 m1500 a5 +500", "each refund is 500, whatever was owed"),
    ] {
        let report = report(&format!("{script} w1000"));
        assert!(report.findings[0].advice.contains(phrase), "{script}\n{report}");
    }
}

#[test]
fn a_right_client_has_no_finding_at_any_share_of_its_window() {
    for window in [1000, 4096, 10_600, 50_000] {
        for threshold in [1, 106, window / 8, window / 4, window / 2, window * 3 / 4, window - 1] {
            for choice in 0..24 {
                let (varied, large, lumps) = (choice & 1 > 0, choice & 2 > 0, choice & 4 > 0 && threshold > 1);
                let run = Run {
                    window,
                    threshold,
                    varied,
                    large,
                    lumps,
                    messages: [7, 61, 400][choice / 8],
                    expiring: false,
                };
                let report = play(run, |(_, size), _| size);
                assert_eq!(summary(&report), "", "window {window}, by {threshold}, choice {choice}\n{report}");
            }
        }
    }
}
