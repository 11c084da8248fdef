"""When events reach a model's state, and the messages in which they do."""

import numpy as np

from tgn_core.data.graph import Ids
from tgn_core.data.history import History
from tgn_core.inputs.batches import Messages, pad, round_up


def update_points(history: History, batch_size: int, since: int = 0, until: int | None = None) -> Ids:
    """The numbers of events at which state is brought up to date, from the point `since` to `until`.

    There is one at 0 and after every `batch_size` events, put off until the timestamp changes. A score for
    time t sees the state as of the last point that is not past `events_before(t)`, which depends on nothing
    at or after t.
    """
    due = history.tie_end[(since // batch_size + 1) * batch_size - 1 : until : batch_size]
    return np.unique(np.append(since, due))


def last_update(history: History, batch_size: int, before: Ids) -> Ids:
    """The point of `update_points` at which state stands for each of these values of `events_before`."""
    due = before // batch_size * batch_size
    return np.where(due > 0, history.tie_end[due - 1], 0)


def make_messages(history: History, events: slice, usual: int | None = None) -> Messages:
    """With the `usual` number of events, the shapes are nearly always the same.

    No array is empty, so that every weight has a gradient in every step.
    """
    ends = np.stack([history.src[events], history.dst[events]], axis=1)
    t, count = history.t[events].repeat(2), ends.size
    nodes, slot = np.unique(ends.ravel(), return_inverse=True)
    latest = np.empty(len(nodes), np.int64)
    latest[slot] = np.arange(count)  # the last write wins
    if usual is None:
        size = max(count, 2)
        receivers = min(size, round_up(len(nodes), 8, 32))
    else:
        size = receivers = 2 << max(len(ends) - 1, usual).bit_length()
    return Messages(
        nodes=pad(nodes, receivers, len(history.by_node.starts)),
        updated_at=pad(t[latest], receivers),
        slot=pad(slot, size, receivers - 1),
        other=pad(ends[:, ::-1].ravel(), size),
        row=pad(history.row[events].repeat(2), size),
        t=pad(t, size),
        is_latest=pad(latest[slot] == np.arange(count), size, True),
    )
