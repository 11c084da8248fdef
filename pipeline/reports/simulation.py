"""The feedback simulation's table, plots and page."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from pipeline.reports.figures import figure, plain
from pipeline.reports.networks import draw_networks
from pipeline.reports.page import Picture, Table, facts_table, settings_table, write_page
from pipeline.structure.network import Network

MEASURES = {"modularity": "Modularity of the first communities", "gini": "Gini coefficient of the degrees"}


def report_simulation(
    folder: Path, metrics: dict[str, Any], curves: dict[str, np.ndarray], before: Network, after: Network
) -> None:
    """`curves` holds [recommenders, seeds, steps + 1] values for each measure."""
    dataset, settings = metrics["dataset"], metrics["settings"]
    _plot_curves(folder / "curves.png", metrics, curves)
    networks = {f"{dataset}, before": before, f"after, with {settings['recommender'][0]}": after}
    of_the_model = (
        f" The recommender named model is the run {settings['run']}: it gives whoever lost a link a new one, "
        "and takes that in as an event."
        if "run" in settings
        else ""
    )
    write_page(
        folder,
        f"Recommendations and feedback: {dataset}",
        f"Each of {settings['steps']:,} steps removes {settings['edges']:,} links at random, and adds as "
        "many from the top of a recommender's ranking. Rising modularity means that the communities close "
        "in on themselves; a rising Gini coefficient, that links gather on fewer nodes." + of_the_model,
        [
            simulation_table(metrics),
            Picture("Step by step", folder / "curves.png", "Mean over seeds; the band spans them all."),
            draw_networks(folder / "network.png", "The network before and after", networks),
            facts_table("Network", metrics["network"]),
            settings_table(settings),
        ],
    )


def simulation_table(metrics: dict[str, Any]) -> Table:
    rows = [
        {"recommender": name}
        | {
            f"{measure} {when}": means[measure][step]
            for measure in MEASURES
            for when, step in (("before", 0), ("after", -1))
        }
        for name, means in metrics["recommenders"].items()
    ]
    return Table("Before and after", rows, "Means over seeds.")


def _plot_curves(path: Path, metrics: dict[str, Any], curves: dict[str, np.ndarray]) -> None:
    with figure(path, 9.6, 4.2) as drawing:
        drawing.suptitle(plain(metrics["dataset"]))
        for axes, (measure, label) in zip(drawing.subplots(1, 2), MEASURES.items(), strict=True):
            for values in curves[measure]:
                (line,) = axes.plot(values.mean(axis=0))
                band = range(values.shape[1]), values.min(axis=0), values.max(axis=0)
                axes.fill_between(*band, color=line.get_color(), alpha=0.2, linewidth=0)
            axes.set(title=label, xlabel="Step")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
            axes.ticklabel_format(axis="y", useOffset=False)
        drawing.legend(axes.lines, map(plain, metrics["recommenders"]), loc="outside lower center", ncols=4)
