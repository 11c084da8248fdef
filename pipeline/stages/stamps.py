"""Short marks of our own code, of the raw files, and of what a stage made of them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64

from pipeline.stages.parquet import TableWriter
from pipeline.support.arrays import as_numpy
from tgn_core.support import ids, times

PACKAGE = Path(__file__).parents[1]
READING_RULES = [Path(ids.__file__), Path(times.__file__)]
SHARED_CODE = ("stages", "support")
OWN_CODE = {
    "ingest": ("readers", "sources"),
    "attributes": ("readers", "sources"),
    "filter": (),
    "featurize": ("readers", "features"),
    "describe": ("reports", "structure"),
}
SAMPLES, SAMPLE_BYTES = 16, 2**20
ROWS, WIDE_ROWS = 2**16, 2**10  # at a time


@cache
def rules_of(stage: str) -> str:
    """A digest of the stage's code. Unlike a version number, nobody can forget to change it with a fix."""
    digest = xxh3_64()
    own = [path for folder in (*SHARED_CODE, *OWN_CODE[stage]) for path in (PACKAGE / folder).rglob("*.py")]
    for path in [*sorted(own, key=Path.as_posix), *READING_RULES]:
        digest.update(path.read_text(encoding="utf-8").encode())  # as text, for Windows' line ends
    return digest.hexdigest()


def stamp_file(path: Path) -> dict[str, Any]:
    """Its size, its time and a digest: of all of a small file, and of evenly spaced samples of a dump."""
    stat, digest = path.stat(), xxh3_64()
    with path.open("rb") as file:
        for start in range(0, stat.st_size, max(SAMPLE_BYTES, stat.st_size // SAMPLES)):
            file.seek(start)
            digest.update(file.read(SAMPLE_BYTES))
    return {"bytes": stat.st_size, "modified_ns": stat.st_mtime_ns, "sampled": digest.hexdigest()}


def content_digest(path: Path) -> str:
    """Of a Parquet file's values. Its bytes also depend on the version of Arrow that wrote it."""
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=SAMPLE_BYTES) as file:
        return _digest_values(file.iter_batches(WIDE_ROWS if "features" in file.schema_arrow.names else ROWS))


class Saved(NamedTuple):
    rows: int
    sha256: str
    content: str  # its `content_digest`


def write_and_digest(path: Path, tables: Iterable[pa.Table]) -> Saved:
    """Compressing takes one core. The others meanwhile digest what is written, and flush it to the disk."""
    sha256 = hashlib.sha256()
    steps: list[Future[None]] = []

    def catch_up() -> None:
        if written := file.read():
            sha256.update(written)
            os.fsync(file.fileno())

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in tables:
            writer.write(rows)
            steps.append(follower.submit(catch_up))
            yield from rows.to_batches()

    with path.open("w+b", buffering=0) as file, ThreadPoolExecutor(1) as follower:
        with TableWriter(path) as writer:
            content = _digest_values(batches())
        for step in [*steps, follower.submit(catch_up)]:
            step.result()
    return Saved(writer.rows, sha256.hexdigest(), content)


def _digest_values(batches: Iterable[pa.RecordBatch]) -> str:
    digests = defaultdict[str, xxh3_64](xxh3_64)  # one for each part of a column, so batches do not show
    for batch in batches:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            for part, values in enumerate(_parts(column)):
                digests[f"{name} {part}"].update(values)
    return xxh3_64(repr({name: each.hexdigest() for name, each in digests.items()}).encode()).hexdigest()


def _parts(values: pa.Array) -> Iterator[Any]:
    """Buffers that together hold the values, and nothing else."""
    yield as_numpy(values.is_valid().cast(pa.int8())) if values.null_count else np.ones(len(values), np.int8)
    values = values.drop_null()
    if hasattr(values.type, "value_field"):
        yield as_numpy(pc.list_value_length(values).cast(pa.int64()))
        yield from _parts(values.flatten())
    elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        yield as_numpy(values)
    else:
        texts = pa.array(map(repr, values.to_pylist())) if pa.types.is_nested(values.type) else values
        texts = texts.cast(pa.large_binary() if pa.types.is_binary(texts.type) else pa.large_string())
        ends = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1]
        yield np.diff(ends)
        yield memoryview(texts.buffers()[2] or b"")[ends[0] : ends[-1]]
