import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.features.base import Featurizer
from pipeline.stages import texts
from pipeline.stages.featurize import Featurize
from pipeline.stages.workspace import open_workspace
from pipeline.structure.power_law import fit_power_law
from pipeline.workers.parallel import Executor
from tgn_core import TgnError, load_graph

pytestmark = pytest.mark.usefixtures("tgn")  # runs each test in a scratch folder


def write_events(name="events.csv", seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        (f"n{a}", f"n{b}", t, i, "good " * words)
        for i, (a, b, t, words) in enumerate(rng.geometric([0.05, 0.08, 0.05, 0.05], (400, 4)).tolist())
    ]
    Path(name).write_text("src,dst,time,f0,text\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return rows


def plain_filter(rows, bipartite, top_destinations, top_sources, min_source_degree, min_degree, until_stable):
    for side, top in ((1, top_destinations), (0, top_sources)):
        counts = Counter(row[side] for row in rows)
        kept = sorted(counts, key=lambda key: (-counts[key], key))[: top or None]
        rows = [row for row in rows if row[side] in kept]

    def ends(row):
        return {(0, row[0]), (int(bipartite), row[1])}

    while True:
        before, counts = len(rows), Counter(row[0] for row in rows)
        rows = [row for row in rows if counts[row[0]] >= min_source_degree]
        degree = Counter(end for row in rows for end in ends(row))
        rows = [row for row in rows if all(degree[end] >= min_degree for end in ends(row))]
        if len(rows) == before or not until_stable:
            return sorted(rows, key=lambda row: row[2])


@pytest.mark.parametrize("seed", range(8))
def test_the_graph_equals_a_plain_filter(seed, monkeypatch):
    monkeypatch.setattr("pipeline.stages.stored_events.FEW_NODES", 999 * (seed % 3))
    rows = write_events(seed=seed)
    options = {
        "top_destinations": 20 * (seed % 3 > 0),
        "top_sources": 30 * (seed > 3),
        "min_source_degree": 1 + seed % 3,
        "min_degree": 4,
        "until_stable": seed % 4 > 1,
    }
    pipeline.ingest("table", "events.csv", "data", bipartite=bool(seed % 2))
    record = pipeline.filter_events("data", **options).stages["filter"]
    graph = load_graph(pipeline.featurize("data"))
    expected = [row[:4] for row in plain_filter(rows, seed % 2, **options)]
    assert (
        list(zip(graph.keys[graph.src], graph.keys[graph.dst], graph.t, graph.features[:, 0], strict=True))
        == expected
    )
    assert (record.read, record.kept) == (len(rows), len(expected))
    assert len(np.union1d(graph.src, graph.dst)) == graph.num_nodes


def test_only_changed_stages_run_and_stale_ones_are_refused():
    write_events()
    pipeline.build("table", "events.csv", "data")
    assert len(pipeline.build("table", "events.csv", "data").skipped) == 4
    assert pipeline.build("table", "events.csv", "data", features="none").skipped == ["ingest", "filter"]
    pipeline.filter_events("data", min_degree=5)
    with pytest.raises(TgnError, match="tgn featurize"):
        load_graph("data")
    assert load_graph(pipeline.featurize("data")).features.shape[1] == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda: pipeline.ingest("table", "events.csv", "data", since="5"),
        lambda: pipeline.filter_events("data", min_degree=5),
        lambda: pipeline.featurize("data", features="none"),
    ],
)
def test_a_description_never_outlives_its_graph(change):
    def description():
        return [Path("data", name).exists() for name in ("stats.json", "degrees.png", "report.html")]

    write_events()
    pipeline.build("table", "events.csv", "data")
    pipeline.featurize(pipeline.filter_events("data"))  # both are up to date
    assert all(description())
    change()
    assert not any(description())


