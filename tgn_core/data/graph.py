"""A temporal graph in memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Times = NDArray[np.float64]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Graph:
    """Events in time order, as plain arrays."""

    src: Ids  # [events]
    dst: Ids  # [events]
    t: Times  # [events], seconds, ascending
    features: Floats  # [events, width]; the width may be 0
    keys: NDArray[np.object_]  # [nodes], the original ids as text
    is_destination: Mask | None = None  # [nodes], the side of each node in a bipartite graph
    directed: bool = True
    label: NDArray | None = None  # [events]
    names: NDArray[np.object_] | None = None  # [nodes], None where a node has no name
    node_features: Floats | None = None  # [nodes, width], in the order of `Manifest.node_feature_names`
    clock: str = "relative"  # or "unix", if the times have dates

    @property
    def num_events(self) -> int:
        return len(self.t)

    @property
    def num_nodes(self) -> int:
        return len(self.keys)

    @property
    def bipartite(self) -> bool:
        return self.is_destination is not None
