"""A temporal graph in memory."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tgn_core.support.times import as_seconds

if TYPE_CHECKING:
    import networkx as nx

type Ids = NDArray[np.int64]
type Times = NDArray[np.float64]
type Floats = NDArray[np.float32]
type Mask = NDArray[np.bool_]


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

    def between(self, since: Any = None, until: Any = None) -> Self:
        """The events from `since` up to but not including `until`, as dates or seconds. All nodes stay."""
        start, end = (
            None if time is None else int(np.searchsorted(self.t, as_seconds(time, self.clock, name)[0]))
            for name, time in (("since", since), ("until", until))
        )
        events = slice(start, end)
        label = None if self.label is None else self.label[events]
        return replace(
            self,
            src=self.src[events],
            dst=self.dst[events],
            t=self.t[events],
            features=self.features[events],
            label=label,
        )

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each event.

        `src` and `dst` are keys, and `t` is seconds. Where the graph has them, there are also `time` as a
        date, `src_name`, `dst_name` and `label`.
        """
        columns: dict[str, Any] = {"src": self.keys[self.src], "dst": self.keys[self.dst], "t": self.t}
        if self.clock == "unix":
            columns["time"] = pa.array(np.rint(self.t * 1e6).astype(np.int64), pa.timestamp("us", "UTC"))
        if self.names is not None:
            names = pa.array(self.names, pa.string())
            columns |= {"src_name": names.take(self.src), "dst_name": names.take(self.dst)}
        if self.label is not None:
            columns["label"] = pa.array(self.label, from_pandas=True)
        return pa.table(columns).to_pandas()

    def to_networkx(self, since: Any = None, until: Any = None, *, multigraph: bool = False) -> "nx.Graph":
        """The events of that window, and their nodes.

        A node goes by its number, and has its `key`, a `label` (its name, or else its key) and any side as
        `bipartite`. Each pair is one edge, with its count of events as `weight` and its `first` and `last`
        time. In a `multigraph` each event is one, with its `t` and any `label`.
        """
        import networkx as nx  # slow to load

        part = self.between(since, until)
        kinds = (nx.MultiGraph, nx.MultiDiGraph) if multigraph else (nx.Graph, nx.DiGraph)
        network = kinds[self.directed]()
        for node in np.union1d(part.src, part.dst).tolist():
            name = None if self.names is None else self.names[node]
            side = {} if self.is_destination is None else {"bipartite": int(self.is_destination[node])}
            network.add_node(node, key=self.keys[node], label=name or self.keys[node], **side)
        columns: dict[str, Any] = {"src": part.src, "dst": part.dst, "t": part.t}
        if multigraph:
            edges = pa.table(columns | ({} if part.label is None else {"label": part.label}))
        else:
            if not self.directed:
                columns["src"], columns["dst"] = np.sort([part.src, part.dst], axis=0)
            pairs = pa.table(columns).group_by(["src", "dst"], use_threads=False)
            edges = pairs.aggregate([("t", "count"), ("t", "min"), ("t", "max")])
            edges = edges.rename_columns({"t_count": "weight", "t_min": "first", "t_max": "last"})
        network.add_edges_from((edge.pop("src"), edge.pop("dst"), edge) for edge in edges.to_pylist())
        return network
