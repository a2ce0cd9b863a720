"""`check_broker` and its command, on healthy brokers."""

import json
import signal
import subprocess
import sys

import pytest

from artemis_flow import Broker, Tap
from artemis_flow._check.broker import bench
from artemis_flow._cli import main
from artemis_flow.check import broker_cases, check_broker
from artemis_flow.packets import ForceDelivery
from processes import running
from real_artemis import NEWEST, OLDEST, RealBroker, wait_until

DELETE_QUEUE = 35
# What `artemis create` sets up, and a user who may not manage.
USUAL = """
    <persistence-enabled>true</persistence-enabled>
    <populate-validated-user>true</populate-validated-user>
    <security-settings><security-setting match="#">
        <permission type="createNonDurableQueue" roles="app"/><permission type="createAddress" roles="app"/>
        <permission type="send" roles="app"/><permission type="consume" roles="app"/>
    </security-setting></security-settings>
    <address-settings><address-setting match="#">
        <dead-letter-address>DLQ</dead-letter-address><expiry-address>ExpiryQueue</expiry-address>
    </address-setting></address-settings>
    <addresses>
        <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
        <address name="ExpiryQueue"><anycast><queue name="ExpiryQueue"/></anycast></address>
    </addresses>
"""


def not_passed(report):
    assert report.exit_status == 0, str(report)
    return [case.id for case in report.cases if case.outcome != "passed"]


def test_our_broker_passes_and_keeps_only_its_own_queue(broker):
    broker.create_queue("theirs").send(b"x")
    assert not_passed(check_broker(broker.url)) == []
    assert {name: queue.message_count for name, queue in broker.queues.items()} == {"theirs": 1}


def test_real_artemis_passes(real_broker):
    skipped = not_passed(check_broker(real_broker.url))
    assert skipped == {OLDEST: ["B11.5", "B17.3"], NEWEST: []}.get(real_broker.version, skipped)


def test_nothing_reaches_the_users_own_queues(jvms, artemis_version, monkeypatch):
    monkeypatch.setenv("ARTEMIS_USER", "root")
    monkeypatch.setenv("ARTEMIS_PASSWORD", "s3cret")
    with RealBroker(artemis_version, user="root", password="s3cret", configuration=USUAL) as broker:
        broker.add_user("app", "hunter2", ["app"])
        report = check_broker(broker.url, cases=["B1.5", "B12", "B16"])
        assert not_passed(report) == ["B12.8", "B12.9", *(["B16.1", "B16.2"] if artemis_version == NEWEST else [])]
        assert "dead-letter-address set to 'DLQ'" in report.to_json()

        report = check_broker(f"{broker.url}?user=app&password=hunter2", cases=["B1.1", "B12.8", "B12.9"])
        assert not_passed(report) == ["B12.8", "B12.9"]
        assert "MANAGE" in report.cases[1].message
        assert (broker.message_count("DLQ"), broker.message_count("ExpiryQueue")) == (0, 0)

        for login in ("user=app&password=hunter2", "user=app&password=hunter3"):
            report = check_broker(f"{broker.url}?{login}", cases=["B9.1", "B10.1"])
            assert (report.exit_status, report.cases[1].outcome) == (2, "skipped")
            assert "hunter" not in report.to_json()


@pytest.mark.parametrize(
    ("url", "user", "password"),
    [
        ("tcp://alice:s3cret@{}", "other", "wrong"),
        ("tcp://{}?user=alice;password=s3cret", "other", "wrong"),
        ("tcp://alice@{}", "other", "s3cret"),
        ("tcp://{}?password=s3cret", "alice", "wrong"),
    ],
)
def test_the_environment_gives_only_what_the_url_lacks(jvms, monkeypatch, url, user, password):
    monkeypatch.setenv("ARTEMIS_USER", user)
    monkeypatch.setenv("ARTEMIS_PASSWORD", password)
    secured = jvms(RealBroker, NEWEST, user="alice", password="s3cret")
    assert not_passed(check_broker(url.format(f"127.0.0.1:{secured.port}"), cases="B1.1")) == []


def test_a_failure_says_what_was_done_and_what_was_due(broker, capsys):
    with Tap(broker.url) as tap:
        tap.duplicate(70, times=None)
        assert main(["check", "broker", tap.url, "--json", "--case", "B1.2,B2.2"]) == 1
    first, _ = json.loads(capsys.readouterr().out)["cases"]
    assert (first["id"], first["outcome"]) == ("B1.2", "failed")
    assert first["message"].endswith(
        "credit 90124 for consumer 0: consumer 0 should get nothing, and got m2; its balance should be exactly 0"
    )
    assert "grant" in first["ledger"]


def test_the_exit_status(capsys):
    with Broker() as broker:
        assert main(["check", "broker", broker.url, "--case", "B3"]) == 0
    assert main(["check", "broker", f"{broker.url}?user=a&password=hunter2"]) == 2
    assert main(["check", "broker", "amqp://a:hunter2@127.0.0.1"]) == 2
    assert main(["check", "broker"]) == 2
    output = "".join(capsys.readouterr())
    assert (output.count("B1.1 failed"), output.count("hunter2")) == (1, 0)
    assert main(["check", "broker", "--list", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["cases"]) == len(broker_cases())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_queue_outlives_an_interrupted_check(broker, ending):
    with Tap(broker.url) as tap:
        tap.drop(ForceDelivery)
        command = [sys.executable, "-m", "artemis_flow", "check", "broker", tap.url]
        with running(command, stdout=subprocess.DEVNULL) as check:
            wait_until(lambda: broker.queues, 60)
            check.send_signal(ending)
            check.wait(60)
        if ending == signal.SIGKILL:
            wait_until(lambda: not broker.queues)
        else:
            assert (check.returncode, broker.queues) == (130, {})


def test_a_queue_that_a_send_made_is_removed_on_ctrl_c_during_the_clearing_up(broker, monkeypatch):
    remove = bench._remove

    def interrupted(janitor, name):
        monkeypatch.setattr(bench, "_remove", remove)
        assert broker.queues
        raise KeyboardInterrupt

    monkeypatch.setattr(bench, "_remove", interrupted)
    with pytest.raises(KeyboardInterrupt):
        check_broker(broker.url, cases="B17.3")
    assert broker.queues == {}


def test_a_queue_that_cannot_be_removed_is_named(broker):
    with Tap(broker.url) as tap:
        tap.cut(DELETE_QUEUE, times=None)
        report = check_broker(tap.url, cases="B17.3")
    [name] = broker.queues
    assert (report.exit_status, name in report.cases[0].message) == (2, True)
