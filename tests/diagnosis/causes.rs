//! The edges of each rule. `test_staged_incidents.py` has their middles, on real Artemis.

use artemis_flow::audit::diagnosis::{Address, Client, Consumer, Diagnosis, Disk, History, Queue, Survey};

const NOW: f64 = 100_000.0;
const NOTHING: [&str; 0] = [];

/// It was made `age` seconds ago, and got its messages then. It acknowledged `done`, the last `silent` seconds ago.
fn consumer(session: &str, held: i64, age: f64, done: i64, silent: f64) -> Consumer {
    let history = History {
        delivered: done + held,
        acknowledged: done,
        uncommitted: 0,
        last_delivered: (done + held > 0).then_some(NOW - age),
        last_acknowledged: (done > 0).then_some(NOW - silent),
    };
    Consumer { session: session.into(), created: NOW - age, held, history: Some(history), ..Consumer::default() }
}

fn hung(held: i64) -> Consumer {
    consumer("hung", held, 60.0, 3, 59.0)
}

fn idle() -> Consumer {
    consumer("idle", 0, 60.0, 0, 0.0)
}

fn history(queue: &mut Queue, index: usize) -> &mut History {
    queue.consumers[index].history.as_mut().unwrap()
}

/// The queue "q", the same in two samples 10 s apart until a test changes it.
struct Case(Survey);

impl Case {
    fn new(waiting: i64, consumers: &[Consumer]) -> Self {
        let delivering = consumers.iter().map(|consumer| consumer.held).sum();
        let queue = Queue {
            address: "q".into(),
            messages: waiting + delivering,
            delivering,
            consumer_count: consumers.len() as i64,
            consumers: consumers.into(),
            attempts: Some(0),
            expired: Some(0),
            ..Queue::default()
        };
        let mut survey = Survey::default();
        (survey.before.time, survey.after.time) = (NOW - 10.0, NOW);
        survey.before.queues.insert("q".into(), queue.clone());
        survey.after.queues.insert("q".into(), queue);
        Self(survey)
    }

    fn before(mut self, change: impl Fn(&mut Queue)) -> Self {
        self.0.before.queues.values_mut().for_each(change);
        self
    }

    fn after(mut self, change: impl Fn(&mut Queue)) -> Self {
        self.0.after.queues.values_mut().for_each(change);
        self
    }

    fn both(self, change: impl Fn(&mut Queue)) -> Self {
        self.before(&change).after(&change)
    }

    /// The first consumer finishes this many of those that it holds.
    fn finishing(self, count: i64) -> Self {
        self.after(|queue| {
            (queue.messages, queue.delivering) = (queue.messages - count, queue.delivering - count);
            (queue.acknowledged, queue.attempts) = (count, Some(count));
            queue.consumers[0].held -= count;
            history(queue, 0).acknowledged += count;
        })
    }

    fn on_an_old_broker(self) -> Self {
        self.both(|queue| queue.consumers.iter_mut().for_each(|consumer| consumer.history = None))
    }

    fn at(mut self, address: Address) -> Self {
        self.0.addresses.insert("q".into(), address);
        self
    }

    fn diagnosis(&self) -> Diagnosis {
        Diagnosis::new("tcp://broker:61616".into(), &self.0)
    }

    fn codes(&self) -> Vec<&'static str> {
        let Diagnosis { findings, undecided, .. } = self.diagnosis();
        findings.iter().map(|finding| finding.code).chain(undecided.iter().map(|_| "undecided")).collect()
    }
}

#[test]
fn silence_is_judged_by_the_consumers_own_pace() {
    // Ten messages at 30 s each, and then silence.
    let slow = |silent| Case::new(5, &[consumer("slow", 20, 300.0 + silent, 10, silent)]);
    assert_eq!(slow(89.0).codes(), ["undecided"]);
    assert_eq!(slow(91.0).codes(), ["not-acknowledging"]);
    assert!(slow(91.0).diagnosis().findings[0].message.contains("holds 20 messages and last acknowledged 91 s ago"));
    assert_eq!(slow(91.0).diagnosis().findings[0].figures["seconds_since_acknowledgement"], 91.0);
}

