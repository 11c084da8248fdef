"""DuckDB, for the joins and sorts that may outgrow memory.

Each large join, sort or grouping spills to disk, but several in one statement can together pass the limit.
So a query over a whole dump is written as steps, each into a table.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pipeline.support.cores import MAX_THREADS, cores
from tgn_core.support.errors import TgnError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

type Database = DuckDBPyConnection

MEMORY_LIMIT = "1GB"


@contextmanager
def database(scratch: Path, **views: Path) -> Iterator[Database]:
    """A database with a view of each Parquet file, which spills into `scratch`."""
    import duckdb  # a tenth of a short command that may not need it

    config: dict[str, Any] = {
        "memory_limit": MEMORY_LIMIT,
        "temp_directory": str(scratch / "spill"),
        "threads": min(cores(), MAX_THREADS // 2),
    }
    with duckdb.connect(config=config) as db:
        db.execute("SET enable_progress_bar = false")
        for name, path in views.items():
            literal = "".join(f"[{c}]" if c in "*?[" else c for c in str(path.absolute()))  # not a pattern
            db.read_parquet(literal, hive_partitioning=False).create_view(name)
        try:
            yield db
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = str(error).splitlines()[0]
            is_disk = isinstance(error, duckdb.IOException) or "max_temp_directory_size" in str(error)
            fix = (
                "Free disk space and run again." if is_disk else "Narrow the window with --since and --until."
            )
            raise TgnError(f"Could not sort the events ({cause}). {fix}") from error


def stream(db: Database, query: str, rows: int = 2**16) -> Iterator[pa.Table]:
    """The result of a query, `rows` at a time."""
    for batch in db.sql(query).to_arrow_reader(rows):
        yield pa.table(batch)


def table_of(rows: Sequence[tuple], schema: pa.Schema) -> pa.Table:
    return pa.table(list(zip(*rows, strict=True)), schema=schema) if rows else schema.empty_table()


def store(db: Database, name: str, tables: Iterable[pa.Table]) -> None:
    """Make one table of several, without holding them all in memory."""
    for number, table in enumerate(tables):
        rows = db.from_arrow(table)
        (rows.insert_into if number else rows.create)(name)


def one_row(db: Database, query: str) -> tuple[Any, ...]:
    return db.execute(query).fetchall()[0]
