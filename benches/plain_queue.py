"""A queue without selectors or groups, against another build: `plain_queue.py DIRECTORY`.

DIRECTORY is where that build is installed, as by `pip install --target DIRECTORY`. With none, it prints its own times.
"""

import gc
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable

from artemis_flow import Message, ServerSession

ROUNDS = 9
COUNT = 100_000
MESSAGE = Message(bytes(100), properties={"region": "eu", "amount": 7})


def nanoseconds(job: str, consumer_count: int) -> float:
    """For each message. The last consumer is the only one with credit, unless the job is to drain."""
    session = ServerSession()
    queue = session.create_queue("orders")
    consumers = [session.create_consumer(number, queue) for number in range(consumer_count)]
    queue.send(MESSAGE, count=0 if job == "send" else COUNT)
    for consumer in {"drain": consumers, "send": consumers[-1:]}.get(job, []):
        consumer.receive_credits(-1)
    size, grant = MESSAGE.encoded_size + 2 * len("orders") + 4 + 25, consumers[-1].receive_credits
    jobs: dict[str, Callable[[], object]] = {
        "drain": lambda: None,
        "send": lambda: queue.send(MESSAGE, count=COUNT),
        "grant": lambda: [grant(size) for _ in range(COUNT)],
    }
    start = time.perf_counter_ns()
    session.start()
    jobs[job]()
    assert len(session.take_deliveries()) == COUNT
    return (time.perf_counter_ns() - start) / COUNT


def own_times() -> dict[str, float]:
    gc.disable()
    cases = [(job, count) for job in ("drain", "send", "grant") for count in (1, 4)]
    return {f"{job}, {count} consuming": min(nanoseconds(job, count) for _ in range(3)) for job, count in cases}


def compare(directory: str) -> None:
    def run(**variables: str) -> dict[str, float]:
        return dict(json.loads(subprocess.check_output([sys.executable, __file__], env=os.environ | variables)))

    rounds = [(run(), run(PYTHONPATH=directory)) for _ in range(ROUNDS)]
    for case in rounds[0][0]:
        ours, other = (min(times[side][case] for times in rounds) for side in (0, 1))
        print(f"{case}: {ours:.0f} ns a message, against {other:.0f} ns: {ours / other:.2f}x")


if __name__ == "__main__":
    compare(sys.argv[1]) if sys.argv[1:] else print(json.dumps(own_times()))
