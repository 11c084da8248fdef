import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.runs.small import SMALL_OPTIONS
from tgn_core import Evaluator, TrainConfig, load_graph, load_run, split_graph
from tgn_core.runs.epochs import best_epoch


def test_each_preset_and_protocol_has_its_own_defaults():
    chosen = [{}, {"preset": "paper"}, {"preset": "paper", "protocol": "tgb"}, {"hidden_share": 0.2}]
    found = [(config.protocol, config.hidden_share) for config in map(TrainConfig.of, chosen)]
    assert found == [("strict", 0), ("dyglib", 0.1), ("tgb", 0), ("strict", 0.2)]


def test_the_headline_figure_picks_the_epoch():
    epochs = [{"val_ap": 0.99, "val_mrr": 0.5}, {"val_ap": 0.98, "val_mrr": 0.6}]
    assert [best_epoch(epochs, TrainConfig(protocol=name)) for name in ("strict", "dyglib", "tgb")] == [
        2,
        1,
        2,
    ]


def test_a_run_is_evaluated_on_its_own_split(tgn, dataset):
    tgn(
        "train", dataset, "-o", "run", "--split", "2023-11-14 23:00,2023-11-15", "--epochs", 1, *SMALL_OPTIONS
    )
    metrics, t = json.loads(tgn("evaluate", "run", "--json")), load_graph(dataset).t
    assert metrics["epochs"][0]["train_events"] == (t < 1_700_002_800).sum()
    assert metrics["test"]["ranked"] == (t >= 1_700_006_400).sum()


def test_scores_under_another_protocol_are_named_and_lose_nothing(tgn, run, tmp_path):
    copy = shutil.copytree(run.parent, tmp_path / "copy") / "run"
    strict = pipeline.evaluate(copy)
    assert "Under the strict protocol the model" in tgn("evaluate", copy)
    assert strict["best_baseline"] == max(
        strict["baselines"], key=lambda name: strict["baselines"][name]["mrr"]
    )
    other = json.loads(tgn("evaluate", copy, "--protocol", "dyglib", "--json"))
    assert other["protocol"] == "dyglib"
    assert other["periods"] == strict["periods"]
    assert other["test"]["transductive"] != strict["test"]["transductive"]
    assert other["other_protocols"]["strict"]["test"] == strict["test"]
    assert pipeline.evaluate(copy)["other_protocols"].keys() == {"dyglib"}


@pytest.mark.parametrize("protocol", ["strict", "dyglib"])
def test_the_npz_export_has_the_negatives_of_evaluate(dataset, tmp_path, protocol):
    arrays = np.load(
        pipeline.export(dataset, tmp_path / "out", format="npz", protocol=protocol).folder / "dataset.npz"
    )
    graph = load_graph(dataset)
    split, table = split_graph(graph), np.random.default_rng(0).random((graph.num_nodes,) * 2)
    evaluator, events, others = (
        Evaluator(graph, split, split.test, protocol),
        arrays["ranked_events"],
        arrays["ranking_negatives"],
    )
    src, true = arrays["src"][events, None], arrays["dst"][events, None]
    ranks = 1 + ((table[src, others] > table[src, true]) & (others >= 0)).sum(axis=1)
    np.testing.assert_array_equal(ranks, evaluator.rank({"": lambda a, b, _: table[a, b]}).by_scorer[""])
    np.testing.assert_array_equal(arrays["negative_dst"][arrays["test_mask"]], evaluator.negatives().dst)
    historical = evaluator.negatives(("transductive", "historical"))
    np.testing.assert_array_equal(arrays["historical_dst"][arrays["test_mask"]], historical.dst)


def trained_on(edges, folder, **options):
    dataset = pipeline.build("table", pd.DataFrame(edges), folder / "data", **options)
    return pipeline.train(dataset, folder / "run", epochs=2, device="cpu").metrics


def test_a_hub_is_trained_on(tmp_path):
    rng = np.random.default_rng(0)
    dst = np.where(rng.random(4_000) < 0.92, 0, rng.integers(1, 400, 4_000))
    metrics = trained_on(
        {"src": rng.integers(1, 400, 4_000), "dst": dst, "t": np.arange(4_000)}, tmp_path, bipartite=False
    )
    assert metrics["epochs"][0]["train_events"] == 2_800
    assert metrics["test"]["transductive"]["random"]["auc"] > 0.9


def test_noise_among_many_destinations_scores_at_chance(tmp_path):
    src, dst = np.random.default_rng(0).integers(4_000, size=(2, 10_000))
    metrics = trained_on({"src": src, "dst": dst, "t": np.arange(10_000)}, tmp_path, bipartite=True)
    assert metrics["test"]["transductive"]["random"]["ap"] < 0.54
    assert metrics["test"]["new_destination_share"] > 0.05


@pytest.mark.parametrize("which", ["run", "bipartite_run"])
def test_strict_mrr_is_that_of_the_outside_judge(which, request, real_data):
    judge, run = runpy.run_path(real_data.parent / "tools/judge.py"), request.getfixturevalue(which)
    opened = load_run(run)
    graph, split = opened.graph, split_graph(opened.graph)
    ours = Evaluator(graph, split, split.test).rank({"": opened.replay.score}).figures("")["mrr"]
    assert ours == pytest.approx(judge["mrr"](graph, judge["scorer"](run, graph)), abs=1e-3)
