"""What the sources share whose files have a row for each edge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import feature_lists, to_numbers
from pipeline.readers.ids import id_reader
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from pipeline.readers.times import TimeFormat
from tgn_core.data.dataset import MAX_FEATURES
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_text

NO_LABEL = r"^\s*(na|n/a|nan|null|none)?\s*$"


@dataclass(frozen=True)
class EdgeList:
    """A file, and the position of each part of an event among its columns."""

    file: TableFile
    src: int
    dst: int
    time: int
    label: int | None = None
    text: int | None = None
    features: Sequence[int] = ()
    given_format: TimeFormat = field(default_factory=TimeFormat)

    def __post_init__(self) -> None:
        for position in (self.src, self.dst, self.time, self.label, self.text):
            if position is not None and pa.types.is_nested(self.file.sample.column(position).type):
                raise TgnError(
                    f"The column {self.file.names[position]!r} of {self.file.path} holds several values in "
                    "a row. Give each value a row of its own, or choose another column."
                )
        self.file.settle_decimal_mark([i for i in (self.time, self.label, *self.features) if i is not None])

    def label_type(self) -> pa.DataType | None:
        """Numbers, unless the events at the start of the file have words for labels."""
        if self.label is None:
            return None
        sample = self.file.sample
        times = sample.column(self.time).filter(_is_word(sample.column(self.label), self.file.decimal_comma))
        # A row of units has words too, but no time.
        has_words = len(times) and self.time_format().seconds(times).null_count < len(times)
        return pa.string() if has_words else pa.float64()

    def time_format(self) -> TimeFormat:
        given = replace(self.given_format, decimal_comma=self.file.decimal_comma)
        return given.fitted(self.file.sample.column(self.time))

    def feature_names(self) -> list[str]:
        names = []
        for position in self.features:
            name, sample = self.file.names[position], self.file.sample.column(position)
            name = f"column_{name}" if name.isdigit() else name
            names += [f"{name}_{i}" for i in range(_width(sample))] if _is_list(sample) else [name]
            if len(names) > MAX_FEATURES:
                raise TgnError(
                    f"{self.file.path} has more than {MAX_FEATURES:,} features, which is the limit. "
                    "Keep fewer, or project them onto fewer dimensions first."
                )
        return names

    def events(self, reading: Reading) -> Iterator[pa.Table]:
        time_format, names, label_type = self.time_format(), self.feature_names(), self.label_type()
        src_keys, dst_keys = (id_reader(self.file, end) for end in (self.src, self.dst))
        parts = [self.src, self.dst, self.time, self.label, self.text, *self.features]
        numeric = set(self.features) - set(parts[:5])
        numbers = [self.time, *self.features]
        if self.label is not None and label_type == pa.float64():
            numbers.append(self.label)
        for rows in self.file.read([part for part in parts if part is not None], reading, numeric):
            if 0 in (self.src, self.dst):
                rows = self.file.without_comments(rows, reading)
            self.file.check_numbers(rows, numbers)
            rows = rows.append_column("t", time_format.seconds(rows[str(self.time)]))
            if rows["t"].null_count:
                example = rows[str(self.time)].filter(rows["t"].is_null())[0].as_py()
                problem = f"no readable time, such as {str(example)[:40]!r}" if example else "no time"
                rows = reading.keep_readable(rows, rows["t"].is_valid(), problem)
            events = {
                "src": src_keys(rows[str(self.src)]),
                "dst": dst_keys(rows[str(self.dst)]),
                "t": rows["t"],
            }
            if label_type == pa.string():
                events["label"] = pc.utf8_trim_whitespace(to_text(rows[str(self.label)]))
            elif label_type is not None:
                events["label"] = self._numeric_labels(rows[str(self.label)], rows["line"], reading)
            if self.text is not None:
                events["text"] = to_text(rows[str(self.text)])
            if names:
                matrix = np.vstack([self._numbers(rows, position, reading) for position in self.features])
                events["features"] = feature_lists(matrix.T, names, rows["line"], reading.file)
            yield pa.table(events | {"line": rows["line"]})

    def _numeric_labels(self, values: pa.Array, lines: pa.Array, reading: Reading) -> pa.Array:
        numbers = to_numbers(values, self.file.decimal_comma)
        if (
            numbers.null_count
            and (row := pc.index(_is_word(values, self.file.decimal_comma), True).as_py()) >= 0
        ):
            raise TgnError(
                f"{reading.file} line {lines[row]}: the label {values[row].as_py()!r} is not a number, "
                "as those before it are. Mend it, or leave it empty."
            )
        return numbers

    def _numbers(self, rows: pa.Table, position: int, reading: Reading) -> np.ndarray:
        """[width, rows]"""
        values = rows[str(position)]
        if not _is_list(values):
            return np.asarray(to_numbers(values, self.file.decimal_comma))[None]
        width = _width(self.file.sample.column(position))
        is_odd = pc.not_equal(pc.list_value_length(values).fill_null(0), width)
        if (row := pc.index(is_odd, True).as_py()) >= 0:
            raise TgnError(
                f"{reading.file} line {rows['line'][row]}: {self.file.names[position]!r} does not hold "
                f"{width} numbers, as others do. Give every row the same features."
            )
        return np.asarray(to_numbers(pc.list_flatten(values))).reshape(len(rows), width).T


def _is_word(labels: pa.Array, decimal_comma: bool) -> pa.Array:
    """Neither a number nor a way to say that there is none."""
    is_number = to_numbers(labels, decimal_comma).is_valid()
    if pc.all(is_number).as_py():
        return pc.invert(is_number)
    is_missing = pc.match_substring_regex(to_text(labels), NO_LABEL, ignore_case=True)
    return pc.invert(pc.or_(is_number, is_missing.fill_null(True)))


def _is_list(values: pa.Array) -> bool:
    return hasattr(values.type, "value_field")


def _width(lists: pa.Array) -> int:
    return pc.max(pc.list_value_length(lists)).as_py() or 0


def agree(edge_lists: Sequence[EdgeList]) -> tuple[Literal["unix", "relative"], list[str]]:
    """The clock and the feature names, which all the files must share."""
    found: dict[Path, tuple] = {
        edges.file.path: (
            edges.time_format().clock,
            edges.feature_names(),
            edges.label_type(),
            edges.text is None,
        )
        for edges in edge_lists
    }
    (first, expected), *others = found.items()
    for path, layout in others:
        if layout != expected:
            raise TgnError(f"{first} and {path} differ in their columns or clocks. Build them separately.")
    return expected[:2]
