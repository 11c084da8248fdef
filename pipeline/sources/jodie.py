"""JODIE's CSV: user, item, time, label, then the features."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.edgelist import EdgeList, agree, open_edge_lists, read_edges
from pipeline.readers.exported import companions, exported_shape, exported_tables, with_edge_features
from pipeline.readers.files import open_members
from pipeline.readers.headers import columns_in_order, data_columns, matching
from pipeline.readers.names import USUAL_FEATURES
from pipeline.readers.reading import Reading
from pipeline.readers.records import Records
from pipeline.readers.sides import is_tgn_layout
from pipeline.readers.tabular import open_table
from pipeline.sources.base import Plan, Source
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_keys

ORDER = ("src", "dst", "time", "label")
JODIES_HEADER = re.compile(r"(^| )(user(_?id)? item(_?id)? time(stamp)?|u i ts)( |$)")


@dataclass(frozen=True)
class Jodie(Source):
    """JODIE's CSV of users and items. Nothing is filtered, and the features pass through unchanged."""

    def files_in(self, folder: Path) -> list[Path]:
        return exported_tables(folder) or super().files_in(folder)

    def plan(self, files: Sequence[Path]) -> Plan:
        edge_lists = open_edge_lists(files, _edges)
        clock, names = agree(edge_lists)
        if (shape := exported_shape(files[0])) is None:
            _check_bipartite(edge_lists[0])
        bipartite, directed = shape or (True, True)
        kinds = ("user", "item") if bipartite else ("node", "node")
        columns = [f"feature_{i}" for i in range(len(names))]
        return Plan(bipartite, directed, kinds, clock, columns, companions=companions(files))

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        return read_edges(path, _edges, reading)


def is_jodie(path: Path) -> bool:
    """Whether a header says so. A site's source must not read any other table by position."""
    with open_members(path) as members:
        return any(JODIES_HEADER.search(" ".join(Records(path, stream).fields)) for _, stream in members)


def _edges(path: Path) -> EdgeList:
    file = with_edge_features(open_table(path))
    columns = data_columns(file)
    if len(columns) < len(ORDER):
        raise TgnError(
            f"{path} has {len(columns)} columns, but JODIE's layout is user, item, time, label and "
            "features. Read other edge lists with the `table` source."
        )
    parts = columns_in_order(file, ORDER)
    if parts.get("label") in matching(file, USUAL_FEATURES):
        del parts["label"]
    features = [i for i in columns if i not in parts.values()]
    return EdgeList(file, features=features, **parts)


def _check_bipartite(edges: EdgeList) -> None:
    file = edges.file
    sources, destinations = (to_keys(file.sample.column(end)) for end in (edges.src, edges.dst))
    if is_tgn_layout(edges) and pc.any(pc.is_in(sources, destinations)).as_py():
        raise TgnError(
            f"{file.path} is in TGN's layout and is not bipartite. Read it with the `table` source."
        )
