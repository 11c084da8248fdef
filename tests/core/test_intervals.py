import numpy as np
import pytest
import scipy.stats

from tgn_core.protocol import intervals
from tgn_core.protocol.intervals import BLOCKS, Estimate, estimate

TRIALS = 400


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 1_000)


def reciprocal_ranks(rng, events, spell=1):
    """Easy and hard spells of events, whose MRR is 0.5 * (1 + 1/2 + 1/3) / 3 + 0.5 * H(20) / 20."""
    worst = rng.choice([3, 20], events // spell + 2).repeat(spell)[rng.integers(spell) :][:events]
    return 1 / rng.integers(1, worst + 1)


TRUE_MRR = np.mean([np.mean(1 / np.arange(1, worst + 1)) for worst in (3, 20)])


def covers(found, truth):
    return found.low <= truth <= found.high


@pytest.mark.parametrize(("events", "spell"), [(100, 1), (3_000, 1), (3_000, 25)])
def test_intervals_cover_the_true_mrr(events, spell, quick):
    rng = np.random.default_rng(events + spell)
    hits = [covers(estimate(reciprocal_ranks(rng, events, spell)), TRUE_MRR) for _ in range(TRIALS)]
    assert 0.91 <= np.mean(hits) <= 0.98


def test_drawing_single_events_would_not_cover_spells(quick):
    rng = np.random.default_rng(0)
    shuffled = (rng.permutation(reciprocal_ranks(rng, 3_000, 25)) for _ in range(TRIALS))
    assert np.mean([covers(estimate(values), TRUE_MRR) for values in shuffled]) < 0.7


def test_few_chunks_still_cover(quick):
    rng = np.random.default_rng(0)
    assert np.mean([covers(estimate(rng.normal(0.8, 0.02, 8)), 0.8) for _ in range(TRIALS)]) >= 0.92


def test_paired_differences_agree_with_scipy():
    rng = np.random.default_rng(0)
    theirs = reciprocal_ranks(rng, BLOCKS * 50, 25)
    ours = np.where(rng.random(len(theirs)) < 0.1, np.sqrt(theirs), theirs)
    blocks = [values.reshape(BLOCKS, -1).mean(axis=1) for values in (ours, theirs)]
    peer = scipy.stats.bootstrap(
        blocks, lambda a, b, axis: (a - b).mean(axis), paired=True, method="percentile", random_state=rng
    ).confidence_interval
    found, width = estimate(ours, theirs), peer.high - peer.low
    assert found.mean == pytest.approx(ours.mean() - theirs.mean()) and found.low > 0
    assert (found.low, found.high) == pytest.approx(peer, abs=0.06 * width)
    assert found.high - found.low > width  # widened for having few blocks
    assert estimate(ours).low < estimate(theirs).high  # unpaired, the gain would not show


def test_lucky_seeds_are_seldom_taken_for_a_better_model(quick):
    rng = np.random.default_rng(0)

    def equal_models():
        return [rng.normal(0, 0.01, (3, 1)) + rng.normal(0, 0.2, (3, 1_500)) for _ in range(2)]

    trials = [equal_models() for _ in range(TRIALS)]
    assert np.mean([not covers(estimate(a, b), 0) for a, b in trials]) < 0.1
    assert np.mean([not covers(estimate(a.mean(axis=0), b.mean(axis=0)), 0) for a, b in trials]) > 0.2


def test_an_interval_stays_within_what_is_possible():
    assert estimate([[1.0] * 8, [1.0] * 8, [1.0] * 7 + [0.9]]).high == 1


def test_too_few_values_get_no_interval():
    assert estimate([]) == estimate([[], []], []) == Estimate()
    assert estimate([1, 0, 1, 0]) == Estimate(0.5)
    assert estimate(np.ones(50), np.ones(50)) == (0, 0, 0)
