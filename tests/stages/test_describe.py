"""What `describe` counts besides the size, and the page that shows it."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import pipeline
from tests.reports.test_pages import MARKUP, Page
from tgn_core import load_graph
from tgn_core.protocol.splits import period_ends

START, DAY = 1_700_000_000, 86_400


def events(size, seed=0):
    random = np.random.default_rng(seed)
    src, dst = random.zipf(1.5, (2, size)) % 30
    return pd.DataFrame({"src": src, "dst": dst, "time": START + random.integers(0, 50, size) * DAY // 10})


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0, 1, 0, None], {"distinct": 2, "missing": 10, "counts": {"0": 20, "1": 10}}),
        (["b", "a", "b", None], {"distinct": 2, "missing": 10, "counts": {"b": 20, "a": 10}}),
        (list(range(40)), {"distinct": 40, "missing": 0, "min": 0, "mean": 19.5, "max": 39}),
    ],
)
def test_labels_are_counted(labels, expected, tmp_path):
    frame = events(40).assign(label=labels * (40 // len(labels)))
    assert pipeline.build("table", frame, tmp_path / "data").stats["labels"] == expected


@pytest.mark.parametrize("size", [1, 21, 101, 333])
def test_the_periods_are_those_of_training(size, tmp_path):
    built = pipeline.build("table", events(size, size), tmp_path / "data")
    sizes = np.diff([0, *period_ends(load_graph(built)), size])
    assert [period["edges"] for period in built.stats["periods"].values()] == sizes[sizes > 0].tolist()


def test_the_page_shows_a_burst_the_busiest_by_name_and_the_features(tmp_path):
    frame = events(300).assign(label=MARKUP, f0=2.5)
    frame.loc[0, "time"] = START - 500 * DAY
    nodes = pd.DataFrame(
        {"id": range(30), "name": [f"{MARKUP}{i}" for i in range(30)], "team": ["a", "b", "b"] * 10}
    )
    built = pipeline.build("table", frame, tmp_path / "data", nodes=nodes)
    page = Page(built)
    degrees = Counter(node for pair in zip(frame.src, frame.dst, strict=True) for node in set(pair))
    top = sorted(degrees, key=lambda node: (-degrees[node], node))[:10]
    assert [(node["name"], node["degree"]) for node in built.stats["top_nodes"]] == [
        (f"{MARKUP}{i}", degrees[i]) for i in top
    ]
    assert page.after(f"{MARKUP}{top[0]}") == str(top[0]) and "script" not in dict(page.tags)
    assert any("It spans 505 days" in text and "fall within 4.9 days" in text for text in page.texts)
    assert (page.after(MARKUP), page.after("f0")) == ("300", "2.5")
    assert "b 67%, a 33%" in page.texts
