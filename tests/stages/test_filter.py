"""The filter's two ways, in memory and in the database, write the same bytes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.stages import coded_events
from pipeline.stages.stamps import content_digest
from tests.cluster import dumps
from tgn_core import TgnError
from tgn_core.data.manifest import Manifest
from tgn_core.support.storage import file_digest

pytestmark = pytest.mark.usefixtures("tgn")  # runs each test in a scratch folder


def both_ways(monkeypatch, **options):
    def outcome():
        Path("data/edges.parquet").unlink(missing_ok=True)
        try:
            return pipeline.filter_events("data", **options).stages["filter"]  # which has the files' digests
        except TgnError as error:
            return str(error)

    monkeypatch.setattr(coded_events, "ROWS_TO_CODE", 37)
    monkeypatch.setattr(coded_events, "ROWS_TO_WRITE", 50)
    with monkeypatch.context() as patch:
        patch.delattr("pipeline.stages.filter.database")
        in_memory = outcome()
    monkeypatch.setattr(coded_events, "MAX_KEYS", 0)
    return in_memory, outcome()


@pytest.mark.parametrize("seed", range(16))
def test_on_random_events(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    keys = np.array(["".join(rng.choice(list("aB1é中"), size)) for size in rng.integers(1, 4, 60)])
    src, dst = keys[rng.geometric(0.08, (2, 400)) % len(keys)]
    times = rng.integers(30, size=400) * [1, 0.25, 1e8][seed % 3]
    pq.write_table(pa.table({"src": src, "dst": dst, "time": times}), "events.parquet")
    pipeline.ingest("table", "events.parquet", "data", bipartite=bool(seed % 2))
    limits = {"top_destinations": 20, "top_sources": 20, "min_source_degree": 9, "min_degree": 15}
    options = {name: int(rng.integers(limit)) for name, limit in limits.items() if rng.random() < 0.5}
    in_memory, in_database = both_ways(monkeypatch, **options, until_stable=seed % 4 > 1)
    assert in_memory == in_database


@pytest.mark.parametrize("case", dumps.CASES)
def test_on_each_sources_columns(case, monkeypatch):
    source, write, options = dumps.CASES[case]
    write(Path("raw"))
    pipeline.ingest(source, "raw", "data", **options)
    in_memory, in_database = both_ways(monkeypatch, min_degree=2, min_source_degree=1)
    assert in_memory == in_database and in_memory.kept
    contents = Manifest.read(Path("data")).contents  # taken while writing, and here from the finished files
    files = [Path("data", name) for name in in_memory.outputs]
    assert {file_digest(path): content_digest(path) for path in files}.items() <= contents.items()


@pytest.mark.parametrize("scale", [1, -1, 1e-3, 2**29, 1e300])
def test_events_of_one_time_keep_their_order(scale):
    times = np.random.default_rng(0).integers(-5, 5, 1_000) * float(scale)
    assert np.array_equal(coded_events._stable_order(times), np.argsort(times, kind="stable"))


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("filter data --min-degree 2", {"pandas", "duckdb", "pipeline.readers"}),
        ("ingest table events.csv -o other", {"pandas"}),
    ],
)
def test_a_short_command_loads_no_library_in_vain(command, unused):
    Path("events.csv").write_text("src,dst,time\na,b,1\na,b,2\n")
    pipeline.ingest("table", "events.csv", "data")
    script = (
        f"import sys, pipeline.cli; pipeline.cli.main({command.split()}, standalone_mode=False);"
        f"sys.exit(sorted(sys.modules.keys() & {unused}) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_one_changed_bit_in_the_events_is_noticed():
    Path("events.csv").write_text("src,dst,time\na,b,1\n")
    pipeline.ingest("table", "events.csv", "data")
    content = bytearray((events := Path("data/events/part-0.parquet")).read_bytes())
    content[len(content) // 2] ^= 1
    events.write_bytes(content)
    with pytest.raises(TgnError, match="is missing or was changed"):
        pipeline.filter_events("data")
