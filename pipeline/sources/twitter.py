"""Saved tweets as a directed graph of accounts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from types import MappingProxyType

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.escapes import unescape_all
from pipeline.readers.node_roles import NAME
from pipeline.readers.reading import Reading
from pipeline.readers.times import SiteTimes, to_seconds
from pipeline.sources.base import Plan, Source
from pipeline.sources.twitter_files import ARCHIVE_COMPANIONS, FORMATS, V1_TIME, Found, TweetFile
from pipeline.sources.twitter_tweets import Tweet, TweetParser
from pipeline.support.sql import Database, table_of
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import setting

KINDS = ("retweet", "reply", "quote", "mention")  # best first
BATCH_TWEETS = 2**12  # larger batches take more time
ARCHIVE_TWEETS = re.compile(r"tweets?(-part\d+)?\.js")

TWEETS = pa.schema(
    (name, pa.list_(pa.string()) if name == "mentions" else pa.string()) for name in Tweet._fields
)
HANDLES = pa.schema({"name": pa.string(), "key": pa.string(), "as_of": pa.float64()})
OTHERS = pa.schema(dict.fromkeys(("tweet_id", "src", "text"), pa.string()))

# What a record does not tell of the tweet that it refers to, any other record may.
LOOKUPS = """
CREATE TABLE missing AS FROM (
    SELECT event, unnest([retweet_id, reply_id, quote_id]) AS tweet_id, unnest([1, 2, 3]) AS rank
    FROM events WHERE coalesce(retweet_id, reply_id, quote_id) IS NOT NULL
) WHERE tweet_id IS NOT NULL;
CREATE TABLE known AS FROM (SELECT tweet_id, src, text FROM events UNION ALL FROM others)
SEMI JOIN missing USING (tweet_id);
CREATE OR REPLACE TABLE known AS
SELECT tweet_id, min(src) AS author, max((length(text), text))[2] AS original FROM known GROUP BY tweet_id;
CREATE TABLE found AS SELECT event, rank, author, if(rank = 1, nullif(original, ''), NULL) AS original
FROM missing JOIN known USING (tweet_id) WHERE NOT starts_with(author, '@');
CREATE VIEW originals AS SELECT event, original FROM found WHERE rank = 1
"""
# A target's rank is its place in [retweet, reply, quote, first mention, second mention, ...].
CHOICES = """
-- a handle that has changed hands identifies nobody
CREATE TABLE accounts AS
SELECT lower(name) AS handle, min(key) AS id FROM nodes GROUP BY handle HAVING min(key) = max(key);

CREATE TABLE targets AS FROM (
    SELECT event, unnest(names) AS name, generate_subscripts(names, 1) AS rank
    FROM (SELECT event, [retweet, reply, quote] || mentions AS names FROM events)
) ANTI JOIN found USING (event, rank) WHERE name IS NOT NULL;
INSERT INTO targets SELECT event, author, rank FROM found;
CREATE OR REPLACE TABLE targets AS SELECT event, rank, coalesce(id, name) AS dst
FROM targets LEFT JOIN accounts ON name = handle;
CREATE OR REPLACE TABLE targets AS SELECT *, getvariable('kinds')[least(rank, 4)] AS kind
FROM targets WHERE NOT starts_with(dst, '@');

CREATE TABLE counts AS
SELECT event, least(min(rank), 4) AS best, count(*) AS known FROM targets GROUP BY event;
CREATE TABLE repeated AS SELECT first_id FROM events GROUP BY first_id HAVING count(*) > 1;
CREATE TABLE copies AS FROM events SEMI JOIN repeated USING (first_id);
CREATE OR REPLACE TABLE copies AS FROM copies LEFT JOIN counts USING (event);
CREATE OR REPLACE TABLE copies AS SELECT event, true AS duplicate FROM copies QUALIFY row_number() OVER (
    PARTITION BY first_id
    ORDER BY best NULLS LAST, length(tweet_id), tweet_id, length(text) DESC, known DESC,
        text, src, t, retweet, reply, quote, mentions  -- so that the order of the input never decides
) > 1;

CREATE OR REPLACE TABLE targets AS FROM targets ANTI JOIN copies USING (event)
WHERE list_contains(getvariable('wanted_kinds'), kind);
CREATE OR REPLACE TABLE targets AS FROM targets
QUALIFY rank = min(rank) OVER (PARTITION BY event) OR (getvariable('all_mentions') AND kind = 'mention');
-- a reply also mentions its target
CREATE OR REPLACE TABLE targets AS
SELECT event, dst, min(rank) AS rank, arg_min(kind, rank) AS kind FROM targets GROUP BY event, dst;

CREATE TABLE fates AS SELECT event, best, duplicate FROM counts FULL JOIN copies USING (event);
CREATE OR REPLACE TABLE fates AS FROM fates LEFT JOIN targets USING (event);
CREATE OR REPLACE TABLE fates AS FROM fates LEFT JOIN originals USING (event);
CREATE TABLE edges AS
SELECT src, fates.dst, t, coalesce(original, text) AS text, kind, tweet_id, rank, CASE
    WHEN duplicate THEN 'duplicate'
    WHEN fates.dst IS NOT NULL THEN NULL
    WHEN best IS NOT NULL THEN 'other kind'
    WHEN coalesce(retweet, reply, quote, mentions[1], retweet_id, reply_id, quote_id) IS NOT NULL
        THEN 'target without an id'
    ELSE 'no target'
