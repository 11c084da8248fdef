"""Any edge list."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pipeline.readers.edgelist import EdgeList, agree, open_edge_lists, read_edges
from pipeline.readers.exported import companions, exported_tables, with_edge_features
from pipeline.readers.headers import choose_columns, matching
from pipeline.readers.names import USUAL_FEATURES, USUAL_NAMES
from pipeline.readers.reading import Reading
from pipeline.readers.sides import NUMBERS, check_one_kind, stated_shape, watching_numbers
from pipeline.readers.tabular import open_table
from pipeline.readers.times import TimeFormat
from pipeline.sources.base import Plan, Source
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import flag, setting
from tgn_core.support.times import DATE_ORDERS, UNITS


@dataclass(frozen=True)
class TableSource(Source):
    """Any edge list in CSV, JSON, Parquet or a workbook. Give a column by name or by position from 0."""

    src: str | None = setting(None, "The column of sources.")
    dst: str | None = setting(None, "The column of destinations.")
    time: str | None = setting(None, "The column of times, or a date's and a time's, as in date,hour.")
    label: str | None = setting(None, "A column of edge labels.")
    text: str | None = setting(None, "A column of text to featurize.")
    feature_columns: tuple[str, ...] = setting(
        (), "Numeric columns to use as features: names, patterns such as 'f*' or ranges such as 4-9."
    )
    bipartite: bool | None = setting(
        None, "Sources and destinations are different nodes, even with the same id.  [default: by the header]"
    )
    undirected: bool | None = setting(None, "An edge has no direction.")
    time_unit: str | None = setting(
        None, "The unit of numeric times.  [default: by their size]", choices=UNITS
    )
    date_order: str | None = setting(None, "How to read a date such as 01/02/2024.", choices=DATE_ORDERS)
    separator: str | None = setting(None, "What stands between the columns of CSV.  [default: by the file]")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bipartite and self.undirected:
            raise TgnError(
                "A bipartite graph's edges run from one side to the other. Leave out --undirected."
            )

    def files_in(self, folder: Path) -> list[Path]:
        return exported_tables(folder) or super().files_in(folder)

    def plan(self, files: Sequence[Path]) -> Plan:
        edge_lists = open_edge_lists(files, self._edges)
        clock, columns = agree(edge_lists)
        first = edge_lists[0]
        chosen = (
            f"{flag(part)} {first.file.names[i]!r}"
            for part in USUAL_NAMES
            if (i := getattr(first, part)) is not None
        )
        log.info(f"Columns: {' '.join(chosen)}")
        if self._is_shape_open:
            bipartite, directed = stated_shape(edge_lists) or (False, True)
            directed = directed or self.undirected is False
        else:
            bipartite, directed = bool(self.bipartite), not self.undirected
        if bipartite and not self.bipartite:
            log.info("The file's layout shows two kinds of node. If an id means one, pass --no-bipartite.")
        kinds = ("source", "destination") if bipartite else ("node", "node")
        return Plan(bipartite, directed, kinds, clock, columns, companions=companions(files))

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        return read_edges(path, self._edges, reading, self._events)

    def check(self, plan: Plan, aside: Mapping[str, list[pa.Table]]) -> None:
        if NUMBERS in aside and not plan.bipartite:
            check_one_kind(pa.concat_tables(aside[NUMBERS]))

    @property
    def _is_shape_open(self) -> bool:
        return self.bipartite is None and not self.undirected

    def _events(self, edges: EdgeList, reading: Reading) -> Iterator[pa.Table]:
        is_in_doubt = self._is_shape_open and not stated_shape([edges])
        return watching_numbers(edges, reading) if is_in_doubt else edges.events(reading)

    def _edges(self, path: Path) -> EdgeList:
        file = with_edge_features(open_table(path, separator=self.separator))
        given = {part: str(name) for part in USUAL_NAMES if (name := getattr(self, part)) is not None}
        specs = [self.feature_columns] if isinstance(self.feature_columns, str) else self.feature_columns
        parts, features = choose_columns(file, given, list(map(str, specs)))
        return EdgeList(
            file,
            features=features or matching(file, USUAL_FEATURES),
            given_format=TimeFormat(self.time_unit, self.date_order),
            **parts,
        )
