"""A dataset's edge features as one matrix: in memory if it is small, and mapped from a cache if not."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from filelock import FileLock

from tgn_core.data.graph import Floats
from tgn_core.support.progress import log
from tgn_core.support.storage import atomic_file

CACHE = "cache"  # a folder in the dataset, for all that can be computed again
MAPPED_FROM = 2**30  # bytes. With memory to spare a map is as fast, so there is no need to ask how much.
VALUES_AT_A_TIME = 2**20


def cached_copy(path: Path, digest: str) -> Path:
    """Where the uncompressed copy of a features file goes. A change to the file changes the name."""
    stat = path.stat()
    return path.parent / CACHE / f"features-{digest[:16]}-{stat.st_size}-{stat.st_mtime_ns}.npy"


def load_features(path: Path, digest: str, shape: tuple[int, int]) -> Floats:
    """A mapped matrix is read-only, and the system keeps as much of it in memory as there is room for."""
    if 4 * shape[0] * shape[1] >= MAPPED_FROM:
        try:
            return _mapped(path, cached_copy(path, digest), shape)
        except OSError as error:
            log.warning(f"Cannot write {path.parent / CACHE} ({error.strerror}); features stay in memory.")
    matrix, start = np.empty(shape, np.float32), 0
    for block in _blocks(path, shape[1]):
        matrix[start : (start := start + len(block))] = block
    return matrix


def clear_feature_cache(dataset: Path) -> None:
    for path in (dataset / CACHE).glob("*features-*.npy"):  # half-written ones too
        path.unlink(missing_ok=True)


def _mapped(path: Path, cache: Path, shape: tuple[int, int]) -> Floats:
    if not _is_whole(cache, shape):
        cache.parent.mkdir(exist_ok=True)
        with FileLock(cache.with_name(".lock")):  # of runs that start together, one writes and the rest wait
            if not _is_whole(cache, shape):
                clear_feature_cache(path.parent)
                _write(path, cache, shape)
    return np.load(cache, mmap_mode="r").view(np.ndarray)


def _is_whole(cache: Path, shape: tuple[int, int]) -> bool:
    try:
        return np.load(cache, mmap_mode="r").shape == shape
    except (FileNotFoundError, EOFError, ValueError):
        return False


def _write(path: Path, cache: Path, shape: tuple[int, int]) -> None:
    log.info(f"Unpacking {4e-9 * shape[0] * shape[1]:.1f} GB of features into {cache.parent}")
    with atomic_file(cache) as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        file.writelines(block.data for block in _blocks(path, shape[1]))


def _blocks(path: Path, width: int) -> Iterator[Floats]:
    """A few megabytes at a time, so that the features are never in memory twice."""
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        for batch in file.iter_batches(batch_size=max(1, VALUES_AT_A_TIME // width)):
            yield batch["features"].flatten().to_numpy().reshape(-1, width)
