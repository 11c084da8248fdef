"""Events over time, coloured by the period that each falls in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import dates

from pipeline.reports.dataset import Activity, duration, time_unit
from pipeline.reports.figures import COLORS, figure

DAY = 86_400
CALENDAR = -6e10, 2.5e11  # the Unix times of Matplotlib's years, 1 to 9999


def plot_activity(path: Path, panels: Sequence[Activity], clock: str) -> None:
    """The second panel, if there is one, is a closer look at a part of the first."""
    start, end = panels[0].edges[[0, -1]]
    has_dates = clock == "unix" and CALENDAR[0] < start < end < CALENDAR[1]
    with figure(path, 10, 0.4 + 2.6 * len(panels)) as drawing:
        for axes, (edges, counts) in zip(
            drawing.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True
        ):
            unit, seconds = time_unit(edges[-1] - edges[0])
            x, below = edges / DAY if has_dates else (edges - start) / seconds, np.zeros(len(edges) - 1)
            for (period, heights), color in zip(counts.items(), COLORS, strict=False):
                axes.stairs(
                    below + heights, x, baseline=below, fill=True, color=color, label=period, linewidth=0
                )
                below = below + heights
            axes.set(
                xlabel="UTC" if has_dates else f"{unit}s since the first event",
                ylabel=f"events in {duration(edges[1] - edges[0])}",
            )
            axes.margins(x=0.01)
            if has_dates:
                axes.xaxis.set_major_locator(locator := dates.AutoDateLocator())
                axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        drawing.legend(*drawing.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
        if len(panels) > 1:
            drawing.axes[0].set_title("All the time", loc="left")
            drawing.axes[1].set_title(f"The busiest {duration(np.ptp(panels[1].edges))}", loc="left")
