//! Properties of the codec and the engine over random input, and the engine under threads.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use artemis_flow::engine::{ConsumerSpec, SessionOptions, Stall};
use artemis_flow::ledger::{Balance, EventKind};
use artemis_flow::sync::{Consumer, PostOffice, Queue, Session, SharedTrace};
use artemis_flow::wire::{DeliveryKind, Frame, FrameDecoder, Message, Packet};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn session(auto_commit: bool) -> Session {
    let options = SessionOptions {
        min_large_message_size: NonZeroUsize::new(100).unwrap(),
        auto_commit_acks: auto_commit,
        ..SessionOptions::default()
    };
    let session = Session::new(PostOffice::default(), options, Some(SharedTrace::default()));
    session.start().unwrap();
    session
}

fn decode_in_pieces(stream: &[u8], piece: usize) -> (Vec<Frame>, Option<String>) {
    let (mut decoder, mut frames) = (FrameDecoder::new(1000), Vec::new());
    for bytes in stream.chunks(piece) {
        decoder.push(bytes);
        while let Some(decoded) = decoder.next_packet().transpose() {
            match decoded {
                Ok((frame, _)) => frames.push(frame),
                Err(error) => return (frames, Some(error.to_string())),
            }
        }
    }
    (frames, None)
}

/// Frames of the typed kinds whose payloads are mostly zeros, so that many of them decode.
fn frames() -> impl Strategy<Value = Frame> {
    let byte = prop_oneof![12 => Just(0), 1 => Just(13), 1 => Just(1), 1 => any::<u8>()];
    (prop_oneof![20..22_i8, 40..45_i8, 67..83_i8], any::<i64>(), prop::collection::vec(byte, 0..80))
        .prop_map(|(kind, channel, payload)| Frame::build(kind, channel, |out| out.extend(payload)))
}

#[derive(Debug, Clone)]
enum Step {
    Send { size: usize, large: bool, priority: i8 },
    Credit(usize, i32),
    Acknowledge { consumer: usize, pick: usize, individual: bool },
    Reopen(usize),
    Commit(usize),
    Rollback(usize),
}

fn steps() -> impl Strategy<Value = Step> {
    let who = || 0..3_usize;
    prop_oneof![
        4 => (0..400_usize, any::<bool>(), 0..10_i8).prop_map(|(size, large, priority)| Step::Send { size, large, priority }),
        4 => (who(), prop_oneof![0..900, -900..-1, Just(0), Just(i32::MAX)]).prop_map(|(who, n)| Step::Credit(who, n)),
        3 => (who(), 0..9_usize, any::<bool>())
            .prop_map(|(consumer, pick, individual)| Step::Acknowledge { consumer, pick, individual }),
        1 => who().prop_map(Step::Reopen),
        1 => who().prop_map(Step::Commit),
        1 => who().prop_map(Step::Rollback),
    ]
}

