"""Names and node features, from node tables and from what the sources know."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from tgn_core import load_graph
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.support.errors import TgnError

EVENTS = "src,dst,time\n1,2,10\n2,3,20\n3,1,30\n1,10,40\n"
PEOPLE = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "name": ["Ann", "Bö", None, "Di"],
        "age": [30.5, 40, None, 50],
        "team": ["red", "blue", "red", "blue"],
        "followers": [5, 6, 7, 8],
        "hobbies": ["go|chess", "chess", "go|tea", None],
    }
)
EXPECTED = {
    "1": {"node:age": 30.5, "node:team=red": 1, "node:hobbies=chess": 1, "node:hobbies=go": 1},
    "2": {"node:age": 40, "node:team=blue": 1, "node:hobbies=chess": 1},
    "3": {"node:age": 40, "node:age is missing": 1, "node:team=red": 1, "node:hobbies=go": 1},
    "10": {"node:age": 40, "node:age is missing": 1},
    "4": {"node:age": 50, "node:team=blue": 1},
}


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline.stages.commands.run_describe", lambda workspace: None)  # for speed
    Path("events.csv").write_text(EVENTS)


def build(**options):
    return pipeline.build("table", "events.csv", "data", **options)


def known(folder="data"):
    """Each node's name and its features that are not 0, by key."""
    graph, columns = load_graph(folder, idle_nodes=True), Manifest.read(Path(folder)).node_feature_names
    rows = graph.node_features.tolist() if columns else [[]] * graph.num_nodes
    features = [{name: x for name, x in zip(columns, row, strict=True) if x} for row in rows]
    names = [None] * graph.num_nodes if graph.names is None else graph.names
    return dict(zip(graph.keys, names, strict=True)), dict(zip(graph.keys, features, strict=True))


