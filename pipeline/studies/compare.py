"""Models, settings and features side by side with the baselines, on the same events and negatives."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.modelling.evaluation import check_ranked_events, evaluator_for
from pipeline.reports.comparison import report_comparison
from pipeline.reports.verdicts import comparison_verdicts
from pipeline.studies.contenders import TERMS, Contender, check_same_edges, contenders
from pipeline.studies.jobs import (
    RESULTS,
    RUNS,
    Failure,
    Hardware,
    Job,
    RunIndex,
    check_seeds,
    open_datasets,
    run_jobs,
    train_job,
)
from tgn_core.data.dataset import load_graph
from tgn_core.models.lookup import Named
from tgn_core.protocol.baselines import BASELINES, baselines
from tgn_core.protocol.evaluator import FEW_REPEATS, Evaluator, Scorer
from tgn_core.protocol.intervals import Estimate, estimate
from tgn_core.protocol.rules import RANKED_EVENTS, SEEDS
from tgn_core.protocol.scorecard import Scorecard, scorecards
from tgn_core.runs.folder import MODEL
from tgn_core.runs.opening import load_run
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import (
    StrPath,
    all_or_nothing,
    atomic_file,
    claim_folder,
    file_digest,
    new_folder,
)

KIND = "comparison"
BY_RUN = "runs.parquet"

type Rows = list[dict[str, Any]]


class Comparison(NamedTuple):
    folder: Path
    verdicts: list[str]  # the findings, in sentences
    results: Rows  # one for each contender and figure, as in results.parquet
    runs: Rows  # one for each finished run, as in runs.parquet
    failed: list[Failure]


def compare(
    datasets: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    *,
    models: Sequence[Named] | None = None,
    presets: Sequence[str] | None = None,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    custom: Mapping[str, Scorer] | None = None,
    reference: str | None = None,
    seeds: int = SEEDS,
    ranked_events: int = RANKED_EVENTS,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    cuda_graphs: bool = False,
    **settings: Any,
) -> Comparison:
    """Train each model with each preset on each build of one dataset, and score all beside the baselines.

    `variants` adds each of those again with other settings, as in `{"no taste": {"taste": False}}`. `custom`
    names functions `(src, dst, t)` that return a score for each pair; with `models=[]` nothing is trained.
    Differences are from the contender named `reference`, by default the first. `settings` are those of
    `tgn_core.TrainConfig`, and apply to all.

    Runs in `output` are reused or resumed. One that fails is listed in `failed`, and is tried again by the
    next call. Runs are trained one at a time, or `workers` at once, or on the Dask cluster at `scheduler`.
    """
    check_seeds(seeds)
    check_ranked_events(ranked_events)
    hardware, opened = Hardware.of(workers, scheduler, device, cuda_graphs), open_datasets(datasets)
    check_same_edges(opened)
    models, presets = (
        _listed("model", models, settings, "tgn"),
        _listed("preset", presets, settings, "default"),
    )
    trained, terms = contenders(opened, models, presets, variants or {}, settings)
    kinds = _kinds(trained, custom := custom or {})
    if (reference := reference or next(iter(kinds))) not in kinds:
        raise TgnError(f"--reference must be one of {', '.join(map(repr, kinds))}; not {reference!r}.")

    # These come first, since a fault in a function of the user's should not wait for the training.
    log.info("Scoring the baselines")
    evaluator = evaluator_for(load_graph(opened[0].path, features=False), terms)
    untrained = scorecards(evaluator, {**custom, **baselines(evaluator)}, ranked_events)

    with claim_folder(new_folder(KIND) if output is None else Path(output), KIND) as folder:
        jobs = list(_jobs(folder, trained, seeds))
        work = partial(_score, ranked_events=ranked_events)
        is_done = partial(_is_scored, ranked_events=ranked_events)
        failed = run_jobs([job for _, job in jobs], work, is_done, hardware, folder)
        for dataset in opened:
            dataset.check_unchanged(KIND)
        finished = [(name, job, _stored(job, ranked_events)) for name, job in jobs if is_done(job)]
        cards = {name: [untrained[name]] if name in untrained else [] for name in kinds}
        for name, _, card in finished:
            cards[name].append(card)
        if not cards[reference]:
            raise TgnError(f"No run of {reference!r} finished. {failed[0]['run']}: {failed[0]['reason']}")

        results = list(_results(cards, kinds, reference, evaluator))
        runs = [
            {"contender": name, "seed": job.config.seed, "protocol": terms.protocol}
            | {figure: float(values.mean()) if len(values) else None for figure, values in card.items()}
            | {"run": job.folder.relative_to(folder).as_posix()}
            for name, job, card in finished
        ]
        verdicts = comparison_verdicts(results, lambda figure, *pair: _paired(cards, figure, *pair))
        facts = {name: getattr(terms, name) for name in TERMS} | evaluator.describe()
        with all_or_nothing(folder) as staged:
            for name, rows in (RESULTS, results), (BY_RUN, runs):
                pq.write_table(pa.Table.from_pylist(rows), staged / name)
            configs = {each.name: {"dataset": each.dataset.title, **asdict(each.config)} for each in trained}
            report_comparison(
                staged, [each.title for each in opened], verdicts, results, failed, facts, configs
            )
    return Comparison(folder, verdicts, results, runs, failed)


def _listed(name: str, given: Any, settings: dict[str, Any], default: str) -> list[Any]:
    """One value or several, under the plural name or the singular."""
    if given is not None and name in settings:
        raise TgnError(f"Pass {name!r} or '{name}s', not both.")
    given = settings.get(name, default) if given is None else given
    return [given] if isinstance(given, str | type) else list(dict.fromkeys(given))


def _kinds(trained: list[Contender], custom: Mapping[str, Scorer]) -> dict[str, str]:
    """The kind of each contender, by its name."""
    for name, scorer in custom.items():
        if not (isinstance(name, str) and callable(scorer)):
            raise TgnError(f"custom[{name!r}] must be a function (src, dst, t), and its name a text.")
    names = {"model": [each.name for each in trained], "custom": list(custom), "baseline": list(BASELINES)}
    for name, count in Counter(name for each in names.values() for name in each).items():
        if count > 1:
            raise TgnError(f"Two contenders are called {name!r}. Give one of them another name.")
    return {name: kind for kind, each in names.items() for name in each}


def _jobs(folder: Path, trained: list[Contender], seeds: int) -> Iterator[tuple[str, Job]]:
    """Seed by seed. The runs of each version of a user's class have a folder of their own."""
    index = cache(lambda code: RunIndex(folder / RUNS / (code and f"code-{code}")))
    for seed in range(seeds):
        for name, dataset, config, model, code in trained:
            label = re.sub(r"\W+", "-", name.removeprefix(dataset.title), flags=re.ASCII).strip("-")[:60]
            yield name, index(code).job(dataset, replace(config, seed=seed), label or config.preset, model)


