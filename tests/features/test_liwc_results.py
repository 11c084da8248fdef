import re
from pathlib import Path

import pandas as pd
import pytest

import tgn_core
from pipeline.features.liwc_results import LiwcResults
from tgn_core.support.errors import TgnError


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_the_manuals_round_trip(tgn, dialect):
    texts = ['A "fine",\nday', "so so", "", "so so", "no"]
    pd.DataFrame({"src": 1, "dst": 2, "time": range(5), "text": texts}).to_csv("posts.csv", index=False)
    tgn("build", "table", "posts.csv", "-o", "processed/reddit")
    manual = (Path(__file__).parents[2] / "docs/features.md").read_text()
    exec(re.search(r"import duckdb.*?(?=```)", manual, re.DOTALL)[0], {})

    results = pd.read_csv("texts.csv").dropna().iloc[::-1]
    words = results["text"].str.split()
    results = results.assign(text=words.str.join(" "), Segment=1, WC=words.str.len())
    results.assign(Tone=results["WC"].map({3: 99.5, 2: 20.25})).to_csv("results.csv", index=False, **dialect)
    tgn("featurize", "processed/reddit", "--features", "liwc-results", "--lexicon", "results.csv")
    features = tgn_core.load_graph("processed/reddit").features
    assert features.tolist() == [[3, 99.5], [2, 20.25], [0, 0], [2, 20.25], [1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Filename,Segment,WC\na.txt,1,2\n", "needs the columns `text` and `WC`"),
        ("Text,Segment,WC\nbye,1,1\n", "no row for the text 'hello'"),
        ("Text,Segment,WC\nhello,1,1\nhello,2,1\n", "several segments"),
        ("Text,Segment,WC\nhello,1,one\n", "line 2: the feature 'WC'"),
    ],
)
def test_a_table_that_does_not_fit_is_explained(tmp_path, content, message):
    (path := tmp_path / "results.csv").write_text(content)
    with pytest.raises(TgnError, match=message):
        LiwcResults(path).encode(["hello"])
