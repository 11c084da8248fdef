"""What a source is.

A source turns files into Arrow tables of events, all with the same columns:

    src, dst    text        the original ids
    t           float64     seconds; see `times.to_seconds`
    label       optional
    text        optional    what the featurizers read
    features    optional    a fixed-size list of float32; see `columns.feature_lists`
    line        optional    where the row stands in its file, to name it in a message; not stored

Any other column, such as a tweet's `kind`, reaches edges.parquet. The ingest stage applies the time
window and counts rows without a time or an id, so a source need do neither. It also checks that the rows
which `Reading.count` was told of all end up kept or dropped.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import pyarrow as pa

from pipeline.readers.inputs import data_files
from pipeline.readers.reading import Reading
from pipeline.support.sql import Database
from tgn_core.support.settings import Settings, setting


@dataclass(frozen=True)
class Plan:
    """The graph that some files will give, and how to build it unless the user says otherwise."""

    bipartite: bool = False
    directed: bool = True
    kinds: tuple[str, str] = ("node", "node")  # of sources and of destinations
    clock: Literal["unix", "relative"] = "unix"
    columns: Sequence[str] = ()  # a name for each number in the `features` column
    recipe: Mapping[str, Any] = field(default_factory=dict)  # such as since, min_degree and features
    combine: bool = False  # whether the events must pass through `Source.combine`
    several_edges: bool = False  # whether `combine` may make several of one row; each then counts as read
    unique: str | None = None  # a column of record ids; of events that share one, the first is kept
    companions: Sequence[Path] = ()  # files beside the inputs that the events also depend on
    # The role of each column of the rows that are set aside as `nodes`, which also have a `key`. In a
    # bipartite graph they are destinations. See `node_roles`. Where rows differ, the highest `as_of` wins,
    # if they have that column of numbers.
    node_roles: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Source(Settings, ABC):
    """A kind of raw dump. A subclass's `setting` fields are its options, and its docstring is its help."""

    recipe: ClassVar[Mapping[str, Any]] = {}  # its usual `Plan.recipe`, which the help shows
    parses_in_python: ClassVar[bool] = False  # if so, even plain files are worth a process each
    independent_lines: ClassVar[bool] = False  # if so, `read` may be shown only a part of a JSON Lines file

    overlap: str | None = setting(
        None,
        "What to do with a row without an id that an earlier file has too.  [default: ask]",
        choices=("drop", "keep"),
    )

    def files_in(self, folder: Path) -> list[Path]:
        """The files to read when the user names a folder. The ingest stage names the others."""
        return data_files(folder)

    @abstractmethod
    def plan(self, files: Sequence[Path]) -> Plan:
        """Take a quick look at the files, which exist and are not empty, and refuse the wrong ones."""

    @abstractmethod
    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        """Yield one file's events, and tell `reading` about every row that is left out.

        Files may be read in different processes, so pass on what one knows only by `reading.set_aside`.
        """

    def check(self, plan: Plan, aside: Mapping[str, list[pa.Table]]) -> None:
        """Without `combine`: refuse what shows only in all files together, by the few rows set aside."""

    def combine(self, db: Database) -> str:
        """The SQL query for a step over all files, such as a join.

        `db` has the view `events`, with the rows inside the window numbered by `event` (their ids may
        still be null), and a view for each name given to `Reading.set_aside`. The query gives the
        final events, in a reproducible order. It leaves a row out by giving the reason in a text
        column `dropped`, which is null for the others. Put the user's values in a table or a variable
        with `db.execute(..., parameters)`, never into the query. Give each large join or sort a
        statement of its own (see `pipeline.support.sql`).
        """
        raise NotImplementedError
