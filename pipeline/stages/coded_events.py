"""The filter's quick way for events that fit in memory: keys become integers once, and arrays do the rest."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pipeline.support.arrays import as_arrow, as_numpy, as_strings
from pipeline.support.cores import cores
from pipeline.workers.parallel import map_on_threads
from tgn_core.data.graph import Ids, Mask

type Codes = NDArray[np.int32]

ENDS = ("src", "dst")
# Within these limits the process stays under 2 GB.
MAX_BYTES = 700 * 10**6
MAX_KEYS = 10**6  # on each side
BYTES_PER_EVENT = 24  # for its two codes and its place in time
ROWS_TO_CODE, ROWS_TO_WRITE = 2**21, 2**16  # at a time


class TooLarge(Exception):
    """The events are to be left to the database, which can spill to disk."""


class CodedEvents:
    """Each `keep_` method thins out the events, and returns first how many it removed."""

    def __init__(self, path: Path, columns: list[str], bipartite: bool) -> None:
        if _bytes_needed(pq.read_metadata(path), columns) > MAX_BYTES:
            raise TooLarge
        with ThreadPoolExecutor(min(cores(), 3)) as threads:
            rest = threads.submit(_read_and_sort, path, [name for name in columns if name != "event"])
            (source_keys, src), (destination_keys, dst) = threads.map(partial(_encode, path), ENDS)
            both = pa.concat_arrays([source_keys, destination_keys])
            codes = as_numpy(pc.rank(both, tiebreaker="dense")).astype(np.int32) - 1
            self.keys = both.take(as_arrow(np.unique(codes, return_index=True)[1]))  # by code, and ascending
            self.columns, self.order = rest.result()  # the edges' other columns; the kept events by time
            sides = np.split(codes, [len(source_keys)])
            ends = threads.map(lambda side, places: side[places[self.order]], sides, (src, dst))
            self.ends = dict(zip(ENDS, ends, strict=True))  # the codes of the kept events, by time
        self.names, self.bipartite = [*ENDS, *columns], bipartite

    def keep_top(self, end: str, count: int) -> int:
        busiest = np.argsort(-self._count(self.ends[end]), kind="stable")[:count]
        return self._keep(np.isin(self.ends[end], busiest, kind="table"))

    def keep_active(self, minimum: int, sources_only: bool) -> tuple[int, int, int]:
        """Also returns the lowest and the highest degree that there was."""
        degrees = {"src": self._count(self.ends["src"])} if sources_only else self._degrees()
        wanted = np.logical_and.reduce([(each >= minimum)[self.ends[end]] for end, each in degrees.items()])
        present = np.concatenate([each[each > 0] for each in degrees.values()])
        return self._keep(wanted), int(present.min()), int(present.max())

    def _count(self, codes: Codes) -> Ids:
        return np.bincount(codes, minlength=len(self.keys))

    def _degrees(self) -> dict[str, Ids]:
        """Of the node that each code stands for at each end. A self-loop is one event, so it counts once."""
        src, dst = self.ends.values()
        if self.bipartite:
            return {"src": self._count(src), "dst": self._count(dst)}
        return dict.fromkeys(ENDS, self._count(src) + self._count(dst[dst != src]))

    def _keep(self, wanted: Mask) -> int:
        self.order, self.ends = self.order[wanted], {end: codes[wanted] for end, codes in self.ends.items()}
        return len(wanted) - len(self.order)

    def graph(self, kinds: list[str]) -> tuple[Iterable[pa.Table], Iterable[pa.Table]]:
        """The nodes, numbered by side, length of key and key; and the edges. Both come in pieces."""
        lengths = as_numpy(pc.binary_length(self.keys))
        sides = [np.flatnonzero(each) for each in self._degrees().values()][: 1 + self.bipartite]
        sides = [side[np.argsort(lengths[side], kind="stable")] for side in sides]
        side_of_node = np.repeat(np.arange(len(sides)), list(map(len, sides)))
        codes, ids = np.concatenate(sides), np.arange(len(side_of_node))
        id_of = np.empty((len(sides), len(self.keys)), np.int64)
        id_of[side_of_node, codes] = ids

        def edges(start: int) -> pa.Table:
            piece = slice(start, start + ROWS_TO_WRITE)
            src, dst = id_of[0].take(self.ends["src"][piece]), id_of[-1].take(self.ends["dst"][piece])
            events = as_arrow(self.order[piece])  # an event's number is its place in the file
            rows = self.columns.take(events).append_column("event", events)
            rows = rows.append_column("src", as_arrow(src)).append_column("dst", as_arrow(dst))
            return rows.select(self.names)

        keys, kind = self.keys.take(as_arrow(codes)), as_strings(kinds).take(as_arrow(side_of_node))
        nodes = pa.table({"id": as_arrow(ids), "key": keys, "kind": kind})
        return [nodes], map_on_threads(edges, range(0, len(self.order), ROWS_TO_WRITE))


def _bytes_needed(file: pq.FileMetaData, columns: list[str]) -> int:
    groups = map(file.row_group, range(file.num_row_groups))
    chunks = (group.column(place) for group in groups for place in range(group.num_columns))
    held = (chunk for chunk in chunks if chunk.path_in_schema.partition(".")[0] in columns)
    return file.num_rows * BYTES_PER_EVENT + sum(chunk.total_uncompressed_size for chunk in held)


def _encode(path: Path, name: str) -> tuple[pa.Array, Codes]:
    """A column's distinct keys, and each row's place among them."""
    keys, places = as_strings([]), []
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for batch in file.iter_batches(ROWS_TO_CODE, columns=[name], use_threads=False):
            # With the known keys first, they keep their places.
            coded = pa.chunked_array([keys, batch[name].cast(pa.string())]).dictionary_encode().chunks[-1]
            if len(keys := coded.dictionary) > MAX_KEYS:
                raise TooLarge
            places.append(as_numpy(coded.indices))
    return keys, np.concatenate(places)


def _read_and_sort(path: Path, names: list[str]) -> tuple[pa.Table, Ids]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        columns = pa.table({name: file.read([name], use_threads=False)[name] for name in names})
    columns = columns.combine_chunks()
    return columns, _stable_order(as_numpy(columns["t"].chunk(0)))


def _stable_order(times: np.ndarray) -> Ids:
    """A stable `argsort`, several times faster: NumPy vectorises the sorting of plain integers."""
    first, last = times.min(), times.max()
    if last - first < 2**31 and abs(first) < 2**53 and ((ranks := times.astype(np.int64)) == times).all():
        order = np.arange(len(times))
        ranks -= int(first)
    else:
        order = np.argsort(times)
        ranks = np.cumsum(np.diff(times[order], prepend=-np.inf) > 0)
    ranks <<= 32
    order |= ranks  # the rank in the high half, and the event in the low one
    order.sort()
    order &= 2**32 - 1
    return order