def test_a_dataset_may_be_moved_and_copied():
    write_events()
    pipeline.filter_events(pipeline.ingest("table", "events.csv", "data"))
    shutil.copytree("data", "far/away", ignore=shutil.ignore_patterns(".*"))
    assert pipeline.filter_events("far/away").skipped == ["filter"]
    assert pipeline.build("table", "events.csv", "far/away").skipped == ["filter"]
    write_events("far/events.csv", seed=1)
    with pytest.raises(TgnError, match="built from other files"):
        pipeline.ingest("table", "far/events.csv", "data")


def test_a_damaged_manifest_gets_one_line(tgn):
    Path("data").mkdir()
    Path("data/manifest.json").write_text('{"format_version": 1, "stages": {"filter": {}}}')
    assert "is damaged" in tgn("describe", "data", fails=True)


def test_a_loaded_graph_is_writable():
    Path("events.csv").write_text("src,dst,t,label,f0\na,b,1,0,2\n")
    pipeline.filter_events(pipeline.ingest("table", "events.csv", "data"))
    graph = load_graph(pipeline.featurize("data"))
    assert all(getattr(graph, name).flags.writeable for name in ("src", "dst", "t", "label", "features"))


def test_features_load_in_bounded_memory_from_one_row_group():
    matrix = np.random.default_rng(0).random((100_000, 128), np.float32)
    lists = pa.FixedSizeListArray.from_arrays(matrix.ravel(), 128)
    pq.write_table(pa.table({"features": lists}), "wide.parquet", use_dictionary=False, compression="none")
    script = (
        "import pyarrow, pathlib, tgn_core.data.features as features;"
        "total = features.load_features(pathlib.Path('wide.parquet'), '', (100_000, 128)).sum(dtype=float);"
        "print(total, pyarrow.default_memory_pool().max_memory())"
    )
    total, peak = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert total == pytest.approx(matrix.sum(dtype=float))
    assert peak < 0.7 * matrix.nbytes


def test_memory_does_not_grow_with_the_cores_by_default(monkeypatch):
    monkeypatch.setattr("pipeline.workers.parallel.cores", lambda: 64)
    assert (Executor().processes(99), Executor(workers=16).processes(99)) == (2, 16)


def test_too_many_features_are_refused_before_any_work(tgn, monkeypatch):
    monkeypatch.setattr("pipeline.stages.featurize.MAX_FEATURES", 1)
    Path("wide.csv").write_text("src,dst,time,f0,f1,text\na,b,1,2,3,good\n")
    assert "gives 2 features an edge, and the limit is 1" in tgn("build", "table", "wide.csv", fails=True)
    assert "the limit is 1" in tgn("build", "table", "wide.csv", "--features", "empath", fails=True)
    assert not Path("processed").exists()
    tgn("build", "table", "wide.csv", "--features", "none")
    assert "the limit is 1" in tgn("featurize", "processed/wide", "--features", "columns", fails=True)


def test_a_failed_replacement_loses_nothing(tgn):
    write_events(), write_events("other.csv", seed=1)
    tgn("build", "table", "events.csv", "-o", "data")
    before = {path: path.read_bytes() for path in Path("data").rglob("*.*")}
    replace = ("build", "table", "other.csv", "-o", "data")
    assert "--overwrite" in tgn(*replace, fails=True)
    assert "--min-degree 999 leaves no edges" in tgn(*replace, "--overwrite", "--min-degree", 999, fails=True)
    assert "The data runs from 1 to" in tgn(*replace, "--overwrite", "--since", 9999, fails=True)
    assert "does not apply" in tgn(*replace, "--overwrite", "--lexicon", "words.dic", fails=True)
    assert {path: path.read_bytes() for path in Path("data").rglob("*.*")} == before


def test_a_commit_that_was_cut_off_is_finished(monkeypatch):
    write_events()
    pipeline.build("table", "events.csv", "data")
    replace = Path.replace

    def fail_on_nodes(path, target):
        if target == Path("data/nodes.parquet"):
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", fail_on_nodes)
        pipeline.build("table", "events.csv", "data", min_degree=5)
    assert len(pipeline.build("table", "events.csv", "data", min_degree=5).skipped) == 4


