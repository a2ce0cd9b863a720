"""A `ServerSession` routes a send packet as `Broker` does, which tests/net/test_addresses.py holds to real Artemis."""

import pytest

from artemis_flow import Message, Queue, ServerSession, UnsupportedError
from artemis_flow.packets import SendMessage
from artemis_flow.properties import Byte


def test_an_anycast_send_makes_its_queue_at_once_and_fills_it_on_commit():
    session = ServerSession(auto_commit=False)
    session.handle_packet(SendMessage(Message(address="orders", properties={"_AMQ_ROUTING_TYPE": Byte(1)})))
    queue = session.get_queue("orders")
    assert queue.message_count == 0
    session.commit()
    assert queue.message_count == 1


def test_queues_that_were_made_on_their_own_never_repeat_a_message_id():
    exact, wild = Queue("news.eu"), Queue("news.#")
    wild.send(b"")
    session = ServerSession(queues=[exact, wild])
    session.handle_packet(SendMessage(Message(address="news.eu")))
    consumer = session.create_consumer(0, wild)
    session.start()
    consumer.receive_credits(-1)
    assert exact.message_count == 1
    assert len({delivery.message_id for delivery in consumer.take_deliveries()}) == 2


def test_a_management_message_that_wants_no_reply_is_refused_by_name():
    request = Message(
        address="activemq.management", properties={"_AMQ_ResourceName": "broker", "_AMQ_Attribute": "version"}
    )
    with pytest.raises(UnsupportedError, match=r"management messages \(version of broker\)"):
        ServerSession().handle_packet(SendMessage(request))
