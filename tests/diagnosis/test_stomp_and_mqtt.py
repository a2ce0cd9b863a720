"""`diagnose` where the broker acknowledges for a client, or keeps queues for its own use."""

import contextlib
import socket
from urllib.parse import urlsplit

import pytest

from artemis_flow import diagnose
from incidents import LOGIN, Applications, Stage
from real_artemis import PROJECT, RealBroker, jars_of, wait_until


@pytest.fixture(scope="module")
def secured(jvms):
    with RealBroker(jars=jars_of(PROJECT / "protocols"), **LOGIN) as broker:
        yield broker


@contextlib.contextmanager
def client(broker, protocol, *frames):
    """A connection that sends these, and reads nothing."""
    with socket.create_connection(("127.0.0.1", urlsplit(broker.add_acceptor(f"protocols={protocol}")).port)) as peer:
        peer.sendall(b"".join(frames))
        yield


def stomp(command, **headers):
    lines = [command, *(f"{name.replace('_', '-')}:{value}" for name, value in headers.items())]
    return "\n".join([*lines, "", "\0"]).encode()


def mqtt(first_byte, *fields):
    """A packet under 128 bytes. Text gets its length before it."""
    body = b"".join(len(field).to_bytes(2) + field.encode() if isinstance(field, str) else field for field in fields)
    return bytes([first_byte, len(body)]) + body


@pytest.mark.parametrize(("ack", "codes"), [("auto", []), ("client", ["not-acknowledging"])])
def test_a_full_socket_is_no_proof_of_a_hang_but_held_messages_are(secured, ack, codes):
    queue = f"stomp-{ack}"
    login = stomp("CONNECT", accept_version="1.2", host="localhost", login="alice", passcode="s3cret")
    subscribe = stomp("SUBSCRIBE", id=1, destination=queue, subscription_type="ANYCAST", ack=ack)

    def diagnosis_of_a_standstill():
        diagnosis = diagnose(secured.url, queues=queue, interval=1, timeout=100, **LOGIN)
        return diagnosis if diagnosis.findings or diagnosis.undecided else None

    with Applications(secured) as applications:
        stage = Stage(applications, queue)
        stage.send(count=1000, size=20_000)
        with client(secured, "STOMP", login, subscribe):
            stage.until("MessagesAcknowledged" if ack == "auto" else "DeliveringCount", 1)
            diagnosis = wait_until(diagnosis_of_a_standstill, timeout=60)
    assert [finding.code for finding in diagnosis.findings] == codes


def test_what_the_broker_stores_for_mqtt_needs_no_consumer(secured):
    version_and_flags_and_keep_alive = b"\x04\xc0\x00\x00"
    connect = mqtt(0x10, "MQTT", version_and_flags_and_keep_alive, "sensor", "alice", "s3cret")
    subscribe = mqtt(0x82, b"\x00\x01", "orders", b"\x01")
    publish_and_retain = mqtt(0x31, "temperature", b"21")
    stores = {"$sys.mqtt.sessions", "$sys.mqtt.retain.temperature"}
    with Applications(secured) as applications, client(secured, "MQTT", connect, subscribe, publish_and_retain):
        wait_until(lambda: stores <= set(applications.manage("broker", "getQueueNames")), timeout=60)
        wait_until(lambda: all(map(secured.message_count, stores)), timeout=60)
        diagnosis = diagnose(secured.url, queues=sorted(stores), interval=1, timeout=100, **LOGIN)
    assert (diagnosis.queues_with_messages, diagnosis.findings) == (2, [])
