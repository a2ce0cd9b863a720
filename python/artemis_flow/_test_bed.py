"""What the pytest fixtures open for one test, and how it is checked and closed."""

import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from . import Broker, BrokerError, RemoteSession, ServerSession, Tap, Trace, connect
from ._native.audit import Watch
from .testing import _LEDGER_LINES

_Server = TypeVar("_Server", Broker, Tap)
_QUEUE_DOES_NOT_EXIST = 100


def _delete_if_there(session: RemoteSession, name: str) -> None:
    try:
        session.delete_queue(session.get_queue(name))
    except BrokerError as error:
        if error.code != _QUEUE_DOES_NOT_EXIST:
            raise


class TestBed:
    def __init__(self, *, allow: str | Iterable[str] | None = None, strict: bool = False, **audit_options: Any) -> None:
        self._allow, self._strict, self._audit_options = allow, strict, audit_options
        self._watched: list[tuple[Broker | Tap, Watch]] = []
        self._remote_sessions: list[tuple[RemoteSession, Callable[[], str]]] = []
        self._first_engine_session: ServerSession | None = None
        self._traces: list[tuple[str, Trace]] = []
        self._thread_errors: list[BaseException] = []
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        self._closing.callback(setattr, threading, "excepthook", threading.excepthook)
        threading.excepthook = self._note_thread_error
        return self

    def _note_thread_error(self, failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
            self._thread_errors.append(failure.exc_value)

    def __exit__(self, *_exception: object) -> None:
        __tracebackhide__ = True
        with self._closing:
            self._closing.callback(self._delete_queues)
            # Some findings are about consumers that are still open, so the audit comes before any closing.
            for server, watch in self._watched:
                queues = server.queues if isinstance(server, Broker) else {}
                report = watch.final_report({name: queue.waiting_count for name, queue in queues.items()})
                report.assert_clean(allow=self._allow, strict=self._strict)
        if self._thread_errors:
            raise self._thread_errors[0]

    def engine_session(self, **options: Any) -> ServerSession:
        session = self._closing.enter_context(ServerSession(queues=self._first_engine_session, **options))
        self._first_engine_session = self._first_engine_session or session
        self._traces.append(("engine session", session.trace))
        return session

    def remote_session(self, url: Callable[[], str], **options: Any) -> RemoteSession:
        session = connect(url(), **options)
        self._remote_sessions.append((session, url))
        self._traces.append(("remote session", session.trace))
        return session

    def _delete_queues(self) -> None:
        """Through a new session, since the test may have closed or broken its own."""
        for session, _ in self._remote_sessions:
            session.close()
        with ExitStack() as steps:
            for session, url in self._remote_sessions:
                if names := session._created_queues():
                    janitor = steps.enter_context(connect(url()))
                    for name in names:
                        steps.callback(_delete_if_there, janitor, name)

    def broker(self) -> Broker:
        return self._watch(Broker())

    def tap(self, upstream: str, **options: Any) -> Tap:
        __tracebackhide__ = True
        return self._watch(Tap(upstream, **options))

    def _watch(self, server: _Server) -> _Server:
        self._closing.enter_context(server)
        self._watched.append((server, Watch(server.trace, **self._audit_options)))
        self._traces.append((f"{type(server).__name__} on port {server.port}", server.trace))
        return server

    def take_background_errors(self) -> str:
        """What has gone wrong on the servers' threads and the test's own, as text."""
        errors, self._thread_errors = self._thread_errors, []
        for server, _ in self._watched:
            try:
                server.check()
            except Exception as error:
                errors.append(error)
        return "\n".join("On a background thread:\n" + "".join(traceback.format_exception(error)) for error in errors)

    def audits(self) -> list[tuple[str, str]]:
        return [(f"audit so far: port {server.port}", str(watch.report())) for server, watch in self._watched]

    def ledgers(self) -> list[tuple[str, str]]:
        return [(f"credit ledger: {name}", trace.ledger(last=_LEDGER_LINES)) for name, trace in self._traces if trace]
