"""A digest of a user's model as it is loaded, so that runs from before an edit are not taken for its own."""

import dis
import hashlib
from collections.abc import Iterator, Set
from types import CodeType, FunctionType
from typing import Any

from tgn_core.models.interface import Model


def code_digest(model: type[Model]) -> str:
    """Covers its methods and plain attributes, and what they use from their own module."""
    owners = [owner for owner in model.__mro__ if owner not in Model.__mro__]
    parts = [part for owner in owners for part in _parts(owner, owner.__module__, set())]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def _parts(thing: Any, module: str, seen: set[int]) -> Iterator[Any]:
    thing = getattr(thing, "__wrapped__", thing)  # class methods, and most decorators
    if isinstance(thing, str | float | int | slice | None):
        yield thing
    elif isinstance(thing, tuple | list | Set):
        for item in sorted(thing, key=repr) if isinstance(thing, Set) else thing:
            yield from _parts(item, module, seen)
    elif isinstance(thing, dict):
        yield from _parts([*thing.items()], module, seen)
    elif isinstance(thing, property):
        yield from _parts(thing.fget, module, seen)
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names
        yield from _parts(thing.co_consts, module, seen)
    elif isinstance(thing, type | FunctionType) and thing.__module__ == module and id(thing) not in seen:
        seen.add(id(thing))
        if isinstance(thing, type):
            # Python 3.14 keeps annotations as a function, which leads to the class's line number.
            members = [item for item in vars(thing).items() if not item[0].startswith("__annotate")]
            used = [member for name, member in members if callable(member) or not name.startswith("__")]
        else:
            used = [
                thing.__code__,
                thing.__defaults__,
                thing.__kwdefaults__,
                [cell.cell_contents for cell in thing.__closure__ or ()],
            ]
            used += map(thing.__globals__.get, _global_names(thing.__code__))
        yield from _parts(used, module, seen)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
