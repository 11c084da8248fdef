"""Each node's likeliest next partners at one time."""

from typing import NamedTuple

import numpy as np

from tgn_core.data.graph import Floats, Ids, Mask
from tgn_core.data.history import partners_of
from tgn_core.engine.replay import Replay
from tgn_core.support.progress import progress

PAIRS_AT_ONCE = 2**20
TILE = 256  # destinations that neighbouring sources share, so that each is worked out only once


class Question(NamedTuple):
    at: float
    top: int
    new_only: bool
    side: str  # that of the nodes asked about


class Ranking(NamedTuple):
    row: Ids  # the node's place among those asked about
    rank: Ids
    partner: Ids
    logit: Floats


NO_RANKING = Ranking(*np.empty((3, 0), np.int64), np.empty(0, np.float32))  # type: ignore[call-arg]


def rank_partners(replay: Replay, nodes: Ids, candidates: Ids, question: Question) -> Ranking:
    found, size = [NO_RANKING], max(1, PAIRS_AT_ONCE // max(1, len(candidates)))
    for start in progress("Predicting", range(0, len(nodes), size), delay=1):
        block = nodes[start : start + size]
        logits = _score_all(replay, block, candidates, question)
        logits[_ruled_out(replay, block, candidates, question)] = -np.inf
        best = np.argsort(-logits, axis=1, kind="stable")[:, : question.top]
        row, rank = np.nonzero(np.take_along_axis(logits, best, axis=1) > -np.inf)
        found.append(
            Ranking(start + row, rank + 1, candidates[best[row, rank]], logits[row, best[row, rank]])
        )
    return Ranking(*map(np.concatenate, zip(*found, strict=True)))


def _score_all(replay: Replay, nodes: Ids, candidates: Ids, question: Question) -> Floats:
    """[nodes, candidates] logits."""
    sources, destinations = (nodes, candidates) if question.side == "source" else (candidates, nodes)
    logits = np.empty((len(sources), len(destinations)), np.float32)
    row, column = np.indices(logits.shape).reshape(2, -1)
    by_tile = np.argsort(column // TILE, kind="stable")
    row, column = row[by_tile], column[by_tile]
    logits[row, column] = replay.score(sources[row], destinations[column], np.full(len(row), question.at))
    return logits if question.side == "source" else logits.T


def _ruled_out(replay: Replay, nodes: Ids, candidates: Ids, question: Question) -> Mask:
    """[nodes, candidates]: known partners if so asked, and the node itself unless self-loops occur."""
    history = replay.builder.history
    before = int(history.events_before(question.at))
    excluded = (nodes[:, None] == candidates) & (question.new_only or history.first_self_loop >= before)
    for row, node in enumerate(nodes if question.new_only else []):
        excluded[row] |= np.isin(candidates, partners_of(history, node, before))
    return excluded
