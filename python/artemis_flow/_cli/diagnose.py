"""Say why each stuck queue on a live broker is stuck. It only reads."""

import argparse
import sys

from .._native.diagnosis import diagnose
from .shared import print_json, status_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The user needs the permission `manage`. The exit status is 1 if there is a finding."
    add = parser.add_argument
    add("url", metavar="URL", help="the broker, such as tcp://localhost:61616")
    patterns = "only the queues with this name or address, where * and ? are wildcards; can be repeated"
    add("--queue", action="append", metavar="PATTERN", help=patterns)
    add("--interval", type=float, default=10.0, metavar="SECONDS", help="the time between the samples (default: 10)")
    add("--user", help="default: the one in the URL, or ARTEMIS_USER")
    add("--password", help="default: the one in the URL, or ARTEMIS_PASSWORD, which other users cannot see")
    add("--management-address", metavar="ADDRESS", help="default: activemq.management")
    add("--timeout", type=float, metavar="SECONDS", help="how long the broker may take for an answer (default: 10)")
    add("--json", action="store_true", help="print the findings as JSON")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    waiting = f"Taking two samples, {options.interval:g} s apart"
    if not sys.stderr.isatty():
        print(waiting, file=sys.stderr, flush=True)
    with status_line() as show:
        diagnosis = diagnose(
            options.url,
            interval=options.interval,
            queues=options.queue,
            user=options.user,
            password=options.password,
            management_address=options.management_address,
            timeout=options.timeout,
            progress=(lambda seconds: show(f"{waiting}: {seconds:.0f} s")) if sys.stderr.isatty() else None,
        )
    if options.json:
        print_json(diagnosis.to_json())
    else:
        print(diagnosis)
    return int(bool(diagnosis.findings))
