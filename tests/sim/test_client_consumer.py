"""`ClientConsumer` against the recordings of the Java client, and paired with the engine."""

from pathlib import Path

import pytest

from artemis_flow import ArgumentError, ClientConsumer, Message, Queue, ServerConsumer, ServerSession, Trace, audit
from artemis_flow.packets import DeliverChunk, DeliverLarge, DeliverMessage, Expired, FlowCreditMessage, ForceDelivery

CAPTURES = Path(__file__).parents[1] / "data" / "captures"
BODY = bytes(range(250))
LARGE = Message(BODY, large=True)


def frame_like(event):
    """A packet of the kind and size of a recorded delivery."""
    make = {
        "message": lambda padding: DeliverMessage(0, Message(padding)),
        "large": lambda padding: DeliverLarge(0, Message(properties={"p": padding}), 1),
        "chunk": lambda padding: DeliverChunk(0, padding, continues=True),
    }[event.detail]
    return make(bytes(event.size - make(b"").size))


def recording(name):
    """The frames that a capture's one consumer got, and the credits that it sent."""
    events = [event for event in Trace.load(CAPTURES / f"{name}.pcap") if event.consumer_id is not None]
    frames = [frame_like(event) for event in events if event.kind == "delivery" and event.detail != "marker"]
    for index, (frame, following) in enumerate(zip(frames, [*frames[1:], None], strict=True)):
        if isinstance(frame, DeliverChunk) and not isinstance(following, DeliverChunk):
            frames[index] = DeliverChunk(0, frame.body, continues=False)
    return frames, [event.credits for event in events if event.credits is not None]


def replay(frames, window, all_at_once):
    client = ClientConsumer(window=window)
    for frame in frames:
        client.deliver(frame)
        if not all_at_once:
            client.receive()
    while client.buffered_count:
        client.receive()
    # Each recording ends with a receive that times out.
    assert client.receive(timeout=0) is None
    client.deliver(DeliverMessage(0, Message(properties={"_hornetq.forced.delivery.seq": 0})))
    return client.take_credits()


@pytest.mark.parametrize("all_at_once", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "window-zero-2.56.0",
        "window-one-2.56.0",
        "small-window-2.56.0",
        "default-window-2.56.0",
        "default-window-2.11.0",
        "unbounded-2.56.0",
    ],
)
def test_it_sends_the_recorded_credits(name, all_at_once):
    frames, credits = recording(name)
    assert replay(frames, 0 if "zero" in name else credits[0], all_at_once) == credits


@pytest.mark.parametrize("all_at_once", [False, True])
def test_it_sends_the_recorded_total_for_large_messages(all_at_once):
    frames, credits = recording("large-window-zero-2.56.0")
    assert any(isinstance(frame, DeliverChunk) for frame in frames)
    assert sum(replay(frames, 0, all_at_once)) == sum(credits)


def test_a_listener_sends_the_recorded_credits():
    frames, credits = recording("window-zero-listener-2.56.0")
    client, handled = ClientConsumer(window=0), []
    client.set_listener(handled.append)
    for frame in frames:
        client.deliver(frame)
    assert (client.take_credits(), len(handled)) == (credits, len(frames))


def paired(window, *messages):
    session = ServerSession(min_large_message_size=100, auto_commit=False)
    queue = session.create_queue("orders")
    for message in messages:
        queue.send(message)
    consumer = session.create_consumer(0, queue)
    session.start()
    return ClientConsumer(consumer, window=window), consumer, session


def test_an_empty_timed_receive_at_window_0_leaves_no_credit():
    client, consumer, _ = paired(0)
    assert client.receive(timeout=0.01) is None
    one, reset = FlowCreditMessage(0, 1), FlowCreditMessage(0, 0)
    assert client.take_packets() == [one, reset, one, ForceDelivery(0, 0), reset]
    assert (consumer.available_credits, client.waiting) == (0, False)


def test_a_receive_without_a_timeout_carries_on_its_wait():
    client, consumer, _ = paired(0)
    assert (client.receive(), client.receive(), client.waiting, client.take_credits()) == (None, None, True, [1])
    consumer.queue.send(bytes(100))
    assert (client.receive().body, client.take_credits(), consumer.available_credits) == (bytes(100), [174], 0)


def test_a_stale_marker_neither_ends_a_receive_nor_earns_a_refund():
    client, consumer, _ = paired(0, b"a")
    consumer.queue.hold_work = True
    assert (client.receive_immediate(), client.waiting) == (None, True)
    consumer.queue.run_pending(1)
    assert client.receive_immediate().body == b"a"
    assert client.receive_immediate() is None
    consumer.queue.run_pending(1)
    client.pump()
    assert (client.waiting, client.take_credits()) == (True, [1, 75, 1])
    consumer.queue.run_pending()
    client.pump()
    assert (client.waiting, client.take_credits()) == (False, [0])


