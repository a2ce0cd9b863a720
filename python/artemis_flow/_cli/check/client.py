"""Start a client's test program once for each case, and judge its flow control."""

import argparse
from functools import partial

from ..._errors import ArgumentError
from .shared import add_check_options, run_check


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_check_options(parser)
    add("--patience", type=float, default=5.0, metavar="SECONDS", help="how long a client may do nothing (default: 5)")
    add("command", nargs="*", metavar="-- COMMAND", help="the program, and its arguments")
    parser.epilog = (
        "The program gets ARTEMIS_URL, ARTEMIS_QUEUE, ARTEMIS_WINDOW and ARTEMIS_TASK (receive, skip, slow, poll, "
        "rollback, reconnect or send), and does its task until it is killed. To skip a case it exits with 127."
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from ..._check.client import check_client, client_cases

    if not options.command and not options.list:
        raise ArgumentError("name the program to check, as in: artemis-flow check client -- python client.py")
    return run_check(options, client_cases(), partial(check_client, options.command, patience=options.patience))