/// Replays a consumer's trace with plain arithmetic.
fn assert_credit_is_conserved(consumer: &Consumer) {
    let mut expected = 0_i32;
    consumer.read(|state| {
        for event in state.trace().events() {
            match event.kind {
                EventKind::Grant { credits } => expected = expected.wrapping_add(credits),
                EventKind::Reset => expected = 0,
                EventKind::Delivery { size, .. } => {
                    assert!(expected > 0, "delivered at a balance of {expected}");
                    expected -= size as i32;
                }
                _ => {}
            }
            assert_eq!(event.balance, Some(Balance::Metered(expected)));
        }
        assert_eq!(state.balance(), Balance::Metered(expected));
    });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(70), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_split_gives_the_same_frames_and_the_same_error(
        frames in prop::collection::vec(frames(), 0..6), tail in any::<Vec<u8>>(), piece in 1..40_usize,
    ) {
        let stream: Vec<u8> = frames.iter().flat_map(|frame| frame.bytes().to_vec()).chain(tail).collect();
        prop_assert_eq!(decode_in_pieces(&stream, piece), decode_in_pieces(&stream, usize::MAX));
    }

    #[test]
    fn a_decoded_packet_encodes_to_the_same_value_and_its_layout_covers_the_frame(frame in frames()) {
        prop_assert_eq!(frame.layout().iter().map(|span| span.len).sum::<usize>(), frame.size());
        if let Ok(packet) = frame.packet() {
            prop_assert_eq!(packet.to_frame(frame.channel()).packet(), Ok(packet));
        }
    }

    #[test]
    fn credit_and_messages_are_conserved(steps in prop::collection::vec(steps(), 0..60)) {
        let queue = Queue::new("q".into());
        let sessions = [session(true), session(false), session(false)];
        let open = |who: usize| sessions[who].create_consumer(ConsumerSpec::new(0), &queue).unwrap();
        let mut consumers = [0, 1, 2].map(open);
        let (mut held, mut uncommitted): ([Vec<i64>; 3], [Vec<i64>; 3]) = Default::default();
        let mut unsettled = BTreeSet::new();
        for step in steps {
            match step {
                Step::Send { size, large, priority } => {
                    unsettled.insert(queue.send(Message { large, priority, ..Message::new(vec![0; size]) }).unwrap());
                }
                Step::Credit(who, credits) => consumers[who].receive_credits(credits).unwrap(),
                Step::Acknowledge { consumer: who, pick, individual } if !held[who].is_empty() => {
                    let at = pick % held[who].len();
                    consumers[who].acknowledge(held[who][at], individual).unwrap();
                    uncommitted[who].extend(held[who].drain(if individual { at } else { 0 }..=at));
                }
                Step::Acknowledge { .. } => {}
                Step::Reopen(who) => {
                    consumers[who].close();
                    assert_credit_is_conserved(&consumers[who]);
                    (consumers[who], held[who]) = (open(who), Vec::new());
                }
                Step::Commit(who) => {
                    sessions[who].change(|session| session.commit()).unwrap();
                    uncommitted[who].drain(..).for_each(|id| assert!(unsettled.remove(&id)));
                }
                Step::Rollback(who) => {
                    sessions[who].change(|session| session.rollback(false)).unwrap();
                    (held[who], uncommitted[who]) = Default::default();
                }
            }
            uncommitted[0].drain(..).for_each(|id| assert!(unsettled.remove(&id)));
            for (consumer, held) in consumers.iter().zip(&mut held) {
                for sent in consumer.take_deliveries() {
                    prop_assert_eq!(sent.delivery.size(), Packet::from(sent.delivery.clone()).to_frame(0).size());
                    held.extend((sent.delivery.kind() != DeliveryKind::Chunk).then_some(sent.message_id));
                }
            }
            prop_assert_eq!(queue.read(|queue| queue.message_count()), unsettled.len());
        }
        consumers.iter().for_each(assert_credit_is_conserved);
        sessions.iter().for_each(|session| session.change(|session| session.close(false)));
        let last = session(true).create_consumer(ConsumerSpec::new(0), &queue).unwrap();
        last.receive_credits(-1).unwrap();
        last.prompt_delivery();
        let ends = last.take_deliveries().into_iter().filter(|sent| sent.delivery.ends_message());
        let mut left: Vec<_> = ends.map(|sent| sent.message_id).collect();
        left.sort_unstable();
        prop_assert_eq!(left, Vec::from_iter(unsettled));
        prop_assert_eq!(last.why_not_receiving(), Stall::QueueEmpty);
    }
}

#[test]
fn threads_that_grant_send_take_and_close_lose_and_double_nothing() {
    const PER_QUEUE: usize = 10_000;
    let queues = [Queue::new("a".into()), Queue::new("b".into())];
    let (settled, deadline) = (AtomicUsize::new(0), Instant::now() + Duration::from_secs(120));

    // Each session spans both queues, in either order, and is granted credit while it is being closed.
    let consume = |seed: u64| {
        let (mut dice, mut bodies) = (fastrand::Rng::with_seed(seed), Vec::new());
        while settled.load(Relaxed) < 2 * PER_QUEUE {
            assert!(Instant::now() < deadline, "a message or a wake-up was lost");
            let (session, flip) = (session(false), dice.usize(..2));
            let consumers =
                [0, 1].map(|id| session.create_consumer(ConsumerSpec::new(id as i64), &queues[id ^ flip]).unwrap());
            thread::scope(|scope| {
                for consumer in &consumers {
                    scope.spawn(|| (0..50).for_each(|_| consumer.receive_credits(70).unwrap()));
                }
                let soon = Instant::now() + Duration::from_millis(5);
                for sent in session.outbox().wait(None, dice.usize(1..60), soon).unwrap_or_default() {
                    consumers[sent.delivery.consumer_id() as usize].acknowledge(sent.message_id, true).unwrap();
                    bodies.push(sent.delivery.message().unwrap().body.clone());
                    settled.fetch_add(1, Relaxed);
                }
                session.change(|session| session.commit()).unwrap();
                session.change(|session| session.close(false));
            });
            for consumer in &consumers {
                assert_credit_is_conserved(consumer);
                let totals = consumer.read(|state| state.trace().totals());
                assert_eq!(totals.grants + totals.dropped_credits, 50);
            }
        }
        bodies
    };

    let mut bodies: Vec<_> = thread::scope(|scope| {
        for (index, queue) in queues.iter().enumerate() {
            let numbers = index * PER_QUEUE..(index + 1) * PER_QUEUE;
            scope.spawn(move || numbers.for_each(|n| drop(queue.send(Message::new(n.to_be_bytes().to_vec())))));
        }
        let workers: Vec<_> = (0..4).map(|seed| scope.spawn(move || consume(seed))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    bodies.sort();
    assert_eq!(bodies, (0..2 * PER_QUEUE).map(|n| n.to_be_bytes().to_vec()).collect::<Vec<_>>());
    assert_eq!(queues.map(|queue| queue.read(|queue| queue.message_count())), [0, 0]);
}
