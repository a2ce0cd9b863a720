"""`diagnose` on a broker that is set up unlike the default, and on what is no broker."""

import socket

import pytest

from artemis_flow import ArgumentError, ArgumentTypeError, ConnectError, Message, connect, diagnose, packets
from incidents import LOGIN
from real_artemis import LIGHT_JVM, OLDEST, VERSIONS, RealBroker

QUEUES = [f"subscriber-{number:04}" for number in range(1000)]
SUBSCRIBERS = "".join(f'<queue name="{name}"><durable>false</durable></queue>' for name in QUEUES)
OPTIONS = {"management_address": "ops.manage", "interval": 1, "timeout": 100, **LOGIN}
# With the journal on, the listing of so many queues comes as a large message.
STRICT = f"""
    <management-address>ops.manage</management-address>
    <persistence-enabled>true</persistence-enabled><journal-datasync>false</journal-datasync>
    <max-disk-usage>0</max-disk-usage><disk-scan-period>100</disk-scan-period>
    <address-settings><address-setting match="#">
        <auto-create-queues>false</auto-create-queues><auto-create-addresses>false</auto-create-addresses>
        <auto-delete-addresses>false</auto-delete-addresses><dead-letter-address>dead</dead-letter-address>
        <expiry-address>stale</expiry-address>
    </address-setting></address-settings>
    <addresses>
        <address name="news"><multicast>{SUBSCRIBERS}</multicast></address>
        <address name="dead"><anycast><queue name="dead"/></anycast></address>
        <address name="stale"><anycast><queue name="stale"/></anycast></address>
    </addresses>"""


@pytest.fixture(scope="module", params=VERSIONS)
def strict_broker(request, jvms, tmp_path_factory):
    # Embedded, the oldest broker writes an audit line for each attribute that is read. An installed one does not.
    logging = tmp_path_factory.mktemp("logging") / "logging.properties"
    logging.write_text("handlers=java.util.logging.ConsoleHandler\n.level=WARNING\n")
    jvm = (*LIGHT_JVM, f"-Djava.util.logging.config.file={logging}")
    with RealBroker(request.param, configuration=STRICT, jvm=jvm, **LOGIN) as broker:
        with connect(broker.url, timeout=100, **LOGIN) as session:
            for address in ("news", "dead", "stale"):
                session.handle_packet(packets.SendMessage(Message(b"x", address=address), requires_response=True))
        yield broker


def test_a_thousand_queues_behind_a_full_disk(strict_broker):
    diagnosis = diagnose(strict_broker.url, **OPTIONS)
    assert diagnosis.queues_with_messages == 1002
    by_queue = [(finding.code, finding.queue, finding.address) for finding in diagnosis.findings if finding.queue]
    assert by_queue == [("no-consumer", name, "news") for name in QUEUES]
    if strict_broker.version == OLDEST:
        assert [sentence.partition(":")[0] for sentence in diagnosis.unchecked] == [
            "Whether the disk is past max-disk-usage"
        ]
    else:
        disk = diagnosis.findings[0]
        assert (disk.code, disk.queue, disk.figures["max_disk_usage"]) == ("producer-blocked", None, 0)
        assert str(diagnosis).startswith("producer-blocked: every address\n  The disk is ")


def test_subscribers_are_chosen_by_their_address(strict_broker):
    assert diagnose(strict_broker.url, queues="news", **OPTIONS).queues_with_messages == 1000


def test_no_reply_address_stays_where_the_broker_deletes_none_by_itself(strict_broker):
    diagnose(strict_broker.url, queues="dead", **OPTIONS)
    with pytest.raises(ArgumentError, match="no queue or address"):
        diagnose(strict_broker.url, queues="ops.manage.*", **OPTIONS)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, ConnectError, "cannot connect"),
        ({"interval": 0.5}, ArgumentError, "at least 1"),
        ({"interval": float("nan")}, ArgumentError, "interval"),
        ({"queues": []}, ArgumentError, "queues is empty"),
        ({"queues": 5}, ArgumentTypeError, "queues must be"),
    ],
)
def test_bad_input_is_refused(options, error, cause):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(error, match=cause):
            diagnose(f"tcp://127.0.0.1:{unused.getsockname()[1]}", **options)
