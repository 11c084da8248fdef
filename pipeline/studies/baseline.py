"""Link prediction from the structure of the training period's network alone."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import auc, average_precision_score, roc_curve

from pipeline.reports.baseline import Curves, report_baseline
from pipeline.reports.page import dataset_title
from pipeline.structure.network import Network, among, distinct
from pipeline.studies.folders import check_output, study_folder
from pipeline.studies.pairs import choose_pairs
from pipeline.studies.predictor import LOGISTIC, PLAIN_SCORES, Predictor
from tgn_core.data.dataset import load_graph
from tgn_core.data.graph import Graph, Ids, Mask
from tgn_core.data.manifest import Manifest
from tgn_core.protocol.splits import period_ends
from tgn_core.runs.folder import METRICS
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import Settings, setting
from tgn_core.support.storage import StrPath, write_json
from tgn_core.support.times import as_seconds, format_time

KIND = "baseline"


@dataclass(frozen=True)
class BaselineConfig(Settings):
    train_until: str | None = setting(
        None, "The last time to train on, as a number or a UTC date and time.  [default: 70% of the edges]"
    )
    max_pairs: int = setting(1_000_000, "Unlinked pairs beyond which they are sampled.", minimum=100)
    seed: int = setting(
        0, "Seed of the communities, the sample and the layout.", minimum=0, maximum=2**32 - 1
    )


class Baseline(NamedTuple):
    folder: Path
    metrics: dict[str, Any]  # as in metrics.json
    network: Network  # of the training period


def baseline(
    dataset: StrPath, output: StrPath | None = None, *, overwrite: bool = False, **settings: Any
) -> Baseline:
    """Fit logistic regression on the network up to a time, and score it on the links that come after.

    `settings` are those of `BaselineConfig`. The study goes into `output`, or a new folder under `runs/`.
    """
    config, dataset = BaselineConfig.of(settings), Path(dataset)
    check_output(output, KIND, overwrite)
    graph, clock = load_graph(dataset, features=False), Manifest.read(dataset).clock
    cut, rng = _training_events(graph, config.train_until, clock), np.random.default_rng(config.seed)
    network, nodes = Network.of(graph, slice(cut), config.seed)
    later, skipped = _later_links(graph, cut, network, nodes)

    log.info(f"Fitting on {len(network.links):,} links, and testing on {len(later):,}")
    predictor = Predictor(network)
    predictor.fit(network, choose_pairs(network, config.max_pairs, rng))
    codes, weight = choose_pairs(network, config.max_pairs, rng, also=later)
    occurs, new = among(codes, later), ~network.is_link(codes)
    scores: dict[str, dict[str, Any]] = {}
    curves: Curves = {}
    for name, scorer in {LOGISTIC: predictor.score, **PLAIN_SCORES}.items():
        values, scores[name] = scorer(network, *network.ends(codes)), {}
        for prefix, part in ("", slice(None)), ("new_", new):
            area, ap, curves[name, prefix] = _judge(occurs[part], values[part], weight[part])
            scores[name] |= {f"{prefix}auc": area, f"{prefix}ap": ap}

    metrics = {
        "dataset": dataset_title(dataset),
        **scores[LOGISTIC],
        "scores": scores,
        "coefficients": predictor.coefficients,
        "train": {
            "until": format_time(graph.t[cut - 1], clock),
            "events": cut,
            "nodes": network.size,
            "pairs": network.pairs,
            "links": len(network.links),
            "communities": int(network.community.max() + 1),
            "modularity": network.modularity,
        },
        "test": {
            "events": graph.num_events - cut,
            "events_left_out": skipped,
            "links": len(later),
            "new_links": int((occurs & new).sum()),
            "pairs_scored": len(codes),
        },
        "settings": asdict(config) | {"train_until": config.train_until and str(config.train_until)},
    }
    with study_folder(output, KIND, dataset, overwrite) as (folder, staged):
        write_json(staged / METRICS, metrics)
        measures = {name: getattr(network, name) for name in ("degree", "pagerank", "community")}
        pq.write_table(pa.table({"id": nodes, "key": network.keys, **measures}), staged / "nodes.parquet")
        report_baseline(staged, metrics, curves, network)
    return Baseline(folder, metrics, network)


def _training_events(graph: Graph, until: object, clock: str) -> int:
    if until is None:
        cut = period_ends(graph)[0]
    else:
        cut = int(np.searchsorted(graph.t, float(as_seconds(until, clock, "--train-until")[0]), side="right"))
    if not 0 < cut < graph.num_events:
        first, last = (format_time(t, clock) for t in graph.t[[0, -1]])
        raise TgnError(
            f"The split leaves nothing to {'test' if cut else 'train'} on: the edges run from {first} to "
            f"{last}. Pass a --train-until between the two."
        )
    return cut


def _later_links(graph: Graph, cut: int, network: Network, nodes: Ids) -> tuple[Ids, int]:
    """The pairs that meet after the cut, and how many events are self-loops or touch a new node."""
    number = np.full(graph.num_nodes, -1)
    number[nodes] = np.arange(len(nodes))
    u, v = number[graph.src[cut:]], number[graph.dst[cut:]]
    known = (u >= 0) & (v >= 0) & (u != v)
    if not known.any():
        raise TgnError("No later edge joins two nodes of the training period. Try another --train-until.")
    return distinct(network.codes(u[known], v[known])), int((~known).sum())


def _judge(occurs: Mask, scores: np.ndarray, weight: np.ndarray) -> tuple[float | None, float | None, Any]:
    """AUC, AP and the ROC curve, which need pairs of both kinds."""
    if occurs.all() or not occurs.any():
        return None, None, None
    curve = roc_curve(occurs, scores, sample_weight=weight)[:2]
    return float(auc(*curve)), float(average_precision_score(occurs, scores, sample_weight=weight)), curve
