"""`Broker` beside real Artemis: how soon each is ready, and how fast the same Java client drains each.

Also how much of that speed a `Tap` leaves, and what idle servers cost.
"""

import itertools
import statistics
import sys
import time
from pathlib import Path

from artemis_flow import Broker, Tap, connect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from real_artemis import FAST_JVM, NEWEST, JavaClient, RealBroker, classpath, why_unavailable

WARM_UP_ROUNDS, ROUNDS = 3, 7
BODY_SIZE = 100
# The name, the client's settings, the messages in a round, and the ratio to reach.
DRAINS = [("default window", {}, 200_000, 2.5), ("window 0", {"consumerWindowSize": 0}, 10_000, 1.0)]
queue_names = (f"bench{number}" for number in itertools.count())


def seconds_until_ready(start_broker):
    """From the call that starts a broker until a client has a session on it."""
    start = time.perf_counter()
    with start_broker() as broker, connect(broker.url):
        return time.perf_counter() - start


def seconds_to_drain(java, url, settings, count):
    queue = next(queue_names)
    with java.session(url, **settings) as session:
        session.create_queue(queue, temporary=True)
        session.send(queue, count, BODY_SIZE)
        return java.drain([session.consumer(queue)], count).elapsed


def median_speeds(java, urls, settings, count):
    rounds = [
        [count / seconds_to_drain(java, url, settings, count) for url in urls] for _ in range(WARM_UP_ROUNDS + ROUNDS)
    ]
    return map(statistics.median, zip(*rounds[WARM_UP_ROUNDS:], strict=True))


def idle_cpu_seconds(seconds):
    with Broker() as broker, Tap(broker.url) as tap, connect(tap.url):
        start = time.process_time()
        time.sleep(seconds)
        return time.process_time() - start


def report(name, ours, theirs, ratio, target):
    verdict = "met" if ratio >= target else "MISSED"
    print(f"{name:<36}{ours:>14}   against {theirs:>14}   {ratio:8.2f}x   target {target:g}x {verdict}")


def main():
    if reason := why_unavailable():
        return print(f"Skipped: {reason}")
    classpath(NEWEST)
    print(f"Broker against Artemis {NEWEST}; medians of {ROUNDS} alternating rounds")

    rounds = [(seconds_until_ready(Broker), seconds_until_ready(RealBroker)) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    report("ready", f"{ours * 1e3:.2f} ms", f"{theirs * 1e3:.0f} ms", theirs / ours, 100)

    print(f"idle Broker, Tap and session: {idle_cpu_seconds(2) * 1e3:.2f} ms of CPU in 2 s")

    with Broker() as double, RealBroker(jvm=FAST_JVM) as real, JavaClient(jvm=FAST_JVM) as java:
        for name, settings, count, target in DRAINS:
            ours, theirs = median_speeds(java, (double.url, real.url), settings, count)
            report(f"drain, {name}", f"{ours:,.0f} msg/s", f"{theirs:,.0f} msg/s", ours / theirs, target)
        _, settings, count, _ = DRAINS[0]
        for name, broker in {"Artemis": real, "Broker": double}.items():
            with Tap(broker.url) as tap:
                tapped, direct = median_speeds(java, (tap.url, broker.url), settings, count)
            report(
                f"{name}, tapped against direct", f"{tapped:,.0f} msg/s", f"{direct:,.0f} msg/s", tapped / direct, 0.8
            )


if __name__ == "__main__":
    main()
