import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import pipeline
from pipeline.features.bert import Bert
from pipeline.workers.parallel import Executor
from tests.cluster import dumps
from tests.cluster.conftest import Cluster
from tests.cluster.dumps import CASES, content
from tests.cluster.traps import caught, has_ended, wait_for
from tgn_core import TgnError, load_graph
from tgn_core.runs.tensor_files import load_tensors
from tgn_core.support.storage import read_json

pytestmark = pytest.mark.usefixtures("small_shards")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.add_workers(2)
        yield cluster


@pytest.fixture
def address(cluster):
    cluster.client.wait_for_workers(2, timeout=120)  # a killed one comes back
    return cluster.address


def killing_a_worker(trap, command, before=lambda: None, victim=psutil.Process.parent):
    """The victim is the Dask worker, or the process that runs its tasks."""
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(command)
        wait_for(lambda: result.done() or not (trap / "bait").exists())
        assert not result.done(), result.result()
        before()
        victim(psutil.Process(caught(trap))).kill()
        wait_for(lambda: has_ended(caught(trap)), 20)
        return result.result(timeout=240)


def test_a_missing_cluster_gets_one_line(tgn, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.workers.cluster.CONNECT_SECONDS", 1)
    dumps.table(Path("raw"))
    command = ("ingest", "table", "raw", "-o", "data", "--scheduler")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Cannot reach" in tgn(*command, f"tcp://127.0.0.1:{deaf.getsockname()[1]}", fails=True)
    with closing(Cluster(tmp_path)) as empty:
        assert "not both" in tgn(*command, empty.address, "--workers", 2, fails=True)
        assert "has no workers" in tgn(*command, empty.address, fails=True)
        monkeypatch.delitem(sys.modules, "pipeline.workers.cluster")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert 'pip install ".[dask]"' in tgn(*command, empty.address, fails=True)
        monkeypatch.undo()
    assert not (tmp_path / "data").exists()


def test_workers_that_lack_something_get_one_line(address, monkeypatch):
    def run(**paths):
        with Executor(scheduler=address).map(abs, [-1], 1, **paths) as results:
            return list(results)

    assert run(writes=Path()) == [1]
    with pytest.raises(TgnError, match=r"cannot see /.*/absent\. Keep inputs"):
        run(reads=[Path("absent")])
    if (own := Path("/proc/self/cwd")).exists():  # a folder that every process has, but not the same one
        with pytest.raises(TgnError, match=f"cannot see {own}"):
            run(writes=own)
    client = os.getpid()
    monkeypatch.setattr("pipeline.workers.cluster.version", lambda name: str(os.getpid() == client))
    with pytest.raises(TgnError, match="lacks tgn-pipeline"):
        run()


@pytest.mark.parametrize("case", CASES)
def test_ingest_is_the_same_on_a_cluster(address, case, caplog, monkeypatch):
    source, write, options = CASES[case]
    bad_rows = [(f"raw/{name}", str(line)) for name, line in write(Path("raw"))]

    def build(name, **where):
        caplog.clear()
        dataset = pipeline.ingest(source, "raw", name, **options, **where)
        assert re.findall(r"Skipped (\S+) line (\d+)", caplog.text) == bad_rows
        return content(dataset)

    spread = build("there", scheduler=address)
    monkeypatch.setattr("pipeline.stages.shards.PART_BYTES", 2**30)
    assert spread == build("here")
    again = pipeline.ingest(source, "raw", "here", **options, scheduler=address)
    assert again.skipped == ["ingest", *["attributes"] * (source == "twitter")]  # which has names
    assert not Path("there/.shards").exists()


def test_a_workers_error_is_the_same_line(tgn, address):
    dumps.reddit(Path("raw"))
    Path("raw/RC_1.gz").write_bytes(Path("raw/RC_1.gz").read_bytes() * 20 + b"\x1f\x8b\x08")
    Path("tweets").mkdir()
    dumps.twitter(Path("tweets"))
    Path("tweets/z.txt").write_text("hello")
    for command in (("ingest", "reddit", "raw"), ("ingest", "twitter", "tweets")):
        assert tgn(*command, "--scheduler", address, fails=True) == tgn(*command, "--workers", 1, fails=True)


def test_a_task_that_always_dies_gets_one_line(address):
    with (
        pytest.raises(TgnError, match="One task killed several workers"),
        Executor(scheduler=address).map(signal.raise_signal, [signal.SIGKILL], 1) as results,
    ):
        list(results)


@pytest.mark.parametrize(("stop", "message"), [(signal.SIGKILL, "Lost the"), (signal.SIGSTOP, "not answer")])
def test_a_lost_scheduler_gets_one_line(tmp_path, monkeypatch, stop, message):
    monkeypatch.setattr("pipeline.workers.cluster.ANSWER_SECONDS", 3)
    with closing(Cluster(tmp_path)) as cluster:
        cluster.add_workers(1)
        cluster.client.close()
        with (
            pytest.raises(TgnError, match=message),
            Executor(scheduler=cluster.address).map(time.sleep, [0, 3600], 1) as results,
        ):
            for _ in results:
                cluster.processes[0].send_signal(stop)


def test_a_cluster_reads_a_lexicon_and_notices_its_change(address):
    dumps.reddit(Path("raw"))
    for word in ("love", "rain"):
        Path("words.dic").write_text(f"%\n1\tliking\n%\n{word}\t1\n")
        options = {"features": "liwc", "lexicon": "words.dic"}
        there = pipeline.build("reddit", "raw", "there", scheduler=address, **options)
        assert content(there) == content(pipeline.build("reddit", "raw", "here", workers=1, **options))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_stops_its_tasks(cluster, address, tmp_path, stop):
    dumps.table(Path("raw"))
    trap = cluster.trap(tmp_path / "trap", "pipeline.stages.shards", "with_ids")
    command = [sys.executable, "-m", "pipeline", "ingest", "table", "raw", "--scheduler", address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        caught(trap)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=20)[1]
    wait_for(lambda: has_ended(caught(trap)), 20)
    again = pipeline.ingest("table", "raw", "processed/raw", scheduler=address)
    assert content(again) == content(pipeline.ingest("table", "raw", "processed/whole", workers=1))


@pytest.mark.parametrize(
    ("module", "function", "victim"),
    [("shards", "without", psutil.Process.parent), ("texts", "_encode", lambda own: own)],
)
def test_a_build_outlives_a_worker(cluster, address, tmp_path, module, function, victim):
    dumps.reddit(Path("raw"))
    trap = cluster.trap(tmp_path / "trap", f"pipeline.stages.{module}", function)
    there = killing_a_worker(
        trap, lambda: pipeline.build("reddit", "raw", "there", scheduler=address), victim=victim
    )
    assert content(there) == content(pipeline.build("reddit", "raw", "here", workers=1))
    assert load_graph(there).features.any()


def test_bert_is_spread_and_loaded_once(cluster, address, monkeypatch):
    from tests.twitter.encoders import write_random_bert

    def loads():
        from pipeline.features.bert import _load_encoder

        return _load_encoder.cache_info()[:2]

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    write_random_bert(Path("model"), dumps.WORDS, **sizes)
    monkeypatch.setattr(Bert, "chunk_size", 20)
    dumps.reddit(Path("raw"))
    here, there = (
        load_graph(
            pipeline.build("reddit", "raw", name, features="bert", model="model", device="cpu", **where)
        )
        for name, where in (("here", {}), ("there", {"scheduler": address}))
    )
    np.testing.assert_allclose(there.features, here.features, atol=1e-5)
    assert [misses for _, misses in cluster.run(loads)] == [1, 1]


def test_a_sweep_is_the_same_everywhere_and_outlives_a_worker(cluster, address, tmp_path, monkeypatch):
    def sweep(name, **where):
        study = pipeline.sweep("data", name, aggregators=["last", "mean"], seeds=1, **settings, **where)
        assert not study.failed
        return [row | {"train_seconds": 0} for row in study.results]

    settings = {"memory_dim": 4, "time_dim": 4, "neighbours": 2, "epochs": 2, "device": "cpu"}
    dumps.reddit(Path("raw"))
    pipeline.build("reddit", "raw", "data", features="none", workers=1)
    trap = cluster.trap(tmp_path / "trap", "tgn_core.engine.trainer:Trainer", "train_epoch", when=2)
    first_epochs = {}

    def note_first_epochs():
        for path in Path("there").glob("runs/*/checkpoint.safetensors"):
            first_epochs[path.parent] = load_tensors(path)[1][0]

    there = killing_a_worker(trap, lambda: sweep("there", scheduler=address), note_first_epochs)
    assert first_epochs  # their timings show that they were not trained again
    assert all(read_json(run / "metrics.json")["epochs"][0] == first for run, first in first_epochs.items())
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as each worker has
    try:
        assert there == sweep("here") == sweep("two", workers=2)
    finally:
        torch.set_num_threads(threads)