#[test]
fn no_pace_excuses_five_minutes() {
    let rare = |silent| Case::new(0, &[consumer("rare", 2, 50_000.0, 2, silent)]);
    assert_eq!(rare(299.0).codes(), ["undecided"]);
    assert_eq!(rare(301.0).codes(), ["not-acknowledging"]);
}

#[test]
fn time_with_nothing_to_do_is_no_silence() {
    let woken = |ago: f64| {
        Case::new(0, &[consumer("rare", 1, 50_000.0, 2, 9000.0)])
            .both(|queue| history(queue, 0).last_delivered = Some(NOW - ago))
    };
    assert_eq!(woken(20.0).codes(), ["undecided"]);
    assert_eq!(woken(400.0).codes(), ["not-acknowledging"]);
}

#[test]
fn a_trickle_into_its_buffer_does_not_hide_a_hang() {
    let case = Case::new(0, &[consumer("hung", 50, 1000.0, 100, 250.0)]).after(|queue| {
        (queue.messages, queue.delivering, queue.consumers[0].held) = (51, 51, 51);
        (history(queue, 0).delivered, history(queue, 0).last_delivered) = (151, Some(NOW - 1.0));
    });
    assert_eq!(case.codes(), ["not-acknowledging"]);
}

#[test]
fn a_consumer_that_has_committed_before_and_goes_on_taking_is_in_a_batch() {
    let case = Case::new(500, &[consumer("batch", 200, 120.0, 1000, 20.0)]).after(|queue| {
        (queue.delivering, queue.consumers[0].held) = (300, 300);
        history(queue, 0).delivered += 100;
    });
    assert_eq!(case.codes(), ["undecided"]);
}

#[test]
fn a_growing_transaction_is_no_redelivery_loop() {
    let open = |committed: i64, uncommitted: i64| {
        let set = |queue: &mut Queue, count: i64| {
            (queue.delivering, queue.consumers[0].held, queue.attempts) = (count, count, Some(count));
            (history(queue, 0).acknowledged, history(queue, 0).uncommitted) = (committed + count, count);
        };
        Case::new(9000, &[consumer("tx", 0, 900.0, 1, 0.1)])
            .before(|queue| set(queue, uncommitted - 100))
            .after(|queue| set(queue, uncommitted))
    };
    assert_eq!(open(0, 200).codes(), ["not-acknowledging"]);
    assert_eq!(open(0, 200).on_an_old_broker().codes(), ["not-acknowledging"]);
    // The attempts are read a moment after the listing, and more have come by then.
    assert_eq!(
        open(0, 200).after(|queue| queue.attempts = Some(203)).on_an_old_broker().codes(),
        ["not-acknowledging"]
    );
    assert_eq!(open(0, 200).after(|queue| queue.attempts = Some(203)).codes(), ["not-acknowledging"]);
    assert_eq!(open(500, 200).codes(), ["undecided"]);
    assert_eq!(open(500, 4000).codes(), ["not-acknowledging"]);
}

#[test]
fn a_redelivery_loop_needs_more_than_one_rollback() {
    let attempts = |before, after| {
        Case::new(5, &[hung(20)]).before(|it| it.attempts = Some(before)).after(|it| it.attempts = Some(after))
    };
    assert_eq!(attempts(0, 1).codes(), ["not-acknowledging"]);
    assert_eq!(attempts(9, 9).codes(), ["not-acknowledging"]);
    assert_eq!(attempts(1, 2).codes(), ["redelivery-loop"]);
    assert_eq!(attempts(0, 5).on_an_old_broker().codes(), ["redelivery-loop"]);
    // The first sample fell into a rollback, when nothing was out for delivery.
    let mid_rollback = attempts(30, 35).before(|queue| queue.delivering = 0);
    assert_eq!(mid_rollback.on_an_old_broker().codes(), ["redelivery-loop"]);
    // Paged messages count only with the consumer.
    assert_eq!(attempts(0, 0).after(|queue| history(queue, 0).acknowledged += 40).codes(), ["redelivery-loop"]);
}

