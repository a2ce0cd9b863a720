"""The command-line options. A suite keeps its own of the same name, so ours are added after its conftest."""

from __future__ import annotations

import argparse
import os
from typing import Any

import pytest

_OPTIONS: dict[str, dict[str, Any]] = {
    "--artemis-url": {
        "metavar": "URL",
        "help": "a real Artemis broker (tcp://host:port) on which tests that use artemis_session run too",
    },
    "--artemis-version": {
        "metavar": "VERSION",
        "action": "append",
        "help": "a release of Artemis to fetch from Maven, start, and run those tests on too; repeatable",
    },
}


def add_settings(parser: pytest.Parser) -> None:
    parser.addini("artemis_url", _OPTIONS["--artemis-url"]["help"])
    parser.addini("artemis_versions", "releases of Artemis, as for --artemis-version", type="args")


def add_options(parser: pytest.Parser) -> None:
    """Adds those that nobody has yet."""
    # pytest has no public way to ask, and answers a second option of one name by ending the run.
    groups = [parser._anonymous, *parser._groups]
    taken = {name for group in groups for option in group.options for name in option.names()}
    ours = parser.getgroup("artemis-flow")
    for name, settings in _OPTIONS.items():
        if name not in taken:
            ours.addoption(name, **settings)


def without_options(arguments: list[str]) -> list[str]:
    """Until our options are added, pytest would take their values for the paths in which to find conftest files."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in _OPTIONS:
        parser.add_argument(name, nargs="?")
    return parser.parse_known_args(arguments)[1]


def _given(config: pytest.Config, name: str) -> Any:
    is_ours = any(name in option.names() for option in config._parser.getgroup("artemis-flow").options)
    return config.getoption(name) if is_ours else None


def url(config: pytest.Config) -> str:
    return str(_given(config, "--artemis-url") or os.environ.get("ARTEMIS_URL") or config.getini("artemis_url") or "")


def versions(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(_given(config, "--artemis-version") or config.getini("artemis_versions")))
