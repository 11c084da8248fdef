"""From the user's ids to node numbers."""

from collections.abc import Iterable

import numpy as np

from tgn_core.data.graph import Graph, Ids
from tgn_core.support.errors import TgnError

OTHER_SIDE = {"source": "destination", "destination": "source"}


class Keys:
    """In a bipartite graph each side has ids of its own: user `7` is not page `7`."""

    def __init__(self, graph: Graph) -> None:
        self.bipartite = graph.bipartite
        sides = (
            graph.is_destination.tolist() if graph.is_destination is not None else [False] * graph.num_nodes
        )
        self.numbers = {key: number for number, key in enumerate(zip(sides, graph.keys, strict=True))}

    def find(self, keys: Iterable[object], side: str) -> Ids:
        try:
            return np.array([self.numbers[self._entry(key, side)] for key in keys], np.int64)
        except KeyError as error:
            on_destination_side, key = error.args[0]
            message = f"There is no {side if self.bipartite else 'node'} with the id {key!r}"
            if (not on_destination_side, key) in self.numbers:
                raise TgnError(f"{message}, but there is a {OTHER_SIDE[side]}: see --side.") from None
            raise TgnError(f"{message}. Ids are the `key` column of the dataset's nodes.parquet.") from None

    def add(self, keys: Iterable[object], side: str) -> Ids:
        """Like `find`, but a new id gets the next free number."""
        numbers = self.numbers
        return np.array([numbers.setdefault(self._entry(key, side), len(numbers)) for key in keys], np.int64)

    def _entry(self, key: object, side: str) -> tuple[bool, str]:
        return self.bipartite and side == "destination", str(key)
