"""Prints `simulate` beside the real Java client and broker, as a table. Fails if a workload is out of bounds."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from drain_workloads import WORKLOADS, compare
from real_artemis import FAST_JVM, NEWEST, JavaClient, RealBroker, why_unavailable

HEADINGS = "Window|Work (ms)|Round trip (ms)|Messages|Real (s)|Simulated (s)|Error|Real shares (%)|Simulated shares (%)"
RUNS = 3


def percentages(shares):
    return ", ".join(f"{share * 100:.0f}" for share in shares)


def row(workload, found):
    limit = f", at most {workload.max_rate}/s" if workload.max_rate else ""
    return [
        f"{workload.window:,}",
        ", ".join(f"{work * 1000:g}" for work in workload.work) + limit,
        f"{workload.round_trip_time * 1000:g}",
        f"{workload.messages:,} of {workload.size // 1000} kB",
        f"{found.real_time:.2f}",
        f"{found.simulated_time:.2f}",
        f"{found.time_error:+.1%}",
        percentages(found.real_shares),
        percentages(found.simulated_shares),
    ]


def main():
    if reason := why_unavailable():
        return print(f"skipped: {reason}")
    missed = 0
    with RealBroker(NEWEST, jvm=FAST_JVM) as broker, JavaClient(NEWEST, jvm=FAST_JVM) as java:
        print(f"Artemis {NEWEST}; of {RUNS} runs, the one with the median time\n")
        print("|", HEADINGS.replace("|", " | "), "|\n" + "|---" * len(HEADINGS.split("|")) + "|")
        for workload in WORKLOADS:
            runs = sorted((compare(workload, broker, java) for _ in range(RUNS)), key=lambda run: run.real_time)
            missed += not runs[RUNS // 2].holds
            print("|", " | ".join(row(workload, runs[RUNS // 2])), "|", flush=True)
    return f"{missed} workloads are out by more than 10% in time or 5 points in share" if missed else None


if __name__ == "__main__":
    sys.exit(main())
