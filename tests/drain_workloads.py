"""Workloads that are run both in `simulate` and on the real Java client and broker, through a `Tap`."""

import contextlib
import uuid
from dataclasses import dataclass

from artemis_flow import SimulatedConsumer, Tap, simulate

KIB, MIB = 1 << 10, 1 << 20
MOST_TIME_ERROR, MOST_SHARE_ERROR = 0.10, 0.05


@dataclass(frozen=True)
class Workload:
    window: int
    work: tuple[float, ...]
    messages: int
    round_trip_time: float
    size: int = 1000
    max_rate: int | None = None


# Each step is long enough that the scheduler's delays are small beside it.
WORKLOADS = [
    Workload(0, (0.005,), 20, 0.1),
    Workload(0, (0.05, 0.05), 28, 0.1),
    Workload(0, (0.005, 0.1), 36, 0.1),
    Workload(1, (0.005,), 20, 0.1),
    Workload(1, (0.05, 0.05), 80, 0.02),
    Workload(1, (0.005, 0.15), 45, 0.1),
    Workload(8 * KIB, (0.001,), 160, 0.1),
    Workload(8 * KIB, (0.002, 0.002), 320, 0.1),
    Workload(8 * KIB, (0.02, 0.04, 0.08), 240, 0.1),
    Workload(MIB, (0.025,), 80, 0.04, size=50_000),
    Workload(MIB, (0.025, 0.025), 240, 0.04, size=90_000),
    Workload(MIB, (0.01, 0.1), 120, 0.04, size=40_000),
    Workload(0, (0.005,), 5, 0.1, size=250_000),
    Workload(8 * KIB, (0.001,), 50, 0.02, max_rate=20),
]


@dataclass(frozen=True)
class Comparison:
    real_time: float
    simulated_time: float
    real_shares: list[float]
    simulated_shares: list[float]

    @property
    def time_error(self):
        return self.simulated_time / self.real_time - 1

    @property
    def share_error(self):
        return max(abs(real - ours) for real, ours in zip(self.real_shares, self.simulated_shares, strict=True))

    @property
    def holds(self):
        return abs(self.time_error) <= MOST_TIME_ERROR and self.share_error <= MOST_SHARE_ERROR


def compare(workload, broker, java):
    queue = f"q{uuid.uuid4().hex[:11]}"
    with java.session(broker.url) as producer, Tap(broker.url) as tap, contextlib.ExitStack() as sessions:
        producer.create_queue(queue)
        producer.send(queue, workload.messages, workload.size)
        options = {"consumerWindowSize": workload.window, "consumerMaxRate": workload.max_rate or -1}
        consumers = [sessions.enter_context(java.session(tap.url, **options)).consumer(queue) for _ in workload.work]
        tap.latency = workload.round_trip_time / 2
        real = java.drain(consumers, workload.messages, work=workload.work)
    simulated = simulate(
        workload.window,
        consumers=[SimulatedConsumer(work, workload.max_rate) for work in workload.work],
        messages=workload.messages,
        message_size=workload.size,
        round_trip_time=workload.round_trip_time,
        queue=queue,
    )
    real_shares = [count / workload.messages for count in real.counts]
    return Comparison(real.elapsed, simulated.time_to_drain, real_shares, [one.share for one in simulated.consumers])
