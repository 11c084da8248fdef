"""A wiki's edit history as a graph of editors and pages."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import pyarrow as pa
from xxhash import xxh3_64

from pipeline.readers.files import open_members
from pipeline.readers.reading import Reading
from pipeline.readers.times import to_seconds
from pipeline.sources.added_text import fill_in
from pipeline.sources.base import Plan, Source
from pipeline.sources.jodie import Jodie, is_jodie
from pipeline.sources.mediawiki import Page, Revision, database_name, is_export, read_revisions
from pipeline.sources.page_history import with_changes
from pipeline.sources.wikipedia_pieces import PIECES, split_pages, whole_histories, with_redone_texts
from pipeline.support.sql import Database, one_row, table_of
from pipeline.workers.parallel import map_on_workers
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import setting
from tgn_core.support.times import parse_date

SAMPLE_REVISIONS = 50
BATCH_BYTES, ROW_BYTES = 2**24, 2**8  # large, so that the reader has room to go on while workers start
BATCH_PAGES = 2**14
BATCHES_WITHOUT_WORKERS = 3  # a small wiki is done before they would have started
MAX_WORKERS = 3  # the one reader cannot feed more
EDITS = pa.schema(dict.fromkeys(("src", "dst", "t", "revision_id", "text"), pa.string()))


class Sample(NamedTuple):
    """What the start of an export shows."""

    wiki: str | None
    has_text: bool


@dataclass(frozen=True)
class Wikipedia(Source):
    """The history XML of any MediaWiki site, with text or as stubs, or JODIE's wikipedia.csv.

    Each edit is an edge from its editor to its page, with the text that it added. By default these are
    the edits of the 1,000 most edited articles, by editors with at least 5 of them. Stubs get no
    features, and JODIE's file is not filtered and keeps its own.
    """

    recipe = MappingProxyType({"top_destinations": 1_000, "min_source_degree": 5, "features": "empath"})
    parses_in_python = True

    namespace: tuple[str, ...] = setting(
        ("0",), "Keep this namespace, by number or name (0 is articles), or `all`; may be repeated."
    )
    anonymous: bool = setting(True, "Keep the edits of IP addresses and temporary accounts.")

    def plan(self, files: Sequence[Path]) -> Plan:
        samples = {path: _sample(path) for path in files}
        others = [path for path, sample in samples.items() if sample is None]
        if len(others) == len(files) and all(map(is_jodie, files)):
            return Jodie().plan(files)
        if others:
            raise TgnError(f"{others[0]} is no MediaWiki export. Give only history XML, plain or packed.")
        wikis = {sample.wiki: path for path, sample in samples.items() if sample and sample.wiki}
        if len(wikis) > 1:
            found = " and ".join(f"{path} of {wiki}" for wiki, path in islice(wikis.items(), 2))
            raise TgnError(f"The ids of different wikis clash: {found}. Build a dataset for each wiki.")
        has_text = any(sample and sample.has_text for sample in samples.values())
        recipe = self.recipe if has_text else self.recipe | {"features": "none"}
        return Plan(
            bipartite=True, kinds=("editor", "page"), recipe=recipe, combine=has_text, unique="revision_id"
        )

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        if _sample(path) is None:
            return Jodie().read(path, reading)
        return _events(self._edits(path, reading), reading.workers)

    def combine(self, db: Database) -> str:
        if not (pages := split_pages(db)):
            return "FROM events"
        is_inside = partial(_is_inside, one_row(db, "SELECT min(t), max(t) + 1 FROM events"))
        edits = (
            (None, page.title, revision.time, revision.id, change)
            for page, revisions in groupby(whole_histories(db, pages), attrgetter("page"))
            for revision, change in with_changes(revisions, is_inside)
        )
        return with_redone_texts(db, _events(edits, workers=1))

    def _edits(self, path: Path, reading: Reading) -> Iterator[tuple]:
        """Rows of EDITS, with the changed lines before and after in place of the text."""
        file, pieces = str(path.absolute()), []
        for page, revisions in groupby(_revisions(path, reading), attrgetter("page")):
            if not self._keeps(page):
                reading.drop("other --namespace", sum(1 for _ in revisions))
                continue
            content = xxh3_64()
            for revision, change in with_changes(revisions, partial(_is_inside, reading.window)):
                content.update(f"{revision.id} {revision.time} {change is None} ".encode())
                if revision.editor is None:
                    reading.drop("hidden editor")
                elif revision.anonymous and not self.anonymous:
                    reading.drop("anonymous editor")
                else:
                    yield revision.editor, page.title, revision.time, revision.id, change
            pieces.append((file, page.title, content.intdigest()))
            if len(pieces) == BATCH_PAGES:
                reading.set_aside("pieces", table_of(pieces, PIECES))
                pieces.clear()
        reading.set_aside("pieces", table_of(pieces, PIECES))

    def _keeps(self, page: Page) -> bool:
        names = ("all", page.namespace, page.namespace_name.lower())
        return any(str(wanted).lower().replace("_", " ") in names for wanted in self.namespace)


def _sample(path: Path) -> Sample | None:
    """None unless the file is an export or an archive with one."""
    with open_members(path) as members:
        for _, stream in members:
            if is_export(stream):
                wiki, first = database_name(stream), islice(read_revisions(stream), SAMPLE_REVISIONS)
                return Sample(wiki, any(revision.text for revision in first))
    return None


def _revisions(path: Path, reading: Reading) -> Iterator[Revision]:
    with reading.open_members(path) as members:
        for name, stream in members:
            if not is_export(stream):
                reading.leave_out(path, name)
                continue
            for revision in read_revisions(stream):
                reading.count(1)
                yield revision


def _events(edits: Iterator[tuple], workers: int) -> Iterator[pa.Table]:
    batches = _batches(edits)
    first = list(islice(batches, BATCHES_WITHOUT_WORKERS + 1))
    workers = min(workers, MAX_WORKERS) if len(first) > BATCHES_WITHOUT_WORKERS else 1
    for batch in map_on_workers(fill_in, chain(first, batches), workers):
        rows = table_of(batch, EDITS)
        times = to_seconds(rows["t"].combine_chunks())
        yield rows.set_column(2, "t", times).select(["src", "dst", "t", "text", "revision_id"])


def _is_inside(window: tuple[float, float], revision: Revision) -> bool:
    return window == (-math.inf, math.inf) or window[0] <= (parse_date(revision.time or "") or 0) < window[1]


def _batches(edits: Iterator[tuple]) -> Iterator[list[tuple]]:
    batch, size = [], 0
    for edit in edits:
        batch.append(edit)
        size += ROW_BYTES + sum(map(len, edit[-1] or ()))
        if size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
