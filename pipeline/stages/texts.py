"""Running a featurizer over the edges' texts, each distinct text once."""

import hashlib
import json
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.features.base import Featurizer
from pipeline.stages.workspace import Workspace
from pipeline.support.sql import Database, database, stream
from pipeline.workers.devices import gpus
from pipeline.workers.parallel import Executor, map_in_order
from tgn_core.data.dataset import EDGES, EVENTS
from tgn_core.data.features import CACHE
from tgn_core.data.graph import Floats, Ids, Mask
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log, progress

CHARACTERS_PER_WORKER = 5_000_000  # fewer are done before a process has started
TEXT = "coalesce(text, '')"


def encode_texts(
    workspace: Workspace, featurizer: Featurizer, event_of_edge: Ids, executor: Executor
) -> tuple[Floats, Ids]:
    """A row for each distinct text, and the row of each edge."""
    with database(workspace.scratch, events=workspace.path(EVENTS), edges=workspace.path(EDGES)) as db:
        texts = DistinctTexts.find(db)
        if not texts.lengths.any():
            raise TgnError("No edge has any text. Give files that hold the texts, or pass --features none.")
        matrix = workspace.matrix(len(texts.events), len(featurizer.feature_names()))
        with open_cache(workspace.folder, featurizer) if featurizer.costly else nullcontext() as cache:
            missing = cache.fill(matrix, texts.digests) if cache else np.ones(len(matrix), bool)
            log.info(f"{len(event_of_edge):,} edges, {len(matrix):,} texts, {missing.sum():,} to encode")
            characters = int(texts.lengths[missing].sum())
            chunks = _chunks(db, texts.events[missing], featurizer)
            with (
                progress("featurize", total=characters, unit=" characters", unit_scale=True) as bar,
                _encoded(chunks, characters, featurizer, executor) as results,
            ):
                for events, values in results:
                    rows = np.searchsorted(texts.events, events)
                    matrix[rows] = values
                    if cache:
                        cache.save(texts.digests[rows], values)
                    bar.update(int(texts.lengths[rows].sum()))
    return matrix, texts.rows_of(event_of_edge)


@dataclass(frozen=True)
class DistinctTexts:
    """The texts of the edges, known by their digests so that they need not fit in memory."""

    events: Ids  # [texts], ascending: the first event with each text
    digests: np.ndarray  # [texts], 16 bytes each
    lengths: Ids  # [texts], in characters
    all_events: Ids  # [edges], ascending
    first_events: Ids  # [edges]: the first event with the same text

    @staticmethod
    def find(db: Database) -> "DistinctTexts":
        db.execute(
            f"""CREATE TABLE digests AS SELECT event, md5_number({TEXT}) AS digest, length({TEXT}) AS length
            FROM events SEMI JOIN edges USING (event)"""
        )
        db.execute(
            """CREATE TABLE texts AS
            SELECT digest, min(event) AS first, min(length) AS length FROM digests GROUP BY digest"""
        )
        events, lengths, *halves = _arrays(
            db,
            """SELECT first, length, (digest >> 64)::UBIGINT, (digest % (1::UHUGEINT << 64))::UBIGINT
            FROM texts ORDER BY first""",
        )
        copies = _arrays(db, "SELECT event, first FROM digests JOIN texts USING (digest) ORDER BY event")
        db.execute("DROP TABLE digests; DROP TABLE texts")
        return DistinctTexts(events, np.column_stack(halves).view("V16").ravel(), lengths, *copies)

    def rows_of(self, events: Ids) -> Ids:
        return np.searchsorted(self.events, self.first_events)[np.searchsorted(self.all_events, events)]


def _arrays(db: Database, query: str) -> list[Any]:
    return list(db.execute(query).fetchnumpy().values())


def _chunks(db: Database, events: Ids, featurizer: Featurizer) -> Iterator[pa.Table]:
    # Texts of like length pad little. The longest go first, so a lack of memory shows at once.
    order = f"ORDER BY length({TEXT}) DESC, event" if featurizer.costly else ""
    db.register("wanted", pa.table({"event": events}))
    db.execute("SET disabled_optimizers = 'build_side_probe_side,join_order'")  # never hash the texts
    query = f"SELECT event, {TEXT} AS text FROM events SEMI JOIN wanted USING (event) {order}"
    return stream(db, query, featurizer.chunk_size)


