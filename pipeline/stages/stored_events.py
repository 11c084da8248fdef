"""The filter's way for events of any size: as `CodedEvents`, but in a database, which can spill to disk."""

from collections.abc import Iterable

import pyarrow as pa

from pipeline.support.sql import Database, one_row, stream

FEW_NODES = 10**6

# Every filter is about nodes, so it can work on this table.
PAIRS = "CREATE TABLE pairs AS SELECT src, dst, count(*) AS n FROM events GROUP BY ALL"


def degrees_query(bipartite: bool) -> str:
    """The `side`, `key` and `degree` of each node in `pairs`. A self-loop is one event, so it counts once."""
    destinations = "1, dst, n FROM pairs" if bipartite else "0, dst, n FROM pairs WHERE dst != src"
    ends = f"SELECT 0 AS side, src AS key, n FROM pairs UNION ALL SELECT {destinations}"
    return f"SELECT side, key, sum(n)::BIGINT AS degree FROM ({ends}) GROUP BY ALL"


class StoredEvents:
    def __init__(self, db: Database, columns: list[str], bipartite: bool) -> None:
        self.db, self.columns, self.bipartite = db, columns, bipartite
        db.execute(PAIRS)

    def keep_top(self, end: str, count: int) -> int:
        top = f"SELECT {end} FROM pairs GROUP BY 1 ORDER BY sum(n) DESC, 1 LIMIT {int(count)}"
        return self._keep(f"{end} IN ({top})")

    def keep_active(self, minimum: int, sources_only: bool) -> tuple[int, int, int]:
        of_sources = "SELECT 0 AS side, src AS key, sum(n) AS degree FROM pairs GROUP BY src"
        degrees = of_sources if sources_only else degrees_query(self.bipartite)
        self.db.execute(f"CREATE OR REPLACE TABLE degrees AS {degrees}")
        ends = {"src": 0} if sources_only else {"src": 0, "dst": int(self.bipartite)}
        enough = f"SELECT key FROM degrees WHERE degree >= {int(minimum)}"
        lost = self._keep(
            " AND ".join(f"{end} IN ({enough} AND side = {side})" for end, side in ends.items())
        )
        low, high = one_row(self.db, "SELECT min(degree), max(degree) FROM degrees")
        return lost, low, high

    def _keep(self, condition: str) -> int:
        """Remove the other pairs, and return how many events they stood for."""
        total = "SELECT coalesce(sum(n), 0) FROM pairs"
        (before,) = one_row(self.db, total)
        self.db.execute(f"CREATE OR REPLACE TABLE pairs AS FROM pairs WHERE {condition}")
        return before - one_row(self.db, total)[0]

    def graph(self, kinds: list[str]) -> tuple[Iterable[pa.Table], Iterable[pa.Table]]:
        db = self.db
        # Shorter keys come first, so that keys that are numbers keep their order.
        db.execute(
            f"""CREATE TABLE nodes AS SELECT
                row_number() OVER (ORDER BY side, strlen(key), key) - 1 AS id, key, side, ?[side + 1] AS kind
            FROM ({degrees_query(self.bipartite)})""",
            [kinds],
        )
        # Joins with few nodes fit in memory together, and then their results need not be stored.
        step = "TABLE" if one_row(db, "SELECT count(*) FROM nodes")[0] > FEW_NODES else "VIEW"
        quoted = ", ".join(f'"{name}"' for name in self.columns)
        db.execute(f"CREATE VIEW keyed AS SELECT src, dst, {quoted} FROM events")
        for end, side, before, after in (
            ("src", 0, "keyed", "halfway"),
            ("dst", int(self.bipartite), "halfway", "numbered"),
        ):
            db.execute(
                f"""CREATE TABLE {end}_ids AS
                SELECT id, key FROM nodes WHERE side = {side} AND key IN (SELECT {end} FROM pairs);
                CREATE {step} {after} AS
                SELECT e.* REPLACE (n.id AS {end}) FROM {before} e JOIN {end}_ids n ON e.{end} = n.key"""
            )
        nodes = stream(db, "SELECT id, key, kind FROM nodes ORDER BY id")
        return nodes, stream(db, "FROM numbered ORDER BY t, event")
