"""Long backlogs and many consumers, where the engine takes short cuts that must change nothing."""

import random

import pytest

from artemis_flow import Message, Queue, ServerConsumer, ServerSession


def numbers(source):
    return [delivery.message.properties["n"] for delivery in source.take_deliveries()]


def numbered(n, **properties):
    return Message(properties={"n": n, **properties})


@pytest.mark.parametrize("priorities", [1, 3, 500])
def test_the_few_with_credit_take_turns_among_hundreds_without(priorities):
    chance, session = random.Random(priorities), ServerSession()
    queue = session.create_queue("orders")
    ranks = [chance.randrange(priorities) for _ in range(500)]
    consumers = [session.create_consumer(n, queue, priority=rank) for n, rank in enumerate(ranks)]
    turns = dict.fromkeys(ranks, 0)
    session.start()
    for _ in range(60):
        ready = chance.sample(range(500), 5)
        for n in ready:
            consumers[n].receive_credits(1)
        queue.send(b"", count=6)
        expected = []
        while ready:
            expected.append(min(ready, key=lambda n: (-ranks[n], (n - turns[ranks[n]]) % 500)))
            turns[ranks[expected[-1]]] = expected[-1] + 1
            ready.remove(expected[-1])
        assert [delivery.consumer_id for delivery in session.take_deliveries()] == expected
        last = chance.randrange(500)
        for n in expected:
            consumers[n].receive_credits(0)
        consumers[last].receive_credits(1)
        assert [delivery.consumer_id for delivery in session.take_deliveries()] == [last]
        consumers[last].receive_credits(0)
        turns[ranks[last]] = last + 1


@pytest.mark.parametrize("way", ["start", "credit", "disable", "rollback"])
def test_a_consumer_that_was_skipped_is_served_once_it_is_ready(way):
    queue, session = Queue("orders"), ServerSession(min_large_message_size=10)
    crowd = [ServerConsumer(n, queue) for n in range(300)]
    consumer = session.create_consumer(0, queue)
    consumer.receive_credits({"start": 10_000, "rollback": 1}.get(way, 0))
    if way != "start":
        session.start()
    queue.send(Message(bytes(30), large=True), count=2)
    if way == "rollback":
        assert [delivery.kind for delivery in consumer.take_deliveries()] == ["large"]
        session.rollback()
    session.start() if way == "start" else consumer.receive_credits(-1 if way == "disable" else 10_000)
    assert [delivery.kind for delivery in consumer.take_deliveries()] == ["large", "chunk", "chunk", "chunk"] * 2
    assert queue.consumer_count == len(crowd) + 1


def test_messages_leave_and_come_back_in_the_middle_of_a_long_backlog():
    queue = Queue("orders")
    for n in range(3000):
        queue.send(numbered(n))
    thirds = [ServerConsumer(rest, queue, selector=f"n % 3 = {rest}") for rest in (2, 0)]
    for consumer in thirds:
        consumer.receive_credits(-1)
        assert numbers(consumer) == list(range(consumer.consumer_id, 3000, 3))
    assert (queue.waiting_count, queue.message_count) == (1000, 3000)
    for consumer in thirds:
        consumer.close()
    last = ServerConsumer(0, queue)
    last.receive_credits(-1)
    assert numbers(last) == list(range(3000))


def test_a_message_that_its_owner_did_not_want_stays_passed_over():
    queue = Queue("orders")
    owner, other = ServerConsumer(0, queue, selector="n = 0"), ServerConsumer(1, queue)
    owner.receive_credits(-1)
    queue.send(numbered(0, _AMQ_GROUP_ID="a"))
    owner.acknowledge(owner.take_deliveries()[0])
    other.receive_credits(-1)
    queue.send(numbered(1, _AMQ_GROUP_ID="a"))
    assert (owner.why_not_receiving().reason, other.why_not_receiving().reason) == ("no-match", "group-owned")
    owner.close()
    assert (numbers(other), other.why_not_receiving().reason) == ([], "passed-over")
