"""What each training event is scored against."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Floats, Graph, Ids, Mask
from tgn_core.data.history import History, Ints, bisect, occurs, pair_key, repeats
from tgn_core.data.kernels import node_slots
from tgn_core.protocol.negatives import (
    NONE,
    RANDOM_TRIES,
    destinations,
    first_meetings,
    historical_negatives,
)
from tgn_core.support.errors import TgnError

RECENT_EVENTS, POPULAR_EVENTS = 150, 20_000
SOURCE_SHARE = 0.15  # of the draws from those events, if a source can be a destination: most are easy to tell
OWN_EVENTS = 100  # of the source, in which its latest partners are looked for
REPEAT_SAMPLE = 20_000
SURE, TAKEN = 1, 2  # marks on a node: it is among the latest partners; it is among the negatives
HISTORICAL_EVERY = 4  # such a pair has a source of its own, which makes it cost as much as ten others


class Mixture(NamedTuple):
    """How many negatives of each kind an event gets. All but the first are *hard*."""

    random: int
    latest: int  # the source's latest distinct partners
    known: int  # drawn from all its partners
    recent: int  # drawn from the ends of the graph's `RECENT_EVENTS`
    popular: int  # and of its `POPULAR_EVENTS`


class Candidates(NamedTuple):
    """[events, candidates]: the true pair, its random negatives, its hard ones, then any historical one."""

    src: Ids
    dst: Ids
    mask: Mask  # false for a negative that was not found or is a repeat, and for an event with no random one
    log_chance: Floats  # log of the chance that this destination is among the event's negatives


class CandidateSampler:
    """Draws for the first `num_events` of a history, and knows nothing of later ones."""

    def __init__(self, graph: Graph, history: History, num_events: int, config: TrainConfig) -> None:
        self.history, self.has_historical = history, bool(config.historical_weight)
        self.source_share = 0.0 if graph.bipartite else SOURCE_SHARE if graph.directed else 0.5
        self.self_loops = history.first_self_loop < num_events
        self.received = np.append(0, history.by_node.incoming).cumsum(dtype=np.int32)  # before each entry
        self.pool, self.pairs = destinations(graph, history.row[:num_events]), first_meetings(history)
        sample = np.arange(0, num_events, -(-num_events // REPEAT_SAMPLE))
        self.mixture = Mixture(1, 0, 0, 0, 0)
        if not self.draw(sample, np.random.default_rng(0)).mask.any():
            raise TgnError(
                "There is nothing to predict: no training event could have had another destination (that "
                f"period has {len(self.pool):,}). Build a graph with more destinations."
            )
        if config.negative_pool == "candidates" and not graph.bipartite:
            self.pool = np.union1d(self.pool, history.src[:num_events])
        # Where pairs never repeat, one known partner is enough to learn that from.
        hard = config.hard_negatives
        own = min(hard, max(2, round(hard * 0.6 * repeats(history, sample).mean())))
        others = hard - own
        self.mixture = Mixture(config.negatives, own - own // 2, own // 2, others - others // 2, others // 2)

    def draw(self, events: Ids, rng: Generator) -> Candidates:
        history = self.history
        before, slots = history.events_before(history.t[events]), node_slots(len(history.by_node.starts))
        rules = self.pool, self.mixture, self.source_share, self.self_loops
        dst, log_chance = _draw(history, self.received, events, before, *rules, slots, rng)
        src = history.src[events, None].repeat(dst.shape[1], axis=1)
        if self.has_historical:
            old_src, old_dst = historical_negatives(history, events, self.pairs, rng)
            old_dst[(np.arange(len(events)) + rng.integers(HISTORICAL_EVERY)) % HISTORICAL_EVERY > 0] = NONE
            src, dst = np.column_stack([src, old_src]), np.column_stack([dst, old_dst])
            log_chance = np.pad(log_chance, ((0, 0), (0, 1)))
        return Candidates(src, dst, (dst != NONE) & (dst[:, 1:2] != NONE), log_chance)


@njit(cache=True, nogil=True, error_model="numpy")
def _draw(
    history: History,
    received: Ints,
    events: Ids,
    before: Ids,
    pool: Ids,
    mixture: Mixture,
    source_share: float,
    self_loops: bool,
    slots: Ints,
    rng: Generator,
) -> tuple[Ids, Floats]:
    starts, ends, listed, partner, _, _, _ = history.by_node
    met_starts, met_ends, met_event, met_partner, _, _, _ = history.partners
    sources, targets, tie_end, keys = history.src, history.dst, history.tie_end, history.pair_keys
    random, latest, known, recent, popular = mixture
    width = 1 + random + latest + known + recent + popular
    dst, log_chance = np.full((len(events), width), NONE), np.zeros((len(events), width), np.float32)
    newest = np.empty(latest, np.int64)
    # The chance of a node's end of an event. Without directions, no entry is marked as received.
    sent_chance, received_chance = source_share or 1.0, 1 - source_share

    for i, event in enumerate(events):
        src, now, until = sources[event], before[i], tie_end[event]
        low, high, first_met = starts[src], ends[src], met_starts[src]
        met = bisect(met_event, first_met, met_ends[src], now) - first_met
        spans = min(now, RECENT_EVENTS), min(now, POPULAR_EVENTS)

        end, count = bisect(listed, low, high, now), 0
        for entry in range(end - 1, max(low, end - OWN_EVENTS) - 1, -1):
            if count == latest:
                break
            if slots[partner[entry]] == 0:
                newest[count], slots[partner[entry]] = partner[entry], SURE
                count += 1

        # An event needs one random negative. If chance finds none, the whole pool is searched.
        dst[i, 0], place = targets[event], 0
        for attempt in range(RANDOM_TRIES + len(pool)):
            place = int(rng.random() * len(pool)) if attempt < RANDOM_TRIES else (place + 1) % len(pool)
            if (self_loops or pool[place] != src) and not occurs(keys, low, high, pool[place], now, until):
                dst[i, 1] = pool[place]
                slots[pool[place]] |= TAKEN
                break
        for column in range(2, width):
            k = column - 1 - random
            if k < 0:
                node = pool[int(rng.random() * len(pool))]
            elif k < latest:
                node = newest[k] if k < count else NONE
            elif k < latest + known:
                node = met_partner[first_met + int(rng.random() * met)] if met else NONE
            else:
                pick = now - 1 - int(rng.random() * spans[int(k >= latest + known + recent)])
                node = NONE if now == 0 else sources[pick] if rng.random() < source_share else targets[pick]
            is_free = node != NONE and not slots[node] & TAKEN and (self_loops or node != src)
            if is_free and not occurs(keys, low, high, node, now, until):
                dst[i, column] = node
                slots[node] |= TAKEN

        for column in range(width if width > 2 else 0):
            node = dst[i, column]
            if node == NONE or slots[node] & SURE:
                continue
            rate = random / len(pool)
            if known and met:
                for incoming in (False, True):
                    entry = bisect(keys, low, high, pair_key(node, incoming, 0))
                    if entry < high and keys[entry] < pair_key(node, incoming, now):
                        rate += known / met
                        break
            if now and recent:
                first = starts[node]
                end = bisect(listed, first, ends[node], now)
                for draws, span in (popular, spans[1]), (recent, spans[0]):
                    first = bisect(listed, first, end, now - span)
                    taken = received[end] - received[first]
                    rate += draws * (received_chance * taken + sent_chance * (end - first - taken)) / span
            log_chance[i, column] = np.log(np.float32(1 - np.exp(-rate)))
        for column in range(1, width):
            slots[max(dst[i, column], 0)] = 0
        for k in range(count):
            slots[newest[k]] = 0
    return dst, log_chance
