import os
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.stages import shards
from pipeline.stages.parquet import TableWriter
from pipeline.workers.parallel import Executor
from tests.cluster import dumps
from tests.cluster.conftest import ENVIRONMENT
from tests.cluster.dumps import content
from tests.cluster.traps import has_ended, wait_for
from tgn_core import TgnError

ENDLESS = """
from pipeline.workers.parallel import Executor
from tests.cluster.traps import mark_forever
try:
    with Executor(workers=2).map(mark_forever, ["."] * 4, 2) as results:
        list(results)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture
def reads(monkeypatch):
    """The files whose shards this process reads. It is interrupted at the one named by `reads.stop`."""

    class Record(list):
        stop = None

    record, original = Record(), shards.Shard.read

    def read(self, *arguments):
        if self.path.name == record.stop:
            raise KeyboardInterrupt
        record.append(self.path.name)
        return original(self, *arguments)

    monkeypatch.setattr(shards.Shard, "read", read)
    return record


def test_small_inputs_start_no_process(tgn, reads):
    dumps.reddit(Path("raw"))
    tgn("ingest", "reddit", "raw", "--workers", 8)
    assert len(reads) == 3


def test_two_workers_give_the_same_dataset(tgn, small_shards, reads, monkeypatch):
    dumps.twitter(Path("raw"))
    tgn("build", "twitter", "raw", "-o", "two", "--features", "empath", "--workers", 2)
    assert not reads
    monkeypatch.setattr(shards, "PART_BYTES", 2**30)
    assert content("two") == content(pipeline.build("twitter", "raw", "one", features="empath", workers=1))


@pytest.mark.parametrize(
    ("change", "options", "again"),
    [
        (lambda: None, {}, [2]),
        (lambda: os.utime("raw/RC_0.gz", (1, 1)), {}, [0, 2]),
        (lambda: None, {"since": str(dumps.T + 9)}, [0, 1, 2]),
        (lambda: None, {"replies": True}, [0, 1, 2]),
    ],
)
def test_a_broken_ingest_keeps_the_shards_that_still_hold(small_shards, reads, change, options, again):
    dumps.reddit(Path("raw"))
    reads.stop = "RC_2.gz"
    with pytest.raises(KeyboardInterrupt):
        pipeline.ingest("reddit", "raw", "cut", workers=1)
    reads.stop = None
    reads.clear()
    change()
    resumed = pipeline.ingest("reddit", "raw", "cut", workers=1, **options)
    assert reads == [f"RC_{month}.gz" for month in again]
    assert content(resumed) == content(pipeline.ingest("reddit", "raw", "whole", workers=1, **options))
    assert not Path("cut", shards.SHARDS).exists()


def spread(function, items):
    with Executor(workers=2).map(function, items, 2) as results:
        return list(results)


def test_workers_are_out_of_reach_of_ctrl_c():
    assert os.getpgid(0) not in spread(os.getpgid, [0, 0])


def test_workers_last_from_task_to_task_and_end_with_the_block():
    workers = set(spread(lambda _: os.getpid(), range(20)))
    assert len(workers) == 2 and all(map(has_ended, workers))


def test_what_a_task_prints_goes_to_standard_error(capfd):
    assert spread(lambda word: print(word) or word.upper(), ["a", "a"]) == ["A", "A"]
    out, errors = capfd.readouterr()
    assert (out, errors.count("a")) == ("", 2)


def test_a_folder_named_like_the_package_is_not_imported(tgn):
    Path("pipeline.py").write_text("raise SystemExit")
    assert spread(abs, [-1, -2]) == [1, 2]


def test_an_error_says_where_it_arose_even_if_it_cannot_be_pickled():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} {second}")

    def fail(kind):
        raise kind("no", "luck")

    for kind, arrives in (ValueError, ValueError), (Odd, RuntimeError):
        with pytest.raises(arrives, match="luck") as raised:
            spread(fail, [kind] * 2)
        assert "in fail" in raised.value.__notes__[0]


def test_workers_that_showed_progress_end_in_silence():
    script = """
from pipeline.workers.parallel import Executor
from tgn_core.support.progress import progress
with Executor(workers=2).map(lambda size: len([*progress("", range(size))]), [1, 2], 2) as results:
    print(*results)
"""
    ended = subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT, capture_output=True, text=True)
    assert (ended.stdout, ended.stderr.strip()) == ("1 2\n", "")


def test_a_killed_worker_gets_one_line():
    with pytest.raises(TgnError, match="A worker was killed"):
        spread(signal.raise_signal, [signal.SIGKILL] * 2)


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_with_their_command(tmp_path, send, stop):
    options = {"cwd": tmp_path, "env": ENVIRONMENT, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], **options) as command:
        wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
        workers = [int(path.name.split("-")[1]) for path in tmp_path.iterdir()]
        send(command.pid, stop)
        errors = command.communicate(timeout=20)[1]
    assert b"Traceback" not in errors
    wait_for(lambda: all(map(has_ended, workers)), 5)


def test_a_parquet_file_does_not_depend_on_how_its_rows_were_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.stages.parquet.ROW_GROUP_BYTES", 2**21)
    rng = np.random.default_rng(0)
    texts = ["x" * size if size else None for size in rng.integers(200, size=50_000)]
    rows, files = pa.table({"text": texts, "t": rng.random(len(texts))}), set()
    for pieces in (0, 7, 900):
        cuts = [0, *np.sort(rng.integers(len(rows), size=pieces)), len(rows)]
        with TableWriter(tmp_path / "rows.parquet") as writer:
            for start, end in pairwise(cuts):
                writer.write(rows[start:end])
        files.add(writer.path.read_bytes())
    assert len(files) == 1
    assert pq.read_table(writer.path) == rows and pq.read_metadata(writer.path).num_row_groups == 3
