"""Finding the dataset of a run in format 1, which stored no sample of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tgn_core.data.dataset import load_graph
from tgn_core.data.graph import Graph
from tgn_core.data.manifest import MANIFEST, Manifest
from tgn_core.inputs.scaling import mean_and_scale
from tgn_core.protocol.splits import period_ends
from tgn_core.runs.builds import other_features
from tgn_core.runs.folder import RunConfig
from tgn_core.runs.weights import StoredModel
from tgn_core.support.errors import TgnError

FEWEST_NODES = 10
AGREEING = 0.9  # of the nodes in their last times, and of the features in their scale
DEVIATIONS = 0.25  # by which a mean or a spread may differ, since training left out some nodes' events


def original_dataset(
    config: RunConfig, stored: StoredModel, graph: Graph, manifest: Manifest, dataset: Path
) -> tuple[Graph, Manifest]:
    """The build that the run was trained on: where the run says it is, or else as the start of `graph`."""
    if (config.dataset / MANIFEST).is_file() and config.fits(own := Manifest.read(config.dataset)):
        return load_graph(config.dataset), own

    # The stored memory says when each node had its last event, which other data would not repeat.
    stored_times = stored.state["updated_at"][:-1].numpy() if "updated_at" in stored.state else np.empty(0)
    stored_times = stored_times[~np.isnan(stored_times)]
    known = int(np.searchsorted(graph.t, stored_times.max(initial=-np.inf), side="right"))
    last_times = np.full(graph.num_nodes, -np.inf)
    for end in graph.src, graph.dst:
        np.maximum.at(last_times, end[:known], graph.t[:known])
    last_times = last_times[last_times > -np.inf]
    agreeing = min(np.isin(stored_times, last_times).sum(), np.isin(last_times, stored_times).sum())
    if agreeing < max(FEWEST_NODES, AGREEING * max(len(stored_times), len(last_times))):
        raise TgnError(
            f"This run of format 1 cannot tell whether {dataset} continues its own dataset. Build that as it "
            f"was at {config.dataset} and pass the later build as --dataset, or train a new run."
        )
    rows = slice(known + config.settings.batch_size)  # less than a batch had not reached the memory
    start = replace(
        graph, src=graph.src[rows], dst=graph.dst[rows], t=graph.t[rows], features=graph.features[rows]
    )
    if not _has_same_features(start, stored):
        raise other_features(dataset, "their number or their scale differs")
    return start, manifest


def _has_same_features(graph: Graph, stored: StoredModel) -> bool:
    mean, scale = (stored.weights[f"scaler.{part}"].numpy() for part in ("mean", "scale"))
    if len(mean) != graph.features.shape[1] or not len(mean):
        return len(mean) == graph.features.shape[1]
    own_mean, own_scale = mean_and_scale(graph.features, np.arange(period_ends(graph)[0]))
    agree = (np.abs(own_mean - mean) * scale < DEVIATIONS) & np.isclose(own_scale, scale, DEVIATIONS, 0)
    return bool(agree.mean() >= AGREEING)
