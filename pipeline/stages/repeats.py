"""Removing the records that overlapping dumps hold more than once."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.readers.ids import PLACEHOLDERS, SPREADSHEET_ERRORS
from pipeline.stages.parquet import TableWriter
from pipeline.support.sql import Database, database, one_row, stream
from tgn_core.support.errors import TgnError

BATCH_ROWS = 2**14
MAX_SPANS = 100
HASHES_IN_MEMORY = 2**24
NO_ID = "IN ('" + "', '".join([*PLACEHOLDERS, *SPREADSHEET_ERRORS]) + "')"

# Hashes are quicker to group than keys, and seldom leave any key to look at.
SUSPECTS = "CREATE TABLE suspects AS SELECT hash(key) AS hash FROM keys GROUP BY ALL HAVING count(*) > 1"
REPEATS = """
SELECT event FROM keys SEMI JOIN suspects ON hash(key) = hash
QUALIFY event > min(event) OVER (PARTITION BY key) ORDER BY event
"""
# A row that one file has three times and another twice is three events.
SHARED = """
CREATE TABLE copies AS SELECT event, hash(*COLUMNS(* EXCLUDE event)) AS content
FROM events SEMI JOIN (FROM keys SEMI JOIN suspects ON hash(key) = hash) USING (event);
CREATE OR REPLACE TABLE copies AS SELECT event, content, file FROM copies ASOF JOIN files ON event >= start;
CREATE OR REPLACE TABLE copies AS
SELECT *, row_number() OVER (PARTITION BY content, file ORDER BY event) AS nth FROM copies;
CREATE TABLE shared AS SELECT event, file, min(file) OVER (PARTITION BY content, nth) AS first_file
FROM copies QUALIFY file > first_file
"""


def drop_repeats(events: Path, key: str, scratch: Path) -> int:
    """Keep the first event of each value in the column `key`, and return how many others there were."""
    with database(scratch, events=events) as db:
        db.execute(f"CREATE VIEW keys AS SELECT event, {key} AS key FROM events WHERE {key} NOT {NO_ID}")
        if _all_differ(db, pq.read_metadata(events).num_rows):
            return 0  # as is usual, and then the texts are not written twice
        rest = _write_without(events, stream(db, REPEATS), scratch)
    return _replace(events, rest)


def drop_overlap(events: Path, starts: Mapping[Path, int], key: str | None, ask: bool, scratch: Path) -> int:
    """Remove the events without a `key` that an earlier file also has, and return how many.

    `starts` has each file's first event. Equal rows may be one event or two, so `ask` stops instead.
    """
    files = {start: path for path, start in starts.items()}  # the last of those that start together
    if len(files) == 1 or not (shared_times := _times_in_several_files(events, list(files))):
        return 0
    with database(scratch, events=events) as db:
        db.register("files", pa.table({"file": range(len(files)), "start": list(files)}))
        has_no_id = f"coalesce({key}, '') {NO_ID}" if key else "true"
        db.execute(
            f"CREATE VIEW keys AS SELECT event, hash(src, dst, t) AS key FROM events "
            f"WHERE {has_no_id} AND ({shared_times})"
        )
        if _all_differ(db, pq.read_metadata(events).num_rows):
            return 0
        db.execute(SHARED)
        count, pair = one_row(db, "SELECT count(*), min([first_file, file]) FROM shared")
        if not count:
            return 0
        if ask:
            first, second = (list(files.values())[i] for i in pair)
            raise TgnError(
                f"{count:,} rows are in more than one file, as in {first} and {second}. Pass --overlap drop "
                "if the files overlap, or --overlap keep if equal rows are different events."
            )
        rest = _write_without(events, stream(db, "SELECT event FROM shared ORDER BY event"), scratch)
    return _replace(events, rest)


def _times_in_several_files(events: Path, starts: list[int]) -> str:
    """As a condition in SQL. Files that follow each other in time, as most do, share few times or none."""
    spans, done = np.full((len(starts), 2), [np.inf, -np.inf]), 0
    with pq.ParquetFile(events, pre_buffer=False) as file:
        for batch in file.iter_batches(columns=["t"]):
            for span, t in zip(
                spans,
                np.split(batch["t"].to_numpy(), np.maximum(np.array(starts[1:]) - done, 0)),
                strict=True,
            ):
                if len(t):
                    span[:] = min(span[0], t.min()), max(span[1], t.max())
            done += len(batch)
    first, last = spans[np.argsort(spans[:, 0])].T
    covered = np.minimum(np.maximum.accumulate(last)[:-1], last[1:])
    shared = [f"t BETWEEN '{a}' AND '{b}'" for a, b in zip(first[1:], covered, strict=True) if a <= b]
    return " OR ".join(shared) if len(shared) < MAX_SPANS else "true"


def _write_without(events: Path, unwanted: Iterator[pa.Table], scratch: Path) -> Path:
    later = (rows["event"].to_numpy() for rows in unwanted)
    repeats = np.empty(0, np.int64)  # the next few
    with pq.ParquetFile(events, pre_buffer=False) as file, TableWriter(scratch / "unique.parquet") as writer:
        for batch in file.iter_batches(BATCH_ROWS):
            numbers = batch["event"].to_numpy()
            while len(repeats) < len(numbers) and (more := next(later, None)) is not None:
                repeats = np.concatenate([repeats, more])
            here, repeats = np.split(repeats, [np.searchsorted(repeats, numbers[-1] + 1)])
            rows = pa.table(batch).filter(~np.isin(numbers, here))
            renumbered = pa.array(writer.rows + np.arange(len(rows)))
            writer.write(rows.set_column(rows.column_names.index("event"), "event", renumbered))
    return writer.path


def _replace(events: Path, rest: Path) -> int:
    dropped = pq.read_metadata(events).num_rows - pq.read_metadata(rest).num_rows
    rest.replace(events)
    return dropped


def _all_differ(db: Database, rows: int) -> bool:
    """If not, the table `suspects` is left in `db`."""
    if rows <= HASHES_IN_MEMORY:  # NumPy takes half the time
        hashes = np.sort(db.sql("SELECT hash(key) AS hash FROM keys").fetchnumpy()["hash"])
        if (hashes[1:] != hashes[:-1]).all():
            return True
    db.execute(SUSPECTS)
    return not one_row(db, "SELECT count(*) FROM suspects")[0]
