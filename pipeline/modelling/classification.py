"""Predicting each event's label from what was known before it."""

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.modelling.label_inputs import Columns, LabelInputs
from pipeline.modelling.label_learners import Learner, draw_sample, steadied
from pipeline.modelling.label_scores import measure_of, score_labels
from pipeline.modelling.labels import CLASSES, NUMBER, Labels
from pipeline.modelling.predictions import check_output_file, save_table
from tgn_core.data.graph import Graph, Ids
from tgn_core.engine.replay import Replay
from tgn_core.models.lookup import Named
from tgn_core.protocol.splits import period_ends
from tgn_core.runs.folder import LABELS, RunConfig
from tgn_core.runs.opening import load_run
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log, progress
from tgn_core.support.storage import StrPath

EVENTS_AT_ONCE = 16_384


class Periods(NamedTuple):
    train: slice
    validation: slice
    test: slice


class Classification(NamedTuple):
    metrics: dict[str, Any]
    predictions: pa.Table  # a row for each event
    output: Path


def classify(
    run: StrPath,
    output: StrPath | None = None,
    *,
    kind: str | None = None,
    overwrite: bool = False,
    dataset: StrPath | None = None,
    model: Named = None,
    device: str = "auto",
) -> Classification:
    """Learn the events' labels on the run's split, and score the test period beside a baseline from counts.

    `kind` is "classes" or "number"; by default numbers are classes only if they take two values.
    Each event's prediction is written to `output`, or else to `labels.parquet` in the run's folder.
    """
    check_output_file(output, overwrite)
    opened = load_run(run, dataset=dataset, as_tested=True, model=model, device=device)
    graph, labels = opened.graph, Labels.of(opened.graph.label, kind)
    ends = 0, *period_ends(graph, RunConfig.read(Path(run)).settings.split), graph.num_events
    periods = Periods(*(slice(*bounds) for bounds in pairwise(ends)))
    ours, baseline = predict_labels(opened.replay, labels, periods)
    known = {name: labels.known(period) for name, period in periods._asdict().items()}
    metrics = {
        "kind": CLASSES if labels.names else NUMBER,
        "measure": measure_of(labels),
        **score_labels(labels, known["test"], ours, baseline),
        "validation": score_labels(labels, known["validation"], ours, baseline),
        "labelled": {name: len(events) for name, events in known.items()},
    }
    if labels.names:
        sizes = np.bincount(labels.value[known["test"]], minlength=len(labels.names))
        metrics["classes"] = dict(zip(labels.names, sizes.tolist(), strict=True))
    path = Path(run) / LABELS if output is None else Path(output)
    return Classification(metrics, save_table(_table(graph, labels, periods, ours), path), path)


def predict_labels(replay: Replay, labels: Labels, periods: Periods) -> tuple[np.ndarray, np.ndarray]:
    """The model's and the baseline's prediction for every event: a number, or a row of probabilities.

    Learners fitted on the training period predict that and the validation period. Others, fitted on both,
    predict the test period.
    """
    train = labels.known(periods.train)
    if len(np.unique(labels.value[train])) < 2:
        raise TgnError(
            f"The {len(train):,} labelled events of the training period do not have two different labels, so "
            "there is nothing to learn. Train with a --split whose first period is longer."
        )
    before_test = slice(0, periods.test.start)
    samples = [draw_sample(labels, events) for events in (train, labels.known(before_test))]
    inputs, drawn = LabelInputs(replay, labels, train), np.union1d(*(sample.events for sample in samples))
    log.info(f"Learning labels from {len(drawn):,} events")
    columns = Columns(*map(np.vstack, zip(*map(inputs.columns, _blocks(drawn)), strict=True)))
    found = []
    for sample, period in zip(samples, (before_test, periods.test), strict=True):
        rows = drawn.searchsorted(sample.events)
        ours = Learner(labels, sample, columns.model[rows], plain=False)
        theirs = Learner(labels, sample, columns.baseline[rows], plain=True)
        for events in progress("Predicting labels", _blocks(np.arange(period.start, period.stop)), delay=1):
            block = inputs.columns(events)
            found.append((ours.predict(block.model), theirs.predict(block.baseline)))
    model, baseline = map(np.concatenate, zip(*found, strict=True))
    return steadied(model, baseline) if labels.width > 1 else model, baseline


def _blocks(events: Ids) -> list[Ids]:
    return np.split(events, range(EVENTS_AT_ONCE, len(events), EVENTS_AT_ONCE))


def _table(graph: Graph, labels: Labels, periods: Periods, predicted: np.ndarray) -> pa.Table:
    columns = {
        end + suffix: pa.array(of_nodes, pa.string()).take(getattr(graph, end))
        for suffix, of_nodes in (("", graph.keys), ("_name", graph.names))
        if of_nodes is not None
        for end in ("src", "dst")
    }
    period = np.arange(len(periods)).repeat([each.stop - each.start for each in periods])
    columns |= {"t": graph.t, "period": pa.array(Periods._fields).take(period), "label": labels.given}
    if labels.classes is None:
        return pa.table(columns | {"prediction": predicted})
    chances = {f"p_{name}": column for name, column in zip(labels.names, predicted.T, strict=True)}
    return pa.table(columns | {"prediction": labels.classes.take(predicted.argmax(axis=1))} | chances)
