"""`RealBroker`, as a user meets it outside pytest."""

import socket
import subprocess
import sys
import tempfile

import pytest

from artemis_flow import ArtemisFlowError, AuthenticationError, ConnectError, LaunchError, RealBroker, connect
from processes import running
from real_artemis import LIGHT_JVM, NEWEST, wait_until


def refuses(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_it_takes_a_user_and_a_configuration_and_leaves_nothing(jvms, artemis_version, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    login = {"user": "zoë", "password": "a&b=c d"}
    configuration = """
        <persistence-enabled>true</persistence-enabled>
        <addresses><address name="é"><anycast><queue name="é"/></anycast></address></addresses>
    """
    options = {"acceptor": "directDeliver=false", "configuration": configuration, "java_options": LIGHT_JVM}
    with RealBroker(artemis_version, **login, **options) as broker:
        assert repr(broker) == f"<RealBroker {artemis_version} tcp://127.0.0.1:{broker.port}>"
        with pytest.raises(AuthenticationError):
            connect(broker.url)
        with connect(broker.url, timeout=60, **login) as session:
            assert session.get_queue("é").message_count == 0
        assert list(tmp_path.glob("*/data/journal/*.amq"))
    assert (broker.closed, list(tmp_path.iterdir())) == (True, [])
    with pytest.raises(ConnectError):
        connect(broker.url)


def test_it_dies_with_a_process_that_is_killed(jvms, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = (
        f"import artemis_flow as a; b = a.RealBroker({NEWEST!r}, java_options={LIGHT_JVM}); print(b.port); input()"
    )
    with running([sys.executable, "-uc", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        port = int(parent.stdout.readline())
        assert not refuses(port)
        parent.kill()
    wait_until(lambda: refuses(port), 60)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"configuration": "<no-such-setting/>"}, "no-such-setting"),
        ({"acceptor": "keyStorePassword=hunter%zz"}, "(Malformed|Illegal)"),
        ({"java_options": ["-XX:+NoSuchFlag"]}, "NoSuchFlag"),
        ({"timeout": 0.001}, "within 0.001 s"),
    ],
)
def test_a_broker_that_does_not_start_says_why(jvms, options, cause):
    with pytest.raises(LaunchError, match=f"(?s)Artemis {NEWEST} did not start.*{cause}") as failure:
        RealBroker(NEWEST, **{"java_options": LIGHT_JVM} | options)
    assert "hunter" not in str(failure.value)


def test_a_port_in_use_is_named(jvms, broker):
    with pytest.raises(LaunchError, match="Address already in use"):
        RealBroker(NEWEST, port=broker.port, java_options=LIGHT_JVM)


def test_a_failure_of_maven_is_shown_without_its_advice(tmp_path, monkeypatch):
    for tool in ("java", "javac", "mvn"):
        (tmp_path / tool).write_text("#!/bin/sh\necho '[ERROR] no such artifact -> [Help 1]\nRe-run'; exit 1")
        (tmp_path / tool).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(LaunchError, match=r"^Maven could not fetch Artemis 2.99.0:\n.ERROR. no such artifact$"):
        RealBroker("2.99.0")


@pytest.mark.parametrize(
    ("version", "options", "cause"),
    [
        (NEWEST, {}, "needs Java.*not on PATH: java, javac, mvn"),
        ("2.57", {}, "all three numbers"),
        ("../2.57.0", {}, "no release"),
        (2.57, {}, "must be a str"),
        (NEWEST, {"user": "alice"}, "both user and password"),
        (NEWEST, {"port": 70000}, "port must be"),
        (NEWEST, {"timeout": 0}, "timeout must be"),
        (NEWEST, {"java_options": "-Xmx1g"}, "must be a list"),
        (NEWEST, {"configuration": "<open>"}, "mismatched tag"),
        (NEWEST, {"configuration": "etc/broker.xml"}, "not text or a path"),
    ],
)
def test_what_is_wrong_is_said_before_any_work(version, options, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ArtemisFlowError, match=cause):
        RealBroker(version, **options)
