"""Rebuild each consumer's credit balance from a capture or a saved trace, and name the faults."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from .._native.audit import audit
from .shared import add_audit_options, add_files, show_report, sources, status_line

QUIET_SECONDS = 0.3


def configure(parser: argparse.ArgumentParser) -> None:
    add_files(parser, "a pcap, pcapng or saved trace")
    add_audit_options(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    with progress_line(options.files) as progress:
        report = audit(
            sources(options.files),
            window=options.window,
            grace=options.grace,
            manual_credit=options.manual_credit,
            progress=progress if sys.stderr.isatty() else None,
        )
    return show_report(report, options)


@contextlib.contextmanager
def progress_line(files: list[str]) -> Iterator[Callable[[int], None]]:
    """A line on standard error that appears once the reading has taken a while, and is wiped at the end."""
    total = sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else 0
    start = time.monotonic()

    def show(done: int) -> None:
        if time.monotonic() - start >= QUIET_SECONDS:
            write(f"read {done / 1e6:,.0f} MB" + (f" of {total / 1e6:,.0f} ({done / total:.0%})" if total else ""))

    with status_line() as write:
        yield show
