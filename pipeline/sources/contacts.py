"""SocioPatterns contact lists: `t i j`, often followed by the two people's groups."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pipeline.readers.columns import share_matching
from pipeline.readers.edgelist import EdgeList, agree, open_edge_lists, read_edges
from pipeline.readers.files import NoRows
from pipeline.readers.headers import columns_in_order, data_columns
from pipeline.readers.ids import IdColumn
from pipeline.readers.node_roles import CATEGORY
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import open_table
from pipeline.readers.times import holds_dates
from pipeline.sources.base import Plan, Source
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_text


@dataclass(frozen=True)
class Contacts(Source):
    """A SocioPatterns list of face-to-face contacts, as an undirected graph. Nothing is filtered."""

    def files_in(self, folder: Path) -> list[Path]:
        return [path for path in super().files_in(folder) if "metadata" not in path.name.lower()]

    def plan(self, files: Sequence[Path]) -> Plan:
        clock, _ = agree(open_edge_lists(files, _edges))
        return Plan(directed=False, kinds=("person", "person"), clock=clock, node_roles={"group": CATEGORY})

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        yield from read_edges(path, _edges, reading)
        with suppress(NoRows):
            for groups in _groups(_edges(path)):
                reading.set_aside("nodes", groups)


def _groups(edges: EdgeList) -> Iterator[pa.Table]:
    """The people's groups, such as school classes, where two columns of words follow `t i j`."""
    file = edges.file
    columns = [i for i in data_columns(file) if i not in (edges.time, edges.time_of_day, *edges.ends)]
    samples = [file.sample.column(i) for i in columns]
    if len(columns) != 2 or not all(map(_are_groups, samples)):
        return
    ends = [IdColumn(file, *edges.ends), IdColumn(file, *reversed(edges.ends))]
    for rows in file.read([*edges.ends, *columns], Reading()):
        for end, column in zip(ends, columns, strict=True):
            people = pa.table({"key": end.keys(rows), "group": to_text(rows[str(column)])})
            yield people.group_by(["key", "group"]).aggregate([])


def _are_groups(cells: pa.Array) -> bool:
    """Unlike a date, an hour or a weight."""
    return is_text(cells) and share_matching(cells, r"\pL") > 0.5 and not holds_dates(cells)


def _edges(path: Path) -> EdgeList:
    file = open_table(path)
    parts = columns_in_order(file, ("time", "src", "dst"))
    if not file.has_header and [holds_dates(file.sample.column(i)) for i in parts.values()] == [0, 0, 1]:
        raise TgnError(
            f"{path} has its times last, but a contact list is `t i j`. Read it with `table --undirected`."
        )
    return EdgeList(file, **parts)
