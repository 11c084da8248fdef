"""Removing the records that overlapping dumps hold more than once."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.stages.parquet import TableWriter
from pipeline.support.sql import Database, database, one_row, stream

BATCH_ROWS = 2**14
HASHES_IN_MEMORY = 2**24

# Hashes are quicker to group than keys, and seldom leave any key to look at.
SUSPECTS = "CREATE TABLE suspects AS SELECT hash(key) AS hash FROM keys GROUP BY ALL HAVING count(*) > 1"
REPEATS = """
SELECT event FROM keys SEMI JOIN suspects ON hash(key) = hash
QUALIFY event > min(event) OVER (PARTITION BY key) ORDER BY event
"""


def drop_repeats(events: Path, key: str, scratch: Path) -> int:
    """Keep the first event of each value in the column `key`, and return how many others there were."""
    with database(scratch, events=events) as db:
        db.execute(f"CREATE VIEW keys AS SELECT event, {key} AS key FROM events WHERE {key} != ''")
        if _all_differ(db, pq.read_metadata(events).num_rows):
            return 0  # as is usual, and then the texts are not written twice
        later = (rows["event"].to_numpy() for rows in stream(db, REPEATS))
        repeats = np.empty(0, np.int64)  # the next few
        with (
            pq.ParquetFile(events, pre_buffer=False) as file,
            TableWriter(scratch / "unique.parquet") as writer,
        ):
            for batch in file.iter_batches(BATCH_ROWS):
                numbers = batch["event"].to_numpy()
                while len(repeats) < len(numbers) and (more := next(later, None)) is not None:
                    repeats = np.concatenate([repeats, more])
                here, repeats = np.split(repeats, [np.searchsorted(repeats, numbers[-1] + 1)])
                rows = pa.table(batch).filter(~np.isin(numbers, here))
                renumbered = pa.array(writer.rows + np.arange(len(rows)))
                writer.write(rows.set_column(rows.column_names.index("event"), "event", renumbered))
            dropped = file.metadata.num_rows - writer.rows
    writer.path.replace(events)
    return dropped


def _all_differ(db: Database, rows: int) -> bool:
    """If not, the table `suspects` is left in `db`."""
    if rows <= HASHES_IN_MEMORY:  # NumPy takes half the time
        hashes = np.sort(db.sql("SELECT hash(key) AS hash FROM keys").fetchnumpy()["hash"])
        if (hashes[1:] != hashes[:-1]).all():
            return True
    db.execute(SUSPECTS)
    return not one_row(db, "SELECT count(*) FROM suspects")[0]