END AS dropped
FROM events LEFT JOIN fates USING (event)
"""
EDGES = "SELECT * EXCLUDE rank FROM edges ORDER BY t, length(tweet_id), tweet_id, rank, dropped"


@dataclass(frozen=True)
class Twitter(Source):
    """Tweets saved from API v1.1 or v2, by twarc2 or twarc-csv, or in a personal archive, in any mix.

    Each tweet is an edge from its author to the account that it retweets, else replies to, else quotes,
    else first mentions.
    """

    recipe = MappingProxyType({"min_degree": 2, "features": "bert"})
    parses_in_python = independent_lines = True

    kind: tuple[str, ...] = setting(KINDS, "Use only this kind of target; may be repeated.", choices=KINDS)
    all_mentions: bool = setting(False, "Add an edge for every other account that a tweet mentions.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.all_mentions and "mention" not in self.kind:
            raise TgnError("--all-mentions needs --kind mention among the kinds.")

    def files_in(self, folder: Path) -> list[Path]:
        """Of an unpacked archive, only the tweets."""
        files = super().files_in(folder)
        for data in [path.parent for path in files if path.name == "account.js"]:
            others = data.parent / "assets"  # the archive's own viewer
            files = [
                path
                for path in files
                if ARCHIVE_TWEETS.fullmatch(path.name)
                or (path.parent == data and path.suffix != ".js")
                or not (path.is_relative_to(data) or path.is_relative_to(others))
            ]
        return files

    def plan(self, files: Sequence[Path]) -> Plan:
        reading = Reading()
        for path in files:
            reading.file = str(path)
            with closing(iter(TweetFile(path, reading))) as tweets:  # type: ignore[type-var]
                if next(tweets, None):
                    return Plan(
                        kinds=("user", "user"),
                        recipe=self.recipe,
                        combine=True,
                        several_edges=self.all_mentions,
                        companions=_companions(files),
                        node_roles={"name": NAME},
                    )
        place = files[0] if len(files) == 1 else f"any of the {len(files):,} files"
        cause = f" ({reading.faults[0]})" if reading.faults else ""
        raise TgnError(f"There are no tweets in {place}{cause}. Give {FORMATS}.")

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        file = TweetFile(path, reading)
        found, column, (start, end) = _dating_handles(file), SiteTimes(), reading.window
        for batch in batched(found, BATCH_TWEETS):
            lines, tweets = zip(*batch, strict=True)
            rows = table_of(tweets, TWEETS)
            times = _seconds(rows["created_at"].combine_chunks(), column)
            inside = pc.and_(pc.greater_equal(times, start), pc.less(times, end)).fill_null(False)
            reading.set_aside("others", rows.select(OTHERS.names).filter(pc.invert(inside)))
            _set_notes_aside(file.parser, reading)
            columns = {
                "dst": pa.nulls(len(rows), pa.string()),
                "t": times,
                "line": pa.array(lines, pa.int64()),
            }
            yield pa.table({name: rows[name] for name in TWEETS.names if name != "created_at"} | columns)
        _set_notes_aside(file.parser, reading)  # of pages that have only `includes`

    def combine(self, db: Database) -> str:
        wanted = [kind for kind in KINDS if kind in self.kind]
        for name, value in (
            ("kinds", list(KINDS)),
            ("wanted_kinds", wanted),
            ("all_mentions", self.all_mentions),
        ):
            db.execute(f"SET VARIABLE {name} = ?", [value])
        db.execute(LOOKUPS)
        db.execute(CHOICES)
        return EDGES


def _companions(files: Sequence[Path]) -> list[Path]:
    folders = {path.parent for path in files if ARCHIVE_TWEETS.fullmatch(path.name)}
    return sorted(
        filter(Path.is_file, (each / name for each in folders for name in ARCHIVE_COMPANIONS.values()))
    )


def _dating_handles(file: TweetFile) -> Found:
    """A handle is as new as the newest tweet that it came with, and ids grow with time."""
    for line, tweet in file:
        file.parser.date_handles(float(tweet.tweet_id) if tweet.tweet_id.isdecimal() else 0)
        yield line, tweet


def _set_notes_aside(parser: TweetParser, reading: Reading) -> None:
    parser.date_handles(0)
    reading.set_aside("nodes", table_of([(*pair, as_of) for pair, as_of in parser.handles.items()], HANDLES))
    enclosed = table_of(list(parser.enclosed), OTHERS)
    reading.set_aside("others", enclosed.set_column(2, "text", unescape_all(enclosed["text"])))
    parser.handles.clear()
    parser.enclosed.clear()


def _seconds(times: pa.Array, others: SiteTimes) -> pa.Array:
    """v1.1's spelling gets a quick path of its own."""
    v1 = pc.strptime(times, V1_TIME, "s", error_is_null=True)
    return pc.coalesce(to_seconds(v1), others.seconds(pc.if_else(v1.is_null(), times, None)))
