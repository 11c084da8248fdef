"""Events that a run takes in beside those of its dataset, and the file that keeps them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgn_core.data.appending import Buffers
from tgn_core.data.graph import Floats, Graph, Times
from tgn_core.data.node_index import NodeIndex
from tgn_core.runs.folder import OBSERVED, RunConfig
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import atomic_file, lock_folder

COLUMNS = ["src", "dst", "t", "features", "build"]  # the last is the fingerprint of the dataset at the time


class Events(NamedTuple):
    src: list[str]  # keys
    dst: list[str]
    t: Times
    features: Floats


def extended(graph: Graph, events: Events, index: NodeIndex, buffers: Buffers) -> Graph:
    """`graph` with these events at its end, in time order. New nodes join `index`, without a name."""
    order = np.argsort(events.t, kind="stable")
    new_sources, new_targets = index.add(events.src, "source"), index.add(events.dst, "destination")
    added: dict[str, Any] = {
        "src": index.find(events.src, "source")[order],
        "dst": index.find(events.dst, "destination")[order],
        "t": events.t[order],
        "features": events.features[order],
        "keys": new_sources + new_targets,
    }
    if graph.bipartite:
        added["is_destination"] = [False] * len(new_sources) + [True] * len(new_targets)
    if graph.names is not None:
        added["names"] = [None] * len(added["keys"])
    longer: dict[str, Any] = {
        name: buffers.extended(name, getattr(graph, name), values) for name, values in added.items()
    }
    return replace(graph, label=None, **longer)


@dataclass(frozen=True)
class ObservedFile:
    folder: Path
    config: RunConfig
    build: str  # the fingerprint of the dataset that the run is open on

    def added_to(self, graph: Graph) -> Graph:
        """`graph` with the saved events, less those that a later build has come to hold itself."""
        if not (self.folder / OBSERVED).is_file():
            return graph
        table = self._read()
        rows = np.flatnonzero(np.isin(graph.t, table["t"].to_numpy()))
        src, dst, t = graph.keys[graph.src[rows]], graph.keys[graph.dst[rows]], graph.t[rows]
        held = {*zip(src, dst, t, strict=True), *(() if graph.directed else zip(dst, src, t, strict=True))}
        saved = zip(*(table[name].to_pylist() for name in ("build", "src", "dst", "t")), strict=True)
        table = table.filter([build == self.build or tuple(event) not in held for build, *event in saved])
        if not len(table):
            return graph
        features = table["features"].combine_chunks().flatten().to_numpy()
        keys = table["src"].to_pylist(), table["dst"].to_pylist()
        events = Events(*keys, table["t"].to_numpy(), features.reshape(len(table), graph.features.shape[1]))
        longer = extended(graph, events, NodeIndex(graph), Buffers())
        if events.t.min() >= graph.t[-1]:
            return longer
        order = np.argsort(longer.t, kind="stable")
        return replace(longer, **{name: getattr(longer, name)[order] for name in Events._fields})

    def append(self, graph: Graph, rows: slice) -> None:
        t, features = graph.t[rows], graph.features[rows]
        offsets = np.arange(len(t) + 1) * features.shape[1]
        columns = [
            *(pa.array(graph.keys[end[rows]], pa.string()) for end in (graph.src, graph.dst)),
            t,
            pa.LargeListArray.from_arrays(offsets, features.ravel()),
            pa.repeat(self.build, len(t)),
        ]
        tables = [pa.table(columns, COLUMNS)]
        with lock_folder(self.folder):
            if RunConfig.read(self.folder) != self.config:
                raise TgnError(
                    f"{self.folder} holds another run by now. Open it, and observe the events there."
                )
            if (self.folder / OBSERVED).is_file():
                tables.insert(0, self._read().cast(tables[0].schema))
            with atomic_file(self.folder / OBSERVED) as temporary:
                pq.write_table(pa.concat_tables(tables), temporary)

    def _read(self) -> pa.Table:
        try:
            return pq.read_table(self.folder / OBSERVED, columns=COLUMNS)
        except pa.ArrowException as error:
            raise TgnError(
                f"{self.folder / OBSERVED} is damaged. Restore it, or delete it to do without its events."
            ) from error
