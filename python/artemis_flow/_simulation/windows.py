"""`sweep`: one workload over many window sizes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from .._errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from .._native.sim import MAX_CONSUMERS, MAX_FRAMES, check_window
from .costs import Costs, check_costs
from .result import SimulationResult
from .run import DEFAULT_ROUND_TRIP_TIME, simulate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_WINDOWS = (0, 1, *(1024 << shift for shift in range(13)), -1)
_QUIET_SECONDS = 1.0
_MOST_LATENCY_OVER_BEST = 2
_MOST_WINDOWS = 100_000
_DEFAULT_COSTS = Costs()
_SLOWER_NETWORK = 1.25
# On a busy machine the costs were measured at up to this many times those on an idle one.
_BUSY_MACHINE = 5
_NO_SLOWER = 0.99

_Results = tuple[SimulationResult, ...]


@dataclass(frozen=True)
class SweepResult:
    """The result of `sweep`. `results` go from the smallest window to the largest, which is -1 if that is there.

    `paced` says that the messages came at an arrival rate, and were not a backlog. `cross_checks` has the same windows'
    results at twice the costs, at half of them, and at five times with a round trip a quarter longer; or nothing.
    """

    results: tuple[SimulationResult, ...]
    within: float
    paced: bool = False
    cross_checks: tuple[_Results, ...] = field(default=(), repr=False)

    @property
    def recommended(self) -> SimulationResult:
        """The result of the smallest window whose throughput is short of the best by no more than `within` of it.

        An arrival rate caps throughput, which hides a window that is falling behind. So then its mean latency must also
        be at most twice the least among those windows.

        The same must hold at twice and half the costs. It must also hold on a busy machine and a slower network, which
        keeps it off the edge of a plateau, unless larger windows are slower as things stand.
        """
        places = self._good_enough(self.results)
        if self.cross_checks:
            doubled, halved, slower_network = self.cross_checks
            places = self._narrow(self._narrow(places, doubled), halved)
            least = _NO_SLOWER * self.results[places[0]].throughput
            places = self._narrow([one for one in places if self.results[one].throughput >= least], slower_network)
        return self.results[places[0]]

    def _narrow(self, places: list[int], results: _Results) -> list[int]:
        """Those of `places` that are good enough in `results` too, or else the one that comes nearest."""
        nearest = min(places, key=lambda one: results[one].latency.mean if self.paced else results[one].time_to_drain)
        return sorted(set(places) & set(self._good_enough(results))) or [nearest]

    def _good_enough(self, results: _Results) -> list[int]:
        enough = (1 - self.within) * max(result.throughput for result in results)
        fast = {place: result.latency.mean for place, result in enumerate(results) if result.throughput >= enough}
        tolerable = _MOST_LATENCY_OVER_BEST * min(fast.values())
        return [place for place, latency in fast.items() if not self.paced or latency <= tolerable]

    def plot(self, axes: Sequence["Axes"] | None = None) -> tuple["Axes", ...]:
        """Draws throughput, fairness, memory and latency. Needs the `notebook` extra.

        Without `axes`, it makes a figure of all four and returns the first three. Given three or four, it fills those.
        """
        from .._notebook import plot_sweep

        return plot_sweep(self, axes)

    def to_dataframe(self) -> "DataFrame":
        """One row for each window. Needs the `notebook` extra."""
        from .._notebook import sweep_dataframe

        return sweep_dataframe(self)

    def __repr__(self) -> str:
        return f"<SweepResult of {len(self.results)} windows, recommending {self.recommended.window}>"

    def _repr_html_(self) -> str:
        from .._notebook import sweep_html

        return sweep_html(self)


def sweep(
    windows: Iterable[int] | None = None,
    *,
    within: float = 0.05,
    costs: Costs | None = _DEFAULT_COSTS,
    executor: Executor | None = None,
    progress: bool | Callable[[int, int], object] = True,
    **workload: Any,
) -> SweepResult:
    """Simulates `workload`, which is any arguments of `simulate`, at each window size.

    windows: by default 0, 1, each power of two from 1 KiB to 4 MiB, and -1.
    within: the fraction of the best throughput that the recommended window may give up.
    costs: what the broker and the client spend. The recommendation is checked at half and twice these, and at five
        times with a round trip a quarter longer. With None, nothing is counted or checked.
    executor: any `concurrent.futures` executor. With None, the simulations run in this thread.
    progress: True counts them on standard error once a second has passed. A function is called with (done, total).

    The results keep no events in their traces unless `trace_capacity` is given.
    """
    if not isinstance(windows, Iterable | None):
        raise ArgumentTypeError(f"windows must be a list of window sizes, not {type(windows).__name__}")
    listed = list(islice(_WINDOWS if windows is None else windows, _MOST_WINDOWS + 1))
    if len(listed) > _MOST_WINDOWS:
        raise ArgumentError(f"windows has too many items; the limit is {_MOST_WINDOWS}")
    sizes = sorted(set(map(check_window, listed)), key=lambda size: (size < 0, size))
    if not sizes:
        raise ArgumentError("windows must not be empty")
    if not 0 <= within < 1:
        raise OutOfRangeError(f"within must be at least 0 and below 1, not {within}")
    if "window" in workload:
        raise ArgumentTypeError("sweep takes a list of windows, not one window")
    check_costs(costs)
    # An iterator would be used up by the first simulation. One item past its limit is enough for that to refuse it.
    for name, most in {"consumers": MAX_CONSUMERS, "message_size": MAX_FRAMES}.items():
        if isinstance(workload.get(name), Iterator):
            workload[name] = list(islice(workload[name], most + 1))
    run = partial(_simulate_and_cross_check, costs, {"trace_capacity": 0, **workload})
    report = _counter() if progress is True else progress
    results = []
    for result in map(run, sizes) if executor is None else executor.map(run, sizes):
        results.append(result)
        if report:
            report(len(results), len(sizes))
    as_given, *cross_checks = zip(*results, strict=True)
    return SweepResult(as_given, within, workload.get("arrival_rate") is not None, tuple(cross_checks))


def _simulate_and_cross_check(costs: Costs | None, workload: dict[str, Any], window: int) -> list[SimulationResult]:
    results = [simulate(window, costs=costs, **workload)]
    if costs is not None:
        for cost_factor, delay_factor in ((2, 1), (0.5, 1), (_BUSY_MACHINE, _SLOWER_NETWORK)):
            round_trip_time = float(workload.get("round_trip_time", DEFAULT_ROUND_TRIP_TIME)) * delay_factor
            changed: dict[str, Any] = workload | {"round_trip_time": round_trip_time, "trace_capacity": 0}
            results.append(simulate(window, costs=costs * cost_factor, **changed))
    return results


def _counter() -> Callable[[int, int], None]:
    start = time.monotonic()

    def show(done: int, total: int) -> None:
        if time.monotonic() - start >= _QUIET_SECONDS:
            print(f"\rsweep: {done} of {total} windows", end="\n" * (done == total), file=sys.stderr, flush=True)

    return show
