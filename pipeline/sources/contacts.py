"""SocioPatterns contact lists: `t i j`, often followed by the two people's groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pipeline.readers.edgelist import EdgeList, agree, open_edge_lists, read_edges
from pipeline.readers.headers import columns_in_order
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import open_table
from pipeline.readers.times import holds_dates
from pipeline.sources.base import Plan, Source
from tgn_core.support.errors import TgnError


@dataclass(frozen=True)
class Contacts(Source):
    """A SocioPatterns list of face-to-face contacts, as an undirected graph. Nothing is filtered."""

    def files_in(self, folder: Path) -> list[Path]:
        return [path for path in super().files_in(folder) if "metadata" not in path.name.lower()]

    def plan(self, files: Sequence[Path]) -> Plan:
        clock, _ = agree(open_edge_lists(files, _edges))
        return Plan(directed=False, kinds=("person", "person"), clock=clock)

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        return read_edges(path, _edges, reading)


def _edges(path: Path) -> EdgeList:
    file = open_table(path)
    parts = columns_in_order(file, ("time", "src", "dst"))
    if not file.has_header and [holds_dates(file.sample.column(i)) for i in parts.values()] == [0, 0, 1]:
        raise TgnError(
            f"{path} has its times last, but a contact list is `t i j`. Read it with `table --undirected`."
        )
    return EdgeList(file, **parts)