#[test]
fn messages_that_expire_or_are_replaced_were_not_rolled_back() {
    let leaving = || Case::new(5, &[]).after(|queue| queue.attempts = Some(50));
    assert_eq!(leaving().codes(), ["redelivery-loop"]);
    assert_eq!(leaving().after(|queue| queue.expired = Some(50)).codes(), ["no-consumer"]);
    assert_eq!(leaving().both(|queue| queue.settings.replaces_messages = true).codes(), ["no-consumer"]);
}

#[test]
fn a_hung_consumer_is_found_beside_one_that_works() {
    let case = || Case::new(0, &[consumer("busy", 30, 60.0, 100, 0.1), hung(20)]).finishing(10);
    assert_eq!(case().codes(), ["not-acknowledging"]);
    assert_eq!(case().diagnosis().findings[0].figures["held"], 20);
    // With no history it shows only if nothing was delivered meanwhile.
    assert_eq!(case().on_an_old_broker().codes(), ["not-acknowledging"]);
    assert_eq!(case().after(|queue| queue.acknowledged += 5).on_an_old_broker().codes(), NOTHING);
}

#[test]
fn a_group_is_blocked_only_by_its_owner() {
    let grouped = |owner: usize| {
        Case::new(50, &[hung(20), idle()]).after(|queue| {
            (queue.group_count, queue.consumers[owner].groups) = (1, vec!["a".into()]);
        })
    };
    assert_eq!(grouped(0).codes(), ["group-blocked"]);
    assert_eq!(grouped(1).codes(), ["not-acknowledging"]);
}

#[test]
fn hogging_is_only_where_a_smaller_window_would_help() {
    let hog = |held| Case::new(0, &[consumer("hog", held, 60.0, 30, 1.0), idle()]).finishing(5);
    assert_eq!(hog(100).codes(), ["hogging"]);
    assert_eq!(hog(100).on_an_old_broker().codes(), ["hogging"]);
    assert_eq!(hog(7).codes(), NOTHING);
    for harmless in [
        |queue: &mut Queue| queue.exclusive = true,
        |queue: &mut Queue| queue.group_count = 1,
        |queue: &mut Queue| queue.messages += 1,
        |queue: &mut Queue| queue.consumers[1].selector = Some("urgent".into()),
        |queue: &mut Queue| queue.consumers[1].session = "new".into(),
        |queue: &mut Queue| history(queue, 0).delivered += 1,
    ] {
        assert_eq!(hog(100).after(harmless).codes(), NOTHING);
    }
    let with_traffic = |held| hog(held).after(|queue| history(queue, 1).delivered += 5);
    assert_eq!(with_traffic(100).codes(), ["hogging"]);
    assert_eq!(with_traffic(12).codes(), NOTHING);
}

#[test]
fn a_hog_may_be_slower_than_the_interval() {
    assert_eq!(Case::new(0, &[consumer("hog", 50, 320.0, 10, 20.0), idle()]).codes(), ["hogging"]);
}

#[test]
fn a_transaction_must_stay_prepared() {
    let prepared = |before: &str, after: &str| {
        let mut case = Case::new(5, &[hung(3)]).both(|queue| queue.prepared = Some(1));
        case.0.before.prepared.insert(before.into());
        case.0.after.prepared.insert(after.into());
        case
    };
    assert_eq!(prepared("x", "x").codes(), ["prepared-transaction"]);
    assert_eq!(prepared("x", "y").finishing(1).codes(), NOTHING);
    // The one that stays is another queue's, unless its messages are known to be from here.
    assert_eq!(prepared("x", "x").finishing(1).codes(), NOTHING);
    let own = prepared("x", "x").finishing(1).after(|queue| queue.transactions = [("x".into(), 1)].into());
    assert_eq!(own.codes(), ["prepared-transaction"]);
}

