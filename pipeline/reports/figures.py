"""The one way to make, style and save a figure. Without pyplot it needs no display and keeps no state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from tgn_core.support.storage import atomic_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#999999"

STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "grid.color": "#EBEBEB",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "savefig.dpi": 130,
}


@contextmanager
def figure(path: Path, width: float = 6.4, height: float = 4.4) -> Iterator[Figure]:
    """Yield a figure of that many inches to draw on, then save it whole or not at all."""
    with matplotlib.rc_context(STYLE):
        drawing = Figure((width, height), layout="constrained")
        yield drawing
        with atomic_file(path) as temporary:
            drawing.savefig(temporary)


def plain(text: str) -> str:
    """A user's text as a label, where dollar signs would start a formula."""
    return text.replace("$", r"\$")
