import errno
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from tests.runs.small import SMALL
from tgn_core import TgnError, load_graph, load_run
from tgn_core.data import features


@pytest.fixture
def expected(dataset):
    return np.stack(pq.read_table(dataset / "features.parquet")["features"].to_numpy())


@pytest.fixture
def large(dataset, tmp_path, monkeypatch):
    """A copy of the dataset, whose features count as too large for memory."""
    monkeypatch.setattr(features, "MAPPED_FROM", 1)
    return shutil.copytree(dataset, tmp_path / "large")


def cached(dataset):
    return sorted((dataset / "cache").glob("*.npy"))


@pytest.mark.filterwarnings("error")
def test_a_run_on_mapped_features_is_the_same_run(run, large, tmp_path):
    mapped = load_run(pipeline.train(large, tmp_path / "run", epochs=2, **SMALL).folder)
    assert not mapped.graph.features.flags.writeable
    assert mapped.embed().equals(load_run(run, dataset=large).embed())


def test_small_features_get_no_cache(dataset):
    assert load_graph(dataset).features.flags.writeable
    assert not cached(dataset)


@pytest.mark.parametrize("bytes_left", [None, 0, 20, 500])
def test_a_lost_or_truncated_cache_is_rebuilt(large, expected, bytes_left):
    load_graph(large)
    (path,) = cached(large)
    content = path.read_bytes()
    path.unlink()
    if bytes_left is not None:
        path.write_bytes(content[:bytes_left])
    np.testing.assert_array_equal(load_graph(large).features, expected)
    assert path.read_bytes() == content


def test_the_cache_does_not_hide_a_changed_file(large):
    load_graph(large)
    pq.write_table(pq.read_table(large / "features.parquet")[::-1], large / "features.parquet")
    with pytest.raises(TgnError, match="was changed"):
        load_graph(large)


def test_the_cache_follows_a_rebuild(large):
    load_graph(large)
    pipeline.filter_events(large, top_sources=5)
    pipeline.featurize(large)
    assert not cached(large)
    stored = pq.read_table(large / "features.parquet")["features"].to_numpy()
    np.testing.assert_array_equal(load_graph(large).features, np.stack(stored))


def test_a_read_only_dataset_still_loads(large, expected, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(features, "atomic_file", refuse)
    np.testing.assert_array_equal(load_graph(large).features, expected)


LOAD_WITH_LITTLE_MEMORY = """
import re, resource, sys
from tgn_core.data import dataset, features
features.MAPPED_FROM = int(sys.argv[2])
dataset.load_graph(sys.argv[1], features=False)
in_use = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (in_use + 2**25,) * 2)
print(dataset.load_graph(sys.argv[1]).features[-1, -1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's own memory")
def test_features_larger_than_the_memory_allowed(tmp_path, monkeypatch):
    edges, width = 2**15, 2**9
    values = pa.FixedSizeListArray.from_arrays(np.full(edges * width, 7, np.float32), width)
    numbers = np.arange(edges)
    pq.write_table(
        pa.table({"src": numbers % 50, "dst": numbers % 7, "t": numbers, "features": values}),
        tmp_path / "edges.parquet",
    )
    built = pipeline.build("table", tmp_path / "edges.parquet", tmp_path / "dataset")

    def load(mapped_from):
        command = [sys.executable, "-c", LOAD_WITH_LITTLE_MEMORY, built, str(mapped_from)]
        return subprocess.run(command, capture_output=True, text=True)

    assert "MemoryError" in load(2**30).stderr
    monkeypatch.setattr(features, "MAPPED_FROM", 1)
    load_graph(built)
    assert load(1).stdout == "7.0\n"
