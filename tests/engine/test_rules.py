"""The broker's rules. Each test runs on the engine, on `Broker` and on the newest real broker."""

import pytest

from artemis_flow import ArgumentError, BrokerError, ClosedError, CreditAfterDisableError, FlowCreditMessage, Message
from artemis_flow.packets import (
    Acknowledge,
    CloseConsumer,
    CloseSession,
    Commit,
    CreateConsumer,
    ExceptionReply,
    Expired,
    NullReply,
    ProducerCredits,
    ProducerCreditsRequest,
    Rollback,
    SendChunk,
    SendLarge,
    SendMessage,
    Stop,
)
from artemis_flow.testing import assert_balance, assert_delivered, assert_nothing_delivered

# The queue's name has 12 characters.
MESSAGE, HEADER, MARKER = 63 + 24 + 100, 114 + 24, 140 + 24
BODY = bytes(100)


@pytest.fixture
def consumer(session, queue):
    return session.create_consumer(0, queue)


def send_each(queue, *bodies, **headers):
    for body in bodies:
        queue.send(Message(body, **headers))


def test_one_credit_buys_a_message_and_leaves_a_debt(queue, consumer):
    queue.send(BODY, count=3)
    assert_nothing_delivered(consumer)
    consumer.receive_credits(1)
    assert_delivered(consumer, [(0, "message", MESSAGE)])
    assert_balance(consumer, 1 - MESSAGE)
    stall = consumer.why_not_receiving()
    assert (stall.reason, stall.credits_needed) == ("no-credit", MESSAGE)
    consumer.receive_credits(MESSAGE - 1)
    assert_nothing_delivered(consumer)
    consumer.receive_credits(1)
    assert_delivered(consumer, 1)


def test_reset_forgives_a_debt_and_wipes_a_credit(queue, consumer):
    queue.send(BODY, count=2)
    consumer.receive_credits(1)
    consumer.receive_credits(0)
    assert_balance(consumer, 0)
    consumer.receive_credits(10_000)
    consumer.receive_credits(0)
    queue.send(BODY)
    assert_delivered(consumer, 2)


def test_the_balance_wraps_and_stalls_the_consumer(queue, consumer):
    consumer.receive_credits(2**31 - 1)
    consumer.receive_credits(1)
    queue.send(BODY)
    assert_nothing_delivered(consumer)
    assert_balance(consumer, -(2**31))


def test_credit_after_disable_raises_directly_and_fails_one_commit_as_a_packet(session, queue, consumer):
    consumer.receive_credits(-1)
    with pytest.raises(CreditAfterDisableError):
        consumer.receive_credits(5)
    with pytest.raises(CreditAfterDisableError):
        session.receive_consumer_credits(0, 0)
    session.commit()
    assert session.handle_packet(FlowCreditMessage(0, 5)) is None
    with pytest.raises(BrokerError) as caught:
        session.commit()
    assert caught.value.code == 999
    session.commit()
    queue.send(BODY, count=3)
    assert_delivered(consumer, 3)
    assert_balance(consumer, None)
    assert consumer.why_not_receiving().reason == "queue-empty"


def test_credit_for_an_unknown_consumer_is_dropped(session, queue):
    assert session.handle_packet(FlowCreditMessage(7, 500)) is None
    assert_balance(session.create_consumer(7, queue), 0)
    assert session.trace.totals.dropped_credits == 1


def test_a_large_message_is_paused_by_credit_and_stop_and_restarted_by_rollback(session, queue, consumer):
    queue.send(Message(bytes(2500), large=True))
    queue.send(BODY)
    consumer.receive_credits(HEADER + 1)
    assert_delivered(consumer, [("large", HEADER), ("chunk", 1026)])
    assert str(consumer.why_not_receiving()).startswith("in the middle of a large message, with 1000 of 2500")
    session.stop()
    consumer.receive_credits(1026)
    assert consumer.why_not_receiving().reason == "stopped"
    session.start()
    assert_delivered(consumer, [("chunk", 1026)])
    session.rollback()
    consumer.receive_credits(-1)
    frames = assert_delivered(consumer, ["large", "chunk", "chunk", ("chunk", 526), "message"])
    assert [frame.continues for frame in frames] == [True, True, True, False, False]
    assert frames[0].message.properties == {"_AMQ_LARGE_SIZE": 2500}
    consumer.acknowledge(frames[3])
    assert queue.message_count == 1


def test_a_browser_needs_credit_ignores_stop_and_waits_for_a_prompt(session, queue):
    session.stop()
    send_each(queue, b"a", b"b")
    browser = session.create_consumer(1, queue, browse_only=True)
    browser.receive_credits(1)
    assert_delivered(browser, [b"a"])
    browser.receive_credits(10_000)
    queue.send(b"c")
    assert_delivered(browser, [b"b"])
    assert browser.why_not_receiving().reason == "not-prompted"
    browser.prompt_delivery()
    assert_delivered(browser, [b"c"])
    assert (queue.message_count, queue.consumer_count) == (3, 0)


