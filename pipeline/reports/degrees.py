"""The degree distribution on log-log axes."""

from pathlib import Path

import numpy as np

from pipeline.reports.figures import COLORS, GREY, figure
from pipeline.structure.power_law import PowerLaw, survival
from tgn_core.data.graph import Ids


def plot_degrees(path: Path, title: str, full: Ids, filtered: Ids, fit: PowerLaw | None) -> None:
    """Counts on the left, as in the paper, and on the right their running total, where a tail shows best."""
    series = [(f"filtered, {len(filtered):,} nodes", filtered, COLORS[0])]
    if len(full) > len(filtered):
        series.insert(0, (f"full, {len(full):,} nodes", full, GREY))
    else:
        series = [(f"{len(full):,} nodes, none filtered out", full, COLORS[0])]

    with figure(path, 10, 4.2) as drawing:
        exact, cumulative = drawing.subplots(1, 2)
        for label, degrees, color in series:
            values, counts = np.unique(degrees, return_counts=True)
            exact.loglog(values, counts, ".", color=color, markersize=5)
            cumulative.loglog(
                values, np.cumsum(counts[::-1])[::-1], ".", color=color, markersize=5, label=label
            )
        if fit:
            tail = np.geomspace(fit.x_min, filtered.max())
            label = rf"power law, $\alpha$ = {fit.alpha:.2f} from degree {fit.x_min:,}"
            cumulative.loglog(
                tail, fit.tail * survival(tail, fit.alpha, fit.x_min), "--", color=COLORS[1], label=label
            )
            cumulative.set_ylim(bottom=0.7)
        exact.set(xlabel="degree (events)", ylabel="nodes with this degree")
        cumulative.set(xlabel="degree (events)", ylabel="nodes with at least this degree")
        cumulative.legend(loc="lower left")
        drawing.suptitle(title)
