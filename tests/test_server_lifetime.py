"""Servers leave nothing behind, however they end. Each case has a process of its own, to count and to exit in."""

import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import os, signal, threading, time
from artemis_flow import Broker, FlowCreditMessage, Tap
from raw_client import RawClient
from real_artemis import wait_until

def resources():
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
"""
needs_proc = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads and sockets in /proc")


def run(script):
    command = [sys.executable, "-c", PRELUDE + script]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@needs_proc
def test_1000_cycles_leak_no_thread_or_socket():
    run("""
before = resources()
kept = []
for cycle in range(1000):
    with Broker() as broker, Tap(broker.url) as tap:
        broker.create_queue("q")
        client = RawClient(tap.port).consume("q")
    client.socket.close()
    kept += [broker, tap]
wait_until(lambda: resources() == before, timeout=1)
""")


@needs_proc
def test_a_server_that_is_forgotten_stops():
    run("""
before = resources()
broker = Broker()
with RawClient(broker.port) as client:
    del broker
    assert client.read() is None
wait_until(lambda: resources() == before)
""")


def test_the_interpreter_exits_while_servers_are_busy():
    run("""
broker = Broker()
broker.create_queue("q")
tap = Tap(broker.url)
fault = tap.rewrite(FlowCreditMessage, lambda packet: time.sleep(0.001) or packet, times=None)
client = RawClient(tap.port).consume("q")
client.send(*[FlowCreditMessage(0, 1, 10)] * 2000)
fault.wait(10)
""")


def test_close_does_not_wait_for_a_delay_or_a_stalled_client():
    run("""
with Broker() as broker, Tap(broker.url) as tap:
    broker.create_queue("q").send(bytes(1 << 20), count=40)
    stalled, delayed = RawClient(tap.port).consume("q"), RawClient(tap.port).consume("q")
    stalled.grant(-1)
    broker.wait_for_credit("q")
    fault = tap.delay(FlowCreditMessage, 3600)
    delayed.grant(1)
    fault.wait()
""")


@pytest.mark.parametrize("wait", ["broker.wait_for_consumer('q', timeout=3600)", "tap.drop(70).wait(timeout=3600)"])
def test_ctrl_c_ends_a_wait(wait):
    run(f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
with Broker() as broker, Tap(broker.url) as tap:
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    try:
        {wait}
    except KeyboardInterrupt:
        pass
""")