def test_a_marker_needs_no_credit_and_costs_none(consumer):
    consumer.force_delivery(7)
    [marker] = assert_delivered(consumer, [("marker", MARKER)])
    assert (marker.sequence, consumer.available_credits) == (7, 0)
    with pytest.raises(ArgumentError, match="marker"):
        consumer.acknowledge(marker)


def test_consumers_of_the_highest_priority_take_turns(session, queue):
    low, *_ = consumers = [session.create_consumer(n, queue, priority=n > 0) for n in range(3)]
    for consumer in consumers:
        consumer.receive_credits(10_000 if consumer is low else MESSAGE + 1)
    for _ in range(5):
        queue.send(BODY)
    assert [delivery.consumer_id for delivery in session.take_deliveries()] == [1, 2, 1, 2, 0]


def test_messages_go_by_priority_and_then_in_order(queue, consumer):
    for body, priority in [(b"a", 0), (b"b", 9), (b"c", 4), (b"d", 9)]:
        queue.send(Message(body, priority=priority))
    consumer.receive_credits(-1)
    assert_delivered(consumer, [b"b", b"d", b"c", b"a"])


def test_a_message_just_above_the_priority_in_hand_is_passed_over_until_the_next_prompt(queue, consumer):
    send_each(queue, b"4a", b"4b", priority=4)
    send_each(queue, b"5a", priority=5)
    consumer.receive_credits(1)
    assert_delivered(consumer, [b"5a"])
    send_each(queue, b"5b", priority=5)
    consumer.receive_credits(10_000)
    assert_delivered(consumer, [b"4a", b"4b"])
    consumer.prompt_delivery()
    assert_delivered(consumer, [b"5b"])


def test_acknowledging_and_closing_refund_nothing(session, queue, consumer):
    send_each(queue, b"a", b"b", b"c", b"d")
    consumer.receive_credits(1000)
    _, b, _, d = consumer.take_deliveries()
    balance = consumer.available_credits
    consumer.acknowledge(d, individual=True)
    consumer.acknowledge(b)
    assert (consumer.available_credits, consumer.unacknowledged_count) == (balance, 1)
    consumer.close()
    assert consumer.why_not_receiving().reason == "closed"
    successor = session.create_consumer(0, queue)
    consumer.receive_credits(500)
    assert_balance(successor, 0)
    successor.receive_credits(500)
    assert_delivered(successor, [b"c"])


def test_a_cumulative_acknowledgement_of_an_unknown_message_returns_them_all(session, queue, consumer):
    queue.send(BODY, count=2)
    consumer.receive_credits(10_000)
    consumer.take_deliveries()
    assert session.handle_packet(Acknowledge(0, -5)) is None
    assert [delivery.delivery_count for delivery in consumer.take_deliveries()] == [2, 2]
    assert_balance(consumer, 10_000 - 4 * MESSAGE)
    assert session.handle_packet(Acknowledge(0, -5, requires_response=True)).code == 104


def test_a_message_acknowledged_and_rolled_back_ten_times_is_dropped(open_session, queue):
    session = open_session(auto_commit=False)
    consumer = session.create_consumer(0, queue)
    consumer.receive_credits(-1)
    queue.send(BODY)
    session.rollback()
    consumer.take_deliveries()
    session.handle_packet(Rollback(last_as_delivered=True))
    counts = []
    while deliveries := consumer.take_deliveries():
        counts += [delivery.delivery_count for delivery in deliveries]
        consumer.acknowledge(deliveries[0])
        session.rollback()
    assert (counts, queue.message_count) == (list(range(2, 11)), 0)


def test_an_expired_message_is_dropped_uncharged(session, queue, consumer):
    queue.send(Message(BODY, expiration=1))
    queue.send(BODY)
    consumer.receive_credits(1000)
    [delivery] = assert_delivered(consumer, 1)
    assert_balance(consumer, 1000 - MESSAGE)
    session.handle_packet(Expired(0, delivery.message_id))
    assert queue.message_count == 0


def test_a_transaction_holds_sends_and_acknowledgements(open_session, queue_name):
    session = open_session(auto_commit=False)
    queue = session.create_queue(queue_name)
    consumer = session.create_consumer(0, queue)
    consumer.receive_credits(-1)
    session.send(queue, b"dropped")
    session.rollback()
    session.send(queue, b"late")
    queue.send(b"now")
    consumer.acknowledge(assert_delivered(consumer, [b"now"])[0])
    assert queue.message_count == 1
    session.commit()
    assert_delivered(consumer, [b"late"])
    assert queue.message_count == 1


def test_a_pre_acknowledged_message_does_not_come_back(open_session, queue):
    session = open_session(pre_acknowledge=True)
    queue.send(BODY)
    session.create_consumer(0, queue).receive_credits(1000)
    session.rollback()
    assert_delivered(session, 1)
    assert queue.message_count == 0


