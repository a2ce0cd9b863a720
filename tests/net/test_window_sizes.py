"""What each consumer window size means to the stock Java client, on real Artemis and on `Broker` alike."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from real_artemis import wait_until

LARGE = {"minLargeMessageSize": 100}
regular_and_large = pytest.mark.parametrize("options", [{}, LARGE], ids=["regular", "large"])


@pytest.fixture
def producer(java, either_broker, queue_name):
    """Makes the queue, and returns a function that sends to it."""
    java.session(either_broker.url).create_queue(queue_name)

    def send(count=1, size=600, first=0, ttl=0, **options):
        with java.session(either_broker.url, **options) as session:
            session.send(queue_name, count, size, first=first, ttl=ttl)

    return send


@pytest.fixture
def consumer(java, either_broker, queue_name, producer):
    """Makes a started consumer with a given window, on a connection of its own."""

    def make(window, **options):
        session = java.session(either_broker.url, consumerWindowSize=window, ackBatchSize=0, **options)
        made = session.consumer(queue_name)
        session.start()
        return made

    return make


def numbers(messages):
    assert all(message.intact for message in messages)
    return [message.index for message in messages]


@pytest.mark.parametrize("timeout", [0, 0.01], ids=["immediate", "timed"])
def test_an_empty_poll_at_window_0_leaves_no_claim_behind(either_broker, queue_name, producer, consumer, timeout):
    idle = [consumer(0) for _ in range(5)]
    assert [each.receive(timeout=timeout) for each in idle] == [[]] * 5
    wait_until(lambda: either_broker.credits(queue_name) == [0] * 5)
    producer()
    assert numbers(idle[2].receive()) == [0]


def test_an_immediate_receive_at_window_0_fetches_from_the_broker(producer, consumer):
    producer(50)
    polling = consumer(0, transacted=True)
    assert numbers(polling.receive(60, timeout=0)) == list(range(50))
    producer(first=50)
    assert numbers(polling.receive()) == [50]


def test_many_threads_at_window_0_each_get_what_they_ask_for(either_broker, queue_name, producer, consumer):
    producer(100)

    def work(own):
        received = own.receive(20)
        own.session.commit()
        return numbers(received)

    with ThreadPoolExecutor(5) as threads:
        shares = list(threads.map(work, [consumer(0, transacted=True) for _ in range(5)]))
    assert sorted(number for share in shares for number in share) == list(range(100))
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


def test_a_full_window_sends_the_rest_to_the_other_consumer(either_broker, queue_name, producer, consumer):
    frame = 63 + 2 * len(queue_name) + 600
    busy, idle = consumer(10 * frame), consumer(10 * frame)
    wait_until(lambda: either_broker.credits(queue_name) == [10 * frame] * 2)
    producer(40)
    assert len(busy.receive(30)) == 30
    wait_until(lambda: idle.buffered() == 10)
    assert either_broker.credits(queue_name)[1] == 0
    assert len(idle.receive(10)) == 10
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


def test_window_1_buffers_exactly_one_message(either_broker, queue_name, producer, consumer):
    idle, busy = consumer(1), consumer(1)
    wait_until(lambda: either_broker.credits(queue_name) == [1, 1])
    producer(30)
    assert len(busy.receive(29)) == 29
    assert busy.receive(timeout=0) == []
    assert len(idle.receive()) == 1
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


def test_window_0_buffers_nothing_and_skips_what_expired(either_broker, queue_name, producer, consumer):
    idle = consumer(0)
    assert idle.receive(timeout=0.001) == []
    wait_until(lambda: either_broker.credits(queue_name) == [0])
    producer(ttl=0.05)
    expiry = time.time() + 0.06
    producer(first=1)
    wait_until(lambda: time.time() > expiry)
    assert numbers(idle.receive()) == [1]
    producer(30)
    assert numbers(consumer(0).receive(30)) == list(range(30))
    assert idle.buffered() == 0
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


@regular_and_large
@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["older-first", "newer-first"])
def test_consumers_at_window_0_take_messages_in_order(either_broker, queue_name, producer, consumer, options, order):
    pair = [consumer(0, **options)]
    producer(10, **options)
    pair.append(consumer(0, **options))
    for index in range(10):
        turn = pair[order[index // 5]]
        assert numbers(turn.receive()) == [index]
        assert [each.buffered() for each in pair] == [0, 0]
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


@regular_and_large
def test_a_stuck_listener_at_window_0_holds_only_its_message(producer, consumer, options):
    producer(20, **options)
    stuck = consumer(0, **options)
    stuck.listen(hang_at=2)
    assert numbers(stuck.handled(2)) == [0, 1]
    assert numbers(consumer(0, **options).receive(18)) == list(range(2, 20))
    assert stuck.buffered() == 0
    stuck.release()
    producer(first=20, **options)
    assert numbers(stuck.handled(3)) == [0, 1, 20]


def test_a_stuck_listener_at_window_1_holds_one_more(producer, consumer):
    producer(20)
    stuck = consumer(1)
    stuck.listen(hang_at=2)
    assert numbers(stuck.handled(2)) == [0, 1]
    wait_until(lambda: stuck.buffered() == 1)
    assert numbers(consumer(1).receive(17)) == list(range(3, 20))
    stuck.release()
    assert numbers(stuck.handled(3)) == [0, 1, 2]


@regular_and_large
def test_the_window_refills_after_each_rollback(either_broker, queue_name, producer, consumer, options):
    producer(40, size=1024, **options)
    own = consumer(30_000, transacted=True, **options)
    for attempt in range(1, 9):
        wait_until(lambda: own.buffered() >= 10)
        assert [(message.index, message.delivery_count) for message in own.receive()] == [(0, attempt)]
        own.session.rollback()
    assert numbers(own.receive(40)) == list(range(40))
    own.session.commit()
    wait_until(lambda: either_broker.message_count(queue_name) == 0)


def test_unbounded_windows_share_evenly(either_broker, queue_name, producer, consumer):
    pair = [consumer(-1), consumer(-1)]
    wait_until(lambda: either_broker.credits(queue_name) == [None, None])
    producer(100)
    wait_until(lambda: [each.buffered() for each in pair] == [50, 50])


def test_the_default_window_is_one_mebibyte(java, either_broker, queue_name, producer):
    java.session(either_broker.url).consumer(queue_name)
    wait_until(lambda: either_broker.credits(queue_name) == [1 << 20])


def test_the_brokers_default_replaces_only_an_unset_window(java, either_broker, queue_name):
    address = f"{queue_name}-address"
    either_broker.set_default_window(address, 5120)
    unset = java.session(either_broker.url)
    unset.create_queue(queue_name, address=address)
    unset.consumer(queue_name)
    unset.consumer(queue_name)
    java.session(either_broker.url, consumerWindowSize=700).consumer(queue_name)
    wait_until(lambda: either_broker.credits(queue_name) == [5120, 5120, 700])
