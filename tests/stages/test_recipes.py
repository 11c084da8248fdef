"""recipe.toml, and `tgn rebuild`."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.stages import stamps
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import file_digest

EVENTS = "a,b,when,w\n1,2,10,0.5\n2,3,20,1\n3,1,30,2\n1,9,40,3\n1,2,50,4\n"
COLUMNS = {"src": "a", "dst": "b", "time": "when", "feature_columns": ["w"]}


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline.stages.commands.run_describe", lambda workspace: None)  # for speed
    Path("raw").mkdir()
    Path("raw/events.csv").write_text(EVENTS)
    Path("raw/people.csv").write_text("id,age,height\n1,30,2\n2,40,1\n")
    pipeline.build(
        "table", "raw/events.csv", "data", nodes="raw/people.csv", node_columns=["age"], since=15, **COLUMNS
    )


def edit(old, new):
    text = Path("data/recipe.toml").read_text()
    assert old in text
    Path("data/recipe.toml").write_text(text.replace(old, new))


def test_the_recipe_follows_the_stages_and_gives_the_same_files(tgn):
    pipeline.featurize(pipeline.filter_events("data", min_degree=2))
    recipe = tomllib.loads(Path("data/recipe.toml").read_text())
    assert recipe["settings"].items() >= {"min_degree": 2, "since": 15, "features": "columns"}.items()
    assert [(each["path"], each.get("option")) for each in recipe["inputs"]] == [
        ("../raw/events.csv", None),
        ("../raw/people.csv", "nodes"),
    ]
    assert tgn("rebuild", "data/recipe.toml", "-o", "again").endswith("The result is identical.\n")
    assert len(recipe["results"]) == 4
    for name in recipe["results"]:
        assert file_digest(Path("again", name)) == file_digest(Path("data", name))


def test_moved_and_renamed_inputs_are_found_by_their_digests(tgn):
    shutil.move("data/recipe.toml", "sent.toml")
    shutil.move("raw", "moved")
    assert "Cannot find the recipe's input events.csv" in tgn(
        "rebuild", "sent.toml", "-o", "again", fails=True
    )
    shutil.move("moved/events.csv", "moved/renamed.csv")
    Path("moved/events.csv").write_text(EVENTS.replace("0.5", "0.6"))
    result = json.loads(tgn("rebuild", "sent.toml", "-o", "again", "--inputs", "moved", "--json"))
    assert (result["identical"], result["changes"]) == (True, [])


def test_a_changed_input_is_named_with_what_it_changed():
    Path("raw/events.csv").write_text(EVENTS.replace(",4\n", ",5\n"))
    rebuilt = pipeline.rebuild("data", "again")
    assert not rebuilt.identical and rebuilt.different == ["features.parquet"]
    assert rebuilt.changes == ["data/../raw/events.csv is not the recipe's file"]


def test_dataframes_and_companions_are_replayed():
    frame = pd.read_csv("raw/events.csv")
    pipeline.build("table", frame, "framed", **COLUMNS)
    assert pipeline.rebuild("framed", "again", inputs=frame).identical
    Path("raw/ml_toy.csv").write_text(",u,i,ts,label,idx\n0,1,2,0,0,1\n1,2,1,5,0,2\n")
    np.save("raw/ml_toy.npy", np.ones((3, 2)))
    pipeline.build("table", "raw/ml_toy.csv", "toy")
    assert pipeline.rebuild("toy", "toy again").identical


def test_a_digest_tells_values_apart_however_they_are_written(monkeypatch):
    def digest(columns, **options):
        pq.write_table(pa.table(columns), "file.parquet", **options)
        return stamps.content_digest(Path("file.parquet"))

    columns = {
        "n": [1, None, 3],
        "s": ["ab", None, "c"],
        "l": [[1.0], [], [2.0, 3.0]],
        "b": [True, False, None],
    }
    changes = {
        "n": [1, 3, None],
        "s": ["a", None, "bc"],
        "l": [[], [1.0], [2.0, 3.0]],
        "b": [True, True, None],
    }
    whole = digest(columns)
    assert len({whole, *(digest(columns | {name: values}) for name, values in changes.items())}) == 5
    monkeypatch.setattr(stamps, "ROWS", 1)
    assert digest(columns, compression="zstd", row_group_size=2, use_dictionary=False) == whole


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("min_degree = 1", "workers = 3", "unknown setting 'workers'"),
        ("min_degree = 1", 'min_degree = "two"', "must be a whole number"),
        ("recipe_version = 1", "recipe_version = 2", "newer tgn-pipeline"),
        ("[results]", "[results", "is not a recipe"),
        ("[results]", "[other]", "no `results`"),
        ('option = "nodes"', 'option = "output"', "see its `inputs`"),
    ],
)
def test_a_damaged_recipe_is_refused(old, new, message):
    edit(old, new)
    with pytest.raises(TgnError, match=message):
        pipeline.rebuild("data", "again")
    assert not Path("again").exists()


def test_a_recipe_is_not_replaced_by_its_rebuild():
    with pytest.raises(TgnError, match="would replace its recipe"):
        pipeline.rebuild("data/recipe.toml", "data")


def test_a_change_to_the_reading_rules_redoes_a_stage(monkeypatch):
    assert [path.name for path in stamps.READING_RULES] == ["ids.py", "times.py"]
    Path("times.py").write_text(stamps.READING_RULES[1].read_text("utf-8") + "# mended", "utf-8")
    monkeypatch.setattr(stamps, "READING_RULES", [stamps.READING_RULES[0], Path("times.py")])
    assert stamps.rules_of.__wrapped__("ingest") != stamps.rules_of("ingest")