def test_a_costly_featurizer_resumes_and_encodes_each_text_once():
    seen = []

    @dataclass(frozen=True)
    class Length(Featurizer):
        chunk_size, costly = 10, True

        def feature_names(self):
            return ["length"]

        def identity(self):
            return {}

        def encode(self, texts):
            if len(seen) == 20 and interrupt:
                raise KeyboardInterrupt
            seen.extend(texts)
            return np.array([[len(text)] for text in texts], np.float32)

    def run():
        with open_workspace(Path("data")) as workspace:
            Featurize("length", Length(), {}, Executor()).run(workspace)

    rows = sorted(write_events(), key=lambda row: row[2])
    pipeline.filter_events(pipeline.ingest("table", "events.csv", "data"))
    interrupt = True
    with pytest.raises(KeyboardInterrupt):
        run()
    interrupt = False
    run()
    assert load_graph("data").features[:, 0].tolist() == [len(row[4]) for row in rows]
    pipeline.filter_events("data", min_degree=5)
    run()
    assert seen == sorted({row[4] for row in rows}, key=len, reverse=True)


def test_workers_do_not_change_the_features(monkeypatch):
    monkeypatch.setattr(texts, "CHARACTERS_PER_WORKER", 1)
    monkeypatch.setattr(pipeline.features.FEATURIZERS["sentiment"], "chunk_size", 10)
    write_events()
    one, two = (
        pipeline.build("table", "events.csv", f"data{n}", features="sentiment", workers=n) for n in (1, 2)
    )
    assert load_graph(one).features.any()
    assert np.array_equal(load_graph(one).features, load_graph(two).features)


def test_statistics_equal_a_recount(tgn):
    rows = write_events()
    pipeline.build("table", "events.csv", "data", undirected=True, synthetic=True)
    stats = json.loads(tgn("describe", "data", "--json"))
    assert stats["distinct_pairs"] == len({frozenset(row[:2]) for row in rows})
    assert stats["nodes"] == len({key for row in rows for key in row[:2]})
    assert "synthetic" in tgn("describe", "data")
    assert pq.read_metadata("data/features.parquet").num_rows == len(rows)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", ["zipf", "lognormal"])
def test_the_fit_agrees_with_the_powerlaw_package(shape):
    powerlaw = pytest.importorskip("powerlaw")
    rng = np.random.default_rng(0)
    degrees = rng.zipf(2.2, 3000) if shape == "zipf" else np.ceil(rng.lognormal(1, 1, 3000)).astype(int)
    ours = fit_power_law(degrees)
    settings = {"discrete": True, "estimate_discrete": False, "parameter_ranges": {"alpha": [1, 20]}}
    theirs = powerlaw.Fit(degrees, xmin=ours.x_min, verbose=0, **settings)
    ratio, _ = theirs.distribution_compare("power_law", "lognormal", normalized_ratio=True)
    assert ours.alpha == pytest.approx(theirs.power_law.alpha, abs=1e-3)
    assert ours.ks_distance == pytest.approx(theirs.power_law.D, abs=2e-3)
    assert ours.lognormal_ratio == pytest.approx(ratio, abs=0.1)


@pytest.mark.parametrize(
    ("source", "file", "edges", "nodes"),
    [
        ("wikipedia", "jodie/wikipedia.csv.gz", 157_474, 9_227),
        ("table", "tables/CollegeMsg.txt.gz", 59_835, 1_899),
        ("table", "tables/ml_enron.csv.gz", 125_235, 184),
        ("table", "tables/soc-sign-bitcoinalpha.csv.gz", 24_186, 3_783),
        ("contacts", "contacts/highschool_2012.csv.gz", 45_047, 180),
        ("contacts", "contacts/SFHH_tij.dat.gz", 70_261, 403),
        ("contacts", "contacts/workplace_InVS_tij.dat.zip", 9_827, 92),
    ],
)
def test_real_files_give_their_published_counts(real_data, source, file, edges, nodes):
    graph = load_graph(pipeline.filter_events(pipeline.ingest(source, real_data / file)), features=False)
    assert (graph.num_events, graph.num_nodes) == (edges, nodes)
    assert np.ptp(graph.t) > 86_400