#[test]
fn an_old_broker_names_only_the_address_of_a_prepared_message() {
    let on = |address: &'static str, with_nobody: i64| {
        Case::new(5, &[hung(9)]).finishing(1).on_an_old_broker().both(|queue| {
            (queue.address, queue.transactions) = (address.into(), [("x".into(), 1)].into());
            queue.delivering += with_nobody;
        })
    };
    assert_eq!(on("q", 0).codes(), ["prepared-transaction"]);
    assert_eq!(on("topic", 1).codes(), ["prepared-transaction"]);
    assert_eq!(on("topic", 0).codes(), NOTHING);
}

#[test]
fn undelivered_messages_have_the_most_specific_cause() {
    let waiting = || Case::new(5, &[idle(), consumer("other", 0, 60.0, 0, 0.0)]);
    assert_eq!(waiting().codes(), ["not-asking"]);
    let unmatched =
        |count| waiting().after(|queue| queue.consumers[..count].iter_mut().for_each(|it| it.matching = Some(0)));
    assert_eq!(unmatched(1).codes(), ["not-asking"]);
    assert_eq!(unmatched(2).codes(), ["no-match"]);
    let too_few = || unmatched(2).both(|queue| queue.settings.consumers_before_dispatch = 3);
    assert_eq!(too_few().codes(), ["awaiting-consumers"]);
    assert_eq!(too_few().both(|queue| queue.settings.delay_before_dispatch_millis = Some(1000)).codes(), ["no-match"]);
    assert_eq!(too_few().after(|queue| queue.paused = true).codes(), ["paused"]);
}

#[test]
fn a_slow_consumer_that_acknowledges_first_holds_nothing_while_it_works() {
    assert_eq!(Case::new(5, &[consumer("slow", 0, 320.0, 10, 20.0), idle()]).codes(), ["undecided"]);
}

#[test]
fn a_bridge_is_not_listed_but_is_judged() {
    let bridged = |held| Case::new(5, &[]).both(|queue| (queue.consumer_count, queue.delivering) = (1, held));
    assert_eq!(bridged(0).codes(), ["not-asking"]);
    assert_eq!(bridged(2).codes(), ["not-acknowledging"]);
    assert!(bridged(2).diagnosis().findings[0].message.starts_with("A bridge"));
}

#[test]
fn what_did_not_last_through_both_samples_is_not_accused() {
    assert_eq!(Case::new(5, &[hung(20)]).before(|queue| queue.id = 7).codes(), NOTHING);
    assert_eq!(Case::new(5, &[hung(20)]).before(|queue| queue.acknowledged = 9).on_an_old_broker().codes(), NOTHING);
    let just_connected = Case::new(5, &[idle()]).before(|queue| (queue.consumer_count, queue.consumers) = (0, vec![]));
    assert_eq!(just_connected.codes(), ["undecided"]);
    assert_eq!(Case::new(5, &[]).after(|queue| queue.acknowledged = 1).codes(), NOTHING);
}

#[test]
fn some_queues_are_meant_to_have_no_consumer() {
    for normal in [
        |queue: &mut Queue| queue.keeps_dead_letters = true,
        |queue: &mut Queue| queue.address = "DLQ".into(),
        |queue: &mut Queue| queue.address = "$.artemis.internal.news.address.retro".into(),
        |queue: &mut Queue| queue.address = "$sys.mqtt.retain.news".into(),
        |queue: &mut Queue| queue.settings.non_destructive = true,
    ] {
        assert_eq!(Case::new(5, &[]).both(normal).codes(), NOTHING);
    }
}

#[test]
fn a_client_that_the_broker_acknowledges_for_has_five_minutes_to_empty_its_socket() {
    let codes = |protocol: &str, held, silent| {
        let client = Client { protocol: Some(protocol.into()), ..Client::default() };
        Case::new(5, &[Consumer { client, ..consumer("reader", held, silent + 1.0, 3000, silent) }]).codes()
    };
    for protocol in ["STOMP", "MQTT"] {
        assert_eq!(codes(protocol, 0, 299.0), ["undecided"]);
        assert_eq!(codes(protocol, 0, 301.0), ["not-asking"]);
        assert_eq!(codes(protocol, 1, 20.0), ["not-acknowledging"]);
    }
    assert_eq!(codes("AMQP", 0, 20.0), ["not-asking"]);
}

