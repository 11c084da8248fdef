"""Principal components, for a library that takes fewer features than a dataset has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.support.export_files import row_blocks
from tgn_core.data.graph import Floats


@dataclass(frozen=True)
class Projection:
    mean: Floats  # [width]
    components: Floats  # [width, fewer], orthonormal, in order of falling variance
    variance_kept: float  # from 0 to 1

    @classmethod
    def fit(cls, features: Floats, width: int) -> Self:
        mean = features.mean(axis=0, dtype=np.float64)
        scatter = np.zeros((len(mean), len(mean)))
        for rows in row_blocks(*features.shape):
            centred = features[rows] - mean
            scatter += centred.T @ centred
        variances, vectors = np.linalg.eigh(scatter)
        components = vectors[:, ::-1][:, :width]
        # An eigenvector's sign is up to the machine's LAPACK; this makes it the same everywhere.
        components *= np.sign(components[np.abs(components).argmax(axis=0), np.arange(width)])
        kept = variances[-width:].sum() / variances.sum() if variances.any() else 1.0
        return cls(mean.astype(np.float32), components.astype(np.float32), float(kept))

    def apply(self, features: Floats) -> Iterator[Floats]:
        """The projected rows, a block at a time."""
        for rows in row_blocks(*features.shape):
            yield (features[rows] - self.mean) @ self.components
