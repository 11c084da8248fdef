from dataclasses import replace

import numpy as np
import pytest

import pipeline
from tests.datasets import write_dataset
from tests.graphs import clustered_graph
from tests.runs.small import SMALL
from tgn_core import load_run
from tgn_core.runs import ranking, retrieval


@pytest.fixture(scope="module", params=["directed", "undirected", "bipartite"])
def model(request, tmp_path_factory):
    folder, graph = (
        tmp_path_factory.mktemp("clustered"),
        clustered_graph(nodes=400, events=5_000, groups=20, kind=request.param),
    )
    dataset = write_dataset(folder / "data", replace(graph, features=np.float32(np.eye(20)[graph.src % 20])))
    return load_run(pipeline.train(dataset, folder / "run", epochs=1, **SMALL | {"batch_size": 100}).folder)


@pytest.mark.parametrize(
    ("new_only", "side", "lasting"),
    [(False, "source", False), (True, "source", False), (True, "destination", False), (True, "source", True)],
)
def test_shortlists_find_the_exact_top_with_its_exact_scores(model, new_only, side, lasting, monkeypatch):
    for name in "PARTNERS", "WALKS", "TASTE", "CONTENT", "POPULAR":
        monkeypatch.setattr(retrieval, name, 15)
    options = {"top": 3, "new_only": new_only, "side": side, "lasting": lasting, "at": model.graph.t[-100]}
    scored, score = [], model.replay.score
    monkeypatch.setattr(model.replay, "score", lambda *pairs: scored.append(len(pairs[0])) or score(*pairs))
    unasked, everything = model.predict(**options), sum(scored)
    monkeypatch.setattr(ranking, "WORTH_SPARING", 0)
    found = model.predict(**options)
    assert sum(scored) < 1.45 * everything
    exact, found = ({(r["node"], r["partner"]): r["score"] for r in t.to_pylist()} for t in (unasked, found))
    assert len(found) == len(exact)
    assert len(found.keys() & exact.keys()) > 0.9 * len(exact)
    assert all(found[pair] == pytest.approx(exact[pair], abs=1e-5) for pair in found.keys() & exact.keys())
    if new_only:
        graph = model.graph
        met = set(zip(graph.keys[graph.src[:-100]], graph.keys[graph.dst[:-100]], strict=True))
        assert not [(a, b) for a, b in found if a == b or (a, b) in met or (b, a) in met]
    else:
        assert model.predict(exact=True, **options) == unasked


def test_every_pair_is_scored_where_shortlists_would_spare_none(model, monkeypatch):
    monkeypatch.setattr(ranking, "WORTH_SPARING", 0)
    monkeypatch.setattr(ranking, "Shortlister", None)
    assert model.predict() == model.predict(exact=True)  # there are fewer candidates than a shortlist holds
    monkeypatch.setattr(ranking, "shortlist_size", lambda top: top)
    few = model.graph.keys[model.graph.src[: ranking.PROBES]]
    assert model.predict(few) == model.predict(few, exact=True)
