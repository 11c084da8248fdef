"""Adding later events to a history, at a cost that follows what is added."""

from typing import Any

import numpy as np
from numba import njit

from tgn_core.data.graph import Ids, Times
from tgn_core.data.history import History, Lists, bisect, first_self_loop, pair_key


class Buffers:
    """Arrays that grow like Python's lists: each is the start of a larger one, known here by name."""

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def resized(self, name: str, array: np.ndarray, size: int) -> np.ndarray:
        """`array` with rows of zeros at its end. It must be what the last call with this name returned.

        Kernels with a masked window read the room between lists, where a stray -1 or NaN would count.
        """
        buffer = self._buffers.get(name)
        if buffer is None or len(buffer) < size:
            buffer = self._buffers[name] = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)
            buffer[: len(array)] = array
        return buffer[:size]

    def extended(self, name: str, array: np.ndarray, rows: Any) -> np.ndarray:
        longer = self.resized(name, array, len(array) + len(rows))
        longer[len(array) :] = rows
        return longer


class Appender:
    """Extends one history again and again. Each result replaces the last, whose arrays it shares.

    A list that is full moves to the end of the entries, into twice the room.
    """

    def __init__(self, history: History) -> None:
        self.history, self.buffers = history, Buffers()
        self.limits = {name: getattr(history, name).ends.copy() for name in ("by_node", "partners")}

    def append(self, src: Ids, dst: Ids, t: Times, rows: Ids, num_nodes: int) -> History:
        """The events ascend in time, from the time of the last known one."""
        old, known = self.history, len(self.history.t)
        added = {"src": src, "dst": dst, "t": t, "row": rows, "tie_end": known + t.searchsorted(t, "right")}
        fields: dict[str, Any] = {
            name: self.buffers.extended(name, getattr(old, name), values) for name, values in added.items()
        }
        nodes, counts = np.unique(np.concatenate([src, dst]), return_counts=True)
        fields["by_node"], fields["pair_keys"] = self._with_room(
            "by_node", nodes, counts, num_nodes, old.pair_keys
        )
        (fields["partners"],) = self._with_room("partners", nodes, counts, num_nodes)
        loop = min(old.first_self_loop, known + first_self_loop(src, dst))
        self.history = old._replace(**fields, first_self_loop=loop)
        _insert(self.history, known)
        if t[0] == old.t[-1]:
            _extend_tie(self.history, int(old.events_before(t[0])), known)
        return self.history

    def _with_room(self, name: str, nodes: Ids, counts: Ids, num_nodes: int, *beside: np.ndarray) -> tuple:
        """The lists, and arrays `beside` their entries, with room for `counts` more entries of `nodes`."""
        lists = getattr(self.history, name)
        empty = np.zeros(num_nodes - len(lists.starts), np.int64)
        starts, ends, limits = (
            self.buffers.extended(f"{name} bound {i}", bounds, empty)
            for i, bounds in enumerate((lists.starts, lists.ends, self.limits[name]))
        )
        self.limits[name], full = limits, ends[nodes] + counts > limits[nodes]
        nodes, columns = nodes[full], [*lists[2:], *beside]
        if len(nodes):
            lengths = ends[nodes] - starts[nodes]
            room = 2 * (lengths + counts[full])
            limits[nodes] = len(lists.event) + room.cumsum()
            for i, column in enumerate(columns):
                columns[i] = self.buffers.resized(f"{name} column {i}", column, limits[nodes[-1]])
                _move(columns[i], starts[nodes], limits[nodes] - room, lengths)
            starts[nodes] = limits[nodes] - room
            ends[nodes] = starts[nodes] + lengths
        own = len(columns) - len(beside)
        return Lists(starts, ends, *columns[:own]), *columns[own:]


@njit(cache=True)
def _move(column: np.ndarray, old: Ids, new: Ids, lengths: Ids) -> None:
    for i in range(len(old)):
        for k in range(lengths[i]):
            column[new[i] + k] = column[old[i] + k]


@njit(cache=True)
def _insert(history: History, first: int) -> None:
    """List the events from `first` on under their nodes."""
    keys, src, dst = history.pair_keys, history.src, history.dst
    for e in range(first, len(src)):
        for node, other, incoming in ((src[e], dst[e], False), (dst[e], src[e], history.directed)):
            low, high = history.by_node.starts[node], history.by_node.ends[node]
            key = pair_key(other, incoming, e)
            place = bisect(keys, low, high, pair_key(other, False, 0))
            if place == high or keys[place] >= pair_key(other + 1, False, 0):
                _add_entry(history, history.partners, node, e, other, incoming)
            _add_entry(history, history.by_node, node, e, other, incoming)
            place = bisect(keys, place, high, key)
            for k in range(high, place, -1):
                keys[k] = keys[k - 1]
            keys[place] = key


@njit(cache=True)
def _add_entry(history: History, lists: Lists, node: int, event: int, partner: int, incoming: bool) -> None:
    entry = lists.ends[node]
    lists.event[entry], lists.partner[entry], lists.incoming[entry] = event, partner, incoming
    lists.t[entry], lists.tie_end[entry] = history.t[event], history.tie_end[event]
    lists.ends[node] += 1


@njit(cache=True)
def _extend_tie(history: History, first: int, known: int) -> None:
    """The events from `first` to `known - 1` now share their time with later ones."""
    history.tie_end[first:known] = history.tie_end[known]
    for node in np.unique(np.concatenate((history.src[first:known], history.dst[first:known]))):
        for lists in (history.by_node, history.partners):
            low, high = lists.starts[node], lists.ends[node]
            tied = slice(bisect(lists.event, low, high, first), bisect(lists.event, low, high, known))
            lists.tie_end[tied] = history.tie_end[known]
