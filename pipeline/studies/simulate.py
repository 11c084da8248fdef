"""The feedback loop: a recommender rewires the network that it then learns from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.reports.page import dataset_title
from pipeline.reports.simulation import MEASURES, report_simulation
from pipeline.structure.network import Network, NetworkScorer, among
from pipeline.studies.folders import check_output, study_folder
from pipeline.studies.pairs import choose_pairs, random_pairs
from pipeline.studies.predictor import LOGISTIC, PLAIN_SCORES, Predictor
from tgn_core.data.dataset import load_graph
from tgn_core.data.graph import Ids
from tgn_core.runs.folder import METRICS, RunConfig
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress
from tgn_core.support.settings import Settings, setting
from tgn_core.support.storage import StrPath, write_json

KIND = "simulation"
RANDOM = "random"
MODEL = "model"
BUILT_IN = (LOGISTIC, *PLAIN_SCORES, RANDOM)
EDGES = 100
PAIRS_PER_EDGE = 20  # a sample is at least this much larger than what is picked from it


@dataclass(frozen=True)
class SimulationConfig(Settings):
    recommender: tuple[str, ...] = setting(
        (LOGISTIC, "adamic-adar", RANDOM), "Repeat to compare several; the first is drawn.", choices=BUILT_IN
    )
    steps: int = setting(50, "Rounds of removing and adding links.", minimum=1)
    edges: int | None = setting(
        None, f"Links replaced each step.  [default: {EDGES}, or a tenth of the links if fewer]", minimum=1
    )
    seeds: int = setting(3, "How many times to repeat it, with seeds from 0.", minimum=1)
    max_pairs: int = setting(200_000, "Unlinked pairs beyond which a shortlist is scored.", minimum=100)


class Simulation(NamedTuple):
    folder: Path
    metrics: dict[str, Any]  # as in metrics.json
    before: Network
    after: dict[str, Network]  # for each recommender, with seed 0


@runtime_checkable
class Rewirer(Protocol):
    """A recommender that keeps state, and picks the new links itself."""

    def replace_links(self, network: Network, kept: Ids, rng: np.random.Generator) -> Ids: ...


def simulate(
    dataset: StrPath | None = None,
    output: StrPath | None = None,
    *,
    run: StrPath | None = None,
    model: type | str | None = None,
    device: str = "auto",
    custom: Mapping[str, NetworkScorer] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Simulation:
    """Step by step, remove random links and add those that a recommender likes best.

    A `run` adds its model as the first recommender, and gives the `dataset` if there is none.
    `custom` names recommenders of your own, which come before the built-in ones. Each is a function
    `(network, u, v)` that returns a score for every pair `(u[i], v[i])` of the `Network` as it stands.
    `settings` are those of `SimulationConfig`. The study goes into `output`, or a new folder under `runs/`.
    """
    config = SimulationConfig.of(settings)
    recommenders = _recommenders(config.recommender, custom or {}, run is not None)
    if dataset is None:
        if run is None:
            raise TgnError("Give a DATASET, or a trained model with --run.")
        dataset = RunConfig.read(Path(run)).dataset
    dataset = Path(dataset)
    check_output(output, KIND, overwrite)
    fresh_model = None if run is None else _opener(run, dataset=dataset, model=model, device=device)
    before, _ = Network.of(load_graph(dataset, features=False))
    edges = config.edges or max(1, min(EDGES, len(before.links) // 10))
    if edges >= len(before.links):
        raise TgnError(f"--edges must be less than the number of links, which is {len(before.links):,}.")
    config = replace(config, edges=edges)

    with study_folder(output, KIND, dataset, overwrite) as (folder, staged):
        rows = []
        after: dict[str, Network] = {}
        with progress("Simulating", total=len(recommenders) * config.seeds * (config.steps + 1)) as bar:
            for name, recommender in recommenders.items():
                for seed in range(config.seeds):
                    own = fresh_model(before) if fresh_model and name == MODEL else recommender
                    networks = rewire(before, own, config.steps, edges, config.max_pairs, seed)
                    for step, network in enumerate(networks):
                        measures = {measure: getattr(network, measure) for measure in MEASURES}
                        rows.append({"recommender": name, "seed": seed, "step": step, **measures})
                        bar.update()
                    after.setdefault(name, network)
        table = pa.Table.from_pylist(rows)
        shape = len(recommenders), config.seeds, config.steps + 1
        curves = {measure: table[measure].to_numpy().reshape(shape) for measure in MEASURES}
        means = {
            name: {measure: values[place].mean(axis=0).tolist() for measure, values in curves.items()}
            for place, name in enumerate(recommenders)
        }
        named_run = {} if run is None else {"run": Path(run).resolve().name}
        metrics = {
            "dataset": dataset_title(dataset),
            **next(iter(means.values())),
            "recommenders": means,
            "network": {
                "nodes": before.size,
                "links": len(before.links),
                "communities": int(before.community.max() + 1),
            },
            "settings": asdict(config) | {"recommender": list(recommenders)} | named_run,
        }
        write_json(staged / METRICS, metrics)
        pq.write_table(table, staged / "steps.parquet")
        report_simulation(staged, metrics, curves, before, next(iter(after.values())))
    return Simulation(folder, metrics, before, after)


def rewire(
    network: Network,
    recommender: str | NetworkScorer | Rewirer,
    steps: int,
    edges: int,
    max_pairs: int,
    seed: int,
) -> Iterator[Network]:
    """The network at the start and after each step: refit, remove, add. A removed link can come back."""
    rng, predictor = np.random.default_rng(seed), Predictor(network)
    yield network
    for _ in range(steps):
        kept = np.delete(network.links, rng.choice(len(network.links), edges, replace=False))
        if isinstance(recommender, Rewirer):
            added = recommender.replace_links(network, kept, rng)
        elif recommender == RANDOM:
            added = random_pairs(network, edges, kept, rng)
        else:
            scorer = recommender if callable(recommender) else PLAIN_SCORES.get(recommender, predictor.score)
            pairs = choose_pairs(network, max(max_pairs, PAIRS_PER_EDGE * edges), rng, scorer=scorer)
            if recommender == LOGISTIC:
                predictor.fit(network, pairs)
            absent = pairs.codes[~among(pairs.codes, kept)]
            added = absent[_best(_score(scorer, replace(network, links=kept), absent), edges, rng)]
        yield (network := replace(network, links=np.sort(np.append(kept, added))))


def _opener(run: StrPath, **options: Any) -> Callable[[Network], Rewirer]:
    """Each seed needs the run as it was saved. One opens now, so that a fault shows before the work."""
    from pipeline.studies.rewiring_model import RewiringModel  # these two import torch
    from tgn_core.runs.opening import load_run

    unused = [load_run(run, **options)]
    return lambda network: RewiringModel(unused.pop() if unused else load_run(run, **options), network)


def _recommenders(
    built_in: str | tuple[str, ...], custom: Mapping[str, NetworkScorer], has_run: bool
) -> dict[str, str | NetworkScorer]:
    trained = {MODEL: MODEL} if has_run else {}
    for name, scorer in custom.items():
        if name in (*BUILT_IN, *trained) or not callable(scorer):
            raise TgnError(f"custom[{name!r}] must be a function (network, u, v), under a name of its own.")
    names = [built_in] if isinstance(built_in, str) else built_in
    if not (names or custom or trained):
        raise TgnError(f"Name a recommender: {', '.join(BUILT_IN)}, or one of your own.")
    return {**trained, **custom, **{name: name for name in names}}


def _score(scorer: NetworkScorer, network: Network, codes: Ids) -> np.ndarray:
    scores = np.asarray(scorer(network, *network.ends(codes)), np.float64)
    if scores.shape != codes.shape or np.isnan(scores).any():
        raise TgnError(
            f"A recommender must return one number for each of the {len(codes):,} pairs, and no NaN; "
            f"this one gave the shape {scores.shape} with {np.isnan(scores).sum():,} NaN."
        )
    return scores


def _best(scores: np.ndarray, count: int, rng: np.random.Generator) -> Ids:
    """The places of the highest scores. Ties fall at random, or low node numbers would gather the links."""
    contenders = rng.permutation(np.flatnonzero(scores >= np.partition(scores, -count)[-count]))
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]
