"""`RealBroker`: a release of Artemis, fetched from Maven and run for a test."""

import contextlib
import threading
from collections.abc import Sequence
from typing import Self
from urllib.parse import urlencode

from .._errors import ArgumentError, ArgumentTypeError, LaunchError, OutOfRangeError
from .configuration import broker_xml
from .jvm import Jvm
from .release import classpath

_LOG_LINES = 15


class RealBroker:
    """Real Artemis of one release, such as "2.57.0", on a loopback port. It needs a JDK (17 or later) and Maven.

    The first use of a release fetches it. The broker speaks Core and has no journal. It runs until `close()`, the end
    of a `with` block, or the end of this process, and leaves no file behind.

    With `user` and `password`, it admits only that user. `acceptor` holds parameters for the acceptor's URL, such as
    "directDeliver=false". `configuration` holds XML elements from inside broker.xml's `<core>`. `timeout` bounds the
    start, but not the fetching. `LaunchError` says why a broker could not be had.
    """

    def __init__(
        self,
        version: str,
        *,
        port: int = 0,
        user: str | None = None,
        password: str | None = None,
        acceptor: str = "",
        configuration: str = "",
        java_options: Sequence[str] = (),
        timeout: float = 120.0,
    ) -> None:
        __tracebackhide__ = True  # pytest would print the password among the arguments.
        if (user is None) != (password is None):
            raise ArgumentError("give both user and password, or neither")
        if isinstance(java_options, str):
            raise ArgumentTypeError('java_options must be a list, such as ["-Xmx1g"]')
        if not isinstance(acceptor, str):
            raise ArgumentTypeError('acceptor must be a str, such as "directDeliver=false"')
        if not (isinstance(port, int) and 0 <= port <= 65535):
            raise OutOfRangeError(f"port must be a number from 0 to 65535, not {port!r}")
        if not 0 < timeout <= threading.TIMEOUT_MAX:
            raise OutOfRangeError(f"timeout must be a positive number of seconds, not {timeout!r}")
        xml = broker_xml(configuration, secured=user is not None)
        self.version = version
        self._jvm = Jvm("Launcher", classpath(version), java_options)
        try:
            (self._jvm.directory / "broker.xml").write_bytes(xml)
            login = {} if user is None else {"user": user, "password": password}
            # Passwords go through the pipe, where no other process can read them.
            self.port = self._start(urlencode({"port": port, "acceptor": acceptor, **login}), timeout)
        except BaseException:
            self.close()
            raise
        self.url = f"tcp://127.0.0.1:{self.port}"

    def _start(self, request: str, timeout: float) -> int:
        __tracebackhide__ = True
        deadline = threading.Timer(timeout, self._jvm.kill)
        deadline.start()
        try:
            with contextlib.suppress(OSError):  # A JVM that has ended already says why below.
                print(request, file=self._jvm.input, flush=True)
            said = []
            for line in self._jvm.output:
                if line.startswith("listening "):
                    return int(line.split()[1])
                said.append(line.rstrip())
            when = f" within {timeout} s" if deadline.finished.is_set() else ""
        finally:
            deadline.cancel()
        said = said or self._jvm.log().splitlines()[-_LOG_LINES:]
        raise LaunchError("\n".join([f"Artemis {self.version} did not start{when}", *said]))

    @property
    def closed(self) -> bool:
        return not self._jvm.close.alive

    def close(self) -> None:
        """Ends the broker at once, which drops its connections, and deletes its files."""
        self._jvm.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RealBroker {self.version} {'closed' if self.closed else self.url}>"
