"""The figures of the films walkthrough, from MovieLens 100K's folder.

python -m benchmarks.films precision ml-100k WORK [--months 1998-02 1998-03]
python -m benchmarks.films attributes ml-100k WORK [--seeds 3]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pipeline
from tgn_core import Evaluator, TrainConfig, load_graph, load_run, split_graph
from tgn_core.data.history import count_events

TOP, FEW_EVENTS, DAY = 10, 5, 86_400
WINDOWS = 7, 14, 30, 60  # days over which recent popularity is counted
LATEST = 5_000  # ratings, over which it is counted too


def build(source: Path, folder: Path, **options: Any) -> Path:
    tables = {"source_nodes": source / "u.user", "destination_nodes": source / "u.item"}
    return pipeline.build("table", source, folder, **tables, **options).dataset


def ratings(dataset: Path) -> pd.DataFrame:
    graph = load_graph(dataset, features=False)
    return pd.DataFrame({"node": graph.keys[graph.src], "partner": graph.keys[graph.dst], "t": graph.t})


def popular(past: pd.DataFrame, users: list[str], since: float) -> pd.DataFrame:
    """For each user, the films most rated since then that the user has not rated."""
    films = (
        past[past.t >= since].partner.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    seen = past.groupby("node").partner.agg(set)
    rows = [
        (user, film) for user in users for film in films.index[~films.index.isin(seen.get(user, ()))][:TOP]
    ]
    return pd.DataFrame(rows, columns=["node", "partner"])


def precisions(source: Path, work: Path, month: str, seeds: int, **settings: Any) -> pd.DataFrame:
    """For each user who is active in the month, the share that they rate of ten suggestions on its eve."""
    start, end = (pd.Period(month).start_time.timestamp(), (pd.Period(month) + 1).start_time.timestamp())
    events = ratings(build(source, work / "all"))
    past, future = events[events.t < start], events[events.t.between(start, end, "left")]
    users, dataset = sorted(set(future.node)), build(source, work / month, until=f"{month}-01")

    def hits(suggested: pd.DataFrame) -> pd.Series:
        return suggested.merge(future).groupby("node").size().reindex(users, fill_value=0) / TOP

    starts = {f"{days} days": start - days * DAY for days in WINDOWS}
    starts[f"{LATEST:,} ratings"] = past.t.iloc[-LATEST]
    found = {f"popularity, {name}": hits(popular(past, users, since)) for name, since in starts.items()}
    runs = [
        pipeline.train(dataset, work / f"{month}-seed{seed}", seed=seed, refit=True, **settings).folder
        for seed in range(seeds)
    ]
    for name, lasting in ("next event", False), ("lasting", True):
        suggested = [pipeline.predict(run, users, TOP, new_only=True, lasting=lasting) for run in runs]
        found[name] = sum(hits(table.to_pandas()) for table in suggested) / seeds
    table = pd.DataFrame(found)
    return table.set_index(np.where(table.index.isin(past.node), "earlier users", "new users"))


def precision(source: Path, work: Path, months: list[str], seeds: int, **settings: Any) -> None:
    table = pd.concat(precisions(source, work, month, seeds, **settings) for month in months)
    for name, part in *table.groupby(level=0), ("users", table):
        gains = part.rsub(part["lasting"], axis=0)
        figures = {"precision": part.mean(), "lasting's gain": gains.mean(), "±": 1.96 * gains.sem()}
        print(f"{len(part)} {name}", pd.DataFrame(figures).round(3), sep="\n")


def attributes(source: Path, work: Path, seeds: int, **settings: Any) -> None:
    """Test MRR with and without node features, on the same events and negatives."""
    rows = []
    for name, node_features in ("with", True), ("without", False):
        dataset = build(source, work / name, node_features=node_features)
        for seed in range(seeds):
            folder = pipeline.train(dataset, work / f"{name}-seed{seed}", seed=seed, **settings).folder
            run = load_run(folder, as_tested=True)
            graph, history, split = run.graph, run.replay.builder.history, split_graph(run.graph)
            ranks = Evaluator(graph, split, split.test, history=history).rank({"model": run.replay.score})
            before = history.events_before(graph.t[ranks.events])
            is_few = count_events(history.by_node, graph.src[ranks.events], before) < FEW_EVENTS
            mrr = 1 / ranks.by_scorer["model"]
            rows.append((name, seed, mrr[is_few].mean(), mrr.mean(), is_few.sum(), len(mrr)))
    table = pd.DataFrame(rows, columns=["attributes", "seed", "MRR, few", "MRR, all", "few", "all"])
    print(table.round(4), table.drop(columns="seed").groupby("attributes").mean().round(4), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=["precision", "attributes"])
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--months", nargs="+", default=["1998-04"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=TrainConfig.epochs)
    given = parser.parse_args()
    settings = {"epochs": given.epochs, "resume": True}
    if given.figure == "precision":
        precision(given.source, given.work, given.months, given.seeds, **settings)
    else:
        attributes(given.source, given.work, given.seeds, **settings)
