"""What a format is: a function from the `Contents` of a dataset to a `Layout` of files.

It writes nothing itself, so whatever it refuses leaves the output folder as it was.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tgn_core.data.graph import Floats, Graph, Ids, Times
from tgn_core.protocol.splits import period_ends

type Writer = Callable[[BinaryIO], object]

TRAIN, VALIDATION, TEST = range(3)
NO_CLASS = -1


@dataclass(frozen=True)
class Layout:
    files: dict[str, Writer]
    node_ids: Ids  # [nodes], what the files call each node of the dataset
    usage: str  # how to run the library on the files
    ticks_per_second: int = 1
    time_origin: float | None = None  # the first event's time, unless given


def commands(repository: str, place: str, *lines: Sequence[str]) -> str:
    """A `usage` to paste into a shell."""
    heading = f"With these files in {place}/ of a clone of https://github.com/{repository}, run there:"
    return "\n  ".join([heading, *map(shlex.join, lines)])


def patch(file: str, pattern: str, replacement: str) -> list[str]:
    """A command that mends another project's code. GNU's sed and BSD's agree on `-i` only with a suffix."""
    return ["sed", "-i.bak", f"s/{pattern}/{replacement}/", file]


@dataclass
class Contents:
    """A dataset in the forms that the libraries share. It keeps a note of whatever had to change."""

    graph: Graph
    name: str
    feature_names: list[str]
    protocol: str = "strict"  # of any negatives
    node_feature_names: list[str] = field(default_factory=list)
    label_classes: list[str | float] | None = None  # where the labels are positions in this list
    notes: list[str] = field(default_factory=list)

    @cached_property
    def times(self) -> Times:
        """Seconds since the first event, which float32 holds far better than Unix times."""
        return self.graph.t - self.graph.t[0]

    def check_float32_times(self, library: str) -> None:
        rounded = self.times.astype(np.float32)
        merged = np.count_nonzero(np.diff(self.times)) - np.count_nonzero(np.diff(rounded))
        if (error := np.abs(rounded - self.times).max()) >= 1 or merged:
            self.notes.append(
                f"The times are exact in the files, but {library} casts them to float32, which moves them "
                f"by up to {error:.3g} s and merges {merged:,} of them. A shorter window rounds less."
            )

    def features(self) -> Floats:
        """At least one column wide, as the libraries need."""
        if self.graph.features.shape[1]:
            return self.graph.features
        self.notes.append("The dataset has no features, so one column of zeros stands in.")
        return np.zeros((self.graph.num_events, 1), np.float32)

    def labels(self, *, whole: bool = False) -> NDArray:
        """int64 where possible, else float64 unless they must be `whole`. Zeros if there are none."""
        labels = self.graph.label
        if labels is None:
            return np.zeros(self.graph.num_events, np.int64)
        if labels.dtype.kind in "biuf":
            if ((labels == np.rint(labels)) & (np.abs(labels) < 2.0**63)).all():
                return labels.astype(np.int64)
            if not whole:
                return labels.astype(np.float64)
        return self._class_numbers(pa.array(labels, from_pandas=True))

    def _class_numbers(self, labels: pa.Array) -> Ids:
        classes = pc.unique(labels).drop_null().sort()
        self.label_classes = classes.to_pylist()
        self.notes.append(
            f"The labels became positions in `label_classes` of export.json ({len(classes):,} classes; "
            f"{NO_CLASS} where there is no label)."
        )
        return pc.index_in(labels, classes).fill_null(NO_CLASS).to_numpy().astype(np.int64)

    def periods(self) -> Ids:
        """[events], each TRAIN, VALIDATION or TEST."""
        sizes = np.diff([0, *period_ends(self.graph), self.graph.num_events])
        if not sizes.all():
            self.notes.append("The graph has too few distinct times to fill a validation and a test period.")
        return np.repeat([TRAIN, VALIDATION, TEST], sizes)
