"""What only the in-process engine has: held work, a clock, producer pressure, and prompts in its trace."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artemis_flow import (
    ArgumentError,
    ArgumentTypeError,
    CreditAfterDisableError,
    DecodeError,
    FlowCreditMessage,
    Message,
    OutOfRangeError,
    Queue,
    ServerConsumer,
    ServerSession,
    UnsupportedError,
    strategies,
)
from artemis_flow.packets import (
    Commit,
    CreateConsumer,
    NullReply,
    ProducerCredits,
    ProducerCreditsFail,
    ProducerCreditsRequest,
    RawPacket,
    SendMessage,
)
from scenarios import shapes


@pytest.fixture
def queue():
    return Queue("orders")


def test_held_work_stages_a_reset_that_overtakes_a_delivery():
    queue = Queue("orders", hold_work=True)
    consumer = ServerConsumer(0, queue)
    queue.send(bytes(100))
    consumer.receive_credits(1)
    assert (consumer.take_deliveries(), queue.pending_count) == ([], 1)
    assert consumer.why_not_receiving().reason == "pending-work"
    consumer.receive_credits(0)
    assert (queue.run_pending(), consumer.take_deliveries()) == (1, [])
    consumer.receive_credits(1)
    queue.hold_work = False
    assert shapes(consumer.take_deliveries()) == [(0, "message", 175)]


def test_each_frame_of_a_large_message_is_one_task_so_others_come_between():
    session = ServerSession(min_large_message_size=10)
    queue = Queue("q", hold_work=True)
    consumers = [session.create_consumer(n, queue) for n in range(2)]
    session.start()
    queue.send(Message(bytes(20), large=True), count=2)
    for consumer in consumers:
        consumer.receive_credits(-1)
    assert queue.run_pending(limit=1) == 1
    consumers[0].force_delivery(1)
    queue.run_pending()
    order = [f"{delivery.consumer_id} {delivery.kind}" for delivery in session.take_deliveries()]
    assert order == ["0 large", "1 large", "0 chunk", "1 chunk", "0 chunk", "0 marker", "1 chunk"]


def test_a_marker_comes_after_at_most_a_thousand_messages():
    queue = Queue("q", hold_work=True)
    consumer = ServerConsumer(0, queue)
    queue.send(b"", count=1001)
    consumer.receive_credits(-1)
    consumer.force_delivery(1)
    queue.run_pending()
    assert [delivery.kind for delivery in consumer.take_deliveries()[999:]] == ["message", "marker", "message"]


def test_messages_expire_against_the_clock_that_the_queue_is_given(queue):
    queue.expiry_clock = 999
    consumer = ServerConsumer(0, queue)
    queue.send(Message(expiration=1000), count=2)
    consumer.receive_credits(1)
    queue.expiry_clock = 1000
    consumer.receive_credits(1000)
    assert (len(consumer.take_deliveries()), queue.waiting_count) == (1, 0)


@pytest.mark.parametrize(("refuse", "answer"), [(False, None), (True, ProducerCreditsFail("orders", 7))])
def test_a_held_or_refused_producer_is_granted_when_space_frees(queue, refuse, answer):
    session = ServerSession(queues=[queue])
    queue.block_producers(refuse=refuse)
    assert session.handle_packet(ProducerCreditsRequest("orders", 7)) == answer
    assert session.handle_packet(ProducerCreditsRequest("other", 8)) == ProducerCredits("other", 8)
    assert session.take_packets() == []
    queue.release_producers()
    assert session.take_packets() == [ProducerCredits("orders", 7)]
    assert session.trace.events[-1].kind == "producer-grant"


def test_the_trace_has_each_event_with_the_balance_after_it(queue):
    session = ServerSession(min_large_message_size=10)
    consumer, browser = session.create_consumer(0, queue), session.create_consumer(1, queue, browse_only=True)
    session.start()
    queue.send(Message(bytes(10), large=True))
    for credits in (1, 0, 1):
        consumer.receive_credits(credits)
    consumer.acknowledge(consumer.take_deliveries()[0])
    consumer.receive_credits(-1)
    session.handle_packet(FlowCreditMessage(0, 9))
    session.handle_packet(FlowCreditMessage(5, 9))
    assert [(event.kind, event.detail, event.balance) for event in consumer.trace] == [
        ("open", "orders", 0),
        ("start", None, 0),
        ("prompt", "queue", 0),
        ("grant", None, 1),
        ("prompt", "queue", 1),
        ("delivery", "large", -125),
        ("reset", None, 0),
        ("grant", None, 1),
        ("prompt", "large-message", 1),
        ("delivery", "chunk", -35),
        ("acknowledge", None, -35),
        ("disable", None, None),
        ("prompt", "queue", None),
        ("failed-credit", None, None),
    ]
    assert browser.trace.events[-1].detail == "browser"
    assert repr(session.trace.totals) == (
        "Totals(events=17, grants=2, granted=2, resets=1, disables=1, dropped_credits=1, failed_credits=1, "
        "prompts=5, deliveries=2, charged=162, acknowledgements=1)"
    )


@pytest.mark.parametrize("capacity", [0, 1, 5])
def test_a_full_trace_keeps_the_latest_events_and_exact_totals(queue, capacity):
    consumer = ServerConsumer(0, queue, trace_capacity=capacity)
    for credits in range(1, 101):
        consumer.receive_credits(credits)
    trace = consumer.trace
    assert [event.credits for event in trace] == list(range(101 - capacity, 101))
    assert (trace.dropped, trace.totals.granted) == (102 - capacity, 5050)
    assert str(trace).startswith(f"({trace.dropped} earlier events dropped)")


def test_the_ledger_reads_as_a_table_and_a_name_stays_text():
    queue = Queue("a\x1b[2J\n")
    consumer = ServerConsumer(0, queue)
    queue.send(bytes(100))
    consumer.receive_credits(1)
    assert str(consumer.trace).splitlines() == [
        r"#  consumer  event                bytes  balance",
        r'1         0  open "a\u{1b}[2J\n"               0',
        r"2         0  grant                   +1        1",
        r"3         0  prompt queue                      1",
        r"4         0  delivery message #1   -175     -174",
        r"totals: 4 events, 1 byte granted, 175 bytes charged, 1 frame delivered",
    ]
    assert "x" * 70_000 in str(ServerConsumer(0, Queue("x" * 70_000)).trace)


@given(st.lists(strategies.credits() | strategies.messages(), max_size=30), st.integers(1, 40))
def test_feeding_bytes_in_any_pieces_does_what_handling_each_packet_does(steps, piece):
    fed, handled = ServerSession(300), ServerSession(300)
    queues = [session.create_queue("q") for session in (fed, handled)]
    for session, queue in zip((fed, handled), queues, strict=True):
        session.create_consumer(0, queue)
        session.start()
        for message in filter(lambda step: isinstance(step, Message), steps):
            queue.send(message)
    packets = [*(FlowCreditMessage(step % 7 == 3, step) for step in steps if isinstance(step, int)), Commit(1)]
    data = b"ARTEMIS" + b"".join(packet.encode() for packet in packets)
    replies = [reply for start in range(0, len(data), piece * 7) for reply in fed.feed(data[start : start + piece * 7])]
    assert replies == [reply for packet in packets if (reply := handled.handle_packet(packet))]
    assert (fed.take_deliveries(), fed.trace.events) == (handled.take_deliveries(), handled.trace.events)


def test_packets_before_a_bad_frame_are_handled_and_the_session_goes_on(queue):
    session = ServerSession()
    consumer = session.create_consumer(0, queue)
    good = FlowCreditMessage(0, 5).encode()
    with pytest.raises(DecodeError) as caught:
        session.feed(good + Commit(1).encode() + RawPacket(70, b"x").encode() + good)
    assert (caught.value.packets, consumer.available_credits) == ([NullReply(1)], 5)
    session.feed(bytearray(good))
    session.handle_packet(RawPacket(70, good[13:]))
    assert consumer.available_credits == 15


def test_a_refused_call_changes_nothing(queue):
    consumer = ServerConsumer(0, queue)
    consumer.receive_credits(5)
    before = consumer.trace.events
    for call, error, words in [
        (lambda: consumer.receive_credits(2**31), OutOfRangeError, "credits"),
        (lambda: consumer.force_delivery(2**63), OutOfRangeError, "sequence"),
        (lambda: consumer.wait_for_deliveries(timeout=float("nan")), OutOfRangeError, "timeout"),
        (lambda: queue.send("text"), TypeError, "bytes"),
        (lambda: queue.send(b"", count=-1), OutOfRangeError, "count"),
        (lambda: ServerConsumer(2**63, queue), OutOfRangeError, "consumer_id"),
        (lambda: ServerSession(min_large_message_size=0), OutOfRangeError, "min_large_message_size"),
        (lambda: Queue(""), ArgumentError, "name"),
        (lambda: ServerSession().create_consumer(0, "orders"), ArgumentTypeError, "get_queue"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert (consumer.trace.events, queue.message_count, queue.consumer_count) == (before, 0, 1)


def test_credit_after_disable_names_the_consumer_and_the_credit(queue):
    consumer = ServerConsumer(3, queue)
    consumer.receive_credits(FlowCreditMessage.DISABLE)
    consumer.receive_credits(FlowCreditMessage.DISABLE)
    with pytest.raises(CreditAfterDisableError, match="consumer 3 got the credit 5"):
        consumer.receive_credits(5)


def test_what_the_engine_lacks_is_refused_by_name(queue):
    session = ServerSession(queues=[queue])
    unique = Message(address="orders", properties={"_AMQ_DUPL_ID": "g"})
    for call, words in [
        (lambda: queue.send(unique), "duplicate detection"),
        (lambda: session.handle_packet(SendMessage(unique)), "duplicate detection"),
        (lambda: queue.send(Message(properties={"_AMQ_SCHED_DELIVERY": 1})), "scheduled delivery"),
        (lambda: session.handle_packet(RawPacket(51)), "SESS_XA_START"),
    ]:
        with pytest.raises(UnsupportedError, match=words):
            call()
    assert "XPath" in session.handle_packet(CreateConsumer(0, "orders", filter="XPATH '/a'")).text
    assert (queue.message_count, session.consumers) == (0, [])


def test_a_forgotten_consumer_gives_its_messages_back(queue):
    queue.send(b"x")
    ServerConsumer(0, queue).receive_credits(-1)
    assert (queue.consumer_count, queue.waiting_count) == (0, 1)


def test_only_the_queue_itself_is_deleted_and_its_pressure_goes_with_it(queue):
    session = ServerSession()
    own = session.create_queue("orders")
    with pytest.raises(ArgumentError, match="another queue"):
        session.delete_queue(queue)
    own.block_producers()
    session.delete_queue(own)
    session.create_queue("orders")
    assert session.handle_packet(ProducerCreditsRequest("orders", 7)) == ProducerCredits("orders", 7)
