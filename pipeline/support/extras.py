"""Importing the libraries that only some commands need."""

import importlib
from typing import Any

from tgn_core.support.errors import TgnError


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of the package's extras, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise TgnError(
            f'{error.name} is not installed. In your clone of tgn-pipeline, run: pip install ".[{extra}]"'
        ) from error
