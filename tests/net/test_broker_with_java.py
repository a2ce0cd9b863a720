"""The unmodified Java clients do the same on `Broker` as on real Artemis, and hear what it lacks by name."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from artemis_flow import Message
from real_artemis import JavaError, wait_until

core_and_jms = pytest.mark.parametrize("jms", [None, "client"], ids=["core", "jms"])


def numbers(messages):
    assert all(message.intact for message in messages)
    return [message.index for message in messages]


def started_consumer(session, queue, **options):
    consumer = session.consumer(queue, **options)
    session.start()
    return consumer


@core_and_jms
@pytest.mark.parametrize("window", [-1, 0, 1, 700, 1 << 20])
def test_regular_and_large_messages_flow_at_every_window(java, either_broker, queue_name, jms, window):
    session = java.session(either_broker.url, jms=jms, consumerWindowSize=window, minLargeMessageSize=2000)
    session.create_queue(queue_name)
    for first, size in enumerate([100, 9000, 4, 2000, 100]):
        session.send(queue_name, 2, size, first=2 * first)
    assert numbers(started_consumer(session, queue_name).receive(10)) == list(range(10))
    session.close()
    assert either_broker.message_count(queue_name) == 0


@core_and_jms
def test_both_brokers_charge_the_same_bytes(java, real_broker, broker, queue_name, jms):
    def balance_after_delivery(url, credits):
        with java.session(url, jms=jms, consumerWindowSize=1_000_000, minLargeMessageSize=2000) as session:
            session.create_queue(queue_name)
            session.send(queue_name, 3, 100)
            session.send(queue_name, 1, 9000, durable=True)
            # So little is owed that the client refunds nothing.
            assert len(started_consumer(session, queue_name).receive(4)) == 4
            return credits()

    real = balance_after_delivery(real_broker.url, lambda: real_broker.credits(queue_name))
    assert balance_after_delivery(broker.url, lambda: [each.available_credits for each in broker.consumers()]) == real


@pytest.mark.parametrize("compress", [False, True])
def test_a_large_message_streams_both_ways(java, either_broker, queue_name, compress):
    session = java.session(either_broker.url, compressLargeMessage=compress)
    session.create_queue(queue_name)
    session.send(queue_name, 1, 5_000_000, stream=True)
    session.send(queue_name, 1, 5_000_000, first=1, stream=True, compressible=True)
    received = started_consumer(session, queue_name).receive(2)
    assert [(each.index, each.size, each.intact) for each in received] == [(0, 5_000_000, True), (1, 5_000_000, True)]


@core_and_jms
def test_a_browser_removes_nothing(java, either_broker, queue_name, jms):
    # A JMS browser ends early, on either broker, if its marker overtakes a refund. So it gets room for everything.
    session = java.session(either_broker.url, jms=jms, consumerWindowSize=100_000 if jms else 500)
    session.create_queue(queue_name)
    session.send(queue_name, 20)
    assert numbers(started_consumer(session, queue_name, browse=True).receive(20, ack=None)) == list(range(20))
    assert either_broker.message_count(queue_name) == 20


@core_and_jms
def test_transactions_commit_and_roll_back(java, either_broker, queue_name, jms):
    session = java.session(either_broker.url, jms=jms, transacted=True)
    session.create_queue(queue_name)
    session.send(queue_name, 2, first=100)
    session.rollback()
    session.send(queue_name, 3)
    assert either_broker.message_count(queue_name) == 0
    session.commit()
    consumer = started_consumer(session, queue_name)
    assert numbers(consumer.receive(2)) == [0, 1]
    session.rollback()
    assert [(each.index, each.delivery_count) for each in consumer.receive(3)] == [(0, 2), (1, 2), (2, 1)]
    session.commit()
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


@pytest.mark.parametrize(("jms", "left"), [("auto", 0), ("dups_ok", 0), ("pre", 0), ("individual", 2), ("client", 0)])
def test_each_jms_acknowledge_mode(java, either_broker, queue_name, jms, left):
    session = java.session(either_broker.url, jms=jms)
    session.send(queue_name, 3, durable=True)
    consumer = started_consumer(session, queue_name)
    assert numbers(consumer.receive(2, ack=None) + consumer.receive(1)) == [0, 1, 2]
    session.close()
    wait_until(lambda: either_broker.message_count(queue_name) == left)


def test_a_jms_topic_reaches_every_subscriber(java, either_broker, queue_name):
    session = java.session(either_broker.url, jms="auto")
    session.create_queue(queue_name, multicast=True)
    subscribers = [started_consumer(session, queue_name) for _ in range(2)]
    session.send(queue_name, 3)
    assert [numbers(each.receive(3)) for each in subscribers] == [[0, 1, 2]] * 2


@pytest.mark.parametrize("topic", [False, True], ids=["queue", "topic"])
def test_a_temporary_jms_destination_works_and_can_be_deleted(java, either_broker, topic):
    session = java.session(either_broker.url, jms="auto")
    session.create_queue("temporary", temporary=True, multicast=topic)
    consumer = started_consumer(session, "temporary")
    session.send("temporary")
    assert numbers(consumer.receive()) == [0]
    with pytest.raises(JavaError, match="subscribers"):
        session.delete_queue("temporary")
    consumer.close()
    session.delete_queue("temporary")


def test_the_life_of_a_queue(java, either_broker, queue_name):
    session = java.session(either_broker.url)
    with pytest.raises(JavaError, match="QUEUE_DOES_NOT_EXIST"):
        session.consumer(queue_name)
    session.create_queue(queue_name)
    with pytest.raises(JavaError, match="QUEUE_EXISTS"):
        session.create_queue(queue_name)
    consumer = session.consumer(queue_name)
    with pytest.raises(JavaError, match="ILLEGAL_STATE"):
        session.delete_queue(queue_name)
    consumer.close()
    session.delete_queue(queue_name)
    session.create_queue(queue_name, temporary=True)
    assert either_broker.has_queue(queue_name)
    session.close()
    wait_until(lambda: not either_broker.has_queue(queue_name))


def test_a_fully_qualified_name_picks_one_queue_of_an_address(java, either_broker, queue_name):
    session = java.session(either_broker.url)
    for suffix in "ab":
        session.create_queue(queue_name + suffix, address=queue_name, multicast=True)
    session.send(f"{queue_name}::{queue_name}b")
    session.send(queue_name, first=1)
    assert numbers(started_consumer(session, f"{queue_name}::{queue_name}b").receive(2)) == [0, 1]
    assert either_broker.message_count(queue_name + "a") == 1


def test_sends_are_confirmed_through_a_confirmation_window(java, either_broker, queue_name):
    session = java.session(either_broker.url, confirmationWindowSize=1000)
    session.create_queue(queue_name)
    session.send(queue_name, 200, confirm=True)
    assert numbers(started_consumer(session, queue_name).receive(200)) == list(range(200))


def test_python_feeds_and_watches_a_java_consumer(java, broker):
    queue = broker.create_queue("orders")
    queue.send(Message(b"from Python"))
    with java.session(broker.url, consumerWindowSize=1000) as session:
        theirs = session.consumer("orders")
        ours = broker.wait_for_credit(queue)
        assert (ours.available_credits, ours.queue) == (1000, queue)
        session.start()
        assert [message.crc32 for message in theirs.receive()] == [zlib.crc32(b"from Python")]
        assert ours.available_credits == 1000 - (63 + 12 + 11)
    assert ours.closed


def test_a_blocked_address_stalls_the_producer_until_it_is_released(java, broker):
    queue = broker.create_queue("orders")
    broker.block_producers("orders")
    with java.session(broker.url) as session, ThreadPoolExecutor(1) as thread:
        sending = thread.submit(session.send, "orders", 200, 1000)
        wait_until(lambda: any(event.kind == "producer-request" for event in broker.trace.events))
        assert (queue.message_count, sending.done()) == (0, False)
        broker.release_producers("orders")
        sending.result(10)
    assert queue.message_count == 200


def test_a_refusing_address_fails_the_producer(java, broker):
    broker.create_queue("orders")
    broker.block_producers("orders", refuse=True)
    with java.session(broker.url) as session, pytest.raises(JavaError, match="ADDRESS_FULL"):
        session.send("orders", 200, 1000)


@core_and_jms
def test_a_client_reconnects_and_gets_its_messages_again(java, broker, jms):
    with java.session(broker.url, jms=jms, reconnectAttempts=20, retryInterval=20, consumerWindowSize=1000) as session:
        session.create_queue("orders")
        session.send("orders")
        consumer = started_consumer(session, "orders")
        assert numbers(consumer.receive(ack=None)) == [0]
        old = broker.wait_for_consumer("orders")
        broker.disconnect()
        wait_until(lambda: old.closed)
        assert broker.wait_for_credit("orders").trace.totals.granted == 500
        assert [(each.index, each.delivery_count) for each in consumer.receive(ack=None)] == [(0, 2)]


def test_what_the_broker_lacks_is_refused_by_name(java, broker):
    broker.create_queue("orders")
    with pytest.raises(JavaError, match="does not support XA"):
        java.session(broker.url, xa=True)
    with java.session(broker.url) as core, java.session(broker.url, jms="auto") as jms:
        for refused in (
            lambda: core.consumer("orders", filter="XPATH '/a'"),
            lambda: jms.consumer("orders", filter="XPATH '/a'"),
        ):
            with pytest.raises(JavaError, match="does not support XPath"):
                refused()
        with pytest.raises(JavaError, match="does not support the queue setting last-value"):
            jms.create_queue("prices?last-value=true")
        assert broker.consumers() == []
