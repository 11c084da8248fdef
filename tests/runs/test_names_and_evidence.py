"""Nodes by name, the evidence for a partner, and CSV."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import pipeline
from tests.graphs import habitual_graph, random_graph, replay_of, taste_graph
from tests.runs.conftest import START
from tests.runs.small import SMALL
from tests.runs.test_predictions import cut
from tgn_core import Run, TgnError, load_run

NAMES = {"n0": "@Ann", "n1": "Café  Straße", "n2": "Twin", "n3": "twin", "n4": "n5", "n5": "1984"}
NAMES |= {"n6": '=HYPERLINK("x")', "n7": "two\nlines \x1b[2J", "idle": "Not yet"}


def trained(folder, graph, **options):
    events = pd.DataFrame(
        {"src": graph.keys[graph.src], "dst": graph.keys[graph.dst], "time": START + graph.t}
    )
    events = events.join(pd.DataFrame(graph.features).add_prefix("f"))
    dataset = pipeline.build("table", events, folder / "data", **options).dataset
    return pipeline.train(dataset, folder / "run", epochs=1, **SMALL).folder


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    nodes = pd.DataFrame({"id": list(NAMES), "name": list(NAMES.values())})
    return trained(
        tmp_path_factory.mktemp("people"), habitual_graph(events=700, nodes=40, width=2), nodes=nodes
    )


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    graph = taste_graph(users=150, items=100, genres=5)
    titles = pd.DataFrame({"id": graph.keys[150:], "title": [f"Film {i} ({i % 5})" for i in range(100)]})
    return trained(tmp_path_factory.mktemp("films"), graph, bipartite=True, destination_nodes=titles)


@pytest.fixture
def model(people):
    return load_run(people)


@pytest.mark.parametrize(
    ("text", "key"),
    [("@Ann", "n0"), ("@aNN", "n0"), ("ann", "n0"), ("CAFE\u0301 STRASSE", "n1"), ("n5", "n5"), (1984, "n5")],
)
def test_a_name_finds_its_node_and_an_id_wins(model, text, key):
    table = model.predict(text, 99)
    assert set(table["node"].to_pylist()) == {key}
    assert table.column_names == ["node", "rank", "partner", "score", "node_name", "partner_name"]
    assert table["partner_name"].to_pylist() == [NAMES.get(key) for key in table["partner"].to_pylist()]
    assert model.embed(text)["name"].to_pylist() == [NAMES[key]]


def test_an_ambiguous_or_partial_name_lists_the_choices(model):
    with pytest.raises(TgnError, match=r"2 nodes are named 'Twin': 'Twin' \(id n2\), 'twin' \(id n3\)"):
        model.predict("Twin")
    with pytest.raises(TgnError, match=r"no node with the id or name 'café'.*\(id n1\)"):
        model.predict("café")


def test_a_title_needs_no_side(films):
    assert pipeline.predict(films, "film 3 (3)") == pipeline.predict(films, "n153", side="destination")
    with pytest.raises(TgnError, match="there is a destination"):
        pipeline.predict(films, "film 3 (3)", side="source")


def test_a_listed_node_without_events_is_asked_about_but_not_suggested(model):
    assert len(model.predict("not yet", explain=True)) == 10
    assert 0 < model.score("@ann", "idle")[0] < 1
    assert model.describe_pairs("@ann", "idle", explain=True)["why"][0].as_py().endswith("has no event yet")
    assert "idle" not in model.predict("@ann", 99)["partner"].to_pylist()


def test_observe_keeps_names_in_step(people, tmp_path):
    model = load_run(folder := shutil.copytree(people.parent, tmp_path / "copy") / "run")
    model.observe(["@ann", "stranger", "1984"], ["Not yet", "n1", "ann"], model.now, np.zeros((3, 2)))
    model.save()
    for run in model, load_run(folder):
        graph = run.graph
        assert graph.keys[[graph.src[-3:], graph.dst[-3:]]].tolist() == [
            ["n0", "stranger", "1984"],
            ["idle", "n1", "ann"],
        ]
        assert graph.names.tolist() == [NAMES.get(key) for key in graph.keys]
        assert "Not yet" in run.predict("stranger", 99)["partner_name"].to_pylist()


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("side", ["source", "destination"])
def test_the_evidence_is_what_plain_counting_finds(model, directed, side):
    graph = random_graph(events=1_500, nodes=90, times=400, width=2, directed=directed)
    run, at = Run(replay_of(model, graph), model.manifest), graph.t[1_300]
    past = [
        event
        for event in zip(graph.keys[graph.src], graph.keys[graph.dst], graph.t, strict=True)
        if event[2] < at
    ]

    def times(src, dst):
        return [t for *pair, t in past if pair == [src, dst] or (not directed and pair == [dst, src])]

    def partners(node):
        return {a if b == node else b for a, b, _ in past if node in (a, b)}

    def age(times):
        return at - times[-1] if times else None

    for row in run.predict(["n1", "n2"], 40, at=at, side=side, explain=True).to_pylist():
        node, partner, found = row["node"], row["partner"], row["evidence"]
        src, dst = (node, partner) if side == "source" else (partner, node)
        reverse, shared = times(dst, src) * directed, partners(src) & partners(dst) - {src, dst}
        if src == dst:
            reverse, shared = [], set()
        active = [(i, t) for i, (*pair, t) in enumerate(past) for end in pair if end == partner]
        expected = {
            "earlier_events": len(times(src, dst)),
            "seconds_since_last": age(times(src, dst)),
            "reverse_events": len(reverse),
            "seconds_since_reverse": age(reverse),
            "shared_partner_count": len(shared),
            "partner_events": len(active),
            "partner_recent_events": sum(i >= len(past) - 1_000 for i, _ in active),
            "seconds_since_partner_active": at - active[-1][1],
        }
        assert {name: found[name] for name in expected} == expected
        assert len({each["key"] for each in found["shared_partners"]} & shared) == min(3, len(shared))
        assert {each["key"] for each in found["pointing_items"]} <= partners(src) - {dst}


def test_the_evidence_knows_nothing_later(model):
    at = model.graph.t[650]
    early = Run(cut(model, int((model.graph.t < at).sum())).replay, model.manifest)
    src, dst = np.repeat(early.graph.keys, 40), np.tile(early.graph.keys, 40)
    found, expected = (
        run.describe_pairs(src, dst, at=at, explain=True)["evidence"] for run in (model, early)
    )
    assert without_names(found) == without_names(expected)
    assert any(row["pointing_items"] for row in found.to_pylist())


def without_names(evidence):
    return json.loads(json.dumps(evidence.to_pylist()), object_hook=lambda row: row | {"name": None})


@pytest.fixture
def cinema(films):
    """Film i of 400, which is node 1,200 + i, is of genre i % 40."""
    model = load_run(films)
    return Run(replay_of(model, taste_graph(users=1_200, items=400, genres=40, each=4)), model.manifest)


def test_the_items_that_point_to_a_film_are_of_its_genre(cinema):
    keys = cinema.graph.keys[1_200:]
    cinema.observe(["new"] * 4, keys[[0, 40, 1, 41]], cinema.now)
    for genre in 0, 1:
        rows = cinema.describe_pairs(["new"] * 8, keys[80 + genre :: 40], explain=True)
        listed = [row["pointing_items"] for row in rows["evidence"].to_pylist()]
        assert {item["key"] for items in listed for item in items} == {keys[genre], keys[40 + genre]}
        assert sum("goes with" in why for why in rows["why"].to_pylist()) == sum(map(bool, listed)) >= 7


def test_few_films_go_with_those_of_a_user_who_has_seen_every_genre(cinema):
    keys = cinema.graph.keys[1_200:]
    cinema.observe(["new"] * 40, keys[:40], cinema.now + np.arange(40))
    whys = cinema.describe_pairs(["new"] * 360, keys[40:], explain=True)["why"].to_pylist()
    genres = [i % 40 for i, why in enumerate(whys) if "goes with" in why]
    assert 9 <= len(genres) <= 18 and min(genres) >= 30  # a twentieth, and of what the user saw last


def test_the_order_of_items_at_one_time_changes_no_weight(cinema):
    *seen, film = cinema.graph.keys[1_200:1_360:40]
    cinema.observe(["a"] * 3 + ["b"] * 3, seen + seen[::-1], cinema.now)
    evidence = cinema.describe_pairs(["a", "b"], [film] * 2, explain=True)["evidence"].to_pylist()
    first, second = ({item["key"]: item["weight"] for item in row["pointing_items"]} for row in evidence)
    assert first and first == pytest.approx(second)


def test_closeness_in_content_follows_the_features(model):
    model.observe(["a", "x", "y"], ["z", "like", "unlike"], model.now, [[7, 7], [7, 7], [-1, -1]])
    evidence = model.describe_pairs(["a", "a", "z"], ["like", "unlike", "like"], explain=True)["evidence"]
    assert evidence.field("content_closeness").to_pylist() == [
        pytest.approx(1),
        pytest.approx(-1, abs=0.05),
        None,
    ]


def test_every_format_has_the_names_and_the_evidence(tgn, people, model):
    expected = model.predict("@ann", 99, explain=True).to_pylist()
    command = ["predict", people, "--node", "@ann", "--top", 99, "--explain"]
    for suffix in "parquet", "json", "csv":
        tgn(*command, "-o", f"why.{suffix}")
    assert json.loads(tgn(*command, "--json")) == json.loads(Path("why.json").read_text()) == expected
    assert pq.read_table("why.parquet").to_pylist() == expected
    with Path("why.csv").open(encoding="utf-8", newline="") as file:
        for row, cells in zip(expected, csv.DictReader(file), strict=True):
            assert (cells["partner"], float(cells["score"])) == (row["partner"], row["score"])
            assert cells["partner_name"].removeprefix("'") == (row["partner_name"] or "")
            assert json.loads(cells["evidence.shared_partners"]) == row["evidence"]["shared_partners"]
            assert not any(cell.startswith(("=", "@", "+")) for cell in cells.values())
    text = tgn(*command)
    assert text.splitlines()[0].split() == ["node", "node_name", "rank", "partner", "partner_name", "score"]
    assert text.splitlines()[3] == "    " + expected[0]["why"].split("; ")[0]
    assert "two lines" in text and "\x1b" not in text


def test_pairs_and_embeddings_as_csv(tgn, people, model):
    Path("pairs.csv").write_text("src,dst\n@ann,n6\n")
    tgn("predict", people, "--pairs", "pairs.csv", "--explain", "-o", "scores.csv")
    (row,) = pd.read_csv("scores.csv").to_dict("records")
    assert (row["dst_name"], row["score"]) == ("'" + NAMES["n6"], pytest.approx(model.score("n0", "n6")[0]))
    tgn("embed", people, "-o", "nodes.CSV")
    vectors = pd.read_csv("nodes.CSV").filter(like="embedding_")
    np.testing.assert_allclose(vectors, model.embed()["embedding"].to_pylist(), atol=1e-6)
    assert tgn("predict", people, "--nodes", "-", "--explain", "-o", "none.csv", input="\n").startswith(
        "Wrote 0"
    )


@pytest.mark.parametrize("side", ["source", "destination"])
def test_a_lasting_list_weighs_the_odds_by_recent_events(films, side):
    run = load_run(films)
    graph, options = run.graph, {"at": run.graph.t[1_000], "side": side}
    own, others = (graph.keys[end] for end in (graph.src, graph.dst)[:: 1 if side == "source" else -1])
    recent = 1 + pd.Series(others[900:1_000]).value_counts().reindex(graph.keys, fill_value=0)
    found = run.predict(own[:3], 5, new_only=True, lasting=True, **options).to_pandas()
    for node in own[:3]:
        plain = run.predict(node, 999, new_only=True, **options).to_pandas().set_index("partner").score
        odds = (plain / (1 - plain) * (recent / recent.max()) ** 4).nlargest(5)
        rows = found[found.node == node]
        assert (rows.partner.tolist(), rows["rank"].tolist()) == (odds.index.tolist(), [1, 2, 3, 4, 5])
        assert rows.score.tolist() == pytest.approx((odds / (1 + odds)).tolist(), abs=1e-5)


def test_a_lasting_list_with_hardly_any_past_is_the_plain_one(model):
    at = model.graph.t[model.graph.t > model.graph.t[0]][0]
    assert model.predict(at=at, lasting=True) == model.predict(at=at)
