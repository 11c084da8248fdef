"""How close two nodes are in content: cosines between the features of their latest events.

An MLP can hardly learn such a product from two vectors side by side, and a cosine leaves it nothing to
overfit, however wide the features are.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import NEVER, History, bisect
from tgn_core.data.kernels import FAST
from tgn_core.inputs.scaling import LIMIT, mean_and_scale, row_blocks

Codes = NDArray[np.int8]  # [events, COMPONENTS], each one line of the processor's cache

COMPONENTS = 64
FITTED_ROWS = 20_000  # evenly spaced in the training period
STEPS_TO_A_DEVIATION = 32  # of the first component, so that a byte spans four on either side
LATEST = 32  # of a node's events
SENT, RECEIVED, LAST = range(PROFILES := 3)
PAIR_WIDTH = PROFILES**2
HELD = 2_048  # nodes whose profiles one call keeps, since a ranking asks for the same ones again and again


def fit_projection(features: Floats, rows: Ids) -> Floats:
    """[2 + COMPONENTS, width]: each column's mean and scale, and then the principal components."""
    sample = features[rows[:: -(-len(rows) // FITTED_ROWS)]]
    scaling = mean_and_scale(sample, np.arange(len(sample)))
    standard = _standard(sample, scaling)
    variances, vectors = np.linalg.eigh((standard.T @ standard).astype(np.float64) / len(sample))
    leading = vectors.T[::-1][:COMPONENTS] * STEPS_TO_A_DEVIATION / np.sqrt(max(variances[-1], 1e-12))
    return np.vstack([scaling, np.pad(leading, ((0, COMPONENTS - len(leading)), (0, 0)))], dtype=np.float32)


def project(features: Floats, projection: Floats) -> Codes:
    codes = np.empty((len(features), COMPONENTS), np.int8)
    for block in row_blocks(np.arange(len(features)), max(features.shape[1], COMPONENTS)):
        codes[block] = (_standard(features[block], projection) @ projection[2:].T).clip(-127, 127).round()
    return codes


def _standard(values: Floats, scaling: Floats) -> Floats:
    return ((values - scaling[0]) * scaling[1]).clip(-LIMIT, LIMIT)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def write_content(
    out: Floats, at: int, history: History, codes: Codes, src: Ids, dst: Ids, before: Ids
) -> None:
    """The cosine of each of the source's profiles with each of the destination's; 0 where one is missing.

    A node's profiles are the means of what it has sent and received of late, and its last event.
    """
    starts, ends, event, _, incoming, _, _ = history.by_node
    rows, room = history.row, min(HELD, len(src))
    profiles, inverse = (
        np.empty((room, PROFILES, COMPONENTS), np.int16),
        np.empty((room, PROFILES), np.float32),
    )
    own, held_entry = np.empty((PROFILES, COMPONENTS), np.float32), np.full(room, NEVER - 1)
    for i in range(len(src)):
        same_source = i > 0 and src[i] == src[i - 1] and before[i] == before[i - 1]
        for side in range(1 if same_source else 0, 2):
            node = dst[i] if side else src[i]
            end, slot = bisect(event, starts[node], ends[node], before[i]), np.uint32(node) % np.uint32(room)
            last = end - 1 if end > starts[node] else NEVER
            if held_entry[slot] != last:
                held_entry[slot] = last
                for profile in range(PROFILES):
                    for k in range(COMPONENTS):
                        profiles[slot, profile, k] = 0
                for entry in range(max(starts[node], end - LATEST), end + (last != NEVER)):
                    kind = np.uint32(LAST if entry == end else RECEIVED if incoming[entry] else SENT)
                    row = np.uint64(rows[event[min(entry, last)]])
                    for k in range(COMPONENTS):
                        profiles[slot, kind, k] += codes[row, k]
                for profile in range(PROFILES):
                    square = np.float32(0)
                    for k in range(COMPONENTS):
                        square += np.float32(profiles[slot, profile, k]) ** 2
                    inverse[slot, profile] = np.float32(1) / np.sqrt(max(square, np.float32(1)))
            for profile in range(0 if side else PROFILES):
                for k in range(COMPONENTS):
                    own[profile, k] = np.float32(profiles[slot, profile, k]) * inverse[slot, profile]
        for profile in range(PROFILES):
            sent = received = latest = np.float32(0)
            for k in range(COMPONENTS):
                value = np.float32(profiles[slot, profile, k])
                sent, received = sent + value * own[SENT, k], received + value * own[RECEIVED, k]
                latest += value * own[LAST, k]
            for own_kind, product in enumerate((sent, received, latest)):
                out[i, at + PROFILES * own_kind + profile] = product * inverse[slot, profile]
