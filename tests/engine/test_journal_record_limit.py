"""A broker with a journal turns a regular message that would not fit in a record into a large one."""

import pytest

from artemis_flow import ArgumentError, Broker, BrokerError, Message, Queue, ServerConsumer, ServerSession, connect
from artemis_flow.packets import SendMessage
from real_artemis import NEWEST, RealBroker

LIMIT = 501_760


@pytest.fixture
def artemis(jvms):
    journal = "<persistence-enabled>true</persistence-enabled><journal-datasync>false</journal-datasync>"
    return connect(jvms(RealBroker, NEWEST, configuration=journal).url)


@pytest.fixture
def engine():
    return ServerSession(journal_record_limit=LIMIT)


@pytest.fixture
def double():
    with Broker(journal_record_limit=LIMIT) as broker:
        yield connect(broker.url)


@pytest.fixture(params=["engine", "double", pytest.param("artemis", marks=pytest.mark.java)])
def session(request):
    with request.getfixturevalue(request.param) as opened:
        yield opened


def frames_of(consumer):
    consumer.receive_credits(-1)
    return [(frame.kind, frame.size) for frame in consumer.take_deliveries()]


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("way", ["queue", "session", "packet"])
def test_the_last_regular_message_and_the_first_large_one(session, queue_name, way, durable):
    queue = session.create_queue(queue_name)
    fits = LIMIT - 512 - Message(address=queue_name).encoded_size
    for size in (fits, fits + 1):
        message = Message(bytes(size), durable=durable, address=queue_name if way == "packet" else None)
        if way == "queue":
            queue.send(message)
        elif way == "session":
            session.send(queue, message)
        else:
            session.handle_packet(SendMessage(message, True, 0, 0))
    session.start()
    address = 2 * len(queue_name)
    assert frames_of(session.create_consumer(0, queue)) == [
        ("message", 63 + address + fits),
        ("large", 114 + address),
        *[("chunk", 26 + 102_400)] * 4,
        ("chunk", 26 + fits + 1 - 4 * 102_400),
    ]


def test_durable_properties_must_fit_in_a_record(session, queue_name):
    queue = session.create_queue(queue_name)
    queue.send(Message(properties={"p": bytes(LIMIT)}))
    with pytest.raises(BrokerError, match="AMQ149005") as caught:
        queue.send(Message(properties={"p": bytes(LIMIT)}, durable=True))
    assert (caught.value.code, queue.message_count) == (6, 1)


@pytest.mark.parametrize(("limit", "kind"), [(None, "message"), (LIMIT, "large")])
def test_a_queue_on_its_own_has_no_limit_unless_it_is_given_one(limit, kind):
    queue = Queue("orders", journal_record_limit=limit)
    queue.send(bytes(501_200))
    assert frames_of(ServerConsumer(0, queue))[0][0] == kind


def test_sessions_that_share_their_queues_share_the_limit(engine):
    queue = ServerSession(queues=engine).create_queue("orders")
    queue.send(bytes(501_200))
    assert frames_of(ServerConsumer(0, queue))[0][0] == "large"
    with pytest.raises(ArgumentError, match="share one journal_record_limit"):
        ServerSession(queues=engine, journal_record_limit=1000)


def test_a_session_that_is_given_its_queues_keeps_its_limit():
    given = Queue("given")
    session = ServerSession(queues=[given], journal_record_limit=LIMIT)
    made = session.create_queue("made")
    session.send(given, bytes(LIMIT))
    made.send(bytes(LIMIT))
    assert [frames_of(ServerConsumer(0, queue))[0][0] for queue in (given, made)] == ["large", "large"]
