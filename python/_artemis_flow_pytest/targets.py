"""The real brokers of one run. One that cannot be used is one error, and its other tests are skipped."""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from . import options

if TYPE_CHECKING:
    from artemis_flow import RealBroker, RemoteSession
    from artemis_flow._test_bed import TestBed

_SKIPPED = "the target {!r} cannot be used, as an error in this run says"


class Targets:
    """Nothing is tried before a test needs it: a fixture of the suite's may be what starts the broker."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._launched: dict[str, RealBroker] = {}
        self._url_has_worked = False
        self._last_fault: tuple[str, BaseException] | None = None
        self._unusable: set[str] = set()
        self._reported: set[str] = set()

    def check_usable(self, target: str) -> None:
        if target == "broker" and not options.url(self._config):
            pytest.skip("this test needs a real broker: give --artemis-url")
        if target != "broker" and target not in options.versions(self._config):
            if not str(target)[:1].isdigit():
                raise pytest.UsageError(f'artemis_target must be "engine" or "broker", or a version, not {target!r}')
            pytest.skip(f"this test needs that release: give --artemis-version {target}")
        if target in self._unusable:
            pytest.skip(_SKIPPED.format(target))

    def launch(self, version: str) -> RealBroker:
        from artemis_flow import ArtemisFlowError, RealBroker

        if version not in self._launched:
            try:
                self._launched[version] = RealBroker(version)
            except ArtemisFlowError as error:
                self._last_fault = version, error
                raise
        return self._launched[version]

    def open_at_url(self, bed: TestBed, /, **session_options: Any) -> RemoteSession:
        from artemis_flow import ArtemisFlowError

        __tracebackhide__ = True
        try:
            # The URL may hold a password, and pytest prints arguments and locals, so it travels as a function.
            session = bed.remote_session(lambda: options.url(self._config), **session_options)
        except ArtemisFlowError as error:
            if not self._url_has_worked and (not session_options or self._url_alone_fails_with(error)):
                self._last_fault = "broker", error
            raise
        self._url_has_worked = True
        return session

    def _url_alone_fails_with(self, error: Exception) -> bool:
        from artemis_flow import ArtemisFlowError, connect

        try:
            connect(options.url(self._config)).close()
        except ArtemisFlowError as plain:
            return type(plain) is type(error)
        return False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # A test that expects the exception has not failed.
        if report.failed and self._last_fault and call.excinfo and call.excinfo.value is self._last_fault[1]:
            target, error = self._last_fault
            self._unusable.add(target)
            what = "The broker at --artemis-url (or ARTEMIS_URL)" if target == "broker" else "--artemis-version"
            report.longrepr = f"{what} cannot be used: {type(error).__name__}: {error}"
            report.artemis_unusable_target = target

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, None]:
        """Each of xdist's workers finds the fault for itself, and a lack of Java is the fault of every version."""
        if report.failed and (target := getattr(report, "artemis_unusable_target", None)):
            fault = {target, str(report.longrepr)}
            if fault & self._reported:
                path, line, _ = report.location
                report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, _SKIPPED.format(target))
            self._reported |= fault
        yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Fetches before the workers start, since Maven's repository does not bear several writers."""
        for version in options.versions(self._config):
            from artemis_flow import ArtemisFlowError
            from artemis_flow._real_broker.release import classpath

            with contextlib.suppress(ArtemisFlowError):  # The first test that needs it reports this.
                classpath(version)

    def pytest_unconfigure(self) -> None:
        for broker in self._launched.values():
            broker.close()
