"""Runs real Artemis, broker and Java client, from the Maven project in tests/java."""

import functools
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

from filelock import FileLock

OLDEST, NEWEST = "2.11.0", "2.57.0"
VERSIONS = tuple(os.environ.get("ARTEMIS_VERSIONS", f"{OLDEST},{NEWEST}").split(","))
PROJECT = Path(__file__).parent / "java"
LIGHT_JVM = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx512m")
FAST_JVM = ("-XX:+UseSerialGC", "-Xms1g", "-Xmx2g")
CALL_TIMEOUT = 120


class JavaError(Exception):
    """An exception in the JVM, with its class, text and causes."""


def why_unavailable():
    """The reason that real Artemis cannot run here, or None."""
    missing = [tool for tool in ("java", "javac", "mvn") if not shutil.which(tool)]
    return f"real Artemis needs a JDK (17 or later) and Maven; not on PATH: {', '.join(missing)}" if missing else None


def wait_until(condition, timeout=10):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.005)
    return value


def _run(tool, *arguments):
    done = subprocess.run([shutil.which(tool), *arguments], cwd=PROJECT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{tool} failed:\n{done.stdout}{done.stderr}")


@functools.cache
def classpath(version):
    """Fetch a release and compile our programs against it, unless that is already done."""
    sources = sorted(PROJECT.glob("src/main/java/*.java"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [PROJECT / "pom.xml", *sources])).hexdigest()
    target = PROJECT / "target" / version
    target.mkdir(parents=True, exist_ok=True)
    jars, stamp = target / "classpath", target / "stamp"
    with FileLock(target / "lock"):
        built = stamp.exists() and stamp.read_text() == digest
        if not (built and all(map(os.path.exists, jars.read_text().split(os.pathsep)))):
            group = "org.apache.artemis" if int(version.split(".")[1]) >= 50 else "org.apache.activemq"
            properties = [f"-Dartemis.group={group}", f"-Dartemis.version={version}", f"-Dmdep.outputFile={jars}"]
            _run("mvn", "-B", "-q", *properties, "dependency:build-classpath")
            _run("javac", "-nowarn", "-proc:none", "-cp", jars.read_text(), "-d", target / "classes", *sources)
            stamp.write_text(digest)
    return os.pathsep.join([str(target / "classes"), jars.read_text()])


class _Jvm:
    """A Java program that answers commands. It ends when its standard input does, so it dies with us."""

    def __init__(self, main, version, jvm):
        self.version = version
        self._directory = tempfile.TemporaryDirectory()
        self._log = Path(self._directory.name, "log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                ["java", *jvm, "-cp", classpath(version), main],
                cwd=self._directory.name,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self._ids = itertools.count()
        self._pending = {}
        self._writing = threading.Lock()
        self._reader = threading.Thread(target=self._read_replies, daemon=True)
        self._reader.start()

    def _read_replies(self):
        for line in self._process.stdout:
            reply = json.loads(line)
            self._pending.pop(reply["id"]).set_result(reply)
        for future in list(self._pending.values()):
            future.set_result({"error": f"the JVM ended:\n{self.log()}"})

    def call(self, verb, **arguments):
        """Run one command. Calls from several threads overlap."""
        query = urlencode({name: value for name, value in arguments.items() if value is not None})
        with self._writing:
            number = next(self._ids)
            future = self._pending[number] = Future()
            print(number, verb, query, file=self._process.stdin, flush=True)
        reply = future.result(CALL_TIMEOUT)
        if "error" in reply:
            raise JavaError(reply["error"])
        return reply["result"]

    def log(self):
        """What the JVM has written to standard error."""
        return self._log.read_text(errors="replace")

    def close(self):
        """End the JVM at once, with no goodbye to its peers."""
        self._process.stdin.close()
        self._process.wait(30)
        self._reader.join()
        self._process.stdout.close()
        self._directory.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class RealBroker(_Jvm):
    """An embedded broker with no persistence, at `.url`. Security is on if a user is given."""

    def __init__(self, version=NEWEST, *, user=None, password=None, jvm=LIGHT_JVM):
        super().__init__("RealBroker", version, jvm)
        self.port = self.call("start", user=user, password=password)
        self.url = f"tcp://127.0.0.1:{self.port}"

    def credits(self, queue):
        """The broker's own `availableCredits` for each consumer of a queue, oldest first; None if disabled."""
        return self.call("credits", queue=queue)

    def message_count(self, queue):
        """Messages in a queue, counting those delivered and not yet acknowledged."""
        return self.call("message_count", queue=queue)

    def delivering_count(self, queue):
        return self.call("delivering_count", queue=queue)

    def has_queue(self, queue):
        return self.call("has_queue", queue=queue)

    def limit_address(self, address, max_size, policy):
        """Give an address, before its first use, a size limit and the policy "BLOCK" or "FAIL"."""
        self.call("limit_address", address=address, max_size=max_size, policy=policy)

    def set_default_window(self, address, size):
        """Set the window of the clients that leave their own at the default."""
        self.call("set_default_window", address=address, size=size)


class JavaClient(_Jvm):
    """A JVM that holds any number of stock client sessions."""

    def __init__(self, version=NEWEST, *, jvm=LIGHT_JVM):
        super().__init__("RealClient", version, jvm)
        self._sessions = []

    def session(self, url, *, jms=None, transacted=False, xa=False, user=None, password=None, **parameters):
        """Open a connection with one session, stopped at first.

        `jms` is None for the Core API, or an acknowledge mode: "auto", "client", "dups_ok", "individual", "pre".
        `parameters` go into the URL: consumerWindowSize, ackBatchSize, preAcknowledge, blockOnAcknowledge,
        minLargeMessageSize, compressLargeMessage, consumerMaxRate, reconnectAttempts, retryInterval and so on.
        """
        if parameters:
            url += "?" + urlencode({name: str(value).lower() for name, value in parameters.items()})
        handle = self.call("open", url=url, jms=jms, transacted=transacted, xa=xa, user=user, password=password)
        self._sessions.append(JavaSession(self, handle))
        return self._sessions[-1]

    def drain(self, consumers, total, *, work=None, listener=False, ack="batch", read=True, timeout=60):
        """Start the consumers' sessions and time them until they have processed `total` messages.

        `work` is each one's seconds per message. Returns `.elapsed` and `.counts`.
        """
        result = self.call(
            "drain",
            consumers=",".join(str(consumer.handle) for consumer in consumers),
            sessions=",".join(dict.fromkeys(str(consumer.session.handle) for consumer in consumers)),
            work=",".join(map(str, work or [0] * len(consumers))),
            total=total,
            listener=listener,
            ack=ack,
            read=read,
            timeout=timeout,
        )
        return SimpleNamespace(**result)

    def close_sessions(self):
        while self._sessions:
            self._sessions.pop().close()


class JavaSession:
    def __init__(self, client, handle):
        self.client, self.handle = client, handle
        self._call = functools.partial(client.call, session=handle)
        self._consumers = []
        self._closed = False

    def create_queue(self, queue, *, address=None, multicast=False, temporary=False, filter=None):
        """Create a queue. In JMS, `multicast` makes the name a topic."""
        address = address or queue
        self._call(
            "create_queue", queue=queue, address=address, multicast=multicast, temporary=temporary, filter=filter
        )

    def delete_queue(self, queue):
        self._call("delete_queue", queue=queue)

    def send(self, address, count=1, size=100, *, first=0, priority=4, ttl=0, **flags):
        """Send messages with no properties, numbered from `first`, and wait until the broker has them.

        The flags are `durable`, `compressible` (a body of zeros) and, in Core, `stream` (the body comes from an
        InputStream) and `confirm` (each send is acknowledged, which needs a confirmationWindowSize).
        """
        assert flags.keys() <= {"durable", "compressible", "stream", "confirm"}
        self._call("send", address=address, count=count, size=size, first=first, priority=priority, ttl=ttl, **flags)

    def consumer(self, queue, *, browse=False, priority=0, filter=None):
        handle = self._call("consume", queue=queue, browse=browse, priority=priority, filter=filter)
        self._consumers.append(JavaConsumer(self, handle))
        return self._consumers[-1]

    def start(self):
        self._call("start")

    def stop(self):
        self._call("stop")

    def commit(self):
        self._call("commit")

    def rollback(self):
        """Roll back; in a JMS session that is not transacted, recover."""
        self._call("rollback")

    def close(self):
        if not self._closed:
            self._closed = True
            for consumer in self._consumers:
                consumer.release()
            self._call("close")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class JavaConsumer:
    """Each message is read (unless `read` is false), worked on for `work` seconds and then acknowledged.

    `ack` is "batch" (`acknowledge()`, which obeys ackBatchSize), "individual" or None. A message comes back with
    `.delivery_count` and, if read, `.index`, `.size`, `.crc32` and `.intact` (it is a body that `send` made).
    """

    def __init__(self, session, handle):
        self.session, self.handle = session, handle
        self._call = functools.partial(session.client.call, consumer=handle)
        self._hangs = False

    def receive(self, count=1, *, timeout=5, ack="batch", read=True, work=0):
        """Up to `count` messages, stopping at the first empty receive. A timeout of 0 is `receiveImmediate`."""
        messages = self._call("receive", count=count, timeout=timeout, ack=ack, read=read, work=work)
        return [SimpleNamespace(**message) for message in messages]

    def listen(self, *, ack="batch", read=True, work=0, hang_at=0):
        """Set a listener. It hangs at the end of its call number `hang_at`, counted from 1, until `release`."""
        self._call("listen", ack=ack, read=read, work=work, hang_at=hang_at)
        self._hangs = hang_at > 0

    def handled(self, count=0, *, timeout=10):
        """All that the listener has had, once that is `count` messages or the time is up."""
        return [SimpleNamespace(**message) for message in self._call("handled", count=count, timeout=timeout)]

    def release(self):
        if self._hangs:
            self._hangs = False
            self._call("release")

    def buffered(self):
        """How many messages wait in the Core client's buffer."""
        return self._call("buffered")

    def close(self):
        self.release()
        self._call("close")
