"""The trade between throughput, fairness and memory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._errors import ArgumentError
from .._simulation import SweepResult
from . import text
from .extras import require
from .markup import GREEN

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 20


def plot_sweep(sweep: SweepResult, axes: Sequence["Axes"] | None) -> tuple["Axes", ...]:
    if axes is None:
        _, axes = require("matplotlib.pyplot").subplots(3, sharex=True, figsize=(8, 6), layout="constrained")
    if not hasattr(axes, "__len__") or len(axes) != 3:
        raise ArgumentError("axes must be three matplotlib axes: for throughput, fairness and memory")
    throughput, fairness, memory = axes
    results, chosen = sweep.results, sweep.recommended
    places = range(len(results))
    panels: tuple[tuple[Axes, str, list[float]], ...] = (
        (throughput, "messages a second", [result.throughput for result in results]),
        (fairness, "fairness", [result.fairness for result in results]),
        (memory, "peak buffered", [result.peak_buffered_bytes for result in results]),
    )
    labelled = places[:: -(-len(results) // _MOST_LABELS)]
    labels = [text.window(results[place].window).replace(" ", "\n") for place in labelled]
    for number, (ax, label, values) in enumerate(panels):
        ax.plot(places, values, "o-", color=f"C{number}", markersize=4)
        ax.axvspan(results.index(chosen) - 0.4, results.index(chosen) + 0.4, color=GREEN, alpha=0.2, linewidth=0)
        ax.set_ylabel(label)
        ax.set_xticks(labelled, labels)
        ax.grid(alpha=0.25)
    throughput.set_title(text.recommendation(chosen.window, sweep.within, sweep.paced))
    throughput.update_datalim([(0, 0)])
    throughput.set_ylim(bottom=0)
    fairness.set_ylim(0, 1.08)
    memory.set_yscale("log", base=2)
    memory.yaxis.set_major_formatter(lambda count, _: text.size(count))
    memory.set_xlabel("consumerWindowSize")
    return throughput, fairness, memory
