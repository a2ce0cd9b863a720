"""How long `diagnose` takes on 1,000 queues, against its interval, which it cannot beat."""

import sys
import tempfile
import time
from pathlib import Path

from artemis_flow import FlowCreditMessage, RealBroker, connect, diagnose, packets

VERSIONS, INTERVAL = sys.argv[1:] or ["2.11.0", "2.57.0"], 10
QUEUES = [f"orders.{number}" for number in range(1000)]
LOGIN = {"user": "alice", "password": "s3cret", "timeout": 120}


def report(broker, state, findings):
    start = time.perf_counter()
    diagnosis = diagnose(broker.url, interval=INTERVAL, **LOGIN)
    seconds = time.perf_counter() - start
    assert len(diagnosis.findings) == findings, diagnosis
    print(f"{broker.version:<8}{state:<32}{seconds:6.1f} s   {seconds / INTERVAL:.2f}x the interval")


with tempfile.TemporaryDirectory() as folder:
    # Embedded, 2.11.0 writes an audit line for each attribute that is read. An installed broker does not.
    logging = Path(folder, "logging.properties")
    logging.write_text(".level=WARNING\n")
    for version in VERSIONS:
        with (
            RealBroker(version, java_options=[f"-Djava.util.logging.config.file={logging}"], **LOGIN) as broker,
            connect(broker.url, **LOGIN) as session,
        ):
            queues = [session.create_queue(name) for name in QUEUES]
            report(broker, "all empty", 0)
            for queue in queues:
                queue.send(bytes(100), count=5)
            report(broker, "all without a consumer", len(QUEUES))
            channel = {"channel_id": session.channel_id}
            for number, name in enumerate(QUEUES):
                session.send_raw(packets.CreateConsumer(number, name, **channel).encode())
                session.send_raw(FlowCreditMessage(number, 1, **channel).encode())
            session.start()
            session.wait_for_deliveries(len(QUEUES), timeout=120)
            report(broker, "all with a stuck consumer", len(QUEUES))
