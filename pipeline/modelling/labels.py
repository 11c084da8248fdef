"""A dataset's labels as something to learn: classes or a number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tgn_core.data.graph import Ids, Mask
from tgn_core.support.errors import TgnError

KINDS = CLASSES, NUMBER = "classes", "number"
MAX_CLASSES = 100


@dataclass(frozen=True, eq=False)
class Labels:
    given: pa.Array  # [events], null where there is no label
    classes: pa.Array | None  # ascending; None if the label is a number
    value: np.ndarray  # [events], the number, or the place in `classes`; 0 where there is no label
    is_known: Mask  # [events]

    @classmethod
    def of(cls, label: np.ndarray | None, kind: str | None = None) -> Self:
        """Unless `kind` says otherwise, words are classes, and so are numbers that take only two values."""
        if kind not in (None, *KINDS):
            raise TgnError(f"--kind must be {CLASSES} or {NUMBER}, not {kind!r}.")
        if label is None:
            raise TgnError("The run's dataset has no labels. Build it with --label COLUMN, and train again.")
        are_words = label.dtype == object
        is_known = np.isin(label, np.array([None, ""]), invert=True) if are_words else np.isfinite(label)
        given = pa.array(label, mask=~is_known)
        if len(distinct := given.drop_null().unique()) < 2:
            found = f"Every label is {distinct[0].as_py()!r}" if len(distinct) else "Every label is empty"
            raise TgnError(f"{found}, so there is nothing to learn. Build with another --label.")
        if are_words and kind == NUMBER:
            raise TgnError(f"The labels are words, such as {distinct[0].as_py()!r}. Leave out --kind number.")
        if kind == NUMBER or (kind is None and not are_words and len(distinct) > 2):
            return cls(given, None, np.where(is_known, label, 0.0), is_known)
        if len(distinct) > MAX_CLASSES:
            fix = "Merge the rare ones." if are_words else "Leave out --kind classes."
            raise TgnError(f"The labels have {len(distinct):,} classes; the most is {MAX_CLASSES}. {fix}")
        classes = distinct.sort()
        return cls(given, classes, pc.index_in(given, classes).fill_null(0).to_numpy(), is_known)

    @property
    def names(self) -> list[str]:
        """The classes as text, with `1` for 1.0; none for a number."""
        return [] if self.classes is None else self.classes.cast(pa.string()).to_pylist()

    @property
    def width(self) -> int:
        """How many numbers it takes to describe a label. Of two classes, one tells the other."""
        return len(self.classes) if self.classes is not None and len(self.classes) > 2 else 1

    def known(self, period: slice) -> Ids:
        """The labelled events of a period."""
        return period.start + np.flatnonzero(self.is_known[period])
