import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.special import expit

import pipeline
from tests.graphs import replay_of
from tgn_core import Evaluator, Run, TgnError, load_run, split_graph
from tgn_core.support.progress import log


@pytest.fixture
def model(run):
    return load_run(run, device="cpu")


def cut(model, events):
    """The same weights, knowing only the first events and the nodes in them."""
    graph = model.graph
    nodes, ends = np.unique([graph.src[:events], graph.dst[:events]], return_inverse=True)
    sides = graph.is_destination[nodes] if graph.bipartite else None
    early = replace(graph, src=ends[0], dst=ends[1], t=graph.t[:events], features=graph.features[:events])
    return Run(
        replay_of(model, replace(early, keys=graph.keys[nodes], is_destination=sides)),
        model.manifest,
    )


def scores_of(table):
    return {(row["node"], row["partner"]): row["score"] for row in table.to_pylist()}


def test_predictions_equal_the_scores_of_evaluation(model, run):
    graph, split, seen = model.graph, split_graph(model.graph), []

    def recording(src, dst, t):
        logits = model.replay.score(src, dst, t)
        seen.extend(zip(graph.keys[src], graph.keys[dst], t, expit(logits), strict=True))
        return logits

    Evaluator(graph, split, split.test).classify(recording)
    fresh = load_run(run, device="cpu")
    for src, dst, t, expected in seen[::23]:
        assert scores_of(fresh.predict(src, 100, at=t))[src, dst] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("index", [20, 333])
def test_at_uses_only_what_came_before(model, index):
    at = model.graph.t[index]
    early = cut(model, int((model.graph.t < at).sum()))
    assert scores_of(model.predict(top=99, at=at)) == pytest.approx(
        scores_of(early.predict(top=99, at=at)), abs=1e-6
    )


def test_the_stored_memory_equals_a_replay_and_all_events_count_by_default(model):
    assert model.now == model.graph.t[-1] + 1
    assert scores_of(model.predict()) == pytest.approx(scores_of(cut(model, None).predict()), abs=1e-6)


@pytest.mark.parametrize("side", ["source", "destination"])
def test_the_top_partners_are_the_best_scored_pairs(model, side):
    keys = model.graph.keys
    scores = model.score(*([["007"] * len(keys), keys][:: 1 if side == "source" else -1]))
    table = model.predict("007", 5, side=side).to_pydict()
    assert table["partner"] == keys[np.argsort(-scores)[:5]].tolist()
    assert table["score"] == pytest.approx(np.sort(scores)[::-1][:5], abs=1e-6)
    assert table["rank"] == [1, 2, 3, 4, 5]


def test_new_only_leaves_out_known_partners(model):
    graph, node = model.graph, model.graph.keys.tolist().index("007")
    known = set(graph.keys[[*graph.dst[graph.src == node], *graph.src[graph.dst == node]]])
    assert set(model.predict("007", 99, new_only=True)["partner"].to_pylist()) == set(graph.keys) - known - {
        "007"
    }


@pytest.mark.parametrize("which", ["run", "bipartite_run"])
def test_feeding_events_and_new_nodes_equals_having_had_them(which, request):
    whole = load_run(request.getfixturevalue(which), device="cpu")
    graph, fed = whole.graph, cut(whole, 10)
    assert fed.graph.num_nodes < graph.num_nodes
    tie = np.flatnonzero(np.diff(graph.t) == 0)[-1] + 1
    for part in np.split(np.arange(10, graph.num_events), [22, 90, tie - 10]):
        fed.observe(
            graph.keys[graph.src[part]], graph.keys[graph.dst[part]], graph.t[part], graph.features[part]
        )
        fed.predict(graph.keys[graph.src[0]])
    assert scores_of(fed.predict(top=99)) == pytest.approx(scores_of(whole.predict(top=99)), abs=1e-5)


def test_bad_events_are_refused_and_change_nothing(model):
    before = model.predict()
    for t, features, message in (
        (0, [[1, 2]], "last known"),
        (model.now, None, "2 finite"),
        (np.nan, [[1, 2]], "time"),
    ):
        with pytest.raises(TgnError, match=message):
            model.observe("newcomer", "007", t, features)
    assert model.predict() == before
    with pytest.raises(TgnError, match="no node with the id 'newcomer'"):
        model.predict("newcomer")


def test_in_a_bipartite_graph_an_id_names_a_source(bipartite_run):
    model = load_run(bipartite_run)
    model.observe("user", "page", model.now)
    assert "page" in model.predict("007", 99)["partner"].to_pylist()
    assert "user" in model.predict("007", 99, side="destination")["partner"].to_pylist()
    assert "user" not in model.predict("007", 99)["partner"].to_pylist()
    with pytest.raises(TgnError, match="there is a destination"):
        model.predict("page")


