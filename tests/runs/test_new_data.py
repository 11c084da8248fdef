"""Later builds, fine-tuning, the refit and saved events."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pipeline
from tests.graphs import habitual_graph, replay_of
from tests.runs.conftest import START
from tests.runs.small import SMALL
from tests.runs.test_predictions import scores_of
from tests.runs.test_training import assert_same_run
from tgn_core import Run, TgnError, load_graph, load_run, split_graph
from tgn_core.engine.trainer import Trainer
from tgn_core.runs.folder import RunConfig

EARLY = 600


def events_of(seed=0):
    graph = habitual_graph(seed, events=700, nodes=30, width=2)
    columns = {"src": graph.keys[graph.src], "dst": graph.keys[graph.dst], "time": START + graph.t}
    events = pd.DataFrame(columns | {"f0": graph.features[:, 0], "f1": graph.features[:, 1]})
    events.loc[EARLY:, "time"] += 1
    events.loc[EARLY::7, "src"] = "a newcomer"  # whose key sorts first, and so renumbers everyone
    return events


EVENTS = events_of()


def build(events, folder, **options):
    return pipeline.build("table", events, folder, overwrite=True, **options).dataset


@pytest.fixture(scope="module", autouse=True)
def without_plots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.stages.commands.run_describe", lambda workspace: None)
        patch.setattr("pipeline.modelling.training.report_run", lambda *_, **__: None)
        yield


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    build(EVENTS, folder / "later")
    for name in "run", "refit":
        dataset = build(EVENTS[:EARLY], folder / "data")
        pipeline.train(dataset, folder / name, epochs=2, refit=name == "refit", **SMALL)
    return folder


@pytest.fixture
def here(earlier, tmp_path, monkeypatch):
    """`run` and `refit` on `data`, and its `later` build, in the working folder."""
    monkeypatch.chdir(shutil.copytree(earlier, tmp_path / "copy"))


def everything(run):
    return scores_of(run.predict(top=99))


def observe(run, events):
    run.observe(events.src, events.dst, events.time, events[["f0", "f1"]])


def weights(run, **options):
    return load_run(run, **options).replay.model.state_dict()


def test_a_later_build_gives_what_observing_its_events_gives(here):
    observe(fed := load_run("run"), EVENTS[EARLY:])
    expected = pytest.approx(everything(fed), abs=1e-5)
    assert everything(load_run("run", dataset="later")) == expected
    build(EVENTS, "data")
    assert everything(load_run("run")) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"top_sources": 12},
        {"min_degree": 40},
        {"since": str(START + 6_000)},
        {"top_destinations": 2, "nodes": pd.DataFrame({"id": EVENTS.dst.unique(), "name": "listed"})},
    ],
)
def test_the_filters_may_keep_others(here, options):
    graph = load_graph(build(EVENTS, "later", **options))
    assert graph.num_events < 0.9 * len(EVENTS)
    opened = load_run("run", dataset="later")
    expected = Run(replay_of(load_run("run"), graph), opened.manifest)
    assert everything(opened) == pytest.approx(everything(expected), abs=1e-6)


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (events_of(seed=1), {}, "does not hold the events"),
        (events_of(seed=1).assign(time=EVENTS.time), {}, "does not hold the events"),
        (EVENTS[EARLY:], {}, "together with the new ones"),
        (EVENTS, {"undirected": True}, "an undirected graph"),
        (EVENTS, {"features": "none"}, r"it has none, and the run had 2 \(f0, f1\)"),
        (EVENTS.rename(columns={"f1": "f2"}), {}, "other features"),
        (EVENTS.assign(f1=EVENTS.f1 * 2), {}, "other values"),
    ],
)
def test_other_data_and_other_features_are_refused(here, events, options, message):
    build(events, "data", **options)
    with pytest.raises(TgnError, match=message):
        load_run("run")
    with pytest.raises(TgnError, match=message):
        pipeline.train("data", "tuned", init_from="run")
    assert not Path("tuned").exists()


def test_node_features_are_matched_by_name(here):
    people = pd.DataFrame({"id": [f"n{i}" for i in range(30)], "age": range(30), "team": [*"bcd"] * 10})
    pipeline.train(build(EVENTS[:EARLY], "data", nodes=people), "run", epochs=1, overwrite=True, **SMALL)
    names = ["node:age", "node:team=b", "node:team=c", "node:team=d"]
    assert RunConfig.read(Path("run")).node_feature_names == names
    build(EVENTS, "later", nodes=people.assign(team=[*"aBd"] * 10)[["id", "team", "age"]])
    pipeline.train("later", "tuned", init_from="run", epochs=1)
    pipeline.train("later", "tuned", resume=True, epochs=2)
    for graph in load_run("run", dataset="later").graph, load_run("tuned").graph:
        rows = dict(zip(graph.keys, graph.node_features.tolist(), strict=True))
        assert [rows[key] for key in ("n3", "n4", "n5")] == [[3, 0, 0, 0], [4, 1, 0, 0], [5, 0, 0, 1]]
    assert load_run("refit", dataset="later").graph.node_features is None
    with pytest.raises(TgnError, match="its nodes lack node:age"):
        load_run("run", dataset=build(EVENTS, "later", nodes=people[["id", "team"]]))


def test_a_refit_changes_the_weights_that_predict_and_no_score(here):
    torch.testing.assert_close(weights("refit", as_tested=True), weights("run"), rtol=0, atol=0)
    assert everything(load_run("refit")) != pytest.approx(everything(load_run("run")), abs=1e-3)
    refit, plain = pipeline.evaluate("refit"), pipeline.evaluate("run")
    assert refit["test"] == plain["test"] and "refit" not in plain
    assert refit["refit"]["events"] == EARLY
    assert refit["refit"]["train_events"] > 0.95 * EARLY
    assert pipeline.predict("refit", as_tested=True) == pipeline.predict("run")


def test_a_refit_can_be_added_resumed_and_replaced(here, monkeypatch, tgn, earlier):
    monkeypatch.chdir("copy")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train_epoch", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        pipeline.train("data", "run", resume=True, refit=True)
    assert_same_run(Path("run"), earlier / "run")
    assert "belong to tested.safetensors" in tgn("train", "data", "-o", "run", "--resume", "--refit")
    torch.testing.assert_close(weights("run"), weights("refit"), rtol=0, atol=0)
    assert "refit" in pipeline.train("data", "run", resume=True, epochs=3).metrics
    assert "refit" not in pipeline.train("data", "run", overwrite=True, epochs=1, **SMALL).metrics
    assert not Path("run/tested.safetensors").exists()


def test_fine_tuning_starts_from_the_runs_weights_settings_and_scaling(here):
    pipeline.train("later", "tuned", init_from="refit", epochs=1, learning_rate=0.0)
    assert everything(load_run("tuned")) == pytest.approx(
        everything(load_run("refit", dataset="later")), abs=1e-5
    )
    with pytest.raises(TgnError, match="--memory-dim 8"):
        pipeline.train("later", "wider", init_from="run", memory_dim=16)


@pytest.mark.parametrize("own", [{}, {"historical_weight": 0.7, "hidden_share": 0.2}])
def test_another_protocol_brings_its_defaults_and_leaves_what_was_chosen(here, own):
    pipeline.train("data", "parent", epochs=1, **SMALL | own)
    pipeline.train("later", "tuned", init_from="parent", protocol="dyglib")
    pipeline.train("later", "fresh", protocol="dyglib", epochs=1, **SMALL | own)
    parent, tuned, fresh = (RunConfig.read(Path(name)).settings for name in ("parent", "tuned", "fresh"))
    assert tuned == fresh
    assert (tuned.historical_weight == parent.historical_weight) == bool(own)


@pytest.mark.parametrize("parent", ["run", "refit"])
@pytest.mark.parametrize("options", [{}, {"until": str(EVENTS.time[610])}])
def test_fine_tuning_is_judged_only_on_what_no_run_has_seen(here, parent, options):
    own = load_graph("data")
    seen = own.t[-1] if parent == "refit" else own.t[split_graph(own).validation[-1]]
    graph = load_graph(build(EVENTS, "later", **options))
    metrics = pipeline.train("later", "tuned", init_from=parent, epochs=1).metrics
    split = split_graph(graph, RunConfig.read(Path("tuned")).settings.split)
    assert graph.t[split.test[0]] > seen
    assert graph.t[split.validation[0]] > (seen if parent == "refit" else own.t[split_graph(own).train[-1]])
    figures = metrics["test"]["transductive"]["random"]
    assert figures["scored"] + figures["unscored"] == len(split.test)


def test_a_split_among_seen_events_is_refused(here):
    with pytest.raises(TgnError, match="judge it on what it knows"):
        pipeline.train("later", "tuned", init_from="refit", split="0.7,0.15,0.15")
    with pytest.raises(TgnError, match="later events"):
        pipeline.train("data", "tuned", init_from="refit")
    with pytest.raises(TgnError, match="too early to judge"):
        pipeline.evaluate("run", dataset=build(EVENTS[:500], "shorter"))
    with pytest.raises(TgnError, match="--init-from run"):
        pipeline.train("later", "run", resume=True)


def test_scores_on_a_later_build_leave_the_runs_own(here):
    before = Path("run/metrics.json").read_text()
    figures = pipeline.evaluate("run", dataset="later")["test"]["transductive"]["random"]
    assert figures["scored"] + figures["unscored"] == len(split_graph(load_graph("later")).test)
    assert Path("run/metrics.json").read_text() == before


@pytest.mark.parametrize("stopped_in", [1, 2])
def test_fine_tuning_resumes(here, monkeypatch, stopped_in):
    pipeline.train("later", "unbroken", init_from="run", epochs=2)
    train_epoch = Trainer.train_epoch

    def stopping(trainer, epoch):
        if epoch == stopped_in:
            raise KeyboardInterrupt
        return train_epoch(trainer, epoch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train_epoch", stopping)
        pipeline.train("later", "broken", init_from="run", epochs=2)
    pipeline.train("later", "broken", resume=True)
    assert_same_run(Path("broken"), Path("unbroken"))


def test_saved_events_are_there_again_and_are_never_judged(here):
    scores, run = pipeline.evaluate("run")["test"], load_run("run")
    repeat = EVENTS[EARLY - 1 : EARLY]  # of the last event, at its very time
    for part in repeat, EVENTS[EARLY:650], EVENTS[650:]:
        observe(run, part)
        run.save()
        run.save()
    assert everything(load_run("run")) == pytest.approx(everything(run), abs=1e-5)
    assert load_run("run").graph.num_events == len(EVENTS) + 1
    assert pipeline.evaluate("run")["test"] == scores
    pipeline.train("data", "run", resume=True, epochs=3)
    assert load_run("run").graph.num_events == len(EVENTS) + 1
    for folder in "tuned", "run":
        pipeline.train("later", folder, init_from="run", overwrite=True, epochs=1)
        assert load_run(folder, dataset="data").graph.num_events == len(EVENTS) + 1
    pipeline.train("data", "run", overwrite=True, epochs=1, **SMALL)
    assert load_run("run").graph.num_events == EARLY
    observe(run, EVENTS[-1:])
    with pytest.raises(TgnError, match="another run"):
        run.save()


def test_a_later_build_neither_doubles_nor_loses_saved_events(here):
    expected = everything(load_run("run", dataset="later"))
    observe(run := load_run("run"), EVENTS[EARLY:])
    run.save()
    is_alone = ~EVENTS.time.duplicated(keep=False)
    build(EVENTS[:680].drop(EVENTS[is_alone].loc[620:640].index), "data")
    assert everything(load_run("run")) == pytest.approx(expected, abs=1e-5)
    Path("run/observed.parquet").write_text("damaged")
    with pytest.raises(TgnError, match="damaged"):
        load_run("run")


@pytest.fixture
def version_1(tmp_path, monkeypatch):
    """The events of the run in format 1, and the same followed by as many later ones."""
    shutil.unpack_archive(Path(__file__).parents[1] / "faults/version_1.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    events = pd.read_csv("events.csv", dtype={"src": str, "dst": str})
    return pd.concat([events, events.assign(time=events.time + np.ptp(events.time) + 1)], ignore_index=True)


@pytest.mark.parametrize("folder", ["data", "later"])
def test_a_run_of_format_1_works_on_a_later_build(version_1, folder):
    fed, last = load_run("run"), load_graph("data").t[-1]
    graph = load_graph(build(version_1, folder))
    new = replace(graph, **{name: getattr(graph, name)[200:] for name in ("src", "dst", "t", "features")})
    fed.observe(graph.keys[new.src], graph.keys[new.dst], new.t, new.features)
    assert everything(load_run("run", dataset=folder)) == pytest.approx(everything(fed), abs=1e-5)
    pipeline.train(folder, "tuned", init_from="run", epochs=1)
    assert (
        graph.t[split_graph(graph, json.loads(Path("tuned/config.json").read_text())["split"]).test[0]] > last
    )


@pytest.mark.parametrize("folder", ["data", "later"])
def test_a_run_of_format_1_refuses_other_data(version_1, folder):
    shuffled = version_1.sample(frac=1, random_state=0).assign(time=version_1.time.to_numpy())
    for events in shuffled, version_1.assign(f0=version_1.f0 * 3):
        with pytest.raises(TgnError, match="train a new run"):
            load_run("run", dataset=build(events, folder))
