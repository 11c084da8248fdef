import json
from dataclasses import replace

import numpy as np
import pytest

import pipeline
from pipeline.modelling.evaluation import evaluator_for
from pipeline.modelling.judging import judge
from pipeline.reports.scores import score_notes
from tests.datasets import write_dataset
from tests.graphs import habitual_graph, small_config
from tests.reports.test_pages import MARKUP, Page
from tgn_core import load_run
from tgn_core.engine.trainer import Trainer
from tgn_core.runs.epochs import is_still_rising

GRAPH = habitual_graph(events=1_000, nodes=30)
SMALL = {"memory_dim": 4, "epochs": 1, "batch_size": 50}


@pytest.fixture
def dataset(tmp_path):
    keys = np.array([f"{MARKUP}{node}" for node in range(GRAPH.num_nodes)], object)
    return write_dataset(tmp_path / "data", replace(GRAPH, keys=keys))


def judged(graph, score=None):
    """What a run's metrics would say of an untrained model, or of a function in its place."""
    trainer = Trainer(graph, config := small_config())
    trainer.replay.score = score or trainer.replay.score
    return {"protocol": "strict", **judge(evaluator_for(graph, config), trainer.replay)}


def test_a_page_opens_with_a_quick_verdict_and_evaluate_gives_the_full_one(tgn, dataset, monkeypatch):
    monkeypatch.setattr("pipeline.modelling.judging.QUICK_PAIRS", 40 * GRAPH.num_nodes)
    printed, page = tgn("train", dataset, "-o", "run", "--epochs", 1, "--memory-dim", 4), Page("run")
    opening = page.texts[page.texts.index("Temporal Graph Network: data", 1) + 1]
    assert opening.startswith("Under the strict protocol, on 40 of the 150 test events, the model ")
    assert opening in printed and "`tgn evaluate`" in page.after(opening) and "only one epoch" in printed
    assert page.after("training") == "1970-01-01 00:00:" + f"{GRAPH.t[0]:02.0f}" and "700" in page.texts
    assert "script" not in dict(page.tags) and any(text.startswith(MARKUP) for text in page.texts)

    sampled = pipeline.evaluate("run", ranked_events=40)
    assert f"MRR {sampled['test']['mrr']:.4f} against" in opening
    metrics = json.loads(tgn("evaluate", "run", "--json"))
    best, opening = metrics["best_baseline"], score_notes(metrics)[0]
    ours, theirs = metrics["test"]["mrr"], metrics["baselines"][best]["mrr"]
    assert f"the best baseline, {best}: MRR {ours:.4f} against {theirs:.4f}" in opening
    assert metrics["intervals"]["mrr"]["difference"]["mean"] == pytest.approx(ours - theirs)
    assert opening in Page("run").texts and "first look" not in "".join(Page("run").texts)


def test_examples_are_what_predict_would_have_said(dataset, tmp_path):
    folder, metrics = pipeline.train(dataset, tmp_path / "run", **SMALL)
    run = load_run(folder)
    assert len(metrics["examples"]) == 6
    for example in metrics["examples"]:
        partners = run.predict(example["source"], 30, at=example["time"])["partner"].to_pylist()
        assert example["top"] == partners[:3]
        assert example["rank"] == partners.index(example["destination"]) + 1


def test_examples_use_the_names_that_nodes_have():
    names = np.array([f"Name {node}" if node % 2 else None for node in range(GRAPH.num_nodes)], object)
    plain, named = (judged(graph)["examples"] for graph in (GRAPH, replace(GRAPH, names=names)))
    nodes = [int(key[1:]) for example in plain for key in example["top"]]
    assert [name for example in named for name in example["top"]] == [names[n] or f"n{n}" for n in nodes]


def test_scores_below_chance_are_called_so():
    true = set(zip(GRAPH.src, GRAPH.dst, GRAPH.t, strict=True))

    def oracle(*columns):
        return np.array([key in true for key in zip(*columns, strict=True)], float)

    worst, best = judged(GRAPH, lambda *columns: -oracle(*columns)), judged(GRAPH, oracle)
    assert worst["verdict"]["chance"] == pytest.approx(np.mean(1 / np.arange(1, 31)), rel=0.01)
    notes = " ".join(score_notes(worst))
    assert all(words in notes for words in ("loses to", "MRR is below chance", "AUC is below chance"))
    assert " beats " in score_notes(best)[0] and "chance" not in " ".join(score_notes(best))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.1], True), ([0.1, 0.2], True), ([0.1, 0.3, 0.2], False), ([0.2, 0.201], False)],
)
def test_whether_validation_was_still_rising(scores, expected):
    assert is_still_rising([{"val_mrr": score} for score in scores], small_config(min_gain=0.01)) == expected


def test_a_refitted_runs_page_says_whose_scores_it_shows(dataset, tmp_path):
    folder, metrics = pipeline.train(dataset, tmp_path / "run", refit=True, protocol="dyglib", **SMALL)
    words = f"These scores belong to {metrics['refit']['tested_weights']}"
    assert words in "".join(Page(folder).texts)
    evaluated = pipeline.evaluate(folder)
    assert words in "".join(Page(folder).texts)
    assert (
        evaluated["intervals"]["ap"] == metrics["intervals"]["ap"]
    )  # under dyglib the first verdict is full
