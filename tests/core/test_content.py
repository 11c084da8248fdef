"""Edge features and node attributes: against plain sums, and on graphs where only they hold the answer."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from tests.core.test_pair_history import DST, SRC, each_shape, setup, written
from tests.graphs import habitual_graph, make_graph, small_config
from tgn_core.engine.trainer import Trainer
from tgn_core.inputs import attributes, content


def cosine(a, b):
    return a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1)


def random_codes(rows):
    return np.random.default_rng(0).integers(-127, 128, (rows, content.COMPONENTS), dtype=np.int8)


def test_the_projection_is_scikit_learns_pca_of_the_training_rows():
    rng = np.random.default_rng(0)
    features = np.float32(rng.standard_normal((600, 3)) @ rng.standard_normal((3, 9)) * np.arange(1, 10) + 5)
    codes = content.project(features, content.fit_projection(features, np.arange(400)))
    standard = StandardScaler().fit(features[:400]).transform(features)
    expected = PCA(3).fit(standard[:400]).transform(standard)
    expected *= content.STEPS_TO_A_DEVIATION / expected[:400, 0].std()
    np.testing.assert_allclose(np.abs(codes[:, :3]), np.abs(expected).clip(max=127), atol=0.6)
    assert not codes[:, 3:].any()


@each_shape
def test_content_equals_plain_cosines(shape):
    (history, _, before, _), codes = setup(shape), random_codes(400)

    def profiles(node):
        ends = [
            (e, side)
            for e in range(before[0])
            for side in (0, 1)
            if (history.src, history.dst)[side][e] == node
        ]
        ends = [(codes[e].astype(float), side and history.directed) for e, side in ends[-content.LATEST :]]
        sums = [sum((row for row, side in ends if side == received), np.zeros(64)) for received in (0, 1)]
        return [*sums, ends[-1][0]]

    known = [profiles(node) for node in range(12)]
    expected = [[cosine(x, y) for x in known[a] for y in known[b]] for a, b in zip(SRC, DST, strict=True)]
    found = written(content.write_content, content.PAIR_WIDTH, history, codes, SRC, DST, before)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_likeness_equals_plain_cosines():
    (history, _, before, past), codes = setup({}), random_codes(13)
    own = codes.astype(float)
    mean = [
        sum(own[other] for _, other, _ in past.met[n]) / (len(past.met[n]) + attributes.PRIOR)
        for n in range(12)
    ]
    expected = [
        [
            *(
                value
                for x, y in ((a, b), (b, a))
                for value in (mean[x] @ own[y] / 32**2, cosine(mean[x], own[y]))
            ),
            cosine(own[a], own[b]),
        ]
        for a, b in zip(SRC, DST, strict=True)
    ]
    found = written(
        attributes.write_likeness, attributes.PAIR_WIDTH, history.partners, codes, SRC, DST, before
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


def validation_mrr(graph, **settings):
    trainer = Trainer(graph, small_config(batch_size=50, learning_rate=0.01, **settings))
    for epoch in 1, 2:
        trainer.train_epoch(epoch)
    return trainer.validate()["val_mrr"]


@pytest.mark.parametrize("carrier", ["features", "node_features"])
def test_topics_that_only_the_content_tells_are_found(carrier):
    rng, step = np.random.default_rng(0), np.arange(3_000)
    topic, centres = rng.integers(10, size=3_000), rng.standard_normal((10, 100))
    user, item = ((step // 20 + rng.integers(15, size=3_000)) * 10 + topic for _ in range(2))
    graph = make_graph(user, 1_700 + item, step, 3_400, sources=1_700)
    topics = topic if carrier == "features" else np.arange(3_400) % 10
    told = replace(graph, **{carrier: np.float32(centres[topics] + rng.standard_normal((len(topics), 100)))})
    assert validation_mrr(told) > 1.25 * validation_mrr(graph)


@pytest.mark.parametrize("width", [21, 768])
def test_useless_features_cost_nothing(width):
    assert validation_mrr(habitual_graph(width=width)) > validation_mrr(habitual_graph()) - 0.01