def _scorecard_file(job: Job, ranked_events: int) -> Path:
    """Named after the weights, so that it cannot outlive them."""
    return job.folder / f"scorecard-{file_digest(job.folder / MODEL)[:8]}-{ranked_events}.parquet"


def _is_scored(job: Job, ranked_events: int) -> bool:
    return (
        job.is_trained() and (job.folder / MODEL).is_file() and _scorecard_file(job, ranked_events).is_file()
    )


def _score(job: Job, ranked_events: int, **device: Any) -> None:
    train_job(job, **device)
    run = load_run(job.folder, dataset=job.dataset, as_tested=True, model=job.model, **device)
    if run.is_later_build:
        raise TgnError(f"{job.dataset} was rebuilt during the {KIND}.")
    evaluator = evaluator_for(run.graph, job.config, run.replay.builder.history)
    card = scorecards(evaluator, {"model": run.replay.score}, ranked_events)["model"]
    with atomic_file(_scorecard_file(job, ranked_events)) as temporary:
        pq.write_table(pa.table({figure: [values] for figure, values in card.items()}), temporary)


def _stored(job: Job, ranked_events: int) -> Scorecard:
    (row,) = pq.read_table(_scorecard_file(job, ranked_events)).to_pylist()
    return {figure: np.array(values, float) for figure, values in row.items()}


def _paired(cards: dict[str, list[Scorecard]], figure: str, *names: str) -> Estimate:
    """A contender's figure, or its difference from a second one's."""
    return estimate(*([card[figure] for card in cards[name]] for name in names))


def _results(
    cards: dict[str, list[Scorecard]], kinds: dict[str, str], reference: str, evaluator: Evaluator
) -> Iterator[dict[str, Any]]:
    for name, seeds in cards.items():
        for figure, values in seeds[0].items() if seeds else ():
            difference = Estimate() if name == reference else _paired(cards, figure, name, reference)
            has_spread = len(seeds) > 1 and len(values)
            yield {
                "contender": name,
                "kind": kinds[name],
                "protocol": evaluator.protocol.name,
                "figure": figure,
                **_paired(cards, figure, name)._asdict(),
                "reference": reference,
                **dict(zip(("difference", "difference_low", "difference_high"), difference, strict=True)),
                "seeds": len(seeds) if kinds[name] == "model" else None,
                "seed_sd": float(np.std([card[figure].mean() for card in seeds], ddof=1))
                if has_spread
                else None,
                "count": len(values),
                "trivial": figure == "historical_ap" and evaluator.repeat_share < FEW_REPEATS,
            }
