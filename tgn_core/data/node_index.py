"""From the user's ids to node numbers."""

from collections.abc import Iterable

import numpy as np

from tgn_core.data.graph import Graph, Ids
from tgn_core.support.errors import TgnError

OTHER_SIDE = {"source": "destination", "destination": "source"}


class NodeIndex:
    """In a bipartite graph each side has ids of its own: user `7` is not page `7`."""

    def __init__(self, graph: Graph) -> None:
        self.bipartite = graph.bipartite
        sides = (
            graph.is_destination.tolist() if graph.is_destination is not None else [False] * graph.num_nodes
        )
        self.numbers = {key: number for number, key in enumerate(zip(sides, graph.keys, strict=True))}

    def find(self, keys: Iterable[str], side: str) -> Ids:
        is_destination = self._is_destination(side)
        try:
            return np.array([self.numbers[is_destination, key] for key in keys], np.int64)
        except KeyError as error:
            key = error.args[0][1]
            message = f"There is no {side if self.bipartite else 'node'} with the id {key!r}"
            if (not is_destination, key) in self.numbers:
                raise TgnError(f"{message}, but there is a {OTHER_SIDE[side]}: see --side.") from None
            raise TgnError(f"{message}. Ids are the `key` column of the dataset's nodes.parquet.") from None

    def add(self, keys: Iterable[str], side: str) -> list[str]:
        """Give each new id the next free number, and return those ids in that order."""
        is_destination = self._is_destination(side)
        new = [key for key in dict.fromkeys(keys) if (is_destination, key) not in self.numbers]
        for key in new:
            self.numbers[is_destination, key] = len(self.numbers)
        return new

    def _is_destination(self, side: str) -> bool:
        return self.bipartite and side == "destination"
