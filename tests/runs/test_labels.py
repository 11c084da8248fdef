import json
import warnings
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import metrics as sk
from sklearn.utils.parallel import delayed

import pipeline
from pipeline.modelling import label_learners
from pipeline.modelling.classification import Periods, predict_labels
from pipeline.modelling.label_history import PRIOR_WEIGHT, WINDOWS, LabelHistory
from pipeline.modelling.label_learners import Learner, draw_sample
from pipeline.modelling.label_scores import score_labels
from pipeline.modelling.labels import Labels
from pipeline.reports.labels import label_verdict
from tests.datasets import write_dataset
from tests.graphs import random_graph, replay_of
from tests.runs.small import SMALL
from tgn_core import TgnError, load_run

QUICK = SMALL | {"batch_size": 200}


@pytest.fixture(autouse=True)
def fewer_trees(monkeypatch):
    monkeypatch.setitem(label_learners.BOOSTING, "max_iter", 40)
    monkeypatch.setitem(label_learners.BOOSTING, "learning_rate", 0.15)


def trained(folder, graph, label, **settings):
    dataset = write_dataset(folder / "data", replace(graph, label=label))
    return pipeline.train(dataset, folder / "run", epochs=1, **QUICK | settings).folder


def of_last_event(graph, values):
    """For each event, the value of its source's previous one."""
    last, found = {}, []
    for source, value in zip(graph.src, values, strict=True):
        found.append(last.get(source, 0))
        last[source] = value
    return np.array(found, float)


def test_two_classes_that_follow_a_pause(tgn, tmp_path):
    graph = random_graph(events=2_000, sources=10, times=10**6)
    label = (graph.t - of_last_event(graph, graph.t) > 12_000).astype(float)
    result = json.loads(tgn("classify", run := trained(tmp_path, graph, label), "--json"))
    assert result["interval"][0] < result["auc"] and result["auc"] > 0.95 and result["baseline"]["auc"] < 0.7
    assert result["gain"]["interval"][0] > 0 and result["validation"]["auc"] > 0.95
    rows = pq.read_table(run / "labels.parquet").to_pandas()
    assert rows.src.tolist() == graph.keys[graph.src].tolist() and rows.label.tolist() == label.tolist()
    test = rows[rows.period == "test"]
    assert len(test) == result["labelled"]["test"] == 300 and result["classes"]["1"] == test.label.sum()
    assert result["auc"] == pytest.approx(sk.roc_auc_score(test.label, test.p_1))
    assert result["ap"] == pytest.approx(sk.average_precision_score(test.label, test.p_1))
    assert result["log_loss"] == pytest.approx(sk.log_loss(test.label, test.p_1))
    assert "The model is better than the counts" in tgn("classify", run)

    refitted = pipeline.train(tmp_path / "data", "refitted", epochs=1, refit=True, **QUICK).folder
    assert pipeline.classify(refitted).metrics["auc"] == result["auc"]
    pipeline.train(tmp_path / "data", run, epochs=1, overwrite=True, model="counts")
    assert not (run / "labels.parquet").exists()


def test_several_classes_with_gaps_and_a_latecomer(tgn, tmp_path):
    graph = random_graph(events=1_500, directed=False)
    label = np.array(["tea", "=coffee", "milk"], object)[graph.src % 3]
    label[::7], label[3::50], label[-2] = None, "", "juice"
    result, table, path = pipeline.classify(trained(tmp_path, graph, label, model="counts"), "out.json")
    rows = table.to_pandas()
    assert len(json.loads(path.read_text())) == 1_500 and rows.prediction.notna().all()
    test = rows[(rows.period == "test") & rows.label.notna()]
    chances = test[[f"p_{name}" for name in result["classes"]]]
    assert list(result["classes"]) == ["=coffee", "juice", "milk", "tea"]
    assert result["accuracy"] == pytest.approx(1 - 1 / len(test))
    expected = sk.roc_auc_score(test.label, chances, multi_class="ovr", average="weighted")
    assert result["auc"] == pytest.approx(expected)
    assert "exists" in tgn("classify", tmp_path / "run", "-o", "out.json", fails=True)


def test_a_number_that_follows_earlier_features_and_the_item(tgn, tmp_path):
    graph = random_graph(events=2_000, sources=10, width=1, times=10**6)
    label = of_last_event(graph, graph.features[:, 0]) + graph.dst % 3
    result, table, _ = pipeline.classify(run := trained(tmp_path, graph, label))
    assert result["rmse"] < 0.5 * result["baseline"]["rmse"] and result["gain"]["interval"][0] > 0
    test = table.to_pandas().query("period == 'test'")
    assert result["rmse"] == pytest.approx(sk.root_mean_squared_error(test.label, test.prediction))
    assert result["mae"] == pytest.approx(sk.mean_absolute_error(test.label, test.prediction))
    assert "Leave out --kind classes" in tgn("classify", run, "--kind", "classes", fails=True)


def test_a_label_in_the_events_own_features_is_not_found(tmp_path):
    graph = random_graph(events=2_000, width=2, times=100)
    label = (graph.features[:, 0] > 3).astype(float)
    assert pipeline.classify(trained(tmp_path, graph, label)).metrics["auc"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("values", "kind"), [(2, None), (4, "classes"), (4, "number")])
