"""When events reach a model's state, and the messages in which they do."""

import numpy as np

from tgn_core.data.graph import Ids
from tgn_core.data.history import History
from tgn_core.inputs.batches import Messages
from tgn_core.inputs.blocks import Ragged, fixed_events, round_up, step_of_rows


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


def make_messages(history: History, points: Ids, usual: int | None = None) -> Messages:
    """A block, with a step for the events between each two points.

    With the `usual` number of events, the shapes are nearly always the same. No array is empty, so that
    every weight has a gradient in every step.
    """
    events, bounds, spare = (
        slice(points[0], points[-1]),
        2 * (points - points[0]),
        len(history.by_node.starts),
    )
    ends = np.stack([history.src[events], history.dst[events]], axis=1)
    t, step = history.t[events].repeat(2), step_of_rows(bounds)
    keys, slot = np.unique(step * spare + ends.ravel(), return_inverse=True)
    node_bounds = np.searchsorted(keys, np.arange(len(points)) * spare)
    latest = np.empty(len(keys), np.int64)
    latest[slot] = np.arange(len(slot))  # the last write wins
    if usual is None:
        sizes = np.maximum(np.diff(bounds), 2)
        receivers = np.minimum(sizes, round_up(np.diff(node_bounds), 8, 32))
    else:
        sizes = receivers = 2 * fixed_events(np.diff(points), usual)
    return Messages(
        nodes=Ragged(keys % spare, node_bounds, receivers, spare),
        updated_at=Ragged(t[latest], node_bounds, receivers),
        slot=Ragged(slot - node_bounds[step], bounds, sizes, receivers - 1),
        other=Ragged(ends[:, ::-1].ravel(), bounds, sizes),
        row=Ragged(history.row[events].repeat(2), bounds, sizes),
        t=Ragged(t, bounds, sizes),
        is_latest=Ragged(latest[slot] == np.arange(len(slot)), bounds, sizes, True),
    )
