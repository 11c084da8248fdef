"""Settings declared once: a frozen dataclass gives the defaults, the checks and the command-line options."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from tgn_core.support.errors import TgnError


def setting(
    default: Any,
    help: str,
    *,
    choices: Collection[str] | None = None,
    minimum: float = -math.inf,
    maximum: float = math.inf,
) -> Any:
    """A field of a `Settings` class."""
    return field(default=default, metadata={"help": help, "choices": choices, "range": (minimum, maximum)})


def flag(name: str) -> str:
    """How the command line spells a setting."""
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Settings:
    """Base of every group of settings. Subclasses are frozen dataclasses made of `setting` fields."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, choices = getattr(self, spec.name), spec.metadata["choices"]
            if getattr(value, "shape", None) == ():  # a NumPy number, which JSON would refuse
                object.__setattr__(self, spec.name, value := value.item())
            low, high = spec.metadata["range"]
            for item in value if isinstance(value, tuple | list) else [value]:
                if choices is not None and item is not None and item not in choices:
                    raise TgnError(f"{flag(spec.name)} must be one of {', '.join(choices)}, not {item!r}.")
                if isinstance(item, float) and not math.isfinite(item):
                    raise TgnError(f"{flag(spec.name)} must be a finite number, not {item}.")
                if isinstance(item, int | float) and not low <= item <= high:
                    bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
                    raise TgnError(f"{flag(spec.name)} must be {bounds}, not {item}.")

    @classmethod
    def names(cls) -> list[str]:
        return [spec.name for spec in fields(cls)]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Settings from keyword arguments, with a clear error for a misspelt name."""
        if unknown := sorted(options.keys() - cls.names()):
            raise TgnError(f"Unknown setting {unknown[0]!r}; choose from {', '.join(cls.names())}.")
        return cls(**options)
