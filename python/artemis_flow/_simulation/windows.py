"""`sweep`: one workload over many window sizes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from .._errors import ArgumentError, ArgumentTypeError, OutOfRangeError
from .._native.sim import check_window
from .result import SimulationResult
from .run import simulate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_WINDOWS = (0, 1, *(1024 << shift for shift in range(13)), -1)
_QUIET_SECONDS = 1.0
_MOST_LATENCY_OVER_BEST = 2


@dataclass(frozen=True)
class SweepResult:
    """The result of `sweep`. `results` go from the smallest window to the largest, which is -1 if that is there.

    `paced` says that the messages came at an arrival rate, and were not a backlog.
    """

    results: tuple[SimulationResult, ...]
    within: float
    paced: bool = False

    @property
    def recommended(self) -> SimulationResult:
        """The result of the smallest window whose throughput is short of the best by no more than `within` of it.

        An arrival rate caps throughput, which hides a window that is falling behind. So then its mean latency must also
        be at most twice the least among those windows.
        """
        enough = (1 - self.within) * max(result.throughput for result in self.results)
        fast = [result for result in self.results if result.throughput >= enough]
        tolerable = _MOST_LATENCY_OVER_BEST * min(result.latency.mean for result in fast)
        return next(result for result in fast if not self.paced or result.latency.mean <= tolerable)

    def plot(self, axes: Sequence["Axes"] | None = None) -> tuple["Axes", ...]:
        """Draws throughput, fairness and memory on three axes, and returns them. Needs the `notebook` extra."""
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
    executor: Executor | None = None,
    progress: bool | Callable[[int, int], object] = True,
    **workload: Any,
) -> SweepResult:
    """Simulates `workload`, which is any arguments of `simulate`, at each window size.

    windows: by default 0, 1, each power of two from 1 KiB to 4 MiB, and -1.
    within: the fraction of the best throughput that the recommended window may give up.
    executor: any `concurrent.futures` executor. With None, the simulations run in this thread.
    progress: True counts them on standard error once a second has passed. A function is called with (done, total).

    The results keep no events in their traces unless `trace_capacity` is given.
    """
    if not isinstance(windows, Iterable | None):
        raise ArgumentTypeError(f"windows must be a list of window sizes, not {type(windows).__name__}")
    sizes = sorted(set(map(check_window, _WINDOWS if windows is None else windows)), key=lambda size: (size < 0, size))
    if not sizes:
        raise ArgumentError("windows must not be empty")
    if not 0 <= within < 1:
        raise OutOfRangeError(f"within must be at least 0 and below 1, not {within}")
    if "window" in workload:
        raise ArgumentTypeError("sweep takes a list of windows, not one window")
    # An iterator would be used up by the first simulation.
    reusable = {name: list(value) if isinstance(value, Iterator) else value for name, value in workload.items()}
    arguments: dict[str, Any] = {"trace_capacity": 0, **reusable}
    run = partial(simulate, **arguments)
    report = _counter() if progress is True else progress
    results = []
    for result in map(run, sizes) if executor is None else executor.map(run, sizes):
        results.append(result)
        if report:
            report(len(results), len(sizes))
    return SweepResult(tuple(results), within, arguments.get("arrival_rate") is not None)


def _counter() -> Callable[[int, int], None]:
    start = time.monotonic()

    def show(done: int, total: int) -> None:
        if time.monotonic() - start >= _QUIET_SECONDS:
            print(f"\rsweep: {done} of {total} windows", end="\n" * (done == total), file=sys.stderr, flush=True)

    return show
