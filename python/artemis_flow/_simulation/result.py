"""What a simulation gives."""

import copyreg
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._native.sim import pack_trace, unpack_trace
from .._native.trace import Trace

if TYPE_CHECKING:
    from pandas import DataFrame

# A trace is one of a simulation's results, and can be one of its inputs. Its pickle is a snapshot.
copyreg.pickle(Trace, lambda trace: (unpack_trace, (pack_trace(trace),)))


@dataclass(frozen=True)
class Latency:
    """Seconds from a message's arrival at the broker to the end of its processing. Percentiles are by nearest rank."""

    mean: float
    p50: float
    p90: float
    p99: float
    max: float


@dataclass(frozen=True)
class ConsumerResult:
    """One consumer's part in a simulation.

    `share` is its fraction of the messages, `idle_time` the seconds for which it waited for one, and
    `peak_buffered_bytes` the most that its client held at once, in frames that the application had not had.
    """

    window: int
    messages: int
    share: float
    idle_time: float
    peak_buffered_bytes: int


@dataclass(frozen=True)
class SimulationResult:
    """The result of `simulate`. Results are equal when their figures are.

    `time_to_drain` is the seconds until the last message had been processed. `fairness` is Jain's index of the
    consumers' busy times: 1 when all were equally busy, and 1/n when one of n did all the work. `trace` is the
    broker's view.
    """

    window: int
    messages: int
    time_to_drain: float
    fairness: float
    latency: Latency
    consumers: tuple[ConsumerResult, ...]
    trace: Trace = field(compare=False, repr=False)

    @property
    def throughput(self) -> float:
        """Messages a second. Infinite if nothing took any time."""
        return self.messages / self.time_to_drain if self.time_to_drain else float("inf")

    @property
    def peak_buffered_bytes(self) -> int:
        """The sum of the consumers' peaks."""
        return sum(consumer.peak_buffered_bytes for consumer in self.consumers)

    def to_dataframe(self) -> "DataFrame":
        """One row for each consumer. Needs the `notebook` extra."""
        from .._notebook import simulation_dataframe

        return simulation_dataframe(self)

    def _repr_html_(self) -> str:
        from .._notebook import simulation_html

        return simulation_html(self)
