"""The filter's quick way for events that fit in memory: keys become integers once, and arrays do the rest."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pipeline.support.arrays import as_arrow, as_numpy, as_strings
from pipeline.support.cores import cores
from pipeline.workers.parallel import map_on_threads
from tgn_core.data.graph import Ids

Codes = NDArray[np.int32]

# Within these limits the process stays under 2 GB.
MAX_BYTES = 700 * 10**6
MAX_KEYS = 10**6  # on each side
BYTES_PER_EVENT = 24  # for its two codes and its place in time
ROWS_TO_CODE, ROWS_TO_WRITE = 2**21, 2**16  # at a time


class TooLarge(Exception):
    """The events are to be left to the database, which can spill to disk."""


@dataclass(frozen=True)
class CodedEvents:
    keys: pa.Array  # ascending; a key's place is its code, on either side
    src: Codes  # [events]
    dst: Codes
    columns: pa.Table  # the edges' other columns, by event
    order: Ids  # the events that are kept, by time
    sources: Codes  # those in `src` that are kept
    destinations: Codes

    @classmethod
    def read(cls, path: Path, columns: list[str]) -> Self:
        if _bytes_needed(pq.read_metadata(path), columns) > MAX_BYTES:
            raise TooLarge
        with ThreadPoolExecutor(min(cores(), 3)) as threads:
            ends = threads.map(lambda name: _encode(path, name), ["src", "dst"])
            rest = threads.submit(_read_and_sort, path, columns)
            (source_keys, src), (destination_keys, dst) = ends
            both = pa.concat_arrays([source_keys, destination_keys])
            codes = as_numpy(pc.rank(both, tiebreaker="dense")).astype(np.int32) - 1
            keys = both.take(as_arrow(np.unique(codes, return_index=True)[1]))
            sources, destinations = np.split(codes, [len(source_keys)])
            return cls(keys, sources[src], destinations[dst], *rest.result(), sources, destinations)

    def between(self, sources: Codes, destinations: Codes) -> Self:
        """Keep the events from these sources to these destinations. Each must have one."""
        kept = np.isin(self.src, sources, kind="table") & np.isin(self.dst, destinations, kind="table")
        return replace(self, order=self.order[kept[self.order]], sources=sources, destinations=destinations)

    def graph(self, bipartite: bool, kinds: list[str]) -> tuple[pa.Table, Iterator[pa.Table]]:
        """The nodes, numbered by side, length of key and key; and the edges in pieces."""
        lengths, ends = as_numpy(pc.binary_length(self.keys)), [self.sources, self.destinations]
        sides = [np.flatnonzero(np.bincount(side)) for side in (ends if bipartite else [np.append(*ends)])]
        sides = [side[np.argsort(lengths[side], kind="stable")] for side in sides]
        side_of_node = np.repeat(np.arange(len(sides)), list(map(len, sides)))
        codes, ids = np.concatenate(sides), np.arange(len(side_of_node))
        id_of = np.empty((len(sides), len(self.keys)), np.int64)
        id_of[side_of_node, codes] = ids

        def edges(start: int) -> pa.Table:
            events = self.order[start : start + ROWS_TO_WRITE]
            src, dst = id_of[0].take(self.src.take(events)), id_of[-1].take(self.dst.take(events))
            others = self.columns.take(as_arrow(events))
            return others.add_column(0, "src", as_arrow(src)).add_column(1, "dst", as_arrow(dst))

        keys, kind = self.keys.take(as_arrow(codes)), as_strings(kinds).take(as_arrow(side_of_node))
        nodes = pa.table({"id": as_arrow(ids), "key": keys, "kind": kind})
        return nodes, map_on_threads(edges, range(0, len(self.order), ROWS_TO_WRITE))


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
        columns = {name: file.read([name], use_threads=False)[name].combine_chunks() for name in names}
    return pa.table(columns), _stable_order(as_numpy(columns["t"]))


def _stable_order(times: np.ndarray) -> Ids:
    """A stable `argsort`, several times faster: NumPy vectorises the sorting of plain integers."""
    since_first = times - times.min()
    if since_first.max() < 2**31 and (times == np.floor(times)).all():
        order, ranks = np.arange(len(times)), since_first.astype(np.int64)
    else:
        order = np.argsort(times)
        ranks = np.cumsum(np.diff(times[order], prepend=-np.inf) > 0)
    ranks <<= 32
    order |= ranks  # the rank in the high half, and the event in the low one
    order.sort()
    order &= 2**32 - 1
    return order
