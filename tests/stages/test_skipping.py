"""A stage is skipped only if doing it again would give the same."""

import os
import shutil

import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.stages import stamps

STAGES = ["ingest", "filter", "featurize", "describe"]


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"a{i % 5},a{i % 7},{i + 1}\n" for i in range(99))
    (tmp_path / "edges.csv").write_text(f"src,dst,time\n{rows}old,a1,100\n")
    return lambda **options: pipeline.build("table", "edges.csv", "data", **options)


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A copy of the package, whose digests stand for those of the real one."""
    shutil.copytree(stamps.PACKAGE, tmp_path / "code", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(stamps, "PACKAGE", tmp_path / "code")
    yield tmp_path / "code"
    stamps.rules_of.cache_clear()


def change_unnoticeably(path):
    stat = path.stat()
    path.write_text(path.read_text().replace("old", "new"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def keys():
    return pq.read_table("data/nodes.parquet")["key"].to_pylist()


def test_a_change_to_our_code_redoes_the_stages_that_run_it(build, code):
    build()
    assert build().skipped == STAGES
    for file, skipped in [
        ("cli/build.py", STAGES),
        ("sources/table.py", ["filter", "featurize"]),
        ("features/lexicons/tokens.py", ["ingest", "filter"]),
        ("reports/dataset.py", STAGES[:3]),
        ("stages/filter.py", []),
    ]:
        (code / file).write_text((code / file).read_text() + "FIXED = True\n")
        stamps.rules_of.cache_clear()
        assert build().skipped == skipped, file


def test_a_changed_file_of_equal_size_and_date_is_read_again(build, tmp_path):
    build()
    change_unnoticeably(tmp_path / "edges.csv")
    assert build().skipped == [] and "new" in keys()


def test_overwrite_reads_again_what_the_samples_miss(build, tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "SAMPLES", 1)
    monkeypatch.setattr(stamps, "SAMPLE_BYTES", 9)
    build()
    change_unnoticeably(tmp_path / "edges.csv")
    assert build().skipped == STAGES
    assert build(overwrite=True).skipped == [] and "new" in keys()
    assert build(overwrite=True).skipped == ["filter", "featurize"]
