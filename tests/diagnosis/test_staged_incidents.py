"""`diagnose` on real Artemis, with security on and every incident in progress at once."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from artemis_flow import ArgumentError, AuthenticationError, BrokerError, FrameDecoder, diagnose, packets
from incidents import INCIDENTS, LOGIN, Applications, Stage, configuration, stage_all
from processes import running
from real_artemis import OLDEST, VERSIONS, RealBroker, wait_until

QUICK = {"interval": 1, "timeout": 100}
COMMAND = [sys.executable, "-m", "artemis_flow", "diagnose", "--timeout=100"]
TLS = Path(__file__).parents[1] / "data" / "tls"
ODD_NAME = "ë\x1b[2J\u202e<b>$x$"
PERMISSIONS = """<security-settings><security-setting match="#">
    <permission type="manage" roles="manager"/>
    <permission type="createAddress" roles="client"/><permission type="createNonDurableQueue" roles="client"/>
    <permission type="consume" roles="client"/><permission type="send" roles="client"/>
</security-setting></security-settings>"""


@contextlib.contextmanager
def recording_relay(port):
    """Passes one connection on to a port. Gives its own URL, and the bytes that the client has sent."""
    sent = bytearray()

    def relay():
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", port)) as broker:
            while data := (source := select.select([client, broker], [], [])[0][0]).recv(1 << 16):
                sent.extend(data * (source is client))
                (broker if source is client else client).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", sent
        thread.join(30)


def state(broker, applications):
    """All that a careless look could change: what exists, and how the queues stand that ought to be still."""
    still = ["blocked", "paused", "no-consumer", "no-match", "never-started", "scheduled", "prepared-transaction"]
    counters = ["getMessageCount", "getDeliveringCount", "getAcknowledgeAttempts", "getConsumerCount", "isPaused"]
    names = [sorted(applications.manage("broker", listing)) for listing in ("getQueueNames", "getAddressNames")]
    return names, {name: [broker.credits(name), *map(Stage(applications, name).manage, counters)] for name in still}


@pytest.fixture(scope="module", params=VERSIONS)
def staged(request, jvms):
    version = request.param
    with (
        RealBroker(version, configuration=configuration(version) + PERMISSIONS, **LOGIN) as broker,
        Applications(broker) as applications,
    ):
        stage_all(applications)
        before = state(broker, applications)
        with recording_relay(broker.port) as (url, sent):
            diagnosis = diagnose(url, interval=5, timeout=100, **LOGIN)
        after, log = state(broker, applications), broker.log()
        yield SimpleNamespace(**locals())


def findings_of(diagnosis, queue):
    return [finding for finding in diagnosis.findings if finding.queue == queue]


def run(staged, *arguments, **environment):
    environment = os.environ | {"ARTEMIS_USER": "alice", "ARTEMIS_PASSWORD": "s3cret"} | environment
    command = [*COMMAND, staged.broker.url, "--interval=1", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert "s3cret" not in done.stdout + done.stderr
    return done


@pytest.mark.parametrize("name", INCIDENTS)
def test_each_incident_has_its_own_cause_and_no_other(staged, name):
    found = findings_of(staged.diagnosis, name)
    assert [finding.code for finding in found] == INCIDENTS[name].expected(staged.version), found


def test_dead_letters_are_normal_where_only_their_source_names_the_address(staged):
    assert staged.broker.message_count("graveyard") == 3
    assert {finding.queue for finding in staged.diagnosis.findings} <= INCIDENTS.keys()
    assert "graveyard" not in staged.diagnosis.undecided


def test_a_finding_names_the_client_the_figures_and_the_capture_to_make(staged):
    (finding,) = findings_of(staged.diagnosis, "blocked-under-window")
    (consumer,) = finding.consumers
    port = consumer["client"].removeprefix("127.0.0.1:")
    assert f':{port}"' in staged.applications.manage("broker", "listConnectionsAsJSON")
    assert consumer.items() >= {"client_id": "blocked-under-window-app", "user": "alice", "protocol": "CORE"}.items()
    assert finding.figures.items() >= {"held": 27, "messages": 27, "waiting": 0, "acknowledged": 0}.items()
    assert f'127.0.0.1:{port} (client id "blocked-under-window-app") holds 27 messages' in finding.message
    assert f"tcpdump -i any -w stuck.pcap 'host 127.0.0.1 and port {port}'" in finding.advice
    if staged.version == OLDEST:
        assert [sentence[:36] for sentence in staged.diagnosis.unchecked] == ["When each consumer last acknowledged"]
    else:
        assert 5 <= finding.figures["seconds_since_acknowledgement"] < 600
        assert staged.diagnosis.unchecked == []


def test_it_changes_nothing_and_leaves_nothing_behind(staged):
    assert staged.after == staged.before
    # The broker's warnings of a management operation or attribute that failed.
    assert [code for code in ("AMQ222111", "AMQ222112") if code in staged.log] == []


def test_it_sends_nothing_but_questions_and_none_about_an_empty_queue(staged):
    sent = FrameDecoder().feed(bytes(staged.sent).removeprefix(b"ARTEMIS"))
    (consumer,) = [packet for packet in sent if isinstance(packet, packets.CreateConsumer)]
    assert consumer.queue.startswith("activemq.management.artemis-flow-")
    # Ping, create session, address and queue queries, send, start, close; and for the reply queue: create, consume,
    # grant credit, close the consumer, delete.
    assert {packet.packet_type for packet in sent} == {10, 30, 49, 45, 71, 67, 69, -12, 40, 70, 74, 35}
    for packet in (packet for packet in sent if packet.packet_type in (-12, 35)):
        assert consumer.queue.encode("utf-16-le") in packet.encode()
    messages = [packet.message for packet in sent if isinstance(packet, packets.SendMessage)]
    assert {message.address for message in messages} == {"activemq.management"}
    # The oldest broker has to be told to delete the address of the reply queue.
    if messages[-1].properties.get("_AMQ_OperationName") == "deleteAddress":
        assert json.loads(messages.pop().body[5:].decode("utf-16-le")) == [consumer.queue]
    operations = {message.properties.get("_AMQ_OperationName", "get") for message in messages}
    assert [name for name in operations if not name.startswith(("get", "list", "count"))] == []
    resources = {message.properties["_AMQ_ResourceName"] for message in messages}
    assert "queue.blocked" in resources
    assert resources.isdisjoint({"queue.healthy-idle", "address.healthy-idle"})


def test_a_message_that_outlasts_the_interval_is_no_proof_of_a_hang(staged):
    stage = Stage(staged.applications, "very-slow")
    stage.send(count=20)
    stage.listen(work=8)
    stage.until("MessagesAcknowledged", 1)
    diagnosis = diagnose(staged.broker.url, queues="very-slow", **QUICK, **LOGIN)
    if staged.version == OLDEST:
        assert "one very slow message" in diagnosis.findings[0].advice
    else:
        assert diagnosis.findings == []
        assert "its pace so far" in diagnosis.undecided["very-slow"]
        assert "too early to tell" in diagnosis._repr_html_()


def test_queues_are_chosen_by_name_or_pattern(staged):
    diagnosis = diagnose(staged.broker.url, queues=["no-*", "pause?", "healthy-idle"], **QUICK, **LOGIN)
    assert [finding.queue for finding in diagnosis.findings] == ["no-consumer", "no-match", "paused"]
    assert diagnosis.to_dataframe().code.tolist() == ["no-consumer", "no-match", "paused"]
    assert repr(diagnosis) == f"<Diagnosis of {staged.broker.url}: 3 findings, 3 queues with messages>"
    with pytest.raises(ArgumentError, match='matches "pasued"'):
        diagnose(staged.broker.url, queues=["paused", "pasued"], **QUICK, **LOGIN)


def test_the_example_of_the_docs(staged, monkeypatch):
    monkeypatch.setenv("ARTEMIS_USER", "alice")
    monkeypatch.setenv("ARTEMIS_PASSWORD", "s3cret")
    page, names = (Path(__file__).parents[2] / "docs" / "diagnose.md").read_text(), {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert names["stuck_queues"](staged.broker.url, "no-*") == {"no-consumer": "no-consumer", "no-match": "no-match"}


def test_a_user_is_told_which_permission_is_missing(staged):
    for user, roles in {
        "app": ["client"],
        "nobody": ["none"],
        "boss": ["manager"],
        "ops": ["manager", "client"],
    }.items():
        staged.broker.add_user(user, "pw", roles)
    for user, missing in {"app": "`manage`", "nobody": "`manage`", "boss": "CREATE_NON_DURABLE_QUEUE"}.items():
        with pytest.raises(BrokerError, match=missing):
            diagnose(staged.broker.url, user=user, password="pw", **QUICK)
    assert diagnose(staged.broker.url, user="ops", password="pw", queues="paused", **QUICK).findings[0].code == "paused"
    with pytest.raises(AuthenticationError):
        diagnose(staged.broker.url, user="ops", password="wrong", **QUICK)


@pytest.mark.parametrize("address", ["no-consumer", "nowhere"])
def test_nothing_is_sent_to_an_address_that_is_not_for_management(staged, address):
    with pytest.raises(ArgumentError, match="not this broker's management address"):
        diagnose(staged.broker.url, management_address=address, **QUICK, **LOGIN)
    assert staged.broker.message_count("no-consumer") == 20


def test_it_works_over_tls(staged):
    if staged.version == OLDEST:
        pytest.skip("on Java 17, that broker cannot make a consumer over TLS, for its own client either")
    url = staged.broker.add_acceptor(f"sslEnabled=true;keyStorePath={TLS}/broker.p12;keyStorePassword=hunter2")
    url += f"?sslEnabled=true;trustStorePath={TLS}/trust.p12;trustStorePassword=hunter2"
    diagnosis = diagnose(url, queues="paused", **QUICK, **LOGIN)
    assert [finding.code for finding in diagnosis.findings] == ["paused"]
    assert "hunter2" not in diagnosis.to_json()


def test_the_url_wins_over_the_environment(staged, monkeypatch):
    monkeypatch.setenv("ARTEMIS_USER", "alice")
    monkeypatch.setenv("ARTEMIS_PASSWORD", "wrong")
    diagnosis = diagnose(f"{staged.broker.url}?password=s3cret", queues="paused", **QUICK)
    assert "s3cret" not in diagnosis.to_json() + str(diagnosis) + repr(diagnosis) + diagnosis._repr_html_()


def test_the_command_exits_0_1_or_2(staged):
    assert run(staged, "--queue=healthy-idle").returncode == 0
    stuck = run(staged, "--queue=paused")
    assert (stuck.returncode, stuck.stdout.splitlines()[0]) == (1, 'paused: queue "paused"')
    refused = run(staged, ARTEMIS_PASSWORD="wrong")
    assert (refused.returncode, refused.stdout) == (2, "")


def test_a_name_stays_text_everywhere(staged):
    Stage(staged.applications, ODD_NAME).send(count=1)
    text = run(staged, "--queue=*<b>*", "--json", PYTHONIOENCODING="ascii").stdout
    (finding,) = json.loads(text)["findings"]
    assert finding.keys() >= {"code", "queue", "message", "advice", "figures"}
    assert (finding["code"], finding["queue"]) == ("no-consumer", ODD_NAME)
    diagnosis = diagnose(staged.broker.url, queues=ODD_NAME, **QUICK, **LOGIN)
    assert (text + str(diagnosis) + diagnosis._repr_html_()).replace("\n", "").isprintable()
    assert "&lt;b&gt;" in diagnosis._repr_html_()


@pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_nothing_behind(staged):
    import pty

    def reply_queues():
        return [name for name in staged.applications.manage("broker", "getQueueNames") if "artemis-flow" in name]

    terminal, its_end = pty.openpty()
    arguments = [f"{staged.broker.url}?user=alice&password=s3cret", "--interval=3600"]
    with running([*COMMAND, *arguments], stderr=its_end) as command:
        wait_until(reply_queues, timeout=60)
        assert select.select([terminal], [], [], 60)[0]
        assert b"Taking two samples, 3600 s apart: " in os.read(terminal, 1000)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
    wait_until(lambda: not reply_queues(), timeout=60)
    os.close(terminal)
    os.close(its_end)