def _encoded(
    chunks: Iterator[pa.Table], characters: int, featurizer: Featurizer, executor: Executor
) -> AbstractContextManager[Iterator[tuple[Ids, Floats]]]:
    device = getattr(featurizer, "device", None)  # the setting of a featurizer that runs torch
    useful = characters // CHARACTERS_PER_WORKER + 1
    if featurizer.one_per_machine and useful > 1:
        useful = min(useful, len(gpus(device)) if device else 1)
    if not characters or (not executor.scheduler and executor.processes(useful) == 1):
        return closing(_encode_here(featurizer, chunks))
    copy = featurizer.for_workers()
    files = [value for value in vars(copy).values() if isinstance(value, Path)]
    encode = partial(_encode_in_worker, copy, _identity(featurizer))
    return executor.map(encode, chunks, useful, reads=files, device=device)


def _identity(featurizer: Featurizer) -> str:
    return json.dumps(featurizer.identity(), sort_keys=True, default=str)


def _encode_here(
    featurizer: Featurizer, chunks: Iterator[pa.Table]
) -> Generator[tuple[Ids, Floats], None, None]:
    """A thread prepares the next chunks, so that a GPU does not wait for the tokenizer."""
    prepare = partial(_prepare, featurizer)
    with ThreadPoolExecutor(1) as pool:
        first = map(prepare, islice(chunks, 1))  # it loads the model, which Ctrl-C must be able to stop
        for events, texts in chain(
            first, map_in_order(partial(pool.submit, prepare), Future.result, chunks, 1)
        ):
            yield _encode(featurizer, events, texts)


def _prepare(featurizer: Featurizer, chunk: pa.Table) -> tuple[Ids, Sequence[str]]:
    return chunk["event"].to_numpy(), featurizer.prepare(chunk["text"].to_pylist())


def _encode(featurizer: Featurizer, events: Ids, texts: Sequence[str]) -> tuple[Ids, Floats]:
    values = np.asarray(featurizer.encode(texts), np.float32)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise TgnError(
            f"The feature {featurizer.feature_names()[column]!r} is not finite for {texts[row][:40]!r}. "
            "Check the featurizer's lexicon or model."
        )
    return events, values


def _encode_in_worker(featurizer: Featurizer, identity: str, chunk: pa.Table) -> tuple[Ids, Floats]:
    featurizer = _first_copy(featurizer, identity)
    return _encode(featurizer, *_prepare(featurizer, chunk))


@lru_cache(maxsize=1)
def _first_copy(featurizer: Featurizer, identity: str) -> Featurizer:
    """Each chunk brings its own copy of the featurizer, and only the first has loaded its lexicon."""
    if _identity(featurizer) != identity:
        raise TgnError(
            f"A worker has another lexicon or model ({_identity(featurizer)}) than this machine "
            f"({identity}). Install the same versions everywhere."
        )
    return featurizer


@dataclass
class RowCache:
    """Rows that a costly featurizer has computed, by the digest of their text."""

    db: sqlite3.Connection
    writer: ThreadPoolExecutor
    saving: Future[None] | None = None

    def fill(self, matrix: Floats, digests: np.ndarray) -> Mask:
        """Copy in the rows that are saved, and return which are not."""
        missing = np.ones(len(matrix), bool)
        for row, digest in enumerate(digests.tolist()):
            if saved := self.db.execute("SELECT row FROM rows WHERE digest = ?", [digest]).fetchone():
                matrix[row], missing[row] = np.frombuffer(saved[0], np.float32), False
        return missing

    def save(self, digests: np.ndarray, values: Floats) -> None:
        """On another thread, while the next rows are computed."""
        self.wait()
        self.saving = self.writer.submit(self._insert, digests, values)

    def wait(self) -> None:
        if self.saving:
            self.saving.result()

    def _insert(self, digests: np.ndarray, values: Floats) -> None:
        with self.db:
            rows = zip(digests.tolist(), map(np.ndarray.tobytes, values), strict=True)
            self.db.executemany("INSERT INTO rows VALUES (?, ?)", rows)


@contextmanager
def open_cache(dataset: Path, featurizer: Featurizer) -> Iterator[RowCache]:
    identity = _identity(featurizer).encode()
    path = (
        dataset
        / CACHE
        / f"{type(featurizer).__name__.lower()}-{hashlib.sha256(identity).hexdigest()[:16]}.sqlite"
    )
    path.parent.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as db, ThreadPoolExecutor(1) as writer:
            db.execute("PRAGMA page_size = 16384")  # several rows of 768 numbers fit with little waste
            db.execute("CREATE TABLE IF NOT EXISTS rows (digest BLOB PRIMARY KEY, row BLOB)")
            yield (cache := RowCache(db, writer))
            cache.wait()
    except sqlite3.DatabaseError as error:
        raise TgnError(
            f"Cannot use {path} ({error}). Free disk space or, if it is damaged, delete it."
        ) from error
