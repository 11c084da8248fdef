"""The item-to-item weights against dense matrices that are built pair by pair."""

from collections import defaultdict

import numpy as np
import pytest

from tests.core.test_content import validation_mrr
from tests.core.test_pair_history import DST, SRC, each_shape, setup, written
from tests.graphs import taste_graph
from tgn_core.data import taste
from tgn_core.data.history import index_history
from tgn_core.inputs import circles
from tgn_core.inputs.taste import BROAD, PAIR_WIDTH, PER_PROFILE, PER_RELATION, write_taste

EVENTS = 900


@pytest.fixture(scope="module")
def fitted():
    graph = taste_graph(users=150, items=40, genres=2)  # fewer items than the rank, so nothing is cut off
    history, lists = index_history(graph), defaultdict(list)
    for user, item in zip(graph.src[:EVENTS], graph.dst[:EVENTS], strict=True):
        lists[user].append(item)
    return history, taste.fit_factors(history, graph.is_destination, EVENTS), lists


@pytest.mark.parametrize("relation", taste.RELATIONS)
def test_the_weights_are_the_svd_of_plain_counts(fitted, relation):
    (_, factors, lists), counts = fitted, np.zeros((190, 190))
    for items in (items for items in lists.values() if len(items) > 1):
        for i, a in enumerate(items):
            for k, b in enumerate(items):
                counts[a, b] += {
                    "together": len(items) ** -0.5,
                    "follows": (k > i) * taste.FOLLOWS_DECAY ** (k - i - 1),
                    "near": (k != i) * taste.NEAR_DECAY ** (abs(k - i) - 1),
                }[relation]
    degree = np.bincount(np.concatenate(list(lists.values())))[150:]
    weight = (degree + 0.1 * degree.mean()) ** -0.5
    left, values, right = np.linalg.svd(weight[:, None] * counts[150:, 150:] * weight)
    values = values**taste.SPECTRUM
    expected = 40 * (left * values / np.linalg.norm(values)) @ right
    rows, k = factors.item[150:], taste.RELATIONS.index(relation)
    found = factors.pointing[rows, k] @ factors.pointed_at[rows, k].T
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


def test_the_columns_are_weighted_means_over_the_latest_partners(fitted):
    history, factors, lists = fitted
    user = max(lists, key=lambda user: len(lists[user]))
    dst, out = np.arange(150, 190), np.empty((40, PAIR_WIDTH), np.float32)
    write_taste(out, 0, history.partners, factors, np.full(40, user), dst, np.full(40, EVENTS))
    own = factors.item[lists[user][::-1]]
    for life, half_life in enumerate(taste.HALF_LIVES):
        shares = 0.5 ** (np.arange(len(own)) / half_life)
        for k in range(len(taste.RELATIONS)):
            products = (
                np.average(factors.pointing[own, k], 0, shares) * factors.pointed_at[factors.item[dst], k]
            )
            expected = np.column_stack([products[:, :BROAD].sum(1), products[:, BROAD:].sum(1)])
            np.testing.assert_allclose(
                out[:, k * PER_RELATION + life * PER_PROFILE :][:, :2], expected, atol=1e-4
            )
    usual = np.average(factors.traits[own], 0, 0.5 ** (np.arange(len(own)) / taste.HALF_LIVES[1]))
    np.testing.assert_allclose(out[:, -3:], factors.traits[factors.item[dst]] - usual, atol=1e-5)


def unit(vector):
    return vector / max(np.linalg.norm(vector), 1e-9)


def test_an_item_points_along_its_leading_factors_and_a_user_along_its_items(fitted):
    _, factors, lists = fitted
    expected = np.zeros((191, taste.DIRECTION_RANK))
    for node in range(150, 190):
        expected[node] = unit(factors.pointed_at[factors.item[node], 0, : taste.DIRECTION_RANK])
    for user, items in lists.items():
        expected[user] = unit(taste.DIRECTION_DECAY ** np.arange(len(items)) @ expected[items[::-1]])
    np.testing.assert_allclose(factors.directions, expected, atol=2e-3)


@each_shape
def test_circles_equal_plain_cosines(shape):
    history, _, before, past = setup(shape)
    directions = np.zeros((12, taste.DIRECTION_RANK), np.float32)
    directions[:10] = [unit(row) for row in np.random.default_rng(0).standard_normal(directions[:10].shape)]

    def plain(src, dst):
        theirs = directions[[partner for _, partner, _ in past.met[src][::-1]]]
        own = [directions[src]]
        own += [unit(0.5 ** (np.arange(len(theirs)) / life) @ theirs) for life in circles.HALF_LIVES]
        later = np.array([(past.times > t).sum() for t, _, _ in past.met[dst]])
        theirs = [directions[partner] * (partner != src) for _, partner, _ in past.met[dst]]
        sums = np.sum(theirs, axis=0), 50 / (50 + later - later[-1]) @ theirs
        return [value for total in sums for value in (np.linalg.norm(total), *(own @ unit(total)))]

    known = directions[:11]  # the last two nodes came after the fit
    found = written(circles.write_circles, circles.PAIR_WIDTH, history.partners, known, SRC, DST, before)
    np.testing.assert_allclose(found, [plain(a, b) for a, b in zip(SRC, DST, strict=True)], atol=2e-3)


def test_fits_cost_a_fixed_multiple_of_the_last_and_keep_to_their_budget(monkeypatch):
    points = np.unique(taste.fitted_events(np.arange(0, 10**8, 997)))
    assert points.sum() < 10 * points[-1]
    monkeypatch.setattr(taste, "MAX_ITEMS", 50)
    monkeypatch.setattr(taste, "CACHE_BYTES", 1)
    graph, fits = taste_graph(), taste.Taste()
    for _, factors in fits.periods(index_history(graph), graph.is_destination, np.arange(600, 2_400, 300)):
        assert len(factors.pointing) == 51
        assert len(fits._fits) == 1


def test_taste_is_learned_where_pairs_never_repeat():
    # Walks and openings also tell who shares a taste, so the model that lacks it must lack those too.
    graph, alone = taste_graph(), {"pair_history": False, "habits": False}
    assert validation_mrr(graph, **alone) > 4 * validation_mrr(graph, taste=False, **alone)
