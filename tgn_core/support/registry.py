"""Classes by name: our own, and those that other packages declare as entry points."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from tgn_core.support.errors import TgnError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class UnknownName(TgnError, KeyError):
    """A message for the user, and the `KeyError` that a mapping owes to `get`."""

    __str__ = TgnError.__str__  # KeyError's would put it in quotes


class Registry[Kind](Mapping[str, type[Kind]]):
    """Listing the names imports nothing, and a lookup imports that one class.

    `group` is the entry points' group, a plural such as "tgn_pipeline.sources". The values of `builtin`,
    and `base`, from which a plugin must derive, are written "module:Class". A built-in name cannot be taken
    over, so using one never searches the installed packages.
    """

    def __init__(self, group: str, builtin: Mapping[str, str], base: str = "builtins:object") -> None:
        self.group, self.builtin, self.base = group, builtin, base
        self.noun = group.rpartition(".")[2].removesuffix("s")

    def __getitem__(self, name: str) -> type[Kind]:
        if name in self.builtin:
            return resolve_name(self.builtin[name])
        if name not in self._plugins:
            raise UnknownName(f"Unknown {self.noun} {name!r}; choose from {', '.join(self)}.")
        return self._load(name)

    def __contains__(self, name: object) -> bool:
        return name in self.builtin or name in self._plugins

    def __iter__(self) -> Iterator[str]:
        yield from self.builtin
        yield from self._plugins

    def __len__(self) -> int:
        return len(self.builtin) + len(self._plugins)

    def working(self) -> dict[str, type[Kind]]:
        """Import every class. A broken plugin is left out, so that it stops only those who ask for it."""
        classes = {}
        for name in self:
            with suppress(TgnError):
                classes[name] = self[name]
        return classes

    def origin(self, name: str) -> dict[str, str]:
        """A plugin's package and version, to store with a result so that an upgrade makes it stale."""
        points = () if name in self.builtin else self._plugins.get(name, ())
        return {
            f"{self.noun}_package": f"{point.dist.name} {point.dist.version}"
            for point in points
            if point.dist
        }

    @cached_property
    def _plugins(self) -> dict[str, "tuple[EntryPoint, ...]"]:
        from importlib.metadata import entry_points

        found = entry_points(group=self.group)
        return {name: tuple(found.select(name=name)) for name in sorted(found.names - self.builtin.keys())}

    def _load(self, name: str) -> type[Kind]:
        points = self._plugins[name]
        packages = " and ".join(sorted(point.dist.name for point in points if point.dist))
        if len(points) > 1:
            raise TgnError(f"{packages} each have a {self.noun} named {name!r}. Keep only one installed.")
        try:
            found = points[0].load()
            if not (isinstance(found, type) and issubclass(found, resolve_name(self.base))):
                raise TypeError(f"{points[0].value} is not a subclass of {self.base}")
        except Exception as error:  # another package's code may raise anything
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            raise TgnError(
                f"The {self.noun} {name!r} failed to load ({cause}). Repair or uninstall {packages}."
            ) from error
        return found