def test_nothing_from_an_events_time_on_changes_its_prediction(run, values, kind):
    graph, other = (random_graph(seed, events=700, times=70, width=2) for seed in (0, 1))
    label, other_label = np.random.default_rng(0).integers(values, size=(2, 700)).astype(float)
    first, second = graph.t.searchsorted([45, 58])
    periods, opened = Periods(slice(0, first), slice(first, second), slice(second, 700)), load_run(run)

    def predictions(time):
        at, after = graph.t >= time, graph.t > time
        changed = replace(
            graph,
            src=np.where(after, other.src, graph.src),
            dst=np.where(after, other.dst, graph.dst),
            features=np.where(at[:, None], other.features, graph.features),
        )
        labels = Labels.of(np.where(at, other_label, label), kind)
        return np.array(predict_labels(replay_of(opened, changed), labels, periods))

    original = predictions(np.inf)
    for time in 45, 64:
        found, until = predictions(time), graph.t <= time
        np.testing.assert_allclose(found[:, until], original[:, until], atol=1e-5)
        assert np.abs(found - original).max() > 0.01


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("kind", ["classes", "number"])
def test_means_of_earlier_labels_match_brute_force(kind, directed):
    graph = random_graph(events=400, nodes=6, times=60, directed=directed)
    label = np.random.default_rng(0).choice([1, 2, 5, np.nan], 400)
    labels = Labels.of(label, kind)
    rows = label[:, None] == [1, 2, 5] if kind == "classes" else label[:, None]
    train = labels.known(slice(0, 200))
    means = LabelHistory(graph, labels, train).means(np.arange(400))
    for event, (u, v, t) in enumerate(zip(graph.src, graph.dst, graph.t, strict=True)):
        pair = (graph.src == u) & (graph.dst == v) | (graph.src == v) & (graph.dst == u) & (not directed)
        for series, shares_key in enumerate([graph.src == u, graph.dst == v, pair, True]):
            earlier = rows[shares_key & (graph.t < t) & ~np.isnan(label)] - rows[train].mean(axis=0)
            expected = [earlier[-n:].sum(axis=0) / (min(n, len(earlier)) + PRIOR_WEIGHT) for n in WINDOWS]
            assert np.allclose(means[event, series], expected, atol=1e-6)


def test_thinning_a_large_class_keeps_probabilities_true():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(100_000, 1)).astype(np.float32)
    labels = Labels.of((rng.random(100_000) < 0.001 * np.exp(columns[:, 0])).astype(float))
    sample = draw_sample(labels, np.arange(100_000))
    assert len(sample.events) < 25_000 and labels.value[sample.events].sum() == labels.value.sum()
    chances = Learner(labels, sample, columns[sample.events], plain=False).predict(columns)
    assert chances[:, 1].sum() == pytest.approx(labels.value.sum(), rel=0.15)


def test_intervals_cover_the_true_auc_and_rmse():
    rng, events, covered = np.random.default_rng(0), np.arange(600), []
    for _ in range(60):
        label, noise = (rng.random(600) < 0.1).astype(float), rng.normal(size=600)
        chance = 1 / (1 + np.exp(-label - noise))
        chances = np.column_stack([1 - chance, chance])
        auc = score_labels(Labels.of(label), events, chances, chances)["interval"]
        rmse = score_labels(Labels.of(label, "number"), events, label + 2 * noise, label)["interval"]
        covered.append([auc[0] < 0.7602 < auc[1] < auc[0] + 0.2, rmse[0] < 2 < rmse[1] < rmse[0] + 0.4])
    assert np.mean(covered, axis=0).min() >= 0.88


@pytest.mark.parametrize(("events", "auc"), [([], None), ([0, 1], None), ([0, 1, 2, 3, 4, 5], 0.5)])
def test_too_few_test_labels_give_no_interval(events, auc):
    chances = np.full((6, 2), 0.5)
    scores = score_labels(Labels.of(np.array([0.0, 0, 0, 0, 0, 1])), np.array(events, int), chances, chances)
    assert (scores["auc"], scores["interval"]) == (pytest.approx(auc), None)
    assert "too few labels" in label_verdict(scores)


@pytest.mark.parametrize(
    ("label", "kind", "message"),
    [
        (np.zeros(3), None, "Every label is 0"),
        (np.full(3, np.nan), None, "Every label is empty"),
        (np.full(3, None), None, "Every label is empty"),
        (np.array(["a", "b"], object), "number", "are words"),
        (np.arange(200.0), "classes", "200 classes"),
        (np.arange(2.0), "stars", "--kind must be"),
    ],
)
def test_labels_that_cannot_be_learned_are_explained(label, kind, message):
    with pytest.raises(TgnError, match=message):
        Labels.of(label, kind)


def test_a_run_without_labels_to_learn_from(tgn, run, tmp_path):
    assert "has no labels" in tgn("classify", run, fails=True)
    late = trained(tmp_path, random_graph(), (np.arange(300) > 280).astype(float))
    assert "training period" in tgn("classify", late, fails=True) and not (late / "labels.parquet").exists()


def test_a_race_among_the_threads_of_scikit_learn_leaves_no_trace(monkeypatch):
    def fit_as_after_the_race(*_):
        warnings.resetwarnings()
        delayed(int)()[0]()  # a task without filters warns
        warnings.warn("worth hearing", stacklevel=1)

    monkeypatch.setattr(label_learners.HistGradientBoostingRegressor, "fit", fit_as_after_the_race)
    labels = Labels.of(np.arange(50.0))
    with warnings.catch_warnings(record=True, action="always") as caught:
        filters = list(warnings.filters)
        Learner(labels, draw_sample(labels, np.arange(50)), np.eye(50, dtype=np.float32), plain=False)
        assert warnings.filters == filters
    assert [str(each.message) for each in caught] == ["worth hearing"]
