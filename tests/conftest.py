"""Fixtures for real Artemis. A JVM starts when a test first needs it, and serves the whole run."""

import contextlib
import functools
import os
import uuid

import pytest
from real_artemis import NEWEST, VERSIONS, JavaClient, RealBroker, why_unavailable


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