#[test]
fn only_openwire_is_excused_on_a_non_destructive_queue() {
    let codes = |protocol: &str, non_destructive| {
        let client = Client { protocol: Some(protocol.into()), ..Client::default() };
        let case = Case::new(0, &[Consumer { client, ..hung(5) }]);
        case.both(|queue| queue.settings.non_destructive = non_destructive).codes()
    };
    assert_eq!(codes("OPENWIRE", true), NOTHING);
    assert_eq!(codes("OPENWIRE", false), ["not-acknowledging"]);
    assert_eq!(codes("AMQP", true), ["not-acknowledging"]);
}

#[test]
fn an_address_is_full_by_any_of_its_limits_and_only_under_a_policy_that_stops_producers() {
    let under = |policy: &str| Address { policy: policy.into(), bytes: Some(100), ..Address::default() };
    let codes = |address| Case::new(5, &[]).at(address).codes();
    assert_eq!(codes(Address { max_bytes: Some(101), ..under("BLOCK") }), ["no-consumer"]);
    assert_eq!(codes(Address { max_bytes: Some(100), ..under("PAGE") }), ["no-consumer"]);
    for full in [
        Address { max_bytes: Some(100), ..under("BLOCK") },
        Address { max_messages: Some(5), ..under("FAIL") },
        Address { global: Some((900, 800)), ..under("BLOCK") },
        Address { blocked_by_operator: true, ..under("PAGE") },
    ] {
        assert_eq!(codes(full), ["producer-blocked"]);
    }
    let draining = || Case::new(5, &[hung(9)]).at(Address { max_bytes: Some(50), ..under("BLOCK") }).finishing(1);
    assert_eq!(draining().codes(), ["producer-blocked"]);
    assert_eq!(draining().after(|queue| queue.added = 1).codes(), NOTHING);
}

#[test]
fn a_page_limit_needs_paging_and_a_backlog() {
    let limit = |paging, most| Address { paging, max_read_messages: Some(most), ..Address::default() };
    assert_eq!(Case::new(5, &[hung(15)]).at(limit(true, 15)).codes(), ["page-limit"]);
    for (waiting, address) in [(5, limit(true, 16)), (5, limit(false, 15)), (0, limit(true, 15))] {
        assert_eq!(Case::new(waiting, &[hung(15)]).at(address).codes(), ["not-acknowledging"]);
    }
}

#[test]
fn a_disk_is_full_only_past_its_limit() {
    let codes =
        |used_percent| Case(Survey { disk: Some(Disk { used_percent, max_percent: 90 }), ..Survey::default() }).codes();
    assert_eq!(codes(89.9), NOTHING);
    assert_eq!(codes(90.1), ["producer-blocked"]);
}

#[test]
fn the_capture_is_offered_only_for_a_core_client_with_a_plain_address() {
    let text = |address: &str, protocol: &str| {
        let (address, protocol) = (Some(address.into()), Some(protocol.into()));
        let client = Client { address, protocol, id: Some("a\x1b[2J\u{202e}".into()), user: None };
        Case::new(5, &[Consumer { client, ..hung(3) }]).diagnosis().to_string()
    };
    assert!(text("[fe80:0:0:0:0:0:0:1%2]:4000", "CORE").contains("'host fe80::1 and port 4000'"));
    assert!(!text("x'; reboot:1", "CORE").contains("tcpdump"));
    let amqp = text("10.0.0.5:4000", "AMQP");
    assert!(amqp.contains(r#"at 10.0.0.5:4000 (AMQP, client id "a\u{1b}[2J\u{202e}")"#) && !amqp.contains("tcpdump"));
}
