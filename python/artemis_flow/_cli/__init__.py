"""The `artemis-flow` command."""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from .._errors import ArtemisFlowError
from . import audit, check, diagnose, dump, sweep, tap

CANNOT_JUDGE = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse quotes what it does not understand, and a URL or what follows it may hold a password.
        super().error(re.sub(r"(?s)(://|--password\b).*", r"\1...", message))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = Parser(
        prog="artemis-flow",
        description="Test and debug the credit-based flow control of ActiveMQ Artemis's Core protocol.",
        epilog="The exit status is 0 if nothing is wrong, 1 if something is, and 2 if the command cannot judge.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (audit, check, diagnose, dump, sweep, tap):
        name = command.__name__.rpartition(".")[2]
        command.configure(commands.add_parser(name, help=command.__doc__, description=command.__doc__))
    options = parser.parse_args(arguments)
    # A queue's name may hold what the terminal's encoding does not.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ArtemisFlowError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            # Python flushes once more as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return BROKEN_PIPE
        print(f"artemis-flow: {error}", file=sys.stderr)
        return CANNOT_JUDGE
    return status
