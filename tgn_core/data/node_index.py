"""From the user's ids and names to node numbers."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tgn_core.data.graph import Graph, Ids
from tgn_core.support.errors import TgnError

OTHER_SIDE = {"source": "destination", "destination": "source"}
CHOICES_SHOWN = 8


class NodeIndex:
    """In a bipartite graph each side has ids of its own: user `7` is not page `7`."""

    def __init__(self, graph: Graph) -> None:
        self.bipartite, self._keys, self._names = graph.bipartite, graph.keys, graph.names
        self._sides = (
            graph.is_destination.tolist() if graph.is_destination is not None else [False] * graph.num_nodes
        )
        self.numbers = {key: number for number, key in enumerate(zip(self._sides, graph.keys, strict=True))}

    def find(self, texts: Iterable[str], side: str) -> Ids:
        """Each text is an id or else a name, in any letter case and with or without its `@`."""
        is_destination, numbers = self._is_destination(side), self.numbers
        found = [
            numbers[key] if (key := (is_destination, text)) in numbers else self._only(text, side)
            for text in texts
        ]
        return np.array(found, np.int64)

    def side_of(self, texts: list[str]) -> str:
        """Sources are meant, unless the texts are all the names of destinations alone."""
        is_titles = self.bipartite and all(
            (False, text) not in self.numbers
            and not self._named(text, "source")
            and self._named(text, "destination")
            for text in texts
        )
        return "destination" if is_titles else "source"

    def as_ids(self, texts: Iterable[str], side: str) -> list[str]:
        """Where an unknown text is the id of a new node, only an @handle or an exact name is an old one's."""
        is_destination, names = self._is_destination(side), self._names

        def is_name(text: str) -> bool:
            if names is None or (is_destination, text) in self.numbers or text.isdecimal():
                return False
            return any(text.startswith("@") or names[node] == text for node in self._named(text, side))

        return [self._keys[self._only(text, side)] if is_name(text) else text for text in texts]

    def add(self, keys: Iterable[str], side: str) -> list[str]:
        """Give each new id the next free number, and return those ids in that order."""
        is_destination = self._is_destination(side)
        new = [key for key in dict.fromkeys(keys) if (is_destination, key) not in self.numbers]
        for key in new:
            self.numbers[is_destination, key] = len(self.numbers)
        return new

    @cached_property
    def _by_name(self) -> dict[tuple[bool, str], list[int]]:
        nodes: dict[tuple[bool, str], list[int]] = {}
        for node, name in enumerate(() if self._names is None else self._names):
            if name:
                nodes.setdefault((self._sides[node], _folded(name)), []).append(node)
        return nodes

    def _named(self, text: str, side: str) -> list[int]:
        return self._by_name.get((self._is_destination(side), _folded(text)), [])

    def _only(self, text: str, side: str) -> int:
        nodes, kind = self._named(text, side), side if self.bipartite else "node"
        if len(nodes) == 1:
            return nodes[0]
        if nodes:
            raise TgnError(f"{len(nodes)} {kind}s are named {text!r}: {self._listed(nodes)}. Give the id.")
        message = f"There is no {kind} with the id {'or name ' * bool(self._by_name)}{text!r}"
        other = OTHER_SIDE[side]
        if self.bipartite and ((other == "destination", text) in self.numbers or self._named(text, other)):
            raise TgnError(f"{message}, but there is a {other}: see --side.")
        part = _folded(text)
        if alike := [node for (_, name), nodes in self._by_name.items() if part in name for node in nodes]:
            raise TgnError(f"{message}. It is part of {self._listed(alike)}.")
        raise TgnError(f"{message}. Ids are the `key` column of the dataset's nodes.parquet.")

    def _listed(self, nodes: list[int]) -> str:
        assert self._names is not None
        shown = ", ".join(f"{self._names[node]!r} (id {self._keys[node]})" for node in nodes[:CHOICES_SHOWN])
        return shown + f" and {len(nodes) - CHOICES_SHOWN:,} more" * (len(nodes) > CHOICES_SHOWN)

    def _is_destination(self, side: str) -> bool:
        return self.bipartite and side == "destination"


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("@")
