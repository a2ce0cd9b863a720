"""List the Core packets of a capture, without bodies, properties or passwords."""

import argparse
import sys

from .._native.audit import dump
from .shared import add_files, integer_in, print_json, sources


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each filter can be repeated."
    add_files(parser, "a pcap or pcapng")
    add, long, port = parser.add_argument, integer_in(-(2**63), 2**63 - 1), integer_in(0, 65535)
    types = "only this type: credit, delivery, ack, producer, a number, or a name such as SESS_ROLLBACK"
    add("--type", action="append", default=[], help=types)
    add("--consumer", action="append", default=[], type=long, metavar="ID", help="only this consumer id")
    add("--channel", action="append", default=[], type=long, metavar="ID", help="only this channel")
    add("--port", action="append", default=[], type=port, help="only connections with this port at either end")
    add("--json", action="store_true", help="print each packet as a line of JSON")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    dump(
        sources(options.files),
        print_json if options.json else sys.stdout.write,
        types=options.type,
        consumers=options.consumer,
        channels=options.channel,
        ports=options.port,
        json=options.json,
    )
    return 0
