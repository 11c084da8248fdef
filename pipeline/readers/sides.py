"""Whether an edge list's two columns name the same nodes. User 7 and item 7 must never become one."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.edgelist import EdgeList
from pipeline.readers.exported import exported_shape
from pipeline.readers.headers import matching
from pipeline.readers.names import ENDS, PEOPLE, THINGS, simple
from pipeline.readers.reading import Reading
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_keys

KONECT_SHAPES = {"bip": (True, True), "sym": (False, False), "asym": (False, True)}
MIN_IDS, MANY_IDS = 3, 20
FULL = 0.9  # of the numbers in its range, for a column to be a numbering of its own


def find_shape(edge_lists: Sequence[EdgeList]) -> tuple[bool, bool]:
    """Whether the graph is bipartite, and whether it is directed. Asks if the files leave that in doubt."""
    stated = {shape for edges in edge_lists if (shape := _stated_shape(edges))}
    if len(stated) > 1:
        raise TgnError("The files' headers describe different kinds of graph. Build them separately.")
    if stated:
        return stated.pop()
    first_ids = _numbers((edges, edges.file.sample) for edges in edge_lists)
    # The rest is read only if the first rows could be the start of two numberings.
    if first_ids and (_ends_differ(*first_ids) or all(map(_is_full, first_ids))):
        blocks = ((each, rows) for each in edge_lists for rows in each.file.read(each.ends, Reading()))
        if (ids := _numbers(blocks)) and _are_numbered_apart(ids, _names_one_kind(edge_lists[0])):
            ranges = " and ".join(f"{each[0]} to {each[-1]}" for each in ids)
            raise TgnError(
                f"The two ends in {edge_lists[0].file.path} are numbered {ranges}, as two kinds of node "
                "would be. Pass --bipartite if they are, or --no-bipartite if an id means one node."
            )
    return False, True


def _stated_shape(edges: EdgeList) -> tuple[bool, bool] | None:
    file = edges.file
    if shape := exported_shape(file.path) or KONECT_SHAPES.get(file.konect_shape):
        return shape
    src, dst = (simple(file.names[end]) for end in edges.ends)
    for person, thing in ((src, dst), (dst, src)):
        if re.fullmatch(PEOPLE, person) and re.fullmatch(THINGS, thing):
            return True, True
    if file.separator == "::" and not file.has_header and len(file.names) == 4:  # MovieLens's ratings.dat
        return True, True
    return (False, True) if is_tgn_layout(edges) else None


def _names_one_kind(edges: EdgeList) -> bool:
    """As source and target do, user1 and user2, or account.id and in_reply_to_account_id."""
    src, dst = (simple(edges.file.names[end]) for end in edges.ends)
    short, long = sorted((re.sub(r"(id|key)?\d*$", "", name) for name in (src, dst)), key=len)
    are_ends = re.fullmatch(ENDS["src"], src) and re.fullmatch(ENDS["dst"], dst)
    return bool(are_ends) or (len(short) > 2 and short in long) or (src, dst) in (("i", "j"), ("u", "v"))


def is_tgn_layout(edges: EdgeList) -> bool:
    """That layout numbers all nodes together, so there an id in both columns is one node."""
    return len(matching(edges.file, "u|i|idx")) == 3


def _numbers(blocks: Iterable[tuple[EdgeList, pa.Table]]) -> list[np.ndarray]:
    """The distinct ids at each end, sorted; nothing unless most are whole numbers."""
    found = [np.empty(0, np.int64)] * 2
    for edges, rows in blocks:
        for side, end in enumerate(edges.ends):
            keys = pc.replace_substring_regex(to_keys(pc.unique(rows[str(end)])), r"\.0+$", "")
            whole = keys.filter(pc.match_substring_regex(keys, r"^\d{1,9}$"))
            if len(whole) < len(keys) / 2:
                return []
            found[side] = np.union1d(found[side], whole.cast(pa.int64()).to_numpy())
    return found if min(map(len, found)) >= MIN_IDS else []


def _is_full(ids: np.ndarray) -> bool:
    return len(ids) >= FULL * (ids[-1] + 1 - ids[0])


def _ends_differ(sources: np.ndarray, destinations: np.ndarray) -> bool:
    return min(sources[-1], destinations[-1]) < FULL * max(sources[-1], destinations[-1])


def _are_numbered_apart(ends: Sequence[np.ndarray], named_alike: bool) -> bool:
    """Each counts up from the start: with few gaps to very different ends, or without any to different ones.

    Against a header that names one kind, only many ids with very different ends are evidence.
    """
    if any(ids[0] > 1 or not _is_full(ids) for ids in ends):
        return False
    if named_alike:
        return _ends_differ(*ends) and min(map(len, ends)) >= MANY_IDS
    has_gaps = any(len(ids) <= ids[-1] - ids[0] for ids in ends)
    return _ends_differ(*ends) or (not has_gaps and ends[0][-1] != ends[1][-1])
