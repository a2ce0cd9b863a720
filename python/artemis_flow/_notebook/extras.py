"""The packages of the `notebook` extra."""

import importlib
from typing import Any

from .._errors import MissingExtraError


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = 'in the checkout of artemis-flow, run pip install ".[notebook]"'
        raise MissingExtraError(f"this needs {module.partition('.')[0]}: {advice}", name=error.name) from error
