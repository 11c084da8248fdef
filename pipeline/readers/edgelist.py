"""What the sources share whose files have a row for each edge."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import GAP, NumberFormat, feature_lists, share_matching, to_numbers
from pipeline.readers.files import NoRows
from pipeline.readers.ids import IdColumn
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from pipeline.readers.time_column import TimeColumn
from pipeline.readers.times import TimeFormat
from tgn_core.data.dataset import MAX_FEATURES
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_text

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
PACKINGS = (r"\s*,\s*", r"\s*;\s*", r"\s+")  # between the numbers of a list in one cell
BRACKETS = "[](){} \t\r\n"


@dataclass
class EdgeList:
    """A file, and the position of each part of an event among its columns."""

    file: TableFile
    src: int
    dst: int
    time: int | None = None  # pairs to score may have none
    time_of_day: int | None = None  # where `time` is only the date
    label: int | None = None
    text: int | None = None
    features: Sequence[int] = ()
    given_format: TimeFormat = field(default_factory=lambda: TimeFormat(has_options=False))

    def __post_init__(self) -> None:
        self.ends = [self.src, self.dst]
        times = [i for i in (self.time, self.time_of_day) if i is not None]
        self._singles = [i for i in (*self.ends, *times, self.label, self.text) if i is not None]
        for position in self._singles:
            if isinstance(kind := self.file.sample.column(position).type, pa.BaseExtensionType):
                raise TgnError(f"{self.file.path} has a column of type {kind}. Save that one as text.")
            if pa.types.is_nested(kind):
                raise TgnError(
                    f"The column {self.file.names[position]!r} of {self.file.path} holds several values in "
                    "a row. Give each value a row of its own, or choose another column."
                )
        self._packings = {
            i: between for i in self.features if (between := _packing(self.file.sample.column(i)))
        }
        numbers = [i for i in (self.label, *self.features) if i is not None and i not in self._packings]
        self._number_format = self._marks(numbers, times)
        self.times = TimeColumn(self.file, times, self.given_format, self._marks(times, numbers))

    def _marks(self, columns: list[int], others: list[int]) -> NumberFormat:
        """The `others` have a say only if the first rows of the `columns` show no decimal mark."""
        own = self.file.number_format(columns)
        return own if own.first_mark else self.file.number_format([*columns, *others])

    def _first_filled(self, *columns: int) -> pa.Table:
        """The first block with anything in the first of these columns, which may lie far down."""
        blocks = chain([self.file.sample], self.file.blocks(columns))
        filled = (rows for rows in blocks if rows[str(columns[0])].null_count < len(rows))
        return next(filled, self.file.sample)

    @cached_property
    def label_type(self) -> pa.DataType | None:
        """Numbers, unless the first block with labels has words for them. A later word stops the file."""
        if self.label is None:
            return None
        rows = self._first_filled(self.label, *self.times.positions)
        rows = rows.filter(self._are_words(rows[str(self.label)], rows["line"]))
        # A row of units has words too, but no time.
        has_words = len(rows) and self.times.format.seconds(self.times.cells(rows)).null_count < len(rows)
        return pa.string() if has_words else pa.float64()

    def _feature_cells(self, rows: pa.Table, position: int) -> pa.Array:
        if position not in self._packings:
            return rows[str(position)]
        return pc.split_pattern_regex(pc.ascii_trim(rows[str(position)], BRACKETS), self._packings[position])

    @cached_property
    def _widths(self) -> dict[int, int]:
        """Of the feature columns that hold lists."""
        widths = {}
        for position in self.features:
            if position in self._packings or hasattr(self.file.sample.column(position).type, "value_field"):
                lists = self._feature_cells(self._first_filled(position), position)
                widths[position] = pc.max(pc.list_value_length(lists)).as_py() or 0
        return widths

    @cached_property
    def feature_names(self) -> list[str]:
        if sum(self._widths.get(position, 1) for position in self.features) > MAX_FEATURES:
            raise TgnError(
                f"{self.file.path} has more than {MAX_FEATURES:,} features, which is the limit. "
                "Keep fewer, or project them onto fewer dimensions first."
            )
        names = []
        for position in self.features:
            name = f"column_{name}" if (name := self.file.names[position]).isdigit() else name
            names += (
                [f"{name}_{i}" for i in range(self._widths[position])] if position in self._widths else [name]
            )
        return names

    def events(self, reading: Reading) -> Iterator[pa.Table]:
        src, dst = IdColumn(self.file, self.src, self.dst), IdColumn(self.file, self.dst, self.src)
        # Arrow is quicker at numbers, but would take 1.234 for a little over one.
        numeric = set(self.features) - {*self._singles, *self._packings}
        numeric = numeric if self._number_format.first_mark == "." else set()
        for rows in self.file.read([*self._singles, *self.features], reading, numeric):
            if self.time is not None:
                rows = self.times.with_seconds(rows, reading)
            events = {"src": src.keys(rows), "dst": dst.keys(rows)}
            if self.time is not None:
                events["t"] = rows["t"]
            if self.label is not None:
                events["label"] = self._labels(rows)
            if self.text is not None:
                events["text"] = to_text(rows[str(self.text)])
            if self.feature_names:
                matrix = np.vstack([self._numbers(rows, position, reading) for position in self.features])
                events["features"] = feature_lists(matrix.T, self.feature_names, rows["line"], reading.file)
            yield pa.table(events | {"line": rows["line"]})
        self.times.check()

    def _are_words(self, cells: pa.Array, lines: pa.Array) -> pa.Array:
        """Neither a number nor a way to say that there is none."""
        is_number = self._number_format.numbers(cells, lines).is_valid()
        if pc.all(is_number).as_py():
            return pc.invert(is_number)
        is_gap = pc.match_substring_regex(pc.utf8_trim_whitespace(to_text(cells)), GAP).fill_null(True)
        return pc.invert(pc.or_(is_number, is_gap))

    def _labels(self, rows: pa.Table) -> pa.Array:
        cells = rows[str(self.label)]
        if self.label_type == pa.string():
            return pc.utf8_trim_whitespace(to_text(cells))
        numbers = self._number_format.numbers(cells, rows["line"])
        if numbers.null_count and (row := pc.index(self._are_words(cells, rows["line"]), True).as_py()) >= 0:
            raise TgnError(
                f"{self.file.path} line {rows['line'][row]}: the label {cells[row].as_py()!r} is not a "
                "number, as those before it are. Mend it, leave it empty, or choose another --label."
            )
        return numbers

    def _numbers(self, rows: pa.Table, position: int, reading: Reading) -> np.ndarray:
        """[width, rows]. A gap becomes 0, and a word NaN."""
        cells = self._feature_cells(rows, position)
        if (width := self._widths.get(position)) is None:
            numbers = np.asarray(self._number_format.numbers(cells, rows["line"]))[None]
            if pa.types.is_nested(cells.type) or not np.isnan(numbers).any():
                return numbers
            gaps = np.isnan(numbers[0]) & ~np.asarray(self._are_words(cells, rows["line"]))
        else:
            if (row := pc.index(pc.not_equal(pc.list_value_length(cells), width), True).as_py()) >= 0:
                raise TgnError(
                    f"{self.file.path} line {rows['line'][row]}: {self.file.names[position]!r} does not "
                    f"hold {width} numbers, as others do. Give every row the same features."
                )
            numbers = np.asarray(to_numbers(pc.list_flatten(cells))).reshape(-1, width or 1)
            if not (width and cells.null_count):
                return numbers.reshape(len(rows), width).T
            gaps = np.asarray(cells.is_null())
            numbers = numbers[np.cumsum(~gaps) - 1].T if len(numbers) else np.zeros((width, len(rows)))
        reading.note("Took an empty feature cell for 0", int(gaps.sum()))
        return np.where(gaps, 0, numbers)


def _packing(cells: pa.Array) -> str | None:
    """What stands between the numbers, if a column has a list of them in a cell."""
    cells = cells[:1000].drop_null()[:20]
    if not is_text(cells) or not len(cells) or re.fullmatch(NUMBER, cells[0].as_py()):
        return None
    if any(to_numbers(cells, comma).null_count <= len(cells) / 2 for comma in (False, True)):
        return None
    if share_matching(cells, rf"^\({NUMBER}\)$"):  # an accountant's negative number
        return None
    cells = pc.ascii_trim(cells, BRACKETS)
    fitting = (each for each in PACKINGS if share_matching(cells, f"^{NUMBER}({each}{NUMBER})*$") > 0.5)
    return next(fitting, None)


def open_edge_lists(files: Sequence[Path], open_one: Callable[[Path], EdgeList]) -> list[EdgeList]:
    """Those that have rows. Programs that save a table in parts leave some without."""
    edge_lists, errors = [], []
    for path in files:
        try:
            edge_lists.append(open_one(path))
        except NoRows as error:
            errors.append(error)
    if not edge_lists:
        raise errors[0]
    return edge_lists


def read_edges(
    path: Path,
    open_one: Callable[[Path], EdgeList],
    reading: Reading,
    read: Callable[[EdgeList, Reading], Iterator[pa.Table]] = EdgeList.events,
) -> Iterator[pa.Table]:
    try:
        return read(open_one(path), reading)
    except NoRows:
        reading.note(f"Left out {path}, which has no rows")
        return iter(())


def agree(edge_lists: Sequence[EdgeList]) -> tuple[Literal["unix", "relative"], list[str]]:
    """The clock and the feature names, which all the files must share."""
    found: dict[Path, tuple] = {
        edges.file.path: (edges.times.format.clock, edges.feature_names, edges.label_type, edges.text is None)
        for edges in edge_lists
    }
    (first, expected), *others = found.items()
    for path, layout in others:
        if layout != expected:
            raise TgnError(f"{first} and {path} differ in their columns or clocks. Build them separately.")
    bare = [edges for edges in edge_lists if not edges.file.has_header]
    for edges in edge_lists if bare else ():
        if (edges.ends, edges.time) != (bare[0].ends, bare[0].time):
            raise TgnError(
                f"{bare[0].file.path} has no header, and {edges.file.path} has its columns in another order. "
                "Add a header to each, or give --src, --dst and --time as positions."
            )
    return expected[:2]
