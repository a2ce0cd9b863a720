"""The packages of the `notebook` extra."""

import importlib
from typing import Any

from .._errors import ArtemisFlowError


class MissingExtraError(ArtemisFlowError, ImportError):
    """A plot or a DataFrame needs a package that is not installed."""


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        advice = 'pip install "artemis-flow[notebook]", or from a checkout, pip install ".[notebook]"'
        raise MissingExtraError(f"this needs {module.partition('.')[0]}: {advice}", name=error.name) from error
