"""The user and password that the commands take from the environment."""

import os
from typing import Any

from ._native.client import credentials_missing_from


def login_from_environment(url: str) -> dict[str, Any]:
    """Keywords for `connect`: `user` and `password`, each only if the URL lacks it."""
    __tracebackhide__ = True
    return {name: os.environ.get(f"ARTEMIS_{name.upper()}") or None for name in credentials_missing_from(url)}
