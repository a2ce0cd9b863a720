"""The `artemis-flow` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .._errors import ArtemisFlowError
from . import audit, dump, tap

CANNOT_JUDGE = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="artemis-flow",
        description="Find out why an Artemis Core consumer is stuck.",
        epilog="The exit status is 0 with no error finding, 1 with one, and 2 for input that cannot be judged.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in {"audit": audit, "dump": dump, "tap": tap}.items():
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
