import csv
import importlib
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.reports.latex import latex_table
from pipeline.studies.model_code import code_digest
from tests.datasets import write_dataset
from tests.docs.test_manual import ROOT, examples
from tests.graphs import habitual_graph
from tests.reports.test_pages import Page
from tgn_core import TgnError, load_run
from tgn_core.protocol.baselines import BASELINES

pytestmark = pytest.mark.usefixtures("no_run_pictures")

SMALL = {"memory_dim": 4, "time_dim": 4, "neighbours": 2, "batch_size": 50, "epochs": 1, "seeds": 1}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
GRAPH = habitual_graph(events=500, nodes=30)


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "plain", GRAPH)


def figure(study, name):
    return {row["contender"]: row for row in study.results if row["figure"] == name}


def configs(study):
    return [json.loads((study.folder / row["run"] / "config.json").read_text()) for row in study.runs]


def test_builds_are_compared_in_one_command_and_agree_with_evaluate(tgn, dataset, tmp_path):
    text = write_dataset(tmp_path / "text", habitual_graph(events=500, nodes=30, width=3))
    printed = tgn("compare", dataset, text, "-o", "study", *FLAGS, "--seeds", 2)
    results, runs = (pq.read_table(f"study/{name}.parquet").to_pylist() for name in ("results", "runs"))
    rows = {(row["contender"], row["figure"]): row for row in results}
    assert list(dict.fromkeys(name for name, _ in rows)) == ["plain", "text", *BASELINES]

    def figures(scores):
        cases = scores["transductive"]
        return {
            "mrr": scores["mrr"],
            "auc": cases["random"]["auc"],
            "historical_ap": cases["historical"]["ap"],
        }

    evaluated = [pipeline.evaluate(Path("study", row["run"])) for row in runs if row["contender"] == "text"]
    expected = {name: [scores] for name, scores in evaluated[0]["baselines"].items()}
    for name, seeds in (expected | {"text": [metrics["test"] for metrics in evaluated]}).items():
        for key in figures(seeds[0]):
            mean = np.mean([figures(scores)[key] for scores in seeds])
            assert rows[name, key]["mean"] == pytest.approx(mean)
            assert rows[name, key]["difference"] == pytest.approx(mean - rows["plain", key]["mean"])
    cell = "{mean:.4f} [{low:.4f}, {high:.4f}]".format(**rows["text", "mrr"])
    assert cell in printed and cell in Page("study").texts and cell in Path("study/results.tex").read_text()
    assert printed.startswith("“text” ") and printed.splitlines()[0] in Page("study").texts


def test_new_and_repeated_pairs_are_ranked_apart(dataset, tmp_path):
    met, is_repeat = {}, {}
    for src, dst, t in zip(GRAPH.src, GRAPH.dst, GRAPH.t, strict=True):
        is_repeat[src, dst, t] = met.setdefault((src, dst), t) < t

    def knows_new_pairs(*columns):
        return np.array(
            [{False: 1, True: -1, None: 0}[is_repeat.get(key)] for key in zip(*columns, strict=True)]
        )

    custom = {"oracle": knows_new_pairs}
    study = pipeline.compare(dataset, tmp_path / "study", models=[], custom=custom, reference="edgebank")
    every, new, repeated = (figure(study, name)["oracle"] for name in ("mrr", "mrr_new", "mrr_repeated"))
    assert new["mean"] == 1 and repeated["mean"] < 0.05 and new["difference_low"] > 0
    assert new["count"] + repeated["count"] == every["count"]
    assert new["count"] == list(is_repeat.values())[-every["count"] :].count(False)
    assert study.verdicts[0].startswith("“oracle” loses to “edgebank”") and study.runs == []


def test_presets_and_variants_share_one_protocol(tgn, dataset):
    options = ["--presets", "default,paper", "--variant", "flat: dropout=0 scale-features=no", *FLAGS]
    study = json.loads(tgn("compare", dataset, "-o", "study", *options, "--json"))
    assert [row["contender"] for row in study["runs"]] == ["default", "default, flat", "paper", "paper, flat"]
    found = [json.loads(Path("study", row["run"], "config.json").read_text()) for row in study["runs"]]
    assert {(config["protocol"], config["hidden_share"]) for config in found} == {("strict", 0)}
    assert [config["scale_features"] for config in found] == [True, False] * 2
    assert found[0]["learning_rate"] != found[2]["learning_rate"]


def test_a_preset_alone_keeps_its_protocol(dataset, tmp_path):
    study = pipeline.compare(dataset, tmp_path / "study", preset="paper", **SMALL)
    assert (configs(study)[0]["protocol"], configs(study)[0]["hidden_share"]) == ("dyglib", 0.1)
    assert "too few test events" in study.verdicts[0] and " AP " in study.verdicts[0]


def test_runs_are_reused_resumed_and_tried_again(dataset, tmp_path, epochs, monkeypatch):
    options = SMALL | {"model": "counts", "epochs": 2, "seeds": 2}
    epochs.errors[50, 1, 2] = MemoryError("no room")
    cut = pipeline.compare(dataset, tmp_path / "study", **options)
    assert len(cut.failed) == figure(cut, "mrr")["counts"]["seeds"] == 1
    assert "MemoryError: no room" in Page(cut.folder).texts
    resumed = pipeline.compare(dataset, tmp_path / "study", **options)
    assert epochs == [(50, 0, 1), (50, 0, 2), (50, 1, 1), (50, 1, 2)]
    assert resumed.results == pipeline.compare(dataset, tmp_path / "whole", **options).results
    fewer = pipeline.compare(dataset, tmp_path / "study", ranked_events=20, **options)
    assert {row["count"] for row in figure(fewer, "mrr").values()} == {20} and len(epochs) == 8
    monkeypatch.setattr("pipeline.studies.compare.load_run", None)  # nor are they scored again
    assert pipeline.compare(dataset, tmp_path / "study", **options) == resumed