def test_a_whole_conversation_in_packets(session, queue):
    message = Message(b"hi", address=queue.name)
    script = [
        ProducerCreditsRequest(queue.name, 32_768),
        SendMessage(message, requires_response=True, correlation_id=5),
        SendMessage(Message(b"lost", address="nowhere")),
        SendLarge(message),
        SendChunk(b"la"),
        SendChunk(b"rge", total_size=5),
        CreateConsumer(3, queue.name, requires_response=False),
        FlowCreditMessage(3, 1000),
        Stop(),
        Commit(6),
        CloseConsumer(3),
        CloseConsumer(3),
    ]
    replies = session.feed(b"".join(packet.encode() for packet in script))
    channel = replies[0].channel_id
    assert replies == [
        ProducerCredits(queue.name, 32_768, channel),
        *(NullReply(n, channel) for n in (5, -1, 6, -1, -1)),
    ]
    assert_delivered(session, [b"hi", "large", b"large"])
    assert session.handle_packet(CreateConsumer(4, queue.name)).type_name == "SESS_QUEUEQUERY_RESP_V3"
    assert [consumer.consumer_id for consumer in session.consumers] == [4]
    assert isinstance(session.handle_packet(CloseSession()), NullReply)
    assert session.closed


def test_a_failure_is_answered_only_where_the_packet_asks(session):
    assert session.handle_packet(CreateConsumer(0, "no such queue", requires_response=False)) is None
    reply = session.handle_packet(CreateConsumer(0, "no such queue"))
    assert (type(reply), reply.code, reply.text[:9]) == (ExceptionReply, 100, "AMQ229017")
    assert session.handle_packet(SendChunk(b"", total_size=0, requires_response=True)).code == 104
    assert session.consumers == []


def test_queues_are_created_found_and_deleted(session, queue, consumer):
    assert session.get_queue(queue.name) == queue == consumer.queue
    for call, code in [(lambda: session.create_queue(queue.name), 101), (lambda: session.delete_queue(queue), 104)]:
        with pytest.raises(BrokerError) as caught:
            call()
        assert caught.value.code == code
    with pytest.raises(ArgumentError, match="already has a consumer 0"):
        session.create_consumer(0, queue)
    consumer.close()
    session.delete_queue(queue)
    with pytest.raises(BrokerError, match="no queue"):
        session.get_queue(queue.name)


def test_a_delivery_is_taken_once_and_survives_close(open_session, queue):
    session = open_session()
    first, second = (session.create_consumer(n, queue) for n in range(2))
    queue.send(BODY, count=2)
    first.receive_credits(1)
    second.receive_credits(1)
    session.close()
    assert_delivered(second, 1)
    assert_delivered(session, [(0, "message", MESSAGE)])
    assert (first.closed, len(first.take_deliveries()), queue.message_count) == (True, 0, 2)
    with pytest.raises(ClosedError):
        session.start()


def test_a_wait_that_fails_says_why_and_takes_nothing(queue, consumer):
    queue.send(BODY, count=2)
    consumer.receive_credits(1)
    with pytest.raises(TimeoutError, match=r"1 of 2 deliveries came within 0\.05 s; no credit"):
        consumer.wait_for_deliveries(2, timeout=0.05)
    assert len(consumer.wait_for_deliveries()) == 1


def test_sessions_find_each_others_queues(open_session, queue, consumer):
    other = open_session()
    other.handle_packet(SendMessage(Message(b"hi", address=other.get_queue(queue.name).name)))
    consumer.receive_credits(1)
    assert_delivered(consumer, [b"hi"])


def test_a_refused_consumer_leaves_the_one_with_its_id_alone(session, queue, consumer):
    consumer.receive_credits(1)
    assert session.handle_packet(CreateConsumer(0, "no such queue")).code == 100
    queue.send(BODY)
    assert_delivered(consumer, 1)
    assert (session.consumers, consumer.available_credits) == ([consumer], 1 - MESSAGE)


def test_a_message_of_another_queue_is_unknown(session, queue, consumer):
    other = session.create_consumer(1, session.create_queue(queue.name + "2"))
    for each in (consumer, other):
        each.queue.send(BODY)
        each.receive_credits(1)
    with pytest.raises(BrokerError, match="AMQ229027"):
        other.acknowledge(consumer.take_deliveries()[0], individual=True)


def test_a_large_message_of_unknown_size_gets_no_size_property(session, queue, consumer):
    session.feed(SendLarge(Message(address=queue.name)).encode() + SendChunk(b"abc", total_size=-1).encode())
    consumer.receive_credits(1)
    assert_delivered(consumer, [("large", HEADER - 47)])


def test_a_deleted_queue_takes_nothing(session, queue):
    session.delete_queue(queue)
    for call in (
        lambda: queue.send(BODY),
        lambda: session.send(queue, BODY),
        lambda: session.create_consumer(0, queue),
    ):
        with pytest.raises(BrokerError, match="AMQ229017"):
            call()
