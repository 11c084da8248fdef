"""Pages whose history lies in several pieces: apart in one file, or in several files.

A dump is far too large to keep its texts in case a page comes up again. So each piece is first read as if
it were the whole history, and the few pages that turn out to have several are read a second time.
"""

from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa

from pipeline.readers.files import open_members
from pipeline.sources.mediawiki import Page, Revision, is_export, read_revisions
from pipeline.support.sql import Database, store, stream, table_of
from tgn_core.support.progress import progress

BATCH_REVISIONS = 2**14
PIECES = pa.schema({"file": pa.string(), "title": pa.string(), "digest": pa.uint64()})
REVISIONS = pa.schema(
    dict.fromkeys(("title", "id", "parent", "time"), pa.string()) | {"start": pa.int64(), "size": pa.int64()}
)

# Equal pieces are only copies, and were read right the first time.
SPLIT_PAGES = """
CREATE TABLE split AS SELECT title FROM pieces GROUP BY title HAVING min(digest) != max(digest);
CREATE OR REPLACE TABLE split AS FROM split SEMI JOIN events ON title = dst;
SELECT file, list(DISTINCT title) FROM pieces SEMI JOIN split USING (title) GROUP BY file ORDER BY file
"""
# Of the copies of a revision in overlapping dumps, one with a text is kept.
ONE_COPY = """
CREATE OR REPLACE TABLE revisions AS FROM revisions
QUALIFY id IS NULL OR row_number() OVER (PARTITION BY title, id, time ORDER BY start NULLS LAST) = 1
"""
REDONE_EVENTS = """
CREATE TABLE texts AS SELECT event, true AS is_redone, min(redone.text) AS new_text
FROM events JOIN redone ON events.dst = redone.dst AND events.t = redone.t
    AND events.revision_id IS NOT DISTINCT FROM redone.revision_id
GROUP BY event;
CREATE OR REPLACE TABLE texts AS FROM (SELECT event FROM events) LEFT JOIN texts USING (event)
"""
# Joined by position, so that the other texts stream past and are never sorted.
WITH_REDONE_TEXTS = """
SELECT src, dst, t, if(is_redone, new_text, text) AS text, revision_id
FROM events POSITIONAL JOIN (SELECT is_redone, new_text FROM texts ORDER BY event)
"""


def split_pages(db: Database) -> dict[Path, set[str]]:
    """For each file, the pages that have events and a further piece somewhere."""
    return {Path(file): set(titles) for file, titles in db.execute(SPLIT_PAGES).fetchall()}


def whole_histories(db: Database, pages: dict[Path, set[str]]) -> Iterator[Revision]:
    """Those pages' revisions, a page at a time and without their editors."""
    with TemporaryFile() as texts, db.cursor() as cursor:
        rows = (_put_text_aside(revision, texts) for revision in _revisions_of(pages))
        store(cursor, "revisions", (table_of(batch, REVISIONS) for batch in batched(rows, BATCH_REVISIONS)))
        cursor.execute(ONE_COPY)
        for batch in stream(cursor, "FROM revisions ORDER BY title, start", BATCH_REVISIONS):
            for title, key, parent, time, start, size in zip(*batch.to_pydict().values(), strict=True):
                texts.seek(start or 0)
                text = None if start is None else texts.read(size)
                yield Revision(Page(title, "", ""), key, parent, time, None, False, text)


def with_redone_texts(db: Database, redone: Iterable[pa.Table]) -> str:
    """The query for all events, those that were `redone` with their new texts."""
    store(db, "redone", redone)
    db.execute(REDONE_EVENTS)
    return WITH_REDONE_TEXTS


def _revisions_of(pages: dict[Path, set[str]]) -> Iterator[Revision]:
    size = sum(path.stat().st_size for path in pages)
    with progress("joining split pages", total=size, unit="B", unit_scale=True) as bar:
        for path, titles in pages.items():
            with open_members(path, bar.update) as members:
                for member in filter(is_export, (member for _, member in members)):
                    yield from (each for each in read_revisions(member) if each.page.title in titles)


def _put_text_aside(revision: Revision, texts: IO[bytes]) -> tuple:
    place = (None, None) if revision.text is None else (texts.tell(), texts.write(revision.text))
    return revision.page.title, revision.id, revision.parent, revision.time, *place
