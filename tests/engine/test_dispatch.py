"""Who gets a message, with selectors, groups and exclusive queues: on the engine, `Broker` and the real broker."""

import pytest

from artemis_flow import BrokerError, Message, UnsupportedError
from artemis_flow.packets import CreateConsumer
from artemis_flow.properties import Int


def send(queue, body, group=None, **properties):
    queue.send(Message(body, properties=properties | ({"_AMQ_GROUP_ID": group} if group else {})))


def bodies(consumer):
    return [delivery.body for delivery in consumer.take_deliveries()]


def granted(consumer, credits=10_000):
    consumer.receive_credits(credits)
    return consumer


@pytest.mark.parametrize("browse_only", [False, True])
def test_a_selector_passes_over_what_it_does_not_match(session, queue, browse_only):
    send(queue, b"1", region="us")
    consumer = granted(session.create_consumer(0, queue, browse_only, selector="region = 'eu'"))
    assert (bodies(consumer), consumer.why_not_receiving().reason) == ([], "no-match")
    send(queue, b"2", region="eu")
    send(queue, b"3")
    consumer.prompt_delivery()
    assert (bodies(consumer), consumer.selector) == ([b"2"], "region = 'eu'")
    assert bodies(granted(session.create_consumer(1, queue))) == ([b"1", b"2", b"3"] if browse_only else [b"1", b"3"])


def test_a_message_that_comes_back_is_found_again(session, queue):
    send(queue, b"1", region="eu")
    send(queue, b"2", region="us")
    first = granted(session.create_consumer(0, queue), 1)
    second = granted(session.create_consumer(1, queue, selector="region = 'eu'"))
    first.close()
    assert (bodies(first), bodies(second)) == ([b"1"], [b"1"])


def test_a_bad_selector_gets_the_brokers_code_and_makes_no_consumer(session, queue):
    with pytest.raises(BrokerError, match="position 10") as raised:
        session.create_consumer(0, queue, selector="region = ")
    reply = session.handle_packet(CreateConsumer(0, queue.name, filter="region = "))
    assert (raised.value.code, reply.code, reply.text[:9]) == (103, 103, "AMQ229020")
    with pytest.raises(UnsupportedError, match="XPath"):
        session.create_consumer(0, queue, selector="XPATH '/order'")
    assert (session.consumers, queue.consumer_count) == ([], 0)


@pytest.mark.parametrize("large", [False, True])
def test_the_size_that_a_selector_sees(session, queue, large):
    queue.send(Message(bytes(100), large=large))
    size = 38 + 2 * len(queue.name) + (43 if large else 100)
    assert granted(session.create_consumer(0, queue, selector=f"AMQSize = {size}")).take_deliveries()


def test_a_group_stays_with_its_owner_until_that_closes(session, queue):
    send(queue, b"a1", "a")
    owner = granted(session.create_consumer(0, queue), 1)
    other = granted(session.create_consumer(1, queue))
    send(queue, b"a2", "a")
    assert (bodies(owner), bodies(other)) == ([b"a1"], [])
    stall = other.why_not_receiving()
    assert (stall.reason, stall.credits_needed) == ("group-owned", 0)
    assert 'the group "a" belongs to consumer 0' in str(stall)
    owner.close()
    assert sorted(bodies(other)) == [b"a1", b"a2"]


def test_an_owner_without_credit_holds_up_other_groups(session, queue):
    for body, group in [(b"a1", "a"), (b"a2", "a"), (b"b1", "b")]:
        send(queue, body, group)
    owner = granted(session.create_consumer(0, queue), 1)
    other = granted(session.create_consumer(1, queue))
    stall = other.why_not_receiving()
    assert (bodies(other), stall.reason) == ([], "group-blocked")
    assert 'the group "a", whose owner, consumer 0, has no credit' in str(stall)
    owner.receive_credits(owner.why_not_receiving().credits_needed)
    assert (bodies(owner), bodies(other)) == ([b"a1", b"a2"], [b"b1"])


def test_the_sequence_minus_one_closes_a_group(session, queue):
    send(queue, b"last", "a", _AMQ_GROUP_SEQUENCE=Int(-1))
    send(queue, b"next", "a")
    first = granted(session.create_consumer(0, queue), 1)
    assert (bodies(first), bodies(granted(session.create_consumer(1, queue)))) == ([b"last"], [b"next"])


def test_an_exclusive_queue_has_one_consumer_at_a_time(session, queue_name):
    queue = session.create_queue(queue_name, exclusive=True)
    send(queue, b"1")
    owner = granted(session.create_consumer(0, queue), 1)
    standby = granted(session.create_consumer(1, queue))
    send(queue, b"2")
    assert (queue.exclusive, bodies(standby), standby.why_not_receiving().reason) == (True, [], "exclusive")
    owner.acknowledge(owner.take_deliveries()[0])
    owner.close()
    assert bodies(standby) == [b"2"]


def test_an_expired_message_is_gone_for_good_even_in_a_transaction(open_session, queue_name):
    session = open_session(auto_commit=False)
    queue = session.create_queue(queue_name)
    for body in (b"1", b"2", b"3"):
        send(queue, body)
    consumer = granted(session.create_consumer(0, queue))
    first, second, _ = consumer.take_deliveries()
    balance = consumer.available_credits
    consumer.acknowledge(first)
    consumer.expire(first)
    consumer.expire(second.message_id)
    assert (consumer.unacknowledged_count, consumer.available_credits) == (1, balance)
    session.rollback()
    assert bodies(consumer) == [b"1", b"3"]
    consumer.close()
    consumer.expire(first)
    session.commit()
    assert queue.message_count == 2
