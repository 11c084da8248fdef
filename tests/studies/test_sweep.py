import json
import shutil
import statistics
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.reports.paper import paper_network
from pipeline.reports.sweep import sweep_tables
from pipeline.studies.messages import count_messages
from pipeline.studies.sweep_grid import V1_DEFAULTS, as_in_version_1, grid
from tests.datasets import write_dataset
from tests.graphs import habitual_graph, random_graph, small_config
from tgn_core import TgnError
from tgn_core.engine.trainer import Trainer
from tgn_core.inputs.blocks import step_of
from tgn_core.runs.folder import RunConfig

SMALL = {"memory_dim": 4, "time_dim": 4, "neighbours": 2, "epochs": 1, "seeds": 1}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]


pytestmark = pytest.mark.usefixtures("no_run_pictures")


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "wikipedia", habitual_graph(events=400, nodes=30))


def scores(study):
    return [(row["transductive_ap"], row["inductive_auc"], row["val_ap"]) for row in study.results]


def test_the_grid():
    def cells(*lists):
        return [(cell["aggregator"], cell["batch_size"]) for cell in grid(*lists, 1)]

    sizes = [("mean", size) for size in (30, 100, 500, 1000, 3000, 10_000)]
    assert cells([], []) == [("last", 200), ("mean", 200), ("weighted", 200), ("mlp", 200), *sizes]
    assert cells(["mlp"], []) == [("mlp", 200)]
    assert cells([], [1, 5, 1]) == [("mean", 1), ("mean", 5)]
    assert cells(["last", "mlp"], [1, 5]) == [("last", 1), ("last", 5), ("mlp", 1), ("mlp", 5)]


@pytest.mark.parametrize("batch_size", [1, 7, 64, 10_000])
@pytest.mark.parametrize("times", [None, 25])
def test_messages_are_those_that_the_trainer_commits(batch_size, times):
    graph = random_graph(times=times)
    trainer = Trainer(graph, small_config(batch_size=batch_size))
    rest = np.array([trainer.loader.blocks[-1][0][-1], len(trainer.split.train)])
    last_batch = step_of(trainer.builder.messages(rest))
    commits = [*(batch.inputs.messages for batch in trainer.batches(1)), last_batch]
    receivers = [Counter(messages.nodes[messages.slot].tolist()) for messages in commits]
    padding = graph.num_nodes
    sizes = [size for counts in receivers for node, size in counts.items() if node != padding]
    assert count_messages(graph, trainer.split, batch_size) == {
        "messages": sum(sizes),
        "aggregated_messages": sum(size for size in sizes if size > 1),
        "memory_updates": len(sizes),
    }


def test_the_command_reports_each_runs_own_scores(tgn, dataset, tmp_path):
    lists = ["--aggregators", "last,MLP", "--batch-size", 100, "--batch-size", 200]
    text = tgn("sweep", dataset, "-o", "study", *FLAGS, *lists, "--seeds", 2)
    rows = pq.read_table(tmp_path / "study/results.parquet").to_pylist()
    assert len(rows) == 8
    for row in rows:
        run = tmp_path / "study" / row["run"]
        config, metrics = (json.loads((run / name).read_text()) for name in ("config.json", "metrics.json"))
        assert config["preset"] == "paper"
        assert all(config[name] == row[name] for name in ("aggregator", "batch_size", "seed"))
        assert row["inductive_auc"] == metrics["test"]["inductive"]["random"]["auc"]
    ap = [100 * row["inductive_ap"] for row in rows if (row["aggregator"], row["batch_size"]) == ("mlp", 100)]
    cell = f"{statistics.mean(ap):.2f} ± {statistics.stdev(ap):.2f}"
    inductive = sweep_tables(rows)[1].rows
    assert [(row["protocol"], row["batch size"]) for row in inductive] == [("dyglib", 100), ("dyglib", 200)]
    assert inductive[0]["mlp"] == cell
    assert sweep_tables([row | {"paper_network": "wikipedia"} for row in rows])[1].rows[2]["mlp"] == "96.02"
    page = (tmp_path / "study/report.html").read_text()
    assert cell in text and cell in page and page.count("<img") == 3


def test_only_new_runs_are_trained(dataset, tmp_path, epochs):
    pipeline.sweep(dataset, tmp_path / "study", batch_sizes=[100], **SMALL)
    moved = shutil.move(dataset, tmp_path / "renamed")
    pipeline.sweep(moved, tmp_path / "study", batch_sizes=[100], **SMALL | {"seeds": 2, "time_scale": 1})
    study = pipeline.sweep(moved, tmp_path / "study", batch_sizes=[20], **SMALL)
    assert epochs == [(100, 0, 1), (100, 1, 1), (20, 0, 1)]
    assert [(row["batch_size"], row["seed"]) for row in study.results] == [(20, 0), (100, 0), (100, 1)]


def test_other_settings_and_other_data_get_runs_of_their_own(dataset, tmp_path, epochs):
    def run(**changes):
        (row,) = pipeline.sweep(dataset, tmp_path / "study", aggregators=["last"], **SMALL | changes).results
        return row

    first, longer = run(), run(epochs=2)
    assert (first["epochs"], longer["epochs"]) == (1, 2)
    assert run() == first
    write_dataset(dataset, habitual_graph(1, events=400, nodes=30))
    assert len({first["run"], longer["run"], run()["run"]}) == 3
    assert len(epochs) == 4


