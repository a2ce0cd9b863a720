"""Fixtures for real Artemis. A JVM starts when a test first needs it, and serves the whole run."""

import contextlib
import functools
import os
import signal
import uuid

import hypothesis
import pytest

from artemis_flow import Broker
from real_artemis import NEWEST, VERSIONS, JavaClient, RealBroker, why_unavailable

# Seeded, and with no time limit for an example, outside CI too.
hypothesis.settings.load_profile("ci")
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "jvms" in getattr(item, "fixturenames", ()):
            item.add_marker("java")


@pytest.fixture(scope="session")
def jvms():
    """`jvms(RealBroker, version, user=..., password=...)` or `jvms(JavaClient, version)`, each started once."""
    if reason := why_unavailable():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with contextlib.ExitStack() as running:
        yield functools.cache(lambda program, version, **options: running.enter_context(program(version, **options)))


@pytest.fixture(params=VERSIONS)
def artemis_version(request):
    """Runs the test on each release. Override it with `parametrize` to choose."""
    return request.param


@pytest.fixture
def real_broker(jvms, artemis_version):
    return jvms(RealBroker, artemis_version)


@pytest.fixture
def newest_broker(jvms):
    return jvms(RealBroker, NEWEST)


@pytest.fixture
def secured_broker(jvms, artemis_version):
    """A real broker that admits only the user "alice", with the password "s3cret"."""
    return jvms(RealBroker, artemis_version, user="alice", password="s3cret")


@pytest.fixture
def java(jvms, artemis_version):
    """The Java client of the same release as `real_broker`. Its sessions are closed after the test."""
    client = jvms(JavaClient, artemis_version)
    yield client
    client.close_sessions()


@pytest.fixture
def queue_name():
    """A name that no other test uses, since the real brokers are shared."""
    return f"q{uuid.uuid4().hex[:11]}"


class InspectedBroker:
    """A `Broker` that answers the same questions as `RealBroker`."""

    def __init__(self, broker):
        self._broker = broker
        self.url, self.port, self.set_default_window = broker.url, broker.port, broker.set_default_window

    def credits(self, queue):
        return [consumer.available_credits for consumer in self._broker.consumers(queue)]

    def message_count(self, queue):
        return self._broker.queues[queue].message_count

    def has_queue(self, queue):
        return queue in self._broker.queues


@pytest.fixture
def broker():
    with Broker() as started:
        yield started


@pytest.fixture(params=["artemis", "double"])
def either_broker(request, jvms, artemis_version, java):
    """Runs a test of the Java client on real Artemis and on `Broker`."""
    if request.param == "artemis":
        yield jvms(RealBroker, artemis_version)
        return
    with Broker() as double:
        yield InspectedBroker(double)
        java.close_sessions()