def test_the_manuals_model_is_trained_compared_and_predicts(tgn, dataset, tmp_path, monkeypatch, epochs):
    source = next(examples(ROOT / "docs/models.md"))[1]
    Path("mixer.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mixer", module := importlib.import_module("mixer"))
    options = SMALL | {"epochs": 4, "batch_size": 16, "learning_rate": 0.02}
    study = pipeline.compare(
        dataset, "study", models=[module.Mixer, "counts"], reference="edgebank", **options
    )
    assert figure(study, "mrr")["Mixer"]["difference"] > 0
    run = load_run(study.folder / study.runs[0]["run"], model=module.Mixer)
    assert len(run.predict("n3", top=5)) == 5

    def by_name():
        return pipeline.compare(dataset, "study", models="mixer:Mixer", **options).runs[0]["run"]

    assert by_name() == study.runs[0]["run"]
    Path("mixer.py").write_text(source.replace("/ 10", "/ 100"))
    importlib.reload(module)
    assert by_name() != study.runs[0]["run"]
    monkeypatch.undo()
    del sys.modules["mixer"]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("import torch", "# a comment\nimport torch", True),
        ("UNUSED = 1", "UNUSED = 2", True),
        ("/ sum", "* sum", False),
        ("SCALE = [10", "SCALE = [20", False),
        ("pair_history=True", "pair_history=False", False),
        ("nn.ReLU()", "nn.GELU()", False),
        ("SCALE[:1]", "SCALE[:2]", False),
    ],
)
def test_which_edits_make_another_model(old, new, is_same):
    source = next(examples(ROOT / "docs/models.md"))[1].replace("/ 10", "/ sum(SCALE[:1])")
    source += "    width: int\nSCALE = [10, 5]\nUNUSED = 1"

    def digest(text):
        exec(text, names := {"__name__": "notebook"})
        return code_digest(names["Mixer"])

    assert old in source and (digest(source) == digest(source.replace(old, new))) == is_same


def test_workers_take_a_class_from_a_notebook_and_change_no_result(dataset, tmp_path):
    exec(next(examples(ROOT / "docs/models.md"))[1], names := {"__name__": "__main__"})
    options = SMALL | {"models": [names["Mixer"]], "seeds": 2, "device": "cpu"}
    here, there = (pipeline.compare(dataset, tmp_path / str(n), workers=n, **options) for n in (1, 2))
    assert there.failed == []
    assert [row["mrr"] for row in there.runs] == pytest.approx([row["mrr"] for row in here.runs], abs=0.01)


def test_names_stay_text(dataset, tmp_path):
    names = ["=1+1", "@SUM(A1)", r"<b>50% & $\frac_{x}$", 'a,"b"']
    custom = dict.fromkeys(names, lambda src, dst, t: dst)
    folder = pipeline.compare(dataset, tmp_path / "study", models=[], custom=custom).folder
    with (folder / "results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(dict.fromkeys(row["contender"] for row in rows))[:4] == ["'=1+1", "'@SUM(A1)", *names[2:]]
    assert rows[0]["reference"] == "'=1+1" and all(float(row["difference"] or 0) < 2 for row in rows)
    assert set(names) <= set(Page(folder).texts) and "b" not in dict(Page(folder).tags)
    escaped = r"\textless{}b\textgreater{}50\% \& \$\textbackslash{}frac\_\{x\}\$"
    assert escaped in (folder / "results.tex").read_text()
    assert r"{[a] b} & {--} \\" in latex_table([{"x": "[a]\n\nb", "y": None}], "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variants": {"x": {"split": "0.5,0.2,0.3"}}}, "--split of its own"),
        ({"variants": {"x": {"tast": False}}}, "Unknown setting 'tast'"),
        ({"variants": {"x": {"model": "tgn"}}}, "the same settings"),
        ({"variants": {"taste": False}}, "a name and its settings"),
        ({"models": ["tgn", "absent:Net"]}, "Cannot import"),
        ({"models": ["tgn"], "model": "counts"}, "not both"),
        ({"custom": {"edgebank": np.add}}, "Two contenders"),
        ({"custom": {"x": 1}}, "must be a function"),
        ({"custom": {"x": lambda *_: [1]}}, "shape"),
        ({"reference": "nobody"}, "must be one of 'tgn', 'edgebank'"),
        ({"seeds": 0}, "how many seeds"),
        ({"seed": 1}, "Pass 'seeds'"),
        ({"ranked_events": -1}, "at least 0"),
        ({"device": "cpu", "cuda_graphs": True}, "needs a CUDA device"),
    ],
)
def test_bad_requests_stop_it_before_any_training(dataset, tmp_path, options, message):
    with pytest.raises(TgnError, match=message):
        pipeline.compare(dataset, tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize("variant", ["taste", "x:", "tast=false", "taste=perhaps", "--no-taste"])
def test_a_misspelt_variant_is_refused(tgn, dataset, variant):
    assert "--variant" in tgn("compare", dataset, f"--variant={variant}", fails=True)


@pytest.mark.parametrize("change", [{"t": GRAPH.t + 1}, {"dst": GRAPH.dst[::-1]}, {"directed": False}])
def test_builds_with_other_edges_are_refused(dataset, tmp_path, change):
    with pytest.raises(TgnError, match="different edges"):
        pipeline.compare([dataset, write_dataset(tmp_path / "other", replace(GRAPH, **change))])
