"""What a broker case plays on: sessions and queues of its own, all gone when it ends."""

import contextlib
import struct
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ... import (
    ArtemisFlowError,
    BrokerError,
    ConnectError,
    ConnectionLostError,
    DecodeError,
    ProtocolError,
    RemoteQueue,
    RemoteSession,
    WaitTimeoutError,
    connect,
)
from ..._credentials import login_from_environment
from ...packets import ExceptionReply, Packet, RawPacket
from ..case import CannotGoOn, CannotJudge, Failed, Verdict
from .probe import Probe

_T = TypeVar("_T")
PREFIX = "artemis-flow-check-"
CHUNK_SIZE = 1000
# Seconds for a frame that is due. Once the broker has failed, more failures are not worth waiting long for.
FRAME_TIMEOUT, FRAME_TIMEOUT_AFTER_A_FAILURE = 5.0, 0.1
_REMOVAL_TIMEOUT = 5.0
_CREATE_QUEUE = -12
_QUEUE_DOES_NOT_EXIST, _SECURITY = 100, 105


class Site:
    """The broker under check, and what lasts from case to case."""

    def __init__(self, url: str) -> None:
        __tracebackhide__ = True
        login = login_from_environment(url)
        # These may hold a password, and tracebacks print attributes and arguments.
        self.connect: Callable[..., RemoteSession] = lambda **options: connect(url, **login, **options)
        self.patience = FRAME_TIMEOUT
        self.bench: Bench | None = None

    @contextlib.contextmanager
    def open_bench(self) -> Iterator["Bench"]:
        self.bench = bench = Bench(self)
        verdict = None
        try:
            yield bench
            bench.expect_nothing_more()
        except Verdict as ending:
            verdict = ending
        except (BrokerError, ConnectionLostError, ProtocolError, DecodeError, WaitTimeoutError) as error:
            verdict = _verdict_on(error, bench)
        if isinstance(verdict, Failed):
            verdict.trace = verdict.trace or (bench.sessions[-1].trace if bench.sessions else None)
            self.patience = FRAME_TIMEOUT_AFTER_A_FAILURE
        if left := bench.clear_up():
            verdict = verdict if isinstance(verdict, Failed | CannotJudge) else CannotGoOn("the check must stop")
            verdict.args = (f"{verdict}; {left}",)
        if verdict:
            raise verdict


def _verdict_on(error: ArtemisFlowError, bench: "Bench") -> Verdict:
    if isinstance(error, BrokerError) and error.code == _SECURITY:
        return CannotGoOn(f"the user must be allowed to make, use and delete queues named {PREFIX}*: {error}")
    if isinstance(error, WaitTimeoutError):
        return CannotGoOn(f"{bench.context()}{error}")
    return Failed(f"{bench.context()}{error}")


class Bench:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.sessions: list[RemoteSession] = []
        self._names: list[str] = []
        self._steps: list[str] = []

    def step(self, text: str) -> None:
        """Notes what is done next, for the message of a failure."""
        self._steps.append(text)

    def context(self) -> str:
        return f"after {', '.join(self._steps[-3:])}: " if self._steps else ""

    def expect(self, what: str, found: object, due: object) -> None:
        if found != due:
            raise Failed(f"{self.context()}{what} should be {due!r}, and is {found!r}")

    def wait_until(self, condition: Callable[[], _T]) -> _T:
        """Returns its value once that is true, or patience is up. The caller then says what it expects."""
        deadline = time.monotonic() + self.site.patience
        while not (value := condition()) and time.monotonic() < deadline:
            time.sleep(0.01)
        return value

    def expect_nothing_more(self) -> None:
        for session in self.sessions:
            self.expect("the frames that no step asked for", list(session.take_deliveries()), [])

    def open_session(self, *, chunk_size: int = CHUNK_SIZE, transacted: bool = False) -> RemoteSession:
        """A started session on a connection of its own."""
        try:
            session = self.site.connect(
                min_large_message_size=chunk_size, auto_commit=not transacted, pre_acknowledge=False, quiet=0.01
            )
        except (ConnectError, ConnectionLostError, ProtocolError, BrokerError, WaitTimeoutError) as error:
            raise CannotGoOn(str(error)) from None
        self.sessions.append(session)
        session.start()
        return session

    @property
    def session(self) -> RemoteSession:
        """The case's first session."""
        return self.sessions[0] if self.sessions else self.open_session()

    def new_name(self) -> str:
        """A name that nobody else has. A queue of that name is removed after the case."""
        if not self.sessions:
            self.open_session()  # Where no connection can be made, nothing needs removing.
        self._names.append(PREFIX + uuid.uuid4().hex[:12])
        return self._names[-1]

    def queue(
        self, *, address: str = "", exclusive: bool = False, max_consumers: int = -1, owner: RemoteSession | None = None
    ) -> RemoteQueue:
        """A queue, which is multicast if it has an `address`. It is temporary, so it goes even if we are killed."""
        owner, name = owner or self.session, self.new_name()
        names = b"".join(
            struct.pack(">i", 2 * len(text)) + text.encode("utf-16-le") for text in (address or name, name)
        )
        # No filter, not durable, temporary, with a reply, not auto-created; then the routing, and so on.
        settings = struct.pack(">5?bi?2??", 0, 0, 1, 1, 0, not address, max_consumers, 0, 1, exclusive, 0)
        try:
            self.call(owner, RawPacket(_CREATE_QUEUE, names + settings))
        except BrokerError as error:
            raise CannotGoOn(f"cannot create the temporary queue {name}: {error}") from None
        return owner.get_queue(name)

    def call(self, session: RemoteSession, packet: Packet) -> Packet | None:
        reply = session.handle_packet(packet)
        if isinstance(reply, ExceptionReply):
            raise BrokerError(reply.code, reply.text or "")
        return reply

    def consumer(
        self,
        queue: RemoteQueue | None = None,
        *,
        session: RemoteSession | None = None,
        consumer_id: int | None = None,
        **options: Any,
    ) -> Probe:
        """A consumer without credit, of a new queue unless one is given."""
        queue, session = queue or self.queue(), session or self.session
        if consumer_id is None:
            consumer_id = max((each.consumer_id + 1 for each in session.consumers), default=0)
        return Probe(self, session, queue, session.create_consumer(consumer_id, queue, **options))

    def clear_up(self) -> str:
        """Closes the sessions and sees that the queues are gone. Says what is left, if anything is."""
        try:
            while self.sessions:
                self.sessions.pop().close()
            if self._names:
                with self.site.connect() as janitor:
                    while self._names:
                        _remove(janitor, self._names[-1])
                        self._names.pop()
        except ArtemisFlowError as error:
            return f"could not see that {', '.join(self._names)} is removed: {error}"
        return ""


def exists(session: RemoteSession, name: str) -> bool:
    try:
        session.get_queue(name)
    except BrokerError as error:
        if error.code != _QUEUE_DOES_NOT_EXIST:
            raise
        return False
    return True


def _remove(janitor: RemoteSession, name: str) -> None:
    """The broker may be removing it too, or still closing its consumers, so only a lasting refusal counts."""
    deadline = time.monotonic() + _REMOVAL_TIMEOUT
    while exists(janitor, name):
        try:
            janitor.delete_queue(janitor.get_queue(name))
            return
        except BrokerError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