def test_an_interrupted_run_resumes_to_the_same_scores(dataset, tmp_path, epochs):
    options = SMALL | {"epochs": 2, "batch_sizes": [100]}
    epochs.errors[100, 0, 2] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        pipeline.sweep(dataset, tmp_path / "cut", **options)
    resumed = pipeline.sweep(dataset, tmp_path / "cut", **options)
    assert epochs == [(100, 0, 1), (100, 0, 2)]
    assert scores(resumed) == scores(pipeline.sweep(dataset, tmp_path / "whole", **options))


def test_a_failed_run_is_reported_and_tried_again(tgn, dataset, tmp_path, epochs):
    epochs.errors[50, 0, 1] = MemoryError("no room")
    command = ["sweep", dataset, "-o", "study", "--batch-sizes", "50,100", *FLAGS]
    assert "wikipedia-mean-50-seed0 failed" in tgn(*command, fails=True)
    assert "MemoryError: no room" in (tmp_path / "study/report.html").read_text()
    assert len(json.loads(tgn(*command, "--json"))["results"]) == 2
    assert epochs == [(100, 0, 1), (50, 0, 1)]


def test_datasets_of_one_name_stay_apart(dataset, tmp_path):
    twin = write_dataset(tmp_path / "other/wikipedia", habitual_graph(1, events=400, nodes=30))
    study = pipeline.sweep([dataset, twin], tmp_path / "study", aggregators=["last"], **SMALL)
    assert [row["dataset"] for row in study.results] == ["wikipedia", "wikipedia #2"]
    assert len(set(scores(study))) == 2


def test_only_data_that_could_be_the_papers_is_set_beside_its_figures():
    assert paper_network(9_227, 157_474, False) == "wikipedia"
    assert paper_network(9_227, 157_474, True) is None
    assert paper_network(20, 300, False) is None


def test_a_study_of_version_1_loses_nothing_and_keeps_apart(tmp_path, epochs):
    shutil.unpack_archive(Path(__file__).parents[1] / "faults/version_1.tar.xz", tmp_path, filter="data")
    stored = shutil.copytree(tmp_path / "run", tmp_path / "study/runs/data-last-32-seed0")
    (tmp_path / "study/.tgn").write_text("sweep\n")
    before = {path: path.read_bytes() for path in stored.iterdir()}
    old_ap = json.loads(before[stored / "metrics.json"])["test"]["transductive"]["random"]["ap"]

    def run(**changes):
        options = {"preset": "default", "memory_dim": 4, "time_dim": 2, "learning_rate": 0.01, "epochs": 2}
        cell = {"aggregators": ["last"], "batch_sizes": [32], "seeds": 1}
        return pipeline.sweep(tmp_path / "data", tmp_path / "study", **options | cell | changes).results

    (old,) = run()
    assert (old["protocol"], old["transductive_ap"], epochs) == ("version1", old_ap, [])
    both = run(protocol="dyglib")
    assert both[0] == old and len(epochs) == 2
    for table in sweep_tables(both):
        assert [(row["protocol"], int(row["seeds"])) for row in table.rows] == [
            ("version1", 1),
            ("dyglib", 1),
        ]
    assert [row["protocol"] for row in run(seeds=2)] == ["version1"] * 2
    assert {path: path.read_bytes() for path in stored.iterdir()} == before


def test_a_stored_run_of_the_paper_preset_is_recognised(tmp_path):
    """As format 1 wrote its config.json."""
    stored = V1_DEFAULTS | {"preset": "paper", "memory_dim": 172, "time_dim": 172, "time_encoding": "learned"}
    stored |= {"pair_history": False, "negatives": 1, "negative_pool": "destinations", "hard_negatives": 0}
    stored |= {"historical_weight": 0.0, "ranking_weight": 0.0, "learning_rate": 1e-4, "patience": 5}
    stored |= {"learning_rate_decay": 1.0, "average_weights": False, "min_gain": 0.0}
    stored |= {"format_version": 1, "dataset": {"path": ".", "fingerprint": ""}}
    (tmp_path / "config.json").write_text(json.dumps(stored))
    assert RunConfig.read(tmp_path).settings == as_in_version_1({"preset": "paper"})


def test_a_run_that_was_evaluated_under_another_protocol_keeps_its_own_scores(dataset, tmp_path):
    first = pipeline.sweep(dataset, tmp_path / "study", aggregators=["last"], **SMALL)
    pipeline.evaluate(first.folder / first.results[0]["run"], protocol="strict")
    assert pipeline.sweep(dataset, tmp_path / "study", aggregators=["last"], **SMALL) == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_sizes": [200, 0]}, "--batch-size must be at least 1"),
        ({"aggregators": ["max"]}, "must be one of last"),
        ({"seeds": 0}, "how many seeds"),
        ({"seed": 1}, "Pass 'seeds'"),
        ({"workers": 0}, "--workers"),
        ({"device": "cpu", "cuda_graphs": True}, "^--cuda-graphs needs a CUDA device"),
        ({"device": "tpu"}, "no device"),
    ],
)
def test_bad_settings_stop_it_before_any_training(dataset, tmp_path, options, message):
    with pytest.raises(TgnError, match=message):
        pipeline.sweep(dataset, tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


def test_a_dataset_that_is_rebuilt_meanwhile_is_named(dataset, tmp_path, monkeypatch):
    def rebuild(*_, **__):
        write_dataset(dataset, habitual_graph(seed=1, events=400, nodes=30))

    monkeypatch.setattr("pipeline.studies.jobs.train", rebuild)
    with pytest.raises(TgnError, match="rebuilt during the sweep"):
        pipeline.sweep(dataset, tmp_path / "study", aggregators=["last"], **SMALL)
