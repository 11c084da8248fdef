"""Sharing out a function's keyword arguments among its groups of settings."""

from collections.abc import Mapping
from typing import Any

from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings

type Options = Mapping[str, Any]  # a command's, with underscores


def given(options: Options, *groups: type[Settings]) -> dict[str, Any]:
    known = dict.fromkeys(name for group in groups for name in group.names())
    for name in options.keys() - known:
        raise TgnError(f"Unknown setting {name!r}; choose from {', '.join(known)}.")
    return {name: value for name, value in options.items() if value is not None}


def pick(options: Options, *groups: type[Settings]) -> dict[str, Any]:
    return {name: options[name] for group in groups for name in group.names() if name in options}
