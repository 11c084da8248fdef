"""What must hold for dumps that outgrow memory, shown with lowered limits."""

import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.stages.repeats import drop_repeats
from tests.cluster.dumps import content

pytestmark = pytest.mark.usefixtures("tgn")  # runs each test in a scratch folder


def test_repeats_are_dropped_without_holding_them(monkeypatch):
    monkeypatch.setattr("pipeline.stages.repeats.HASHES_IN_MEMORY", 1_000)
    keys = np.random.default_rng(0).integers(400_000, size=1_200_000)
    events = pa.table({"id": pa.array(keys).cast(pa.string()), "event": np.arange(len(keys))})
    pq.write_table(events, "events.parquet")
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    tracemalloc.start()
    dropped = drop_repeats(Path("events.parquet"), "id", Path())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dropped == len(keys) - len(firsts)
    assert peak < 8 * dropped
    kept = pq.read_table("events.parquet")
    assert np.array_equal(kept["id"].cast(pa.int64()), keys[firsts])
    assert np.array_equal(kept["event"], np.arange(len(firsts)))


def test_neither_cores_nor_memory_change_a_byte(monkeypatch):
    def build(cores, memory):
        monkeypatch.setattr("pipeline.workers.parallel.cores", lambda: cores)
        monkeypatch.setattr("pipeline.support.sql.cores", lambda: cores)
        monkeypatch.setattr("pipeline.support.sql.MEMORY_LIMIT", memory)
        monkeypatch.setattr("pipeline.stages.coded_events.MAX_BYTES", 10**9 * (memory == "1GB"))
        dataset = pipeline.ingest("table", "events.parquet", f"data{cores}")
        return content(pipeline.filter_events(dataset, min_degree=2))

    monkeypatch.setattr("pipeline.stages.parquet.ROW_GROUP_BYTES", 2**20)
    src, dst, time = np.random.default_rng(0).integers([[10**5], [10**5], [999]], size=(3, 300_000))
    pq.write_table(pa.table({"src": src, "dst": dst, "time": time}), "events.parquet")
    assert build(1, "48MB") == build(4, "1GB")
