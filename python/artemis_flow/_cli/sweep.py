"""Simulate a workload at each consumerWindowSize, and name the one to set."""

import argparse
import json
import math
import re
from typing import TYPE_CHECKING, Any

from .shared import print_json

if TYPE_CHECKING:
    from .._simulation import SimulationResult, SweepResult

WORKLOAD = ("consumers", "messages", "message_size", "arrival_rate", "round_trip_time", "bandwidth")
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, None: 1.0}


def duration(text: str) -> float:
    """An argument type: seconds, or a number with a unit."""
    parts = re.fullmatch(r"(.*?)(us|ms|s)?", text)
    if parts is None:
        raise ValueError(text)
    return float(parts[1]) * UNITS[parts[2]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A TIME is in seconds, or has a unit: 200us, 2ms, 1.5s. Example: --consumers 2ms 50ms --round-trip-time 10ms"
    )
    add = parser.add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--consumers", **many, type=duration, required=True, metavar="TIME", help="each one's work on a message")
    add("--messages", type=int, default=10_000, metavar="COUNT", help="how many to process (default: 10000)")
    add("--message-size", **many, type=int, metavar="BYTES", help="body sizes, used in turn (default: 1024)")
    add("--arrival-rate", type=float, metavar="RATE", help="messages a second (default: all wait at the start)")
    add("--bandwidth", type=float, metavar="RATE", help="bytes a second from the broker (default: no limit)")
    network = parser.add_mutually_exclusive_group().add_argument
    network("--round-trip-time", type=duration, metavar="TIME", help="to the broker and back (default: 1ms)")
    network("--broker", metavar="URL", help="measure this broker's round trip and costs, on a queue made for that")
    add("--user", help="for --broker; what the URL lacks is taken from ARTEMIS_USER and ARTEMIS_PASSWORD")
    add("--windows", **many, type=int, metavar="BYTES", help="those to try (default: 0, 1, 1 KiB to 4 MiB, and -1)")
    add("--within", type=float, default=0.05, metavar="FRACTION", help="throughput to give up at most (default: 0.05)")
    add("--json", action="store_true", help="print the results as JSON")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    # Imported here, so that the other commands start without them.
    from dataclasses import asdict

    from .._credentials import login_from_environment
    from .._simulation import Costs, measure_costs, sweep

    workload = {name: value for name in WORKLOAD if (value := getattr(options, name)) is not None}
    costs = Costs()
    if options.broker:
        login = login_from_environment(options.broker) | ({"user": options.user} if options.user else {})
        measured = measure_costs(options.broker, **login)
        workload["round_trip_time"], costs = measured.round_trip_time, measured.costs
    swept = sweep(options.windows, within=options.within, costs=costs, **workload)
    if options.json:
        results = [figures(result) | {"latency": asdict(result.latency)} for result in swept.results]
        whole = {"recommended": swept.recommended.window, "workload": workload, "costs": asdict(costs)}
        print_json(json.dumps(whole | {"results": results}))
        return 0
    if options.broker:
        print(
            f"Measured: round trip {workload['round_trip_time'] * 1e3:.3f} ms; the broker takes",
            f"{costs.broker_credit * 1e6:.0f} us for a credit, {costs.broker_frame * 1e6:.1f} us for a frame",
            f"and {costs.broker_byte * 1e9:.1f} ns for a byte.\n",
        )
    show_table(swept)
    return 0


def figures(result: "SimulationResult") -> dict[str, object]:
    names = ("window", "time_to_drain", "throughput", "fairness", "peak_buffered_bytes")
    return {name: value if math.isfinite(value := getattr(result, name)) else None for name in names}


def show_table(swept: "SweepResult") -> None:
    from .._notebook import text

    chosen = swept.recommended.window
    rows = [("window", *text.FIGURES), *((str(one.window), *text.figures(one)) for one in swept.results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.rjust, row, widths)) + "  <-" * (row[0] == str(chosen)))
    print(f"\n{text.recommendation(swept)}\nSet consumerWindowSize={chosen}")
