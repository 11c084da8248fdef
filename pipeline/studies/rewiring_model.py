"""A trained model as the simulation's recommender."""

import copy
from collections import Counter

import numpy as np

from pipeline.structure.network import Network, among
from pipeline.studies.pairs import random_pairs
from tgn_core.data.graph import Ids
from tgn_core.engine.replay import Replay
from tgn_core.inputs.messages import last_update
from tgn_core.runs.run import Run

RECENT_SHARE = 0.15  # of the events, whose pace the simulated ones keep
FEATURE_ROWS = 10_000  # evenly spaced, from which the average event is taken
SPARE = 10  # suggestions beyond those needed, as two nodes may be given each other


class RewiringModel:
    """Whoever loses a link takes the model's best suggestion for a new one, which the run then observes.

    A model's scores rank the partners of one source, so they cannot say which sources should gain links.
    """

    def __init__(self, run: Run, network: Network) -> None:
        self.run, graph, sources = run, run.graph, network.sources or network.size
        sides = {"source": slice(sources), "destination": slice(sources, None)}
        nodes = np.concatenate([run.index.find(network.keys[part], side) for side, part in sides.items()])
        self.place = np.full(graph.num_nodes, -1)  # of each of the run's nodes in the network
        self.place[nodes] = np.arange(network.size)
        self.link = network.codes(self.place[graph.src], self.place[graph.dst])  # of each event
        # Events that the run has saved may be between nodes that the network does not link, or lacks.
        self.is_remembered = network.is_link(self.link) | (graph.src == graph.dst)
        # The last time before the recent events, lest all of those share one time.
        start = max(0, graph.t.searchsorted(graph.t[int((1 - RECENT_SHARE) * graph.num_events)]) - 1)
        self.gap = (graph.t[-1] - graph.t[start]) / (graph.num_events - 1 - start)
        self.features = graph.features[:: graph.num_events // FEATURE_ROWS + 1].mean(axis=0, dtype=np.float64)

    def replace_links(self, network: Network, kept: Ids, rng: np.random.Generator) -> Ids:
        """As many new links as `network` has beyond those that are `kept`."""
        sources = self._forget(network, network.links[~among(network.links, kept)], rng)
        suggestions, chosen = self._suggest(network, sources), {}
        for source in sources.tolist():
            partners = suggestions[source]
            for partner, code in zip(partners, network.codes(source, partners).tolist(), strict=True):
                if code not in chosen:
                    chosen[code] = source, partner
                    break
        # A source may already be linked to everyone whom the model knows.
        taken = np.sort(np.append(kept, np.fromiter(chosen, np.int64)))
        rest = random_pairs(network, len(sources) - len(chosen), taken, rng)
        chosen |= dict(zip(rest.tolist(), zip(*network.ends(rest), strict=True), strict=True))
        self._observe(network, *np.transpose([*chosen.values()]))
        return np.array([*chosen])

    def _forget(self, network: Network, removed: Ids, rng: np.random.Generator) -> Ids:
        """Drop the events of these links, or the model would only put them back. Returns their sources."""
        graph, events = self.run.graph, np.flatnonzero(np.isin(self.link, removed))
        self.is_remembered[events] = False
        latest = rng.permutation(events[::-1][np.unique(self.link[events[::-1]], return_index=True)[1]])
        is_turned = (rng.random(len(latest)) < 0.5) & (not graph.directed and not network.sources)
        return self.place[np.where(is_turned, graph.dst[latest], graph.src[latest])]

    def _suggest(self, network: Network, sources: Ids) -> dict[int, Ids]:
        """Each source's likeliest new partners, from the events that are remembered."""
        wanted = Counter(sources.tolist())
        top, at = max(wanted.values()) + SPARE, self.run.graph.t[-1] + self.gap
        run = self._with_remembered_history(at)
        found = run.predict(network.keys[[*wanted]], top, at=at, new_only=True, side="source")
        nodes = self.place[run.index.find(found["node"].to_pylist(), "source")]
        partners = self.place[run.index.find(found["partner"].to_pylist(), "destination")]
        return {source: partners[(nodes == source) & (partners >= 0)] for source in wanted}

    def _with_remembered_history(self, at: float) -> Run:
        """The memory is carried over, since building it again would replay every event in each step."""
        replay, run = self.run.replay, copy.copy(self.run)
        replay.seek(at)
        builder = replay.builder.restricted(np.flatnonzero(self.is_remembered))
        everything = last_update(builder.history, builder.batch_size, builder.history.events_before(at))
        run.replay = Replay(replay.model, builder, replay.feed)
        run.replay.restore(replay.state, int(everything))
        return run

    def _observe(self, network: Network, src: Ids, dst: Ids) -> None:
        t = self.run.graph.t[-1] + self.gap * np.arange(1, len(src) + 1)
        self.run.observe(network.keys[src], network.keys[dst], t, np.tile(self.features, (len(t), 1)))
        self.link = np.append(self.link, network.codes(src, dst))
        self.is_remembered = np.append(self.is_remembered, np.ones(len(t), bool))
