"""Run numbered flow-control cases against a client or a broker."""

import argparse
from types import ModuleType

from . import broker, client

SUBJECTS: dict[str, ModuleType] = {"client": client, "broker": broker}


def configure(parser: argparse.ArgumentParser) -> None:
    subjects = parser.add_subparsers(required=True, metavar="SUBJECT")
    for name, subject in SUBJECTS.items():
        subject.configure(subjects.add_parser(name, help=subject.__doc__, description=subject.__doc__))
