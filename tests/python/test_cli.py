"""The `artemis-flow` command."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import artemis_flow
from captures import CAPTURES, LEAK, split_capture
from processes import running

COMMAND = [sys.executable, "-m", "artemis_flow"]
HEALTHY = CAPTURES / "two-consumers-2.56.0.pcap"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or a pseudo-terminal")


def run(*arguments, stdin=b""):
    done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, timeout=60)
    assert b"Traceback" not in done.stderr
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def start(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return running([*COMMAND, *arguments], **pipes | options)


def test_audit_prints_consumers_and_then_findings():
    status, text, _ = run("audit", LEAK)
    assert status == 1
    assert text.splitlines()[1].split()[:6] == ["1", "0", "orders", "127.0.0.1:50060", "open", "-3644"]
    assert "error credit-leak (client)" in text


@pytest.mark.parametrize(
    "option", [["--allow", "credit-leak"], ["--grace", "20"], ["--manual-credit"], ["--window=99999"]]
)
def test_options_clear_the_error(option):
    assert run("audit", LEAK, *option)[0] == 0


def test_json_from_standard_input_and_from_rotated_files(tmp_path):
    status, text, _ = run("audit", "--json", "-", stdin=HEALTHY.read_bytes())
    assert (status, [consumer["balance"] for consumer in json.loads(text)["consumers"]]) == (0, [5310, 3715])
    assert run("audit", "--json", *sorted(split_capture(HEALTHY, tmp_path, 11), key=str)) == (0, text, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["audit", "missing.pcap"], "cannot read missing.pcap"),
        (["audit", "-"], "is empty"),
        (["audit", __file__], "neither a capture"),
        (["audit", LEAK, "--window=-5"], "window"),
        (["audit", LEAK, "--allow=leak"], "invalid choice"),
        (["dump", LEAK, "--type=nonsense"], "no packet type"),
        (["dump", LEAK, "--port=70000"], "65535"),
        (["dump", CAPTURES.parent / "trace-version-1.jsonl"], "no packets"),
        (["tap", "tcp://127.0.0.1:1", "--save=missing/trace.jsonl"], "cannot save"),
        ([], "COMMAND"),
    ],
)
def test_what_cannot_be_judged_exits_2(arguments, cause):
    status, text, error = run(*arguments)
    assert (status, text) == (2, "")
    assert cause in error


@pytest.mark.parametrize("url", ["tcp://host?password=s3cret", "(tcp://al:s3cret@host:1)", "host:1?password=s3cret"])
def test_a_url_in_the_wrong_place_is_not_echoed(url):
    for command in ("audit", "dump"):
        status, text, error = run(command, url)
        assert (status, text, "s3cret" in error, "artemis-flow diagnose URL" in error) == (2, "", False, True)


@pytest.mark.parametrize(
    "arguments", [["tcp://al:s3cret@h"], ["tap", "a", "tcp://h?password=s3cret"], ["dump", "a", "--password", "s3cret"]]
)
def test_a_usage_error_shows_no_password(arguments):
    status, _, error = run(*arguments)
    assert (status, "s3cret" in error) == (2, False)


@pytest.mark.parametrize("command", ["audit", "dump"])
@pytest.mark.parametrize("encoding", ["ascii", "utf-8"])
def test_json_is_printable_ascii_in_any_locale(command, encoding, tmp_path, monkeypatch):
    name, capture = "ë\x9b\u202e\x7f😀", tmp_path / "odd.pcap"
    capture.write_bytes(LEAK.read_bytes().replace("orders".encode("utf-16-le"), name.encode("utf-16-le")))
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    text = run(command, "--json", capture)[1]
    assert text.isascii()
    assert text.replace("\n", "").isprintable()
    documents = [json.loads(line) for line in (text.splitlines() if command == "dump" else [text])]
    assert repr(name) in repr(documents)


def test_dump_filters():
    _, text, _ = run("dump", HEALTHY, "--type=credit", "--consumer=1", "--json")
    assert [json.loads(line)["fields"]["credits"] for line in text.splitlines()] == [5310, 3084, 3292, 2897]
    assert run("dump", HEALTHY, "--type=70")[1] == run("dump", HEALTHY, "--type=sess_flowtoken", "--port=61616")[1]
    assert "SESS_FLOWTOKEN size=25 consumer_id=0 credits=5310" in run("dump", HEALTHY, "--channel=10")[1]
    assert run("dump", HEALTHY, "--port=1") == run("dump", HEALTHY, "--channel=99") == (0, "", "")


@posix_only
def test_dump_ends_quietly_when_its_reader_does():
    with start("dump", CAPTURES / "window-zero-polling-2.56.0.pcap") as dump:
        dump.stdout.readline()
        dump.stdout.close()
        assert (dump.stderr.read(), dump.wait(30)) == (b"", 141)


@posix_only
def test_progress_shows_on_a_terminal_and_ctrl_c_still_gives_the_report():
    import pty
    import select

    terminal, its_end = pty.openpty()
    content, deadline = iter(LEAK.read_bytes()), time.monotonic() + 30
    with start("audit", "-", stderr=its_end, bufsize=0) as audit:
        while not select.select([terminal], [], [], 0.02)[0]:
            assert time.monotonic() < deadline
            audit.stdin.write(bytes([next(content)]))
        assert b"read 0 MB" in os.read(terminal, 100)
        audit.send_signal(signal.SIGINT)
        assert b"credit-leak" in audit.communicate(bytes(content), 30)[0]
    os.close(terminal)
    os.close(its_end)


@posix_only
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_tap_audits_on_exit(broker, tmp_path, stop):
    saved = tmp_path / "trace.jsonl"
    with start("tap", broker.url, "--json", "--save", saved) as tap:
        url = tap.stderr.readline().split()[2].decode().rstrip(".")
        with artemis_flow.connect(url) as session:
            consumer = session.create_consumer(0, session.create_queue("orders"))
            consumer.receive_credits(100)
            consumer.receive_credits(5)
            session.commit()
            tap.send_signal(getattr(signal, stop))
            report = json.loads(tap.communicate(timeout=30)[0])
    assert (tap.returncode, report["consumers"][0]["balance"], report["consumers"][0]["open"]) == (1, 105, True)
    assert [finding["code"] for finding in report["findings"]] == ["over-refund"]
    assert json.loads(run("audit", "--json", saved)[1]) == report


@posix_only
def test_a_tap_that_saw_nothing_gives_no_clean_bill(broker):
    with start("tap", broker.url) as tap:
        tap.stderr.readline()
        tap.terminate()
        assert b"no Core session" in tap.communicate(timeout=30)[1]
    assert tap.returncode == 2


def test_the_command_starts_without_the_simulation_which_still_looks_like_any_other_name():
    script = """if True:
        import sys, artemis_flow._cli
        assert "artemis_flow._simulation" not in sys.modules
        assert set(artemis_flow.__all__) <= set(dir(artemis_flow))
        assert not hasattr(artemis_flow, "simulator")
        from artemis_flow import *
        assert simulate is artemis_flow.simulate and simulate(messages=1).consumers[0].messages == 1
    """
    subprocess.run([sys.executable, "-c", script], check=True)
