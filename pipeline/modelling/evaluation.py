"""Scoring a finished run beside the baselines."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.modelling.judging import describe_periods, judge
from pipeline.reports.run import report_run
from tgn_core.config import TrainConfig
from tgn_core.data.graph import Graph
from tgn_core.data.history import History
from tgn_core.models.lookup import Named
from tgn_core.protocol.evaluator import Evaluator
from tgn_core.protocol.rules import RANKED_EVENTS
from tgn_core.protocol.splits import split_graph
from tgn_core.runs.epochs import is_still_rising
from tgn_core.runs.folder import METRICS, RunConfig, read_metrics
from tgn_core.runs.opening import load_run
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import StrPath, all_or_nothing, lock_folder, write_json

OF_ONE_PROTOCOL = ("test", "baselines", "best_baseline", "verdict", "intervals", "examples")


def evaluate(
    run: StrPath,
    *,
    protocol: str | None = None,
    ranked_events: int = RANKED_EVENTS,
    dataset: StrPath | None = None,
    model: Named = None,
    device: str = "auto",
    cuda_graphs: bool = False,
) -> dict[str, Any]:
    """Score the model and the baselines on the test period, against the same negatives.

    The `protocol` is the run's own unless one is given. Completes the run's `metrics.json`, and returns it.
    """
    check_ranked_events(ranked_events)
    RunConfig.read(folder := Path(run))  # refuses what is no run, before a lock is left in it
    with lock_folder(folder):
        opened = load_run(
            run, dataset=dataset, as_tested=True, model=model, device=device, cuda_graphs=cuda_graphs
        )
        config, metrics, graph = RunConfig.read(folder), read_metrics(folder), opened.graph
        settings = config.settings
        split = split_graph(graph, settings.split, settings.hidden_share or 0)
        periods = describe_periods(graph, split)  # the run's own, whatever another protocol would hide
        if protocol not in (None, settings.protocol):
            settings = replace(settings, protocol=protocol, hidden_share=None)
            split = replace(split, train=split_graph(graph, settings.split, settings.hidden_share or 0).train)
            if settings.hidden_share != config.settings.hidden_share:
                log.warning(
                    f"Training hid {config.settings.hidden_share:.0%} of the nodes, and {protocol} hides "
                    f"{settings.hidden_share:.0%}. To compare, train with --protocol {protocol}."
                )
        evaluator = Evaluator(graph, split, split.test, settings.protocol, opened.replay.builder.history)
        metrics = _under(settings.protocol, metrics) | judge(evaluator, opened.replay, ranked_events)
        metrics["periods"] = periods
        metrics["still_rising"] = is_still_rising(metrics["epochs"], config.settings)
        if opened.is_later_build:
            log.warning(f"These scores are of a later build, so {folder / METRICS} stays as it is.")
            return metrics
        with all_or_nothing(folder) as staged:
            write_json(staged / METRICS, metrics)
            report_run(staged, replace(config, dataset=Path(dataset or config.dataset)), metrics)
    return metrics


def check_ranked_events(ranked_events: int) -> None:
    if ranked_events < 0:
        raise TgnError(f"--ranked-events must be at least 0, not {ranked_events}.")


def evaluator_for(graph: Graph, settings: TrainConfig, history: History | None = None) -> Evaluator:
    """The judge of the test period, for a run with these settings."""
    split = split_graph(graph, settings.split, settings.hidden_share or 0)
    return Evaluator(graph, split, split.test, settings.protocol, history)


def scores_under(protocol: str, metrics: dict[str, Any]) -> dict[str, Any]:
    """The part of `metrics.json` that has this protocol's scores, which need not be the latest."""
    return metrics if metrics["protocol"] == protocol else metrics["other_protocols"][protocol]


def _under(protocol: str, metrics: dict[str, Any]) -> dict[str, Any]:
    """Make room for scores under this protocol. Those under any other are kept aside."""
    present = {key: metrics[key] for key in OF_ONE_PROTOCOL if key in metrics}
    others = metrics.pop("other_protocols", {}) | {metrics["protocol"]: present}
    others.pop(protocol, None)
    return metrics | {"protocol": protocol} | ({"other_protocols": others} if others else {})
