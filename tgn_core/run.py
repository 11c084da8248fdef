"""A trained model, ready to answer questions by the user's own ids."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from tgn_core.data.dataset import load_graph
from tgn_core.data.graph import Graph, Ids, Mask, Times
from tgn_core.data.history import count_events, entries
from tgn_core.data.keys import OTHER_SIDE, Keys
from tgn_core.data.manifest import Manifest
from tgn_core.devices import choose_device
from tgn_core.feed import Feed
from tgn_core.model.tgn import TGN
from tgn_core.replay import Replay
from tgn_core.run_folder import MODEL, RunConfig
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress
from tgn_core.support.storage import StrPath, unchanged
from tgn_core.tensor_files import load_tensors

Names = Any  # one id, or a sequence of ids

PAIRS_AT_ONCE = 2**20
TILE = 128  # candidates that neighbouring rows share, and so embed only once


def load_run(
    run: StrPath, *, dataset: StrPath | None = None, device: str = "auto", cuda_graphs: bool = False
) -> "Run":
    """Open a finished run. `dataset` says where its dataset is, if the two have not moved together."""
    with unchanged(RunConfig.read, folder := Path(run)) as config:
        if not (folder / MODEL).is_file():
            resume = f"tgn train {config.dataset} -o {folder} --resume"
            raise TgnError(f"{folder} has not finished. Run `{resume}`.")
        stored = load_tensors(folder / MODEL)[0]
    dataset = config.dataset if dataset is None else Path(dataset)
    if not dataset.is_dir():
        raise TgnError(f"The run's dataset is not at {dataset}. Put it back there, or pass --dataset.")
    with unchanged(Manifest.read, dataset) as manifest:
        config.check_dataset(dataset, manifest)
        graph, target = load_graph(dataset), choose_device(device)
    model = TGN(config.settings, graph.features.shape[1])
    model.load_state_dict(stored["weights"])
    replay = Replay(model.to(target), graph, Feed(graph.features, target, cuda_graphs))
    replay.memory.restore(**stored["memory"])
    replay.committed = int(replay.batcher.commits[-1])
    return Run(replay, manifest)


class Run:
    """Times are seconds on the dataset's clock. Only events before `at` are used; it defaults to `now`,
    just after the last event.

    In a bipartite graph an id names a source, unless `side` is "destination".
    """

    def __init__(self, replay: Replay, manifest: Manifest) -> None:
        self.replay, self.manifest, self.keys = replay, manifest, Keys(replay.graph)
        self.now = _just_after(replay.graph.t)
        # One score now, so that the first question does not wait for compiled kernels to load.
        replay.score(self.graph.src[:1], self.graph.dst[:1], np.array([self.now]))
        self._known(self.now)

    @property
    def graph(self) -> Graph:
        return self.replay.graph

    def predict(
        self,
        nodes: Names | None = None,
        top: int = 10,
        *,
        at: float | None = None,
        new_only: bool = False,
        side: str = "source",
    ) -> pa.Table:
        """The `top` likeliest next partners of each node, or of all: `node`, `rank`, `partner`, `score`."""
        if top < 1:
            raise TgnError(f"--top must be at least 1, not {top}.")
        at = self._time(at)
        asked, known = self._select(nodes, at, side), self._known(at)
        candidates = np.flatnonzero(known & self._on_side(OTHER_SIDE[side]))
        none = np.empty(0, np.int64)
        rows = [(none, none, none, np.empty(0, np.float32))]  # gives an empty answer its types
        size = max(1, PAIRS_AT_ONCE // max(1, len(candidates)))
        for start in progress("Predicting", range(0, len(asked), size), delay=1):
            block = asked[start : start + size]
            logits = self._score_all(block, candidates, at, side)
            logits[self._ruled_out(block, candidates, at, new_only)] = -np.inf
            best = np.argsort(-logits, axis=1, kind="stable")[:, :top]
            row, rank = np.nonzero(np.take_along_axis(logits, best, axis=1) > -np.inf)
            rows.append((block[row], rank + 1, candidates[best[row, rank]], logits[row, best[row, rank]]))
        node, rank, partner, logit = map(np.concatenate, zip(*rows, strict=True))
        return pa.table(
            {"node": self._ids(node), "rank": rank, "partner": self._ids(partner), "score": _sigmoid(logit)}
        )

    def score(self, src: Names, dst: Names, *, at: ArrayLike | None = None) -> np.ndarray:
        """The score, from 0 to 1, of each pair. `at` is one time, or one for each pair."""
        sources, targets = self.keys.find(_many(src), "source"), self.keys.find(_many(dst), "destination")
        t = np.asarray(self.now if at is None else at, np.float64)
        if len(sources) != len(targets) or t.size not in (1, len(sources)) or not np.isfinite(t).all():
            raise TgnError("Give as many sources as destinations, and one finite time for all or for each.")
        return _sigmoid(self.replay.score(sources, targets, np.resize(t, len(sources))))

    def embed(self, nodes: Names | None = None, *, at: float | None = None, side: str = "source") -> pa.Table:
        """The embeddings of these nodes, or of all on both sides: `id`, `key`, `kind`, `embedding`."""
        at = self._time(at)
        asked = np.flatnonzero(self._known(at)) if nodes is None else self._select(nodes, at, side)
        vectors = self.replay.embed(asked, np.full(len(asked), at))
        embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        kind = np.where(self._on_side("source")[asked], *self.manifest.kinds)
        return pa.table({"id": asked, "key": self._ids(asked), "kind": kind, "embedding": embedding})

    def observe(self, src: Names, dst: Names, t: ArrayLike, features: ArrayLike | None = None) -> None:
        """Take in new events, which may bring new nodes. The weights and the run's folder stay as they are.

        `features` is [events, width] in the dataset's units. No event may be older than the last known one.
        """
        graph, src, dst, t = self.graph, _many(src), _many(dst), np.atleast_1d(np.asarray(t, np.float64))
        rows = (
            np.empty((len(t), 0), np.float32)
            if features is None
            else np.atleast_2d(np.asarray(features, np.float32))
        )
        if not len(src) == len(dst) == len(t):
            raise TgnError("Give one source, one destination and one time for each event.")
        if rows.shape != (len(t), graph.features.shape[1]) or not np.isfinite(rows).all():
            raise TgnError(
                f"Give {graph.features.shape[1]} finite features for each event, as the dataset has."
            )
        if not (np.isfinite(t) & (t >= graph.t[-1])).all():
            raise TgnError(
                f"New events need finite times from {graph.t[-1]} on, the time of the last known one."
            )

        order = np.argsort(t, kind="stable")
        sources, targets = self.keys.add(src, "source"), self.keys.add(dst, "destination")
        is_destination, keys = zip(*self.keys.numbers, strict=True)
        self.replay = self.replay.extended(
            replace(
                graph,
                src=np.concatenate([graph.src, sources[order]]),
                dst=np.concatenate([graph.dst, targets[order]]),
                t=np.concatenate([graph.t, t[order]]),
                features=np.concatenate([graph.features, rows[order]]),
                keys=np.array(keys, object),
                is_destination=np.array(is_destination) if graph.bipartite else None,
                label=None,
            )
        )
        self.now = _just_after(self.graph.t)

    def _time(self, at: float | None) -> float:
        if at is not None and not math.isfinite(at):
            raise TgnError(f"--at must be a finite time, not {at}.")
        return self.now if at is None else float(at)

    def _known(self, at: float) -> Mask:
        """The nodes that had appeared by then."""
        history, nodes = self.replay.history, np.arange(self.graph.num_nodes)
        if at <= history.t[0]:
            raise TgnError(f"Nothing had happened before {at}. Pass an --at later than {history.t[0]}.")
        return count_events(history.by_node, nodes, np.full_like(nodes, history.events_before(at))) > 0

    def _on_side(self, side: str) -> Mask:
        if self.graph.is_destination is None:
            return np.ones(self.graph.num_nodes, bool)
        return self.graph.is_destination == (side == "destination")

    def _select(self, nodes: Names | None, at: float, side: str) -> Ids:
        if side not in OTHER_SIDE:
            raise TgnError(f"--side must be source or destination, not {side!r}.")
        if nodes is None:
            return np.flatnonzero(self._known(at) & self._on_side(side))
        return self.keys.find(_many(nodes), side)

    def _score_all(self, nodes: Ids, candidates: Ids, at: float, side: str) -> np.ndarray:
        """[nodes, candidates] logits."""
        logits = np.empty((len(nodes), len(candidates)), np.float32)
        row, column = np.indices(logits.shape).reshape(2, -1)
        by_tile = np.argsort(column // TILE, kind="stable")
        row, column = row[by_tile], column[by_tile]
        src, dst = (nodes[row], candidates[column]) if side == "source" else (candidates[column], nodes[row])
        logits[row, column] = self.replay.score(src, dst, np.full(len(row), at))
        return logits

    def _ruled_out(self, nodes: Ids, candidates: Ids, at: float, new_only: bool) -> Mask:
        """[nodes, candidates]: known partners if so asked, and the node itself unless self-loops occur."""
        history = self.replay.history
        met, before = history.acquaintances, int(history.events_before(at))
        excluded = (nodes[:, None] == candidates) & ~(history.src[:before] == history.dst[:before]).any()
        for row, node in enumerate(nodes if new_only else []):
            excluded[row] |= np.isin(candidates, met.partner[slice(*entries(met, node, before))])
        return excluded

    def _ids(self, nodes: Ids) -> pa.Array:
        return pa.array(self.graph.keys[nodes], pa.string())


def _just_after(t: Times) -> float:
    """Later than the last time by the smallest step that the clock takes."""
    gaps = np.diff(t)
    return float(t[-1] + max(gaps[gaps > 0].min(), np.spacing(abs(t[-1]))))


def _many(names: Names) -> Sequence[object] | np.ndarray:
    return [names] if isinstance(names, str | int | np.integer) else names


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
