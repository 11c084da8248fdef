"""Short marks of our own code, of the raw files, and of what a stage made of them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64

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


class ContentDigest:
    """Of a table's values. A Parquet file's bytes also depend on the version of Arrow that wrote it."""

    def __init__(self) -> None:
        self._digests = defaultdict[str, xxh3_64](xxh3_64)  # by part of a column, so batches do not show

    def add(self, batch: pa.RecordBatch) -> None:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            for part, values in enumerate(_parts(column)):
                self._digests[f"{name} {part}"].update(values)

    def __str__(self) -> str:
        parts = {name: digest.hexdigest() for name, digest in self._digests.items()}
        return xxh3_64(repr(parts).encode()).hexdigest()


def content_digest(path: Path) -> str:
    digest = ContentDigest()
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=SAMPLE_BYTES) as file:
        for batch in file.iter_batches(WIDE_ROWS if "features" in file.schema_arrow.names else ROWS):
            digest.add(batch)
    return str(digest)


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
