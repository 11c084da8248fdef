"""Scoring a finished run under every protocol."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tgn_core.baselines import BASELINES
from tgn_core.config import RANKED_EVENTS
from tgn_core.data.splits import split_graph
from tgn_core.protocol import Protocol, Scorer
from tgn_core.run import load_run
from tgn_core.run_folder import METRICS, Reporter, RunConfig
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import StrPath, all_or_nothing, lock_folder, read_json, write_json


def evaluate(
    run: StrPath,
    *,
    dataset: StrPath | None = None,
    device: str = "auto",
    cuda_graphs: bool = False,
    ranked_events: int = RANKED_EVENTS,
    report: Reporter | None = None,
) -> dict[str, Any]:
    """Score the model and the baselines on the test period, against the same negatives.

    Completes the run's `metrics.json`, and returns its content.
    """
    if ranked_events < 0:
        raise TgnError(f"--ranked-events must be at least 0, not {ranked_events}.")
    RunConfig.read(folder := Path(run))  # refuses what is no run, before a lock is left in it
    with lock_folder(folder):
        replay = load_run(run, dataset=dataset, device=device, cuda_graphs=cuda_graphs).replay
        split = split_graph(replay.graph)
        protocol = Protocol(replay.graph, replay.history, split.test, split.unseen)
        scorers: dict[str, Scorer] = {name: partial(rule, replay.history) for name, rule in BASELINES.items()}
        scorers["model"] = replay.score
        results = {
            name: protocol.classify(scorers[name]) | ranks
            for name, ranks in protocol.rank(scorers, ranked_events).items()
        }
        metrics = read_json(folder / METRICS) | {"test": results.pop("model"), "baselines": results}
        with all_or_nothing(folder) as staged:
            write_json(staged / METRICS, metrics)
            if report:
                config = RunConfig.read(folder)
                report(staged, replace(config, dataset=Path(dataset or config.dataset)), metrics)
    return metrics
