"""A trained model, ready to answer questions by the user's own ids."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from tgn_core.data.appending import Buffers
from tgn_core.data.graph import Graph, Ids, Mask, Times
from tgn_core.data.history import first_events
from tgn_core.data.manifest import Manifest
from tgn_core.data.node_index import OTHER_SIDE, NodeIndex
from tgn_core.engine.replay import Replay
from tgn_core.runs.evidence import gather_evidence
from tgn_core.runs.exposure import Exposure
from tgn_core.runs.observed import Events, ObservedFile, extended
from tgn_core.runs.ranking import NO_RANKING, Question, rank_partners
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import as_keys
from tgn_core.support.progress import log
from tgn_core.support.times import as_seconds, format_time

type Names = Any  # one id or name or many, as `as_keys` takes them
type Moments = Any  # one time or many, as `as_seconds` takes them


def in_turn[**Arguments, Answer](
    method: Callable[Concatenate["Run", Arguments], Answer],
) -> Callable[Concatenate["Run", Arguments], Answer]:
    """Threads take turns, since every question moves the model's state to its own time."""

    @wraps(method)
    def locked(run: "Run", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        with run.lock:
            return method(run, *args, **kwargs)

    return locked


class Run:
    """Only events before `at` are used. It is one time or one for each row, as dates or as seconds on the
    dataset's clock, and defaults to `now`, just after the last event.

    A node is given by its id or its name. In a bipartite graph it is a source, unless `side` is "destination"
    or only destinations have the names given.
    """

    def __init__(
        self,
        replay: Replay,
        manifest: Manifest,
        exposure: Exposure | None = None,
        observed: ObservedFile | None = None,
        is_later_build: bool = False,
    ) -> None:
        self.exposure, self.is_later_build, self._observed = exposure, is_later_build, observed
        self.replay, self.manifest, self.index = replay, manifest, NodeIndex(replay.builder.graph)
        self.lock, self._buffers = threading.RLock(), Buffers()
        self._tick, self._saved = _smallest_gap(self.graph.t), self.graph.num_events
        # One score now, so that the first question does not wait for compiled kernels to load.
        replay.score(self.graph.src[:1], self.graph.dst[:1], np.array([self.now]))

    @property
    def graph(self) -> Graph:
        return self.replay.builder.graph

    @property
    def now(self) -> float:
        """Later than the last event by the smallest step that the clock takes."""
        last = self.graph.t[-1]
        return float(last + max(self._tick, np.spacing(abs(last))))

    @in_turn
    def predict(
        self,
        nodes: Names | None = None,
        top: int = 10,
        *,
        at: Moments | None = None,
        new_only: bool = False,
        side: str | None = None,
        lasting: bool = False,
        explain: bool = False,
        exact: bool = False,
    ) -> pa.Table:
        """The `top` likeliest next partners of each node, or of all: `node`, `rank`, `partner`, `score`.

        Where there are names, `node_name` and `partner_name` follow. `explain` adds `why` and `evidence`.
        `lasting` ranks for the weeks ahead, and not for the very next event.
        For many nodes of a large graph only a shortlist is scored, unless you ask to be `exact`.
        """
        if top < 1:
            raise TgnError(f"--top must be at least 1, not {top}.")
        asked, times, side = self._select(nodes, at, side)
        order, found = np.argsort(times, kind="stable"), [NO_RANKING]
        for rows in filter(len, np.split(order, np.flatnonzero(np.diff(times[order])) + 1)):
            question = Question(times[rows[0]], top, new_only, side, exact, lasting)
            candidates = np.flatnonzero(self._known(question.at) & self._on_side(OTHER_SIDE[side]))
            ranking = rank_partners(self.replay, asked[rows], candidates, question)
            found.append(ranking._replace(row=rows[ranking.row]))
        row, rank, partner, logit = map(np.concatenate, zip(*found, strict=True))
        columns = {"node": self._ids(asked[row]), "rank": rank, "partner": self._ids(partner)}
        columns |= {"score": _sigmoid(logit)} | self._names(node_name=asked[row], partner_name=partner)
        if explain:
            columns |= gather_evidence(self.replay.builder, asked[row], partner, times[row], side)
        return pa.table(columns).take(np.argsort(row, kind="stable"))

    @in_turn
    def score(self, src: Names, dst: Names, *, at: Moments | None = None) -> np.ndarray:
        """The score, from 0 to 1, of each pair."""
        return _sigmoid(self.replay.score(*self._pairs(src, dst, at)))

    @in_turn
    def describe_pairs(
        self, src: Names, dst: Names, *, at: Moments | None = None, explain: bool = False
    ) -> dict[str, pa.Array]:
        """Columns to go with `score`: any `src_name` and `dst_name`, and if asked `why` and `evidence`."""
        sources, targets, times = self._pairs(src, dst, at)
        evidence = gather_evidence(self.replay.builder, sources, targets, times, "source") if explain else {}
        return self._names(src_name=sources, dst_name=targets) | evidence

    @in_turn
    def embed(
        self, nodes: Names | None = None, *, at: Moments | None = None, side: str | None = None
    ) -> pa.Table:
        """Embeddings of these nodes, of one side or of all: `id`, `key`, `kind`, `embedding`, `name`."""
        asked, times, _ = self._select(nodes, at, side, both_sides=side is None)
        vectors = self.replay.embed(asked, times)
        embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        kind = np.where(self._on_side("source")[asked], *self.manifest.kinds)
        columns = {"id": asked, "key": self._ids(asked), "kind": kind, "embedding": embedding}
        return pa.table(columns | self._names(name=asked))

    @in_turn
    def observe(self, src: Names, dst: Names, t: Moments, features: ArrayLike | None = None) -> None:
        """Take in new events, which may bring new nodes. The weights stay, and the folder too until `save`.

        `features` is [events, width] in the dataset's units. No event may be older than the last known one.
        """
        graph, src, dst, width = self.graph, as_keys(src), as_keys(dst), self.graph.features.shape[1]
        if len(src) != len(dst) or t is None:
            raise TgnError("Give one source, one destination and one time for each event.")
        t = self._times(t, len(src), "t")
        rows = np.atleast_2d(np.asarray(np.empty((len(t), 0)) if features is None else features, np.float32))
        if not len(t):
            return
        if rows.shape != (len(t), width) or not np.isfinite(rows).all():
            raise TgnError(f"Give {width} finite features for each event, as the dataset has.")
        if t.min() < graph.t[-1]:
            last = format_time(graph.t[-1], graph.clock)
            raise TgnError(f"New events need times from {last} on, the time of the last known one.")

        events = Events(self.index.as_ids(src, "source"), self.index.as_ids(dst, "destination"), t, rows)
        self.replay.append(extended(graph, events, self.index, self._buffers))
        self._tick = min(self._tick, _smallest_gap(self.graph.t[graph.num_events - 1 :]))

    @in_turn
    def save(self) -> None:
        """Keep what `observe` took in, so that it is there whenever the run is opened again."""
        if self._observed is None:
            raise TgnError("A run that is opened `as_tested` cannot be saved. Open it without that.")
        if self._saved < self.graph.num_events:
            self._observed.append(self.graph, slice(self._saved, None))
            self._saved = self.graph.num_events

    def _pairs(self, src: Names, dst: Names, at: Moments | None) -> tuple[Ids, Ids, Times]:
        sources = self.index.find(as_keys(src), "source")
        targets = self.index.find(as_keys(dst), "destination")
        if len(sources) != len(targets):
            raise TgnError(
                f"Give as many sources as destinations, not {len(sources):,} and {len(targets):,}."
            )
        return sources, targets, self._times(at, len(sources))

    def _times(self, given: Moments | None, rows: int, name: str = "--at") -> Times:
        if given is None:
            return np.full(rows, self.now)
        ingest = self.manifest.stages.get("ingest")
        read_with = ingest.settings if ingest else {}
        times = as_seconds(given, self.graph.clock, name, date_order=read_with.get("date_order"))
        if self.graph.clock == "relative" and (unit := read_with.get("time_unit")):
            _check_not_raw(times, as_seconds(given, "relative", name, unit=unit), self.graph.t, name, unit)
        if len(times) not in (1, rows):
            raise TgnError(f"Give one time for all {rows:,} rows or one for each, not {len(times):,}.")
        if name == "--at" and len(times) and times.max() < self.graph.t[0]:  # such as a year as a number
            raise self._too_early(times.max())
        return times if len(times) == rows else times.repeat(rows)

    def _too_early(self, at: float) -> TgnError:
        asked, first = (format_time(time, self.graph.clock) for time in (at, self.graph.t[0]))
        return TgnError(f"Nothing had happened before {asked}. Pass an --at later than {first}.")

    def _known(self, at: float) -> Mask:
        """The nodes that had appeared by then."""
        history = self.replay.builder.history
        if at <= history.t[0]:
            raise self._too_early(at)
        return first_events(history) < history.events_before(at)

    def _on_side(self, side: str) -> Mask:
        if self.graph.is_destination is None:
            return np.ones(self.graph.num_nodes, bool)
        return self.graph.is_destination == (side == "destination")

    def _select(
        self, nodes: Names | None, at: Moments, side: str | None, both_sides: bool = False
    ) -> tuple[Ids, Times, str]:
        """The nodes asked about, the time for each, and their side."""
        keys = [] if nodes is None else as_keys(nodes)
        side = side or (self.index.side_of(keys) if keys else "source")
        if side not in OTHER_SIDE:
            raise TgnError(f"--side must be source or destination, not {side!r}.")
        if nodes is not None:
            asked = self.index.find(keys, side)
            return asked, self._times(at, len(asked)), side
        (time,) = self._times(at, 1)
        asked = np.flatnonzero(self._known(time) & (both_sides | self._on_side(side)))
        return asked, np.full(len(asked), time), side

    def _ids(self, nodes: Ids) -> pa.Array:
        return pa.array(self.graph.keys[nodes], pa.string())

    def _names(self, **columns: Ids) -> dict[str, pa.Array]:
        """A column of names for each of nodes, if the dataset has any names."""
        if (names := self.graph.names) is None:
            return {}
        return {column: pa.array(names[nodes], pa.string()) for column, nodes in columns.items()}


def _check_not_raw(seconds: Times, if_raw: Times, t: Times, name: str, unit: str) -> None:
    """The input's own milliseconds, taken for seconds, would lie after the events and so see their future."""
    doubtful = (seconds - t[-1] > t[-1] - t[0]) & (t[0] <= if_raw) & (if_raw <= t[-1])
    if not doubtful.any():
        return
    given, meant = seconds[doubtful], if_raw[doubtful]
    doubt = (
        f"{name} is in seconds, so {given[0]:.15g} is long after the last event, at {t[-1]:.15g}. "
        f"If it is in the input's {unit}, give {meant[0]:.15g}; a timedelta leaves no doubt."
    )
    if (t[t.searchsorted(meant)] == meant).mean() > 0.5:  # they are the very times of events
        raise TgnError(doubt)
    log.warning(doubt)


def _smallest_gap(t: Times) -> float:
    gaps = np.diff(t)
    return float(gaps[gaps > 0].min(initial=np.inf))


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
