"""Time and peak memory of every command, beside its peer, on a generated Yelp dump.

    python -m benchmarks.size FOLDER               # as large as the paper's largest graph
    python -m benchmarks.size FOLDER --times 10    # 7 million edges; needs 30 GB of disk

The dump and the results stay in FOLDER, so that --only can repeat some of the commands. The figures go
into its costs.json, and those that have a peer into times.png.
"""

import json
from pathlib import Path

import click
import numpy as np
import pyarrow.parquet as pq

from benchmarks.commands import measure
from pipeline import write_yelp_dump
from pipeline.reports.figures import COLORS, GREY, figure
from tgn_core.support.storage import read_json, remove, write_json

EDGES, USERS, BUSINESSES = 715_030, 30_000, 8_458
LIKE_THE_PEER = "--aggregators last --seeds 1 --protocol strict --memory-dim 100 --time-dim 100 --epochs 1"

# For each job: what it writes, the command, and its peer in `benchmarks.peers`.
JOBS = {
    "ingest": ("data", "ingest yelp raw --area all -o data", "ingest"),
    "filter": ("data/edges.parquet", "filter data --min-degree 1", "filter_events"),
    "featurize": ("data/features.parquet", "featurize data", "featurize"),
    "describe": ("data/stats.json", "describe data", "describe"),
    "build": ("whole", "build yelp raw --area all --min-degree 1 -o whole", ""),
    "export tgn": ("export", "export data --format tgn -o export", "export tgn"),
    "export jodie": ("export", "export data --format jodie -o export", "export jodie"),
    **{
        f"export {format}": ("export", f"export data --format {format} -o export", "")
        for format in ("dyglib", "tgl", "pyg", "npz")
    },
    "train": ("run", "train data --epochs 1 -o run --json", ""),
    "evaluate": ("", "evaluate run", ""),
    "predict": ("", "predict run --node={user}", ""),
    "embed": ("", "embed run -o embeddings.parquet --overwrite", ""),
    "sweep": ("sweep", f"sweep data {LIKE_THE_PEER} -o sweep --json", "train"),
    "baseline": ("baseline", "baseline data -o baseline", ""),
    "predict all": ("", "predict run -o suggestions.parquet --overwrite", ""),
    "explain": ("", "predict run --node={user} --explain", ""),
    "classify": ("labels", "classify run -o labels", ""),
    "compare": (
        "compare",
        "compare data --models counts --seeds 1 --epochs 1 --ranked-events 3000 -o compare",
        "",
    ),
    "fine-tune": ("tuned", "train data --init-from run --epochs 1 -o tuned", ""),
    "rebuild": ("again", "rebuild whole/recipe.toml -o again", ""),
    "share": ("shared", "share data -o shared", ""),
    "export graphml": ("export", "export data --format graphml -o export", ""),
    "simulate": ("simulation", "simulate data --steps 5 --seeds 1 -o simulation", ""),
}
PEERS = {"describe": "powerlaw"}  # or pandas


def run_job(name: str, folder: Path) -> dict[str, float]:
    written, command, peer = JOBS[name]
    if written:
        remove(folder / written)
    if "{user}" in command:
        command = command.format(user=pq.read_table(folder / "data/nodes.parquet")["key"][0])
    ours = measure(*command.split(), folder=folder)
    costs = {"seconds": ours.seconds, "GB": ours.peak / 1e9}
    if "--json" in command:
        result = json.loads(ours.output)
        costs["epoch seconds"] = (result.get("epochs") or result["results"])[0]["train_seconds"]
    if peer:
        theirs = measure(*peer.split(), module="benchmarks.peers", folder=folder)
        work, share = map(float, theirs.output.split()[-2:])
        costs |= {"peer seconds": theirs.seconds - work + work / share, "peer GB": theirs.peak / 1e9}
        costs["peer seconds without start-up"] = work / share
    return costs


def plot(path: Path, costs: dict[str, dict[str, float]], edges: int) -> None:
    rows = {
        f"{name} ({PEERS.get(name, 'pandas')})": (cost["seconds"], cost["peer seconds"])
        for name, cost in costs.items()
        if "peer seconds" in cost and name not in ("sweep", "featurize")  # generated words flatter that
    }
    if sweep := costs.get("sweep"):  # its peer neither validates nor tests
        rows["an epoch, paper preset (PyTorch Geometric)"] = (
            sweep["epoch seconds"],
            sweep["peer seconds without start-up"],
        )
    with figure(path, 8, 3.4) as drawing:
        axes = drawing.subplots()
        for side, (label, color) in enumerate([("tgn", COLORS[0]), ("peer", GREY)]):
            places, seconds = np.arange(len(rows)) + 0.4 * side - 0.2, [row[side] for row in rows.values()]
            bars = axes.barh(places, seconds, 0.4, color=color, label=label)
            axes.bar_label(bars, fmt="{:,.0f} s", padding=3, fontsize=8)
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set(xscale="log", xlabel="Seconds", title=f"{edges:,} generated reviews")
        axes.invert_yaxis()
        axes.legend()


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--times", default=1.0, help="A factor on the paper's size.")
@click.option("--only", multiple=True, type=click.Choice(list(JOBS)))
def main(folder: Path, times: float, only: tuple[str, ...]) -> None:
    if not (folder / "raw").exists():
        reviews, users, businesses = (round(times * count) for count in (EDGES, USERS, BUSINESSES))
        write_yelp_dump(folder / "raw", reviews=reviews, users=users, businesses=businesses, recent_share=1)
    costs = read_json(path) if (path := folder / "costs.json").exists() else {}
    for name in only or JOBS:
        costs[name] = run_job(name, folder)
        click.echo(f"{name}: " + ", ".join(f"{value:,.1f} {unit}" for unit, value in costs[name].items()))
        write_json(path, costs)
    plot(folder / "times.png", costs, round(times * EDGES))


if __name__ == "__main__":
    main()
