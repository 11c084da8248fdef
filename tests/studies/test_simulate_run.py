import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import pipeline
from pipeline.structure.network import Network
from pipeline.studies.rewiring_model import RewiringModel
from pipeline.studies.simulate import rewire
from tests.datasets import write_dataset
from tests.graphs import clustered_graph, make_graph, replay_of
from tests.runs.small import SMALL
from tgn_core import load_run
from tgn_core.inputs.builder import InputBuilder


def trained(folder, graph, **settings):
    dataset = write_dataset(folder / "data", graph)
    return pipeline.train(dataset, folder / "run", **SMALL | {"epochs": 1} | settings).folder


def save_events(folder, graph):
    """Random pairs, of which a few are linked already, and many events of two new nodes."""
    run, rng = load_run(folder), np.random.default_rng(0)
    src, dst = (graph.keys[rng.choice(end, 300)] for end in (graph.src, graph.dst))
    src[::10], dst[1::10] = "new source", "new destination"
    features = np.tile(graph.features.mean(axis=0), (300, 1))
    run.observe(src, dst, graph.t[-1] + 60 * np.arange(1, 301), features)
    run.save()


@pytest.mark.parametrize("has_saved_events", [False, True])
@pytest.mark.parametrize("kind", ["directed", "undirected", "bipartite"])
def test_each_loser_takes_the_best_new_partner_by_what_is_left(kind, has_saved_events, tmp_path):
    graph = clustered_graph(kind=kind)
    features = np.random.default_rng(0).normal(3, 1, (graph.num_events, 2)).astype(np.float32)
    folder = trained(tmp_path, graph := replace(graph, t=60 * graph.t, features=features), model="counts")
    if has_saved_events:
        save_events(folder, graph)
    run, (start, nodes) = load_run(folder), Network.of(graph)
    assert nodes.tolist() == list(range(start.size))
    linked = {*map(frozenset, zip(graph.src, graph.dst, strict=True))}
    ends = map(frozenset, zip(run.graph.src, run.graph.dst, strict=True))
    gone = np.array([len(pair) == 2 and pair not in linked for pair in ends])
    for before, after in pairwise(rewire(start, RewiringModel(run, start), 6, 1, 100, seed=0)):
        seen = run.graph
        source, partner, codes = seen.src[-1], seen.dst[-1], start.codes(seen.src, seen.dst)
        assert len(after.links) == len(set(after.links)) == len(start.links) and codes[-1] in after.links
        (removed,) = set(before.links) - set(after.links) or {codes[-1]}
        last = np.flatnonzero((codes[:-1] == removed) & ~gone)[-1]
        assert source == seen.src[last] or (kind == "undirected" and source == seen.dst[last])

        gone = np.append(gone | (codes[:-1] == removed), False)
        rows = np.flatnonzero(~gone[:-1])
        left = replace(seen, **{name: getattr(seen, name)[rows] for name in ("src", "dst", "t", "features")})
        free = np.setdiff1d(left.dst if kind == "bipartite" else [left.src, left.dst], source)
        free = free[~np.isin(start.codes(source, free), codes[rows])]
        scores = replay_of(run, left).score(np.full(len(free), source), free, np.full(len(free), seen.t[-1]))
        assert scores[free == partner] == pytest.approx([scores.max()], abs=1e-5)
    assert np.diff(run.graph.t[-7:]) == pytest.approx([60] * 6)
    assert np.allclose(run.graph.features[-6:], features.mean(axis=0), atol=1e-4)


def test_memory_takes_in_each_recommendation_and_nothing_twice(tmp_path, monkeypatch):
    run = load_run(trained(tmp_path, graph := clustered_graph(), batch_size=20))
    start, updates, messages = Network.of(graph)[0], [], InputBuilder.messages

    def recorded(builder, points):
        updates.append(points.tolist())
        return messages(builder, points)

    monkeypatch.setattr(InputBuilder, "messages", recorded)
    list(rewire(start, RewiringModel(run, start), 4, 20, 100, seed=0))
    assert updates == [[700, 720], [720, 740], [740, 760]]


def test_the_command_draws_the_model_beside_the_others(tgn, tmp_path):
    run = trained(tmp_path, clustered_graph(events=400), epochs=3)
    files = {path: path.read_bytes() for path in run.iterdir()}
    options = "--recommender", "random", "--steps", 8, "--seeds", 2, "--json"
    result = json.loads(tgn("simulate", "--run", run, "-o", "out", *options))
    model, control = result["recommenders"].values()
    assert list(result["recommenders"]) == ["model", "random"] and result["modularity"] == model["modularity"]
    assert model["modularity"][-1] > control["modularity"][-1] + 0.1
    assert "named model is the run" in (tmp_path / "out/report.html").read_text()
    assert files == {path: path.read_bytes() for path in run.iterdir()}
    assert json.loads(tgn("simulate", "data", *options))["recommenders"] == {"random": control}
    again = pipeline.simulate("data", run=run, recommender=[], steps=8, seeds=2)
    assert again.metrics["recommenders"] == {"model": model}

    other = write_dataset(tmp_path / "other", clustered_graph(seed=1, nodes=8, events=30))
    assert "other" in tgn("simulate", other, "--run", run, fails=True)
    assert "Give a DATASET" in tgn("simulate", fails=True)


def test_a_run_with_saved_events_rewires_its_dataset_and_keeps_its_file(tmp_path):
    run = trained(tmp_path, graph := clustered_graph(kind="bipartite", events=400))
    save_events(run, graph)
    saved = (run / "observed.parquet").read_bytes()
    study = pipeline.simulate(run=run, output=tmp_path / "out", recommender=[], steps=4, edges=20, seeds=2)
    before, after = study.before, study.after["model"]
    assert before.links.tolist() == Network.of(graph)[0].links.tolist() != after.links.tolist()
    assert after.degree[: before.sources].tolist() == before.degree[: before.sources].tolist()
    assert (run / "observed.parquet").read_bytes() == saved


def test_a_full_network_with_self_loops_and_ties(tmp_path):
    src, dst = np.tile([[0, 1, 2, 3, 3, 3, 4], [1, 2, 0, 0, 1, 2, 4]], 10)
    run = trained(tmp_path, make_graph(src, dst, np.arange(70) // 10, 5), model="counts")
    study = pipeline.simulate(run=run, output=tmp_path / "out", recommender=[], steps=8, edges=5, seeds=1)
    assert study.after["model"].links.tolist() == study.before.links.tolist()
