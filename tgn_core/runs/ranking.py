"""Each node's likeliest next partners at one time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import History, count_events, partners_of
from tgn_core.engine.replay import Replay
from tgn_core.protocol.negatives import NONE
from tgn_core.runs.retrieval import Shortlister, shortlist_size
from tgn_core.support.progress import progress

PAIRS_AT_ONCE = 2**20
WORTH_SPARING = 5_000_000  # pairs; fewer take only a few seconds
PROBES = 16  # nodes whose exact scores tell what the model finds popular now
SHORTLISTS_AT_ONCE = 1_024
# For `lasting`: the share of the latest events in which a partner's are counted, and the power of that count.
# They gave the best precision at 10 on MovieLens 100K, over the months from December to March.
RECENT_SHARE, RECENT_POWER = 0.1, 4
TILE = 256  # destinations that neighbouring sources share, so that each is worked out only once


class Question(NamedTuple):
    at: float
    top: int
    new_only: bool
    side: str  # that of the nodes asked about
    exact: bool = False
    lasting: bool = False


class Ranking(NamedTuple):
    row: Ids  # the node's place among those asked about
    rank: Ids
    partner: Ids
    logit: Floats


NO_RANKING = Ranking(*np.empty((3, 0), np.int64), np.empty(0, np.float32))  # type: ignore[call-arg]


def rank_partners(replay: Replay, nodes: Ids, candidates: Ids, question: Question) -> Ranking:
    """From a shortlist for each node where that spares enough pairs, unless the question is `exact`."""
    history = replay.builder.history
    shift = _lasting_shift(history, candidates, question)
    spared = max(0, len(nodes) - PROBES) * (len(candidates) - shortlist_size(question.top))
    if question.exact or spared <= WORTH_SPARING:
        size = max(1, PAIRS_AT_ONCE // max(1, len(candidates)))
        scored = partial(_exhaustive, replay, candidates)
    else:
        size = SHORTLISTS_AT_ONCE
        scored = partial(_shortlisted, replay, _shortlister(replay, nodes, candidates, shift, question))
    found = [NO_RANKING]
    for start in progress("Predicting", range(0, len(nodes), size), delay=1):
        block = nodes[start : start + size]
        partners, logits = scored(block, question)
        logits += shift[partners]
        if question.new_only or history.first_self_loop >= history.events_before(question.at):
            logits[partners == block[:, None]] = -np.inf
        best = np.argsort(-logits, axis=1, kind="stable")[:, : question.top]
        row, rank = np.nonzero(np.take_along_axis(logits, best, axis=1) > -np.inf)
        found.append(
            Ranking(start + row, rank + 1, partners[row, best[row, rank]], logits[row, best[row, rank]])
        )
    return Ranking(*map(np.concatenate, zip(*found, strict=True)))


def _lasting_shift(history: History, candidates: Ids, question: Question) -> Floats:
    """[nodes], at most 0, to add to each partner's logit.

    A model leans on what a node did last, and over weeks that counts for less than what is in demand.
    """
    shift, before = np.zeros(len(history.by_node.starts), np.float32), history.events_before(question.at)
    if question.lasting:
        total, earlier = (
            count_events(history.by_node, candidates, np.full(len(candidates), events))
            for events in (before, before - int(RECENT_SHARE * before))
        )
        recent = 1 + total - earlier
        shift[candidates] = RECENT_POWER * np.log(recent / recent.max(initial=1))
    return shift


def _exhaustive(replay: Replay, candidates: Ids, nodes: Ids, question: Question) -> tuple[Ids, Floats]:
    """[nodes, candidates] partners and their logits, which are -inf for those that are ruled out."""
    history, logits = replay.builder.history, _score_all(replay, nodes, candidates, question)
    for row, node in enumerate(nodes if question.new_only else []):
        known = partners_of(history, node, int(history.events_before(question.at)))
        logits[row, np.isin(candidates, known)] = -np.inf
    return np.broadcast_to(candidates, logits.shape), logits


def _shortlisted(
    replay: Replay, shortlister: Shortlister, nodes: Ids, question: Question
) -> tuple[Ids, Floats]:
    partners = shortlister.pick(nodes, question.new_only)
    present, logits = partners != NONE, np.full(partners.shape, -np.inf, np.float32)
    ends = nodes.repeat(present.sum(axis=1)), partners[present]
    src, dst = ends if question.side == "source" else ends[::-1]
    logits[present] = replay.score(src, dst, np.full(len(src), question.at))
    return partners, logits


def _shortlister(
    replay: Replay, nodes: Ids, candidates: Ids, shift: Floats, question: Question
) -> Shortlister:
    """Popular is what ranks high for several of a few nodes, from the least active to the most."""
    history = replay.builder.history
    before = int(history.events_before(question.at))
    by_activity = nodes[
        np.argsort(count_events(history.by_node, nodes, np.full(len(nodes), before)), kind="stable")
    ]
    probes = by_activity[np.linspace(0, len(nodes) - 1, PROBES).astype(int)]
    logits = _score_all(replay, probes, candidates, question) + shift[candidates]
    ranks = np.argsort(np.argsort(-logits, axis=1), axis=1)
    popular = candidates[np.argsort(np.sort(ranks, axis=0)[2], kind="stable")]
    return Shortlister(replay.builder, candidates, popular, before, question.top)


def _score_all(replay: Replay, nodes: Ids, candidates: Ids, question: Question) -> Floats:
    """[nodes, candidates] logits."""
    sources, destinations = (nodes, candidates) if question.side == "source" else (candidates, nodes)
    logits = np.empty((len(sources), len(destinations)), np.float32)
    row, column = np.indices(logits.shape).reshape(2, -1)
    by_tile = np.argsort(column // TILE, kind="stable")
    row, column = row[by_tile], column[by_tile]
    logits[row, column] = replay.score(sources[row], destinations[column], np.full(len(row), question.at))
    return logits if question.side == "source" else logits.T
