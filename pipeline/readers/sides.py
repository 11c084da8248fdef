"""Whether an edge list's two columns name the same nodes. User 7 and item 7 must never become one."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.edgelist import EdgeList
from pipeline.readers.exported import exported_shape
from pipeline.readers.headers import matching
from pipeline.readers.names import ENDS, PEOPLE, THINGS, simple
from pipeline.readers.reading import Reading
from tgn_core.support.errors import TgnError

KONECT_SHAPES = {"bip": (True, True), "sym": (False, False), "asym": (False, True)}
MIN_IDS, MANY_IDS = 3, 20
FULL = 0.9  # of the numbers in its range, for a column to be a numbering of its own
MAX_NUMBER = 2**26  # larger ids count as this one
NUMBERS = "numbers at each end"  # the name of what is set aside


def stated_shape(edge_lists: Sequence[EdgeList]) -> tuple[bool, bool] | None:
    """Whether the graph is bipartite, and whether it is directed, if the files say so."""
    stated = {shape for edges in edge_lists if (shape := _stated_shape(edges))}
    if len(stated) > 1:
        raise TgnError("The files' headers describe different kinds of graph. Build them separately.")
    return stated.pop() if stated else None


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


def is_tgn_layout(edges: EdgeList) -> bool:
    """That layout numbers all nodes together, so there an id in both columns is one node."""
    return len(matching(edges.file, "u|i|idx")) == 3


def watching_numbers(edges: EdgeList, reading: Reading) -> Iterator[pa.Table]:
    """The events. If their ids are mostly whole numbers, those are set aside for `check_one_kind`."""
    seen = {end: np.zeros(MAX_NUMBER + 1, bool) for end in ("src", "dst")}  # takes memory only where written
    highest = numbers = others = 0
    for events in edges.events(reading):
        for end, is_seen in seen.items():
            is_number = pc.ascii_is_decimal(keys := events[end].drop_null())
            keys = keys if pc.all(is_number).as_py() else keys.filter(is_number)
            ids = np.minimum(keys.cast(pa.float64()), MAX_NUMBER).astype(np.int32)
            is_seen[ids] = True
            highest = max(highest, ids.max(initial=0))
            numbers, others = numbers + len(ids), others + len(is_number) - len(ids)
        yield events
    if numbers > others:
        found = {end: [np.flatnonzero(is_seen[: highest + 1])] for end, is_seen in seen.items()}
        names = [simple(edges.file.names[end]) for end in edges.ends]
        reading.set_aside(NUMBERS, pa.table(found | {"file": [reading.file], "names": [names]}))


def check_one_kind(files: pa.Table) -> None:
    """Ask if, over all the files, the two ends look like two numberings."""
    ends = [np.sort(pc.unique(pc.list_flatten(files[end]))) for end in ("src", "dst")]
    if min(map(len, ends)) >= MIN_IDS and _are_numbered_apart(ends, *files["names"][0].as_py()):
        ranges = " and ".join(
            f"{ids[0]} to {ids[-1]}{' or more' if ids[-1] == MAX_NUMBER else ''}" for ids in ends
        )
        raise TgnError(
            f"The two ends in {files['file'][0]} are numbered {ranges}, as two kinds of node "
            "would be. Pass --bipartite if they are, or --no-bipartite if an id means one node."
        )


def _are_numbered_apart(ends: Sequence[np.ndarray], src: str, dst: str) -> bool:
    """The less the columns' names suggest one kind of node, the less evidence it takes."""
    if not np.isin(ends[0], ends[1], kind="table").any():
        return False  # nothing would be merged
    fill = [len(ids) / (ids[-1] + 1 - ids[0]) if ids[0] <= 1 else 0 for ids in ends]
    shorter, longer = sorted(ids[-1] for ids in ends)
    differ, are_many = shorter < FULL * longer, min(map(len, ends)) >= MANY_IDS
    if _name_one_kind(src, dst):
        return differ and are_many and min(fill) >= FULL
    if re.fullmatch(THINGS, src) or re.fullmatch(THINGS, dst):
        return True
    if differ:
        return min(fill) >= FULL or (are_many and max(fill) >= FULL)
    return min(fill) == 1 and shorter != longer


def _name_one_kind(src: str, dst: str) -> bool:
    """As source and target do, user1 and user2, or account.id and in_reply_to_account_id."""
    short, long = sorted((re.sub(r"(id|key)?\d*$", "", name) for name in (src, dst)), key=len)
    are_ends = re.fullmatch(ENDS["src"], src) and re.fullmatch(ENDS["dst"], dst)
    return bool(are_ends) or (len(short) > 2 and short in long) or (src, dst) in (("i", "j"), ("u", "v"))