SAVED = {
    "frame": lambda path: PEOPLE,
    "indexed frame": lambda path: PEOPLE.set_index("id"),
    "csv with row numbers": lambda path: PEOPLE.to_csv(path),
    "semicolons": lambda path: PEOPLE.to_csv(path, sep=";", decimal=",", index=False),
    "title": lambda path: path.write_text("Our people\n\n" + PEOPLE.to_csv(index=False)) and None,
    "shuffled": lambda path: PEOPLE.iloc[[3, 1, 0, 2, 1], ::-1].to_csv(path, index=False),
    "float ids": lambda path: PEOPLE.astype({"id": float}).to_csv(path, index=False),
    "lists": lambda path: PEOPLE.assign(hobbies=PEOPLE.hobbies.str.split("|")).to_parquet(path),
    "json": lambda path: PEOPLE.to_json(path, orient="records", lines=True),
    "json lists": lambda path: PEOPLE.assign(hobbies=PEOPLE.hobbies.str.split("|")).to_json(
        path, orient="records"
    ),
    "workbook": lambda path: PEOPLE.to_excel(path, index=False, engine="openpyxl"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_node_table_gives_the_same_however_it_is_saved(way):
    path = Path("people.xlsx" if way == "workbook" else "people")
    frame = SAVED[way](path)
    build(nodes=path if frame is None else frame)
    names, features = known()
    assert features == EXPECTED
    assert list(names.items()) == [("1", "Ann"), ("2", "Bö"), ("3", None), ("10", None), ("4", "Di")]
    assert load_graph("data").node_features.shape == (4, 6)


def test_only_node_features_change_the_fingerprint():
    def built(**options):
        build(**options)
        return fingerprint(Manifest.read(Path("data"))), Path("data/edges.parquet").read_bytes()

    plain, featured = built(), built(nodes=PEOPLE)
    assert featured[0] != plain[0] and featured[1] == plain[1]
    assert built(nodes=PEOPLE.assign(name="renamed")) == featured
    assert built(nodes=PEOPLE.assign(age=[1, 2, 3, 4])) != featured
    assert built(nodes=PEOPLE[["id", "name"]]) == built(nodes=PEOPLE, node_features=False) == plain
    assert load_graph("data").names[0] == "Ann" and load_graph("data").node_features is None
    assert built() == plain
    assert load_graph("data").names is None and not Path("data/attributes.parquet").exists()


def test_attributes_are_skipped_redone_and_kept_by_a_filter():
    PEOPLE.to_csv("people.csv")
    build(nodes="people.csv")
    assert "attributes" in build(nodes="people.csv").skipped
    PEOPLE.assign(name=list("abcd")).to_csv("people.csv")
    assert build(nodes="people.csv").skipped == ["ingest", "filter", "featurize"]
    Path("people.csv").unlink()
    pipeline.featurize(pipeline.filter_events("data", min_degree=2))
    assert known()[0] == {"1": "a", "2": "b", "3": "c", "4": "d"}


def test_tallies_are_used_only_when_asked_for(caplog):
    people = PEOPLE[["id", "age"]].assign(
        followers_count=7, avgRating=2, region=["NA", "NA", "EU", "EU"], last_seen="2024-01-01"
    )
    build(nodes=people)
    assert known()[1]["1"] == {"node:age": 30.5, "node:region=NA": 1}
    assert "Left out followers_count, avgRating, last_seen" in caplog.text
    build(nodes=people, node_columns={"followers_count": "number", "last_seen": "date"})
    assert known()[1]["1"] == {"node:followers_count": 7, "node:last_seen": pytest.approx(2024, abs=0.01)}


def test_a_text_becomes_the_words_that_some_nodes_share():
    bios = ["The chess club, again", "the CHESS set", "the tea room", "Tea, the best"]
    build(nodes=PEOPLE[["id"]].assign(bio=bios), node_columns="bio:text")
    assert [list(known()[1][key]) for key in "1234"] == [["node:bio~chess"]] * 2 + [["node:bio~tea"]] * 2


def test_a_first_row_of_words_is_no_header():
    Path("events.csv").write_text("src,dst,time\nann,bo,1\nbo,cy,2\n")
    Path("teams.csv").write_text("ann,red\nbo,red\ncy,blue\n")
    build(nodes="teams.csv", node_columns="id,team")
    assert known()[1] == {"bo": {"node:team=red": 1}, "cy": {}, "ann": {"node:team=red": 1}}


def test_numbers_may_name_columns_and_come_as_vectors():
    Path("years.csv").write_text("id,2019,2020\n1,3,4\n2,5,unknown\n3,1,1\n10,1,1\n")
    build(nodes="years.csv")
    assert known()[1]["2"] == {"node:2019": 5, "node:2020": 1, "node:2020 is missing": 1}
    build(nodes=pd.DataFrame({"id": [1, 2, 3, 10], "v": list(np.arange(8).reshape(4, 2) / 4)}))
    assert known()[1]["2"] == {"node:v_0": 0.5, "node:v_1": 0.75}


def test_a_comma_in_a_title_does_not_part_movielens_columns():
    Path("movies.dat").write_text("1::Toy (1995)::Animation|Comedy\n2::Fée, The (1995)::Comedy\n", "latin-1")
    build(nodes="movies.dat")
    assert [each["2"] for each in known()] == ["Fée, The (1995)", {"node:genres=Comedy": 1}]


def test_movielens_takes_one_command(tgn):
    Path("ml").mkdir()
    Path("ml/u.data").write_text("1\t1\t5\t881250949\n2\t1\t3\t881250959\n1\t3\t4\t881250969\n")
    Path("ml/u.user").write_text("1|24|M|poet|85711\n2|53|F|poet|T8H1N\n3|23|M|none|32067\n")
    films = ["Café, The (1995)|01-Jan-1995", "Idle (1996)|01-Jan-1996", "unknown|"]
    lines = [f"{i}|{film}||http://x/{i}|0|{i % 2}{'|0' * 17}\n" for i, film in enumerate(films, 1)]
    Path("ml/u.item").write_text("".join(lines), "latin-1")
    tgn(
        "build",
        "table",
        "ml",
        "--source-nodes",
        "ml/u.user",
        "--destination-nodes",
        "ml/u.item",
        "-o",
        "data",
    )
    graph, columns = load_graph("data", idle_nodes=True), Manifest.read(Path("data")).node_feature_names
    assert graph.keys.tolist() == ["1", "2", "1", "3", "3", "2"]
    assert graph.is_destination.tolist() == [False, False, True, True, False, True]
    assert graph.names.tolist() == [None, None, "Café, The (1995)", "unknown", None, "Idle (1996)"]
    features = dict(zip(columns, graph.node_features.T.round().tolist(), strict=True))
    assert features["source:age"] == [24, 53, 0, 0, 23, 0]
    assert features["source:gender=M"] == [1, 0, 0, 0, 1, 0]
    assert features["destination:Action"] == [0, 0, 1, 1, 0, 0]
    assert features["destination:released"] == [0, 0, 1995, 1995, 0, 1996]
    assert features["destination:released is missing"] == [0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"id,age\n1,5\n1,6\n", {}, "different rows for the node '1'"),
        (b"id,age\n77,1\n78,2\n", {}, "has none of the ids"),
        (b"id,age\n1,5\n2,old\n", {"node_columns": "age:number"}, "line 3: 'old' is not a number"),
        (b"id,age\n1,5\n2,1e99\n", {}, "line 3: '1e99' is not a number"),
        (b"id,age\n1,5\n2,6,7\n3,4\n", {}, "line 3: 3 columns, not 2"),
        (b"id,age\n1,5\n", {"node_columns": "height"}, "no column 'height'"),
        (b"id,age\n1,5\n", {"node_columns": "age:int"}, "choose from id, name"),
        (b"id,name\n1,B\xf6\n", {}, "--node-encoding latin-1"),
        (b"id,name\n1,B\xf6\n", {"node_encoding": "klingon"}, "cannot read"),
        (b"id,born\n1,01/02/1990\n", {}, "day or its month first. Write 'born' of people.csv"),
        (b"id,age\n1,5\n", {"bipartite": True}, "--source-nodes or --destination-nodes"),
    ],
)
def test_a_bad_table_names_the_cause_and_loses_nothing(content, options, message):
    build(nodes=PEOPLE)
    Path("people.csv").write_bytes(content)
    with pytest.raises(TgnError, match=message):
        build(nodes="people.csv", **options)
    assert known()[1] == EXPECTED


