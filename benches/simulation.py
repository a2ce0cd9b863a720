"""How fast `simulate` is, beside the Java client's fastest drain from real Artemis, and how it scales."""

import sys
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "helpers"))

from artemis_flow import simulate
from real_artemis import FAST_JVM, NEWEST, JavaClient, RealBroker, why_unavailable

MESSAGES, SIZE, ROUNDS = 100_000, 100, 3


def simulation_time(messages, window=1 << 20, **workload):
    return min(timeit.repeat(lambda: simulate(window, messages=messages, message_size=SIZE, **workload), number=1))


def java_times():
    """Drains with each of the settings that could be fastest. The first rounds warm the JVMs."""
    settings = [(window, pre, listen) for window in (1 << 20, -1) for pre, listen in ((False, False), (True, True))]
    with RealBroker(NEWEST, jvm=FAST_JVM) as broker, JavaClient(NEWEST, jvm=FAST_JVM) as java:
        producer = java.session(broker.url)
        producer.create_queue("q")
        for window, pre_acknowledge, listener in settings * ROUNDS:
            producer.send("q", MESSAGES, SIZE)
            with java.session(broker.url, consumerWindowSize=window, preAcknowledge=pre_acknowledge) as session:
                yield java.drain([session.consumer("q")], MESSAGES, listener=listener, read=False).elapsed


def main():
    print(f"simulate, nanoseconds for each {SIZE}-byte message (best of 5)")
    for name, workload in {
        "default window": {},
        "window 0": {"window": 0},
        "four consumers, arrivals": {"consumers": [0.001, 0.002, 0.005, 0.05], "arrival_rate": 1500},
    }.items():
        counts = (MESSAGES, 10 * MESSAGES, 30 * MESSAGES)
        print(f"  {name:26}", *(f"{simulation_time(n, **workload) / n * 1e9:5.0f} at {n:,};" for n in counts))
    stalled = [simulation_time(100 * count, 1, consumers=[0.0001] + [1e4] * (count - 1)) for count in (100, 1000)]
    print(f"  ten times the stalled consumers and the messages take {stalled[1] / stalled[0]:.1f} times as long")
    if reason := why_unavailable():
        return print(f"no baseline: {reason}")
    # Taking turns gives both the same share of the machine's quiet moments.
    rounds = [(java, simulation_time(MESSAGES)) for java in java_times()]
    java, ours = map(min, zip(*rounds, strict=True))
    print(f"{MESSAGES:,} messages: Java client from Artemis {NEWEST} {java * 1e3:.0f} ms, simulate {ours * 1e3:.1f} ms")
    print(f"simulate is {java / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