def test_the_command_prints_and_writes_the_same_rows(tgn, run, model, tmp_path):
    expected = model.predict(["007", "012"], 3).to_pylist()
    (tmp_path / "ids.txt").write_text("\ufeff007\r\n\r\n012\r\n")
    options = ["predict", run, "--top", 3, "--device", "cpu"]
    assert json.loads(tgn(*options, "--node", "007", "--node", "012", "--json")) == expected
    assert tgn(*options, "--nodes", "ids.txt").splitlines()[2].split()[:3] == [
        "007",
        "1",
        expected[0]["partner"],
    ]
    tgn(*options, "--nodes", "ids.txt", "-o", "top.parquet")
    assert pq.read_table(tmp_path / "top.parquet").to_pylist() == expected
    assert "--overwrite" in tgn(*options, "-o", "top.parquet", fails=True)
    assert "no node with the id '7'" in tgn(*options, "--node", "7", fails=True)
    assert len(json.loads(tgn(*options, "--json"))) == 3 * 40


def test_at_takes_a_date(run):
    assert pipeline.predict(run, "007", at="2023-11-14 23:00") == pipeline.predict(
        run, "007", at=1_700_002_800
    )
    with pytest.raises(TgnError, match="Nothing had happened"):
        pipeline.predict(run, "007", at="1999-01-01")


@pytest.mark.parametrize(
    "content",
    [
        "src,dst\n007,012\n003,007\n",
        "007\t012\r\n003\t007\r\n",
        "My pairs\n\nTarget;Source;note\n012;007;a\n;;\n007;003;\n",
        '{"src": "007", "dst": "012"}\n{"src": "003", "dst": "007"}\n',
    ],
)
def test_a_file_of_pairs_is_scored_in_its_order(run, model, tmp_path, content):
    (tmp_path / "pairs").write_text(content)
    table = pipeline.predict(run, pairs=tmp_path / "pairs", device="cpu").to_pydict()
    assert (table["src"], table["dst"]) == (["007", "003"], ["012", "007"])
    assert table["score"] == model.score(["007", "003"], ["012", "007"]).tolist()


def test_pairs_with_times_are_scored_at_those_times(run, model, tmp_path):
    (tmp_path / "pairs").write_text("src,dst,time\n007,012,2023-11-14 23:00\n007,012,2023-11-14 22:30\n")
    expected = [model.score("007", "012", at=t)[0] for t in (1_700_002_800, 1_700_001_000)]
    assert pipeline.predict(run, pairs=tmp_path / "pairs")["score"].to_pylist() == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ann,bob\nbob,ann\n", "src and dst"),
        ("007,012,5\n003,007,9\n", "src and dst"),
        ("src,dst\n007,012\n003\n", "line 3"),
    ],
)
def test_an_unclear_file_of_pairs_is_refused(tgn, run, tmp_path, content, message):
    (tmp_path / "pairs.csv").write_text(content)
    assert message in tgn("predict", run, "--pairs", "pairs.csv", fails=True)


def test_embeddings_come_with_their_ids(tgn, bipartite_run, tmp_path):
    tgn("embed", bipartite_run, "-o", "nodes.parquet")
    table = pq.read_table(tmp_path / "nodes.parquet")
    nodes = pq.read_table(bipartite_run.parent / "dataset/nodes.parquet")
    assert table.drop_columns("embedding").to_pylist() == nodes.to_pylist()
    one = load_run(bipartite_run).embed("007", side="destination").to_pylist()[0]
    assert table["embedding"][one["id"]].as_py() == pytest.approx(one["embedding"], abs=1e-5)
    assert len({tuple(vector) for vector in table["embedding"].to_pylist()}) == len(table)


@pytest.fixture(scope="module")
def milliseconds(tmp_path_factory):
    """A run whose input, `edges.csv` beside it, has an event at each of the first 200 seconds."""
    folder = tmp_path_factory.mktemp("milliseconds")
    rows = "".join(f"{i % 7},{i % 5},{1_000 * i}\n" for i in range(200))
    (folder / "edges.csv").write_text(f"src,dst,time\n{rows}")
    dataset = pipeline.build("table", folder / "edges.csv", folder / "dataset", time_unit="ms")
    return pipeline.train(dataset, folder / "run", epochs=1).folder


def test_the_times_of_pairs_are_in_the_unit_of_the_input(milliseconds):
    scored = pipeline.predict(milliseconds, pairs=milliseconds.with_name("edges.csv"))
    assert scored["t"].to_pylist() == list(range(200))


def test_the_inputs_own_milliseconds_are_not_taken_for_seconds(milliseconds, monkeypatch):
    path, run, warnings = milliseconds.with_name("edges.csv"), load_run(milliseconds), []
    monkeypatch.setattr(log, "warning", warnings.append)
    raw, expected = pd.read_csv(path), pipeline.predict(milliseconds, pairs=path)["score"].to_numpy()
    with pytest.raises(TgnError, match="in the input's ms, give 1;"):
        run.score(raw.src, raw.dst, at=raw.time)
    with pytest.raises(TgnError, match="in the input's ms, give 150;"):
        pipeline.predict(milliseconds, at="150000")
    for at in run.graph.t, raw.time / 1_000, pd.to_timedelta(raw.time, "ms"):
        assert run.score(raw.src, raw.dst, at=at) == pytest.approx(expected)
    for at in run.now, 350, 1e9, pd.Timedelta(seconds=150_000):
        assert len(run.predict("1", 3, at=at)) == 3
    assert not warnings
    run.predict("1", at=150_500)  # no event's time, so it may be meant
    assert len(warnings) == 1 and "give 150.5;" in warnings[0]