def test_another_encoding_can_be_named():
    Path("people.csv").write_bytes(b"id,name\n1,B\xf6\n")
    build(nodes="people.csv", node_encoding="latin-1")
    assert known()[0]["1"] == "Bö"


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def test_tweets_give_handles_and_no_follower_counts():
    users = [
        {"id_str": str(i), "screen_name": name, "followers_count": i}
        for i, name in enumerate(["Ann", "bo"], 1)
    ]
    tweet = {"id_str": "9", "text": "hi", "created_at": "Wed Oct 10 20:19:24 +0000 2018", "user": users[0]}
    file = write_lines("tweets.json", [tweet | {"entities": {"user_mentions": users[1:]}}])
    pipeline.build("twitter", file, "data", features="none", min_degree=1)
    assert known() == ({"1": "@Ann", "2": "@bo"}, {"1": {}, "2": {}})


@pytest.mark.parametrize(("area", "listed"), [("country", ", ".join), ("all", list)])
def test_yelp_gives_names_and_categories_and_no_stars(area, listed):
    kinds = {"a": ["Bars", "Pizza"], "b": ["Pizza"], "c": ["Bars"], "unreviewed": ["Bars"]}
    businesses = [
        {
            "business_id": key,
            "name": key.upper(),
            "city": key,
            "state": "AZ",
            "stars": 5,
            "categories": listed(each),
        }
        for key, each in kinds.items()
    ]
    reviews = [{"user_id": "u", "business_id": key, "date": "2021-01-01", "stars": 1} for key in "abc"]
    files = write_lines("business.json", businesses), write_lines("review.json", reviews)
    pipeline.build("yelp", files, "data", features="none", min_degree=1, area=area)
    names, features = known()
    assert names == {"u": None, "a": "A", "b": "B", "c": "C"}
    assert features == {"u": {}} | {
        key: {f"destination:categories={kind}": 1 for kind in kinds[key]} for key in "abc"
    }


def test_a_contacts_class_joins_the_node_table():
    Path("contacts.txt").write_text("20\t1\t2\tPC\tMP\n40\t3\t1\tMP\tPC\n60\t4\t1\tPC\tPC\n")
    pipeline.build("contacts", "contacts.txt", "data", nodes=pd.DataFrame({"id": [1, 2], "sex": "F"}))
    graph = load_graph("data")
    assert Manifest.read(Path("data")).node_feature_names == ["node:group=MP", "node:group=PC", "node:sex=F"]
    np.testing.assert_array_equal(graph.node_features, [[0, 1, 1], [1, 0, 1], [1, 0, 0], [0, 1, 0]])