def test_the_buffer_gives_the_highest_priority_first():
    client = ClientConsumer()
    for body, priority in [(b"a", 4), (b"b", 9), (b"c", 0), (b"d", 4)]:
        client.deliver(DeliverMessage(0, Message(body, priority=priority)))
    assert [client.receive().body for _ in range(4)] == [b"b", b"a", b"d", b"c"]


@pytest.mark.parametrize("window", [-1, 0, 1, 2, 300, 100_000])
@pytest.mark.parametrize("read_body", [True, False])
def test_large_messages_come_through_any_window(window, read_body):
    client, _, session = paired(window, LARGE, LARGE, b"small")
    body = BODY if read_body else b""
    assert [client.receive(read_body=read_body).body for _ in range(3)] == [body, body, b"small"]
    assert client.buffered_bytes == 0
    audit(session.trace).assert_clean()


def test_buffered_chunks_are_refunded_in_one_sum_if_read_and_singly_if_discarded():
    def credits(read_body):
        client = ClientConsumer(window=0)
        client.deliver(DeliverLarge(0, Message(), 30))
        for continues in (True, True, False):
            client.deliver(DeliverChunk(0, bytes(10), continues))
        client.receive(read_body=read_body)
        client.receive()
        return client.take_credits()[2:]

    assert (credits(True), credits(False)) == ([107, 1], [36, 36, 35, 1])


@pytest.mark.parametrize("window", [0, 1, 300])
def test_an_expired_large_message_is_discarded_and_refunded(window):
    client, consumer, _ = paired(window, Message(BODY, large=True, expiration=1 << 60), b"fresh")
    client.expiry_clock = 1 << 60
    assert client.receive().body == b"fresh"
    assert (Expired(0, 1) in client.take_packets(), consumer.unacknowledged_count) == (True, 1)


def expiring_client():
    client, consumer, session = paired(10_000, b"1", Message(b"stale", expiration=1 << 60), b"2", b"3")
    client.expiry_clock = 1 << 60
    return client, consumer, session


def test_reporting_an_expiry_after_a_cumulative_acknowledgement_loses_nothing():
    client, consumer, _ = expiring_client()
    assert client.receive().body == b"1"
    consumer.acknowledge(3)
    assert [client.receive().body, client.receive().body] == [b"2", b"3"]


def test_a_rollback_does_not_bring_an_expired_message_back():
    client, consumer, session = expiring_client()
    assert [client.receive().body, client.receive().body] == [b"1", b"2"]
    session.rollback()
    assert consumer.queue.message_count == 3
    assert [event.message_id for event in consumer.trace if event.kind == "expire"] == [2]


@pytest.mark.parametrize("window", [0, 1, 300, 2000])
def test_rollbacks_leak_no_credit_and_repeat_no_message(window):
    client, _, session = paired(window, b"first", LARGE, b"third", LARGE)
    for _ in range(8):
        assert client.receive().body == b"first"
        client.rollback(session)
    assert [client.receive().body for _ in range(4)] == [b"first", BODY, b"third", BODY]
    assert client.receive_immediate() is None
    totals = session.trace.totals
    assert totals.resets > 0 or 0 <= totals.charged - (totals.granted - window) <= window // 2


def test_a_chunk_that_comes_after_its_rollback_is_refunded():
    client = ClientConsumer(window=1)
    client.deliver(DeliverLarge(0, Message(), 20))
    client.rollback()
    client.take_credits()
    client.deliver(DeliverChunk(0, bytes(10), True))
    assert (client.take_credits(), client.buffered_bytes) == ([36], 0)


def test_a_rollback_drops_a_large_message_that_was_being_read():
    client = ClientConsumer()
    client.deliver(DeliverLarge(0, Message(), 10))
    assert client.receive() is None
    client.deliver(DeliverChunk(0, bytes(10), False))
    client.deliver(DeliverLarge(0, Message(), 10))
    client.rollback()
    assert (client.receive(), client.buffered_bytes) == (None, 0)


def test_a_listener_that_raises_loses_no_later_message():
    client, _, _ = paired(0, b"0", b"1", b"2")
    handled = []
    with pytest.raises(ZeroDivisionError):
        client.set_listener(lambda message: handled.append(2 // int(message.body)))
    client.pump()
    assert handled == [2, 1]


def test_misuse_is_named():
    consumer = ServerConsumer(0, Queue("q"))
    with pytest.raises(ArgumentError, match="window must be from -1"):
        ClientConsumer(consumer, window=-2)
    assert consumer.trace.totals.grants == 0
    with pytest.raises(TypeError, match="consumer must be"):
        ClientConsumer(1000)
    client = ClientConsumer()
    with pytest.raises(TypeError, match="delivery must be"):
        client.deliver(FlowCreditMessage(0, 1))
    with pytest.raises(ArgumentError, match="timeout"):
        client.receive(-1)
    client.set_listener(print)
    with pytest.raises(ArgumentError, match="listener is set"):
        client.receive()
