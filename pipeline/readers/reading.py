"""What a source reports to while it reads: progress, and the fate of every row."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.files import Stream, open_input, open_members, open_part
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log

UNREADABLE = "unreadable"
NAMED_ROWS = 5
TOLERATED_ROWS = 10
TOLERATED_SHARE = 0.01


@dataclass
class Reading:
    """Use it from one thread. A bare `Reading()` serves for a first look at a file, and for tests."""

    advance: Callable[[int], object] = lambda size: None  # told of each run of bytes read from disk
    set_aside: Callable[[str, pa.Table], object] = lambda name, rows: None  # keeps rows for `combine`
    window: tuple[float, float] = (-math.inf, math.inf)  # events outside it need only their time
    file: str = ""  # the one being read
    read: int = 0  # rows, counted where they are parsed, as a check on all that is kept or dropped later
    notes: Counter[str] = field(default_factory=Counter)  # what the user should know of rows that are kept
    dropped: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)  # the first few unreadable rows
    span: tuple[float, float] = (math.inf, -math.inf)  # the first and last time, inside the window or not
    workers: int = 1  # processes that the source may start
    part: range | None = None  # the bytes to read, where a file is cut into runs of lines

    def open(self, path: Path) -> AbstractContextManager[Stream]:
        """`files.open_input`, with progress."""
        return open_input(path, self.advance, lambda name: self.leave_out(path, name))

    def open_members(self, path: Path) -> AbstractContextManager[Iterator[tuple[str, Stream]]]:
        """`files.open_members`, with progress."""
        return open_part(path, self.part, self.advance) if self.part else open_members(path, self.advance)

    def saw(self, first: float, last: float) -> None:
        self.span = min(self.span[0], first), max(self.span[1], last)

    def add(self, later: "Reading", reword: Callable[[str], str]) -> None:
        """Take in the report of the next shard."""
        self.read += later.read
        self.notes.update(later.notes)
        self.dropped.update(later.dropped)
        self.faults += map(reword, later.faults[: NAMED_ROWS - len(self.faults)])
        self.saw(*later.span)

    def count(self, rows: int) -> None:
        """Count rows as read. The shared readers do; a source corrects that where a row is not one event."""
        self.read += rows

    def note(self, what: str, count: int = 1) -> None:
        if count:
            self.notes[what] += count

    def leave_out(self, path: Path, member: str) -> None:
        """Name a file, or one in an archive, that holds nothing for the source."""
        self.note(f"Left out {path}" if member == path.name else f"Left out of {path}: {member}")

    def drop(self, reason: str, count: int = 1) -> None:
        """Count rows that are left out on purpose."""
        if count:
            self.dropped[reason] += count

    def keep(self, rows: pa.Table, wanted: pa.Array, reason: str) -> pa.Table:
        """The rows where `wanted` is true. The others are counted under `reason`."""
        if pc.all(wanted, skip_nulls=False).as_py():
            return rows
        kept = rows.filter(wanted)
        self.drop(reason, len(rows) - len(kept))
        return kept

    def unreadable(self, line: int | None, problem: str) -> None:
        """Count one row that makes no sense."""
        self.drop(UNREADABLE)
        self._name(line, problem)

    def keep_readable(self, rows: pa.Table, readable: pa.Array, problem: str) -> pa.Table:
        """The rows where `readable` is true. The others are counted, and named by their `line`."""
        kept = self.keep(rows, readable, UNREADABLE)
        if len(kept) < len(rows):
            for row in rows.filter(pc.invert(readable.fill_null(False))).slice(0, NAMED_ROWS).to_pylist():
                self._name(row.get("line"), problem)
        return kept

    def _name(self, line: int | None, problem: str) -> None:
        if len(self.faults) < NAMED_ROWS:
            place = self.file if line is None else f"{self.file} line {line}"
            self.faults.append(f"{place}: {problem}" if place else problem)

    def check(self, kept: int) -> None:
        """Name the unreadable rows, and stop if they are too many to be accidents."""
        count, total = self.dropped[UNREADABLE], kept + self.dropped.total()
        if count > max(TOLERATED_ROWS, TOLERATED_SHARE * total) or 0 < count == total:
            raise TgnError(
                f"{count:,} of {total:,} rows are unreadable ({'; '.join(self.faults[:3])}). "
                "Mend the file, or check that the source and its options fit it."
            )
        for fault in self.faults:
            log.warning(f"Skipped {fault}")
        for what, count in self.notes.items():
            log.warning(what + f" ({count:,} times)" * (count > 1))
