"""Whether ingest's and filter's queries keep to DuckDB's memory limit when nearly every key is distinct.

    python -m benchmarks.memory FOLDER --rows 10000000 --limit 128MB

Tiny rows under a lowered limit stand for a far larger dump under the real one.
"""

import resource
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import duckdb

from pipeline.sources.reddit import Reddit
from pipeline.sources.twitter import Twitter
from pipeline.sources.yelp import Yelp
from pipeline.stages import coded_events, repeats
from pipeline.stages.filter import Filter
from pipeline.stages.workspace import Workspace
from pipeline.support import sql
from tgn_core.data.dataset import EVENTS
from tgn_core.data.manifest import Manifest

# Columns, made of the row's number `i` and two random numbers `a` and `b` below the count of rows.
POST = "'user_with_a_long_name_' || a AS src, i::DOUBLE AS t, 'some words ' || i AS text, i AS event"
TWEET_IDS = "(1e18::BIGINT + i)::TEXT AS tweet_id, (1e18::BIGINT + a)::TEXT AS reply"
NO_IDS = "NULL::TEXT AS dst, NULL::TEXT AS retweet, NULL::TEXT AS quote"
REFERENCES = "tweet_id AS first_id, retweet AS retweet_id, reply AS reply_id, quote AS quote_id"
TABLES = {
    "repeats": {"events": "'a_long_post_id_' || a AS post_id, i AS event"},
    "filter": {"events": f"{POST}, 'a_long_subreddit_' || b AS dst"},
    "reddit": {
        "events": f"{POST}, 't1_' || b AS dst, 't1_' || i AS post_id, 't3_' || a AS link_id",
        "authors": "'t1_' || i AS id, 'user_with_a_long_name_' || a AS author",
    },
    "twitter": {
        "events": f"{POST}, {TWEET_IDS}, {NO_IDS}, {REFERENCES}, ['@handle' || b] AS mentions",
        "nodes": "'@handle' || i AS name, (1e18::BIGINT + i)::TEXT AS key",
        "others": "(2e18::BIGINT + i)::TEXT AS tweet_id, a::TEXT AS src, 'some words' AS text",
    },
    "yelp": {
        "events": f"{POST}, 'a_long_review_id_' || i AS review_id, 'business_' || b % 150000 AS dst",
        "nodes": "'business_' || i % 150000 AS key, 'AZ' AS state, 'Tucson' AS city",
    },
}
SOURCES = {"reddit": Reddit(replies=True), "twitter": Twitter(), "yelp": Yelp()}


def generate(case: str, folder: Path, rows: int) -> None:
    numbers = f"SELECT i, hash(i) % {rows} AS a, hash(-i) % {rows} AS b FROM range({rows}) numbers(i)"
    duckdb.execute("SET enable_progress_bar = false")
    for name, columns in TABLES[case].items():
        (folder / name).mkdir(parents=True)
        duckdb.sql(f"SELECT {columns} FROM ({numbers})").write_parquet(str(folder / name / Path(EVENTS).name))


def peak_megabytes(case: str, folder: Path, limit: str) -> int:
    sql.MEMORY_LIMIT, repeats.HASHES_IN_MEMORY, coded_events.MAX_BYTES = limit, 0, 0
    views = {name: folder / name / Path(EVENTS).name for name in TABLES[case]}
    workspace = Workspace(folder, Manifest("table", bipartite=True, directed=True, clock="unix"))
    workspace.scratch.mkdir()
    if case == "repeats":
        repeats.drop_repeats(views["events"], "post_id", workspace.scratch)
    elif case == "filter":
        Filter(min_degree=2)._write(workspace)
    else:
        with sql.database(workspace.scratch, **views) as db:
            for _ in sql.stream(db, SOURCES[case].combine(db), rows=2**14):
                pass
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--rows", default=10_000_000)
@click.option("--limit", default="128MB")
@click.option("--only", multiple=True, type=click.Choice(list(TABLES)))
def main(folder: Path, rows: int, limit: str, only: tuple[str, ...]) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for case in only or TABLES:
            tables = folder / f"memory-{case}"
            fresh.submit(generate, case, tables, rows).result()
            peak = fresh.submit(peak_megabytes, case, tables, limit).result()
            click.echo(f"{case:<8} {rows:,} rows under {limit}: {peak:,} MB at the peak")
            shutil.rmtree(tables)


if __name__ == "__main__":
    main()
