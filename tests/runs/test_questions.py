"""However a question is spelt, and whoever else is asking, it gets the same answer."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pipeline
from tests.runs.conftest import START
from tests.runs.small import SMALL
from tgn_core import TgnError, load_run

SECONDS = START + np.array([4_000.0, 900.0, 7_000.0])
WHEN = pd.Series(pd.to_datetime(SECONDS, unit="s"))
SRC, DST = ["007", "003", "007"], ["012", "007", "020"]
SPELLINGS = {
    "series": WHEN.astype("datetime64[us]"),
    "zoned": WHEN.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "numpy": WHEN.to_numpy().astype("datetime64[ns]"),
    "arrow": pa.array(WHEN),
    "text": WHEN.astype(str).tolist(),
    "datetime": [datetime.fromtimestamp(t, UTC) for t in SECONDS],
    "milliseconds": SECONDS.astype(np.int64) * 1_000,
}


@pytest.fixture(scope="module")
def model(run):
    return load_run(run, device="cpu")


@pytest.mark.parametrize("at", SPELLINGS.values(), ids=SPELLINGS)
def test_every_method_takes_every_spelling_of_time(model, at):
    np.testing.assert_array_equal(model.score(SRC, DST, at=at), model.score(SRC, DST, at=SECONDS))
    assert model.embed(SRC, at=at) == model.embed(SRC, at=SECONDS)
    assert model.predict(SRC, at=at) == model.predict(SRC, at=SECONDS)
    assert model.predict(at=at[0]) == model.predict(at=SECONDS[0])


def test_a_time_for_each_row_is_that_rows_own(model):
    one_by_one = [(model.predict(n, at=t), model.embed(n, at=t)) for n, t in zip(SRC, SECONDS, strict=True)]
    predictions, embeddings = map(pa.concat_tables, zip(*one_by_one, strict=True))
    assert model.predict(SRC, at=SECONDS) == predictions
    found = model.embed(SRC, at=SECONDS)["embedding"].to_pylist()
    np.testing.assert_allclose(found, embeddings["embedding"].to_pylist(), atol=1e-6)
    with pytest.raises(TgnError, match="one for each"):
        model.score(SRC, DST, at=SECONDS[:2])


def test_a_year_as_a_number_is_not_scored_as_a_moment_in_1970(model):
    for ask in lambda: model.score(SRC, DST, at=2024), lambda: model.embed(SRC, at=2024):
        with pytest.raises(TgnError, match="Nothing had happened before 1970"):
            ask()


def test_a_side_alone_selects_its_embeddings(bipartite_run):
    opened = load_run(bipartite_run)
    pages = opened.embed(side="destination")["id"].to_pylist()
    assert pages == np.flatnonzero(opened.graph.is_destination).tolist()
    assert len(opened.embed()) == opened.graph.num_nodes


def test_observe_takes_dates(run):
    opened = load_run(run, device="cpu")
    opened.observe(["007"], ["012"], pd.Series(pd.to_datetime(["2024-01-01"])), [[1, 2]])
    assert opened.graph.t[-1] == 1_704_067_200


def test_no_rows_give_no_answers(model):
    assert (len(model.score([], [])), len(model.predict([])), len(model.embed([]))) == (0, 0, 0)


@pytest.fixture(scope="module")
def looping(tmp_path_factory):
    """Numeric ids, and a self-loop in every third event."""
    step, folder = np.arange(300), tmp_path_factory.mktemp("looping")
    edges = pd.DataFrame(
        {"src": step % 19, "dst": np.where(step % 3, (step * 5 + 1) % 19, step % 19), "t": step}
    )
    edges = edges[(edges.src != 0) | (edges.dst != 0)]
    return load_run(
        pipeline.train(
            pipeline.build("table", edges, folder / "data"), folder / "run", epochs=1, **SMALL
        ).folder
    )


def test_an_id_from_pandas_is_the_node_and_a_missing_one_is_refused(looping):
    assert (
        looping.score(pd.Series([1.0, 2.0]), np.array([3, 4])).tolist()
        == looping.score(["1", "2"], ["3", "4"]).tolist()
    )
    assert looping.predict(1.0) == looping.predict("1")
    for missing in None, np.nan, pd.NA:
        with pytest.raises(TgnError, match="missing"):
            looping.observe([1, missing], [2, 3], looping.now)
    assert looping.graph.num_nodes == len(looping.index.numbers) == 19


def test_nobody_is_their_own_new_partner(looping):
    assert "0" in looping.predict("0", 99)["partner"].to_pylist()
    assert not [
        row for row in looping.predict(top=99, new_only=True).to_pylist() if row["node"] == row["partner"]
    ]


def test_threads_may_share_a_run(model):
    times = START + np.linspace(9_000, 100, 24)
    expected = [model.score(SRC, DST, at=t) for t in times]
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(lambda t: model.score(SRC, DST, at=t), times)), expected)


@pytest.mark.parametrize("place", [0.01, 0.1, 0.5, 0.99])
def test_one_changed_bit_in_the_weights_is_noticed(tgn, run, tmp_path, place):
    path = shutil.copytree(run.parent, tmp_path / "copy") / "run/model.safetensors"
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 1
    path.write_bytes(content)
    assert "damaged" in tgn("predict", path.parent, fails=True)


@pytest.mark.parametrize("content", ["{", "[]", "{}", '{"epochs": [1], "best_epoch": 1, "test": {}}', None])
def test_damaged_metrics_get_one_line_and_can_be_written_again(tgn, run, tmp_path, content):
    path = shutil.copytree(run.parent, tmp_path / "copy") / "run/metrics.json"
    whole, resume = json.loads(path.read_text()), ["train", "copy/dataset", "-o", path.parent, "--resume"]
    path.unlink()
    if content:
        path.write_text(content)
        assert "damaged" in tgn(*resume, fails=True)
    assert "metrics.json" in tgn("evaluate", path.parent, fails=True)
    path.unlink(missing_ok=True)
    tgn(*resume)
    assert json.loads(path.read_text()) == whole
