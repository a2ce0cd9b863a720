"""Figures and users' text, as short strings."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._simulation import SimulationResult, SweepResult

FIGURES = ("throughput", "time to drain", "latency p50", "p99", "fairness", "peak buffered")


def printable(text: str, most: int) -> str:
    """At most `most` characters of `text`, with those that do not print written as escapes."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:most])
    return shown + "…" * (len(text) > most)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(count: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{count / scale:.4g} {unit}" if count % scale == 0 else f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def window(credits: int) -> str:
    return size(credits) if credits >= 1024 and credits % 1024 == 0 else f"{credits:,}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if 0 < seconds < 0.9995 else f"{seconds:,.2f} s"


def rate(per_second: float) -> str:
    return f"{per_second:,.0f}/s" if per_second >= 100 else f"{per_second:.3g}/s"


def figures(result: "SimulationResult") -> tuple[str, ...]:
    """The cells under `FIGURES`."""
    times = map(duration, (result.time_to_drain, result.latency.p50, result.latency.p99))
    return (rate(result.throughput), *times, f"{result.fairness:.2f}", size(result.peak_buffered_bytes))


def recommendation(sweep: "SweepResult") -> str:
    goal = f"within {sweep.within * 100:g}% of the best throughput" + " and twice the least latency" * sweep.paced
    return f"Smallest window {'safely ' * bool(sweep.cross_checks)}{goal}: {window(sweep.recommended.window)}"
