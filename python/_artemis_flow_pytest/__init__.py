"""The pytest plugin of artemis-flow.

pytest loads it for every suite, so it stands outside the `artemis_flow` package and imports that only when one of its
fixtures is used.
"""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from artemis_flow import Broker, Tap
    from artemis_flow._test_bed import TestBed

_TEST_BED = pytest.StashKey["TestBed"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "a real Artemis broker (tcp://host:port) on which tests that use artemis_session run too"
    parser.getgroup("artemis-flow").addoption("--artemis-url", metavar="URL", help=text)
    parser.addini("artemis_url", text)


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "artemis_session(min_large_message_size=, auto_commit=, pre_acknowledge=): options for artemis_session",
        "artemis_audit(allow=, strict=, window=, grace=, manual_credit=): how artemis_broker and artemis_tap audit",
    ):
        config.addinivalue_line("markers", marker)


def _url(config: pytest.Config) -> str:
    return str(config.getoption("artemis_url") or os.environ.get("ARTEMIS_URL") or config.getini("artemis_url"))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = any(
        "artemis_target" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize") if mark.args
    )
    if "artemis_target" in metafunc.fixturenames and _url(metafunc.config) and not chosen:
        metafunc.parametrize("artemis_target", ["engine", "broker"], indirect=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if (bed := item.stash.get(_TEST_BED, None)) is None:
        return
    if report.when == "call" and (errors := bed.take_background_errors()):
        if report.passed:
            report.outcome, report.longrepr = "failed", errors
        else:
            report.sections.append(("background error", errors))
    if report.failed:
        if report.when == "call":
            report.sections.extend(bed.audits())
        if "\ntotals: " not in str(call.excinfo and call.excinfo.value):  # our assertions show a ledger themselves
            report.sections.extend(bed.ledgers())
    if report.when == "teardown":
        del item.stash[_TEST_BED]


def _marker_options(request: pytest.FixtureRequest, name: str) -> dict[str, Any]:
    """The keywords of every such marker on the test, its class and its module. The nearest wins."""
    marks = list(request.node.iter_markers(name))
    if any(mark.args for mark in marks):
        raise pytest.UsageError(f"the marker {name} takes keyword arguments only")
    return {key: value for mark in reversed(marks) for key, value in mark.kwargs.items()}


@pytest.fixture
def _artemis_test_bed(request: pytest.FixtureRequest) -> Iterator[TestBed]:
    from artemis_flow._test_bed import TestBed

    with TestBed(**_marker_options(request, "artemis_audit")) as bed:
        request.node.stash[_TEST_BED] = bed
        yield bed


@pytest.fixture
def artemis_target(request: pytest.FixtureRequest) -> str:
    """Where this run of the test has its sessions: "engine", or "broker" for the one at --artemis-url."""
    return getattr(request, "param", "engine")


@pytest.fixture
def artemis_sessions(
    request: pytest.FixtureRequest, artemis_target: str, _artemis_test_bed: TestBed
) -> Callable[..., Any]:
    """Opens sessions on the test's target, with the options of `ServerSession`, and closes them afterwards."""
    if artemis_target not in ("engine", "broker"):
        raise pytest.UsageError(f'artemis_target must be "engine" or "broker", not {artemis_target!r}')
    if artemis_target == "engine":
        return _artemis_test_bed.engine_session
    if not _url(request.config):
        pytest.skip("this test needs a real broker: give --artemis-url")
    # The URL may hold a password, and pytest prints arguments and locals, so it travels as a function.
    return lambda **options: _artemis_test_bed.remote_session(lambda: _url(request.config), **options)


@pytest.fixture
def artemis_session(request: pytest.FixtureRequest, artemis_sessions: Callable[..., Any]) -> Any:
    """A started session: on the engine and, given --artemis-url, on that broker too. Its queues are then deleted."""
    session = artemis_sessions(**_marker_options(request, "artemis_session"))
    session.start()
    return session


@pytest.fixture
def artemis_queue(artemis_session: Any) -> Any:
    """An empty queue that no other test or worker uses. Its name always has 16 characters, so frame sizes are fixed."""
    return artemis_session.create_queue(f"test-{uuid.uuid4().hex[:11]}")


@pytest.fixture
def artemis_broker(_artemis_test_bed: TestBed) -> Broker:
    """A `Broker` on a port of its own. Its traffic is audited, and an error finding fails the test at teardown."""
    return _artemis_test_bed.broker()


@pytest.fixture
def artemis_tap(_artemis_test_bed: TestBed) -> Callable[..., Tap]:
    """Makes a `Tap` to a URL, with `Tap`'s options. It is audited, and an error finding fails the test at teardown."""
    return _artemis_test_bed.tap
