"""The arguments and the output that commands have in common."""

import argparse
import contextlib
import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from typing import IO

from .._errors import ArgumentError
from .._native.audit import CODES, Report


def integer_in(least: int, most: int) -> Callable[[str], int]:
    """An argument type."""

    def integer(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return integer


def add_files(parser: argparse.ArgumentParser, kinds: str) -> None:
    help = f"{kinds}, plain, gzip or zstd; the files of a rotated capture, in any order; or - for standard input"
    parser.add_argument("files", nargs="+", metavar="FILE", help=help)


def sources(files: list[str]) -> list[str | IO[bytes]]:
    if "-" in files:
        if sys.stdin.isatty():
            raise ArgumentError("standard input is a terminal; pipe a capture into it, as from `tcpdump -U -w -`")
        # Ctrl-C also ends a tcpdump that feeds us, and what it captured is still wanted. A second one ends us.
        signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
    return [sys.stdin.buffer if name == "-" else name for name in files]


def add_audit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print the report as JSON")
    add("--window", type=int, metavar="BYTES", help="the clients' consumerWindowSize (default: each one's first grant)")
    add("--grace", type=float, default=1.0, metavar="SECONDS", help="how long a refund may take (default: 1)")
    add("--manual-credit", action="store_true", help="the client grants credit as it likes: do not judge its refunds")
    add("--allow", action="append", default=[], choices=CODES, metavar="CODE", help="do not exit 1 for this finding")


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """A line on standard error that each call rewrites, and that is wiped at the end."""
    shown = ""

    def show(line: str) -> None:
        nonlocal shown
        if line != shown:
            print(f"\r{line:<{len(shown)}}", end="", file=sys.stderr, flush=True)
            shown = line

    try:
        yield show
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)


def print_json(text: str) -> None:
    """Print JSON text in printable ASCII, which is valid in any locale and cannot steer a terminal."""
    # Such characters can stand only inside a string, where an escape means the same.
    print(re.sub(r"[^\x00-\x7e]+", lambda run: json.dumps(run[0])[1:-1], text.rstrip("\n")))


def show_report(report: Report, options: argparse.Namespace) -> int:
    """Print the report, and return the exit status."""
    if options.json:
        print_json(report.to_json())
    else:
        print(report)
    return int(any(finding.code not in options.allow for finding in report.errors))
