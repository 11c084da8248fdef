"""A node's attributes as numbers. A column's name alone says what it means, so builds can be matched."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.node_roles import BETWEEN_CATEGORIES, CATEGORIES, DATE, NUMBER, TEXT
from tgn_core.data.graph import Floats

MAX_VALUES = 100  # of one attribute; the commonest get a column each
BETWEEN_WORDS = r"[^\pL\pN]+"
SHORTEST_WORD = 3


def encode_attribute(name: str, role: str, values: pa.Array, has_gaps: bool) -> tuple[list[str], Floats]:
    """The columns' names, and [nodes, columns]. `has_gaps` says whether any real node lacks a value."""
    if role in (NUMBER, DATE):
        return _numbers(name, values, has_gaps)
    if role == TEXT:
        items, nodes = _items(pc.utf8_lower(values), BETWEEN_WORDS)
        is_word = np.asarray(pc.utf8_length(items)) >= SHORTEST_WORD
        # A word that most nodes have says little.
        return _flags(f"{name}~", items.filter(is_word), nodes[is_word], len(values), len(values) // 2)
    if role == CATEGORIES:
        return _flags(f"{name}=", *_items(values, BETWEEN_CATEGORIES), len(values), len(values))
    return _flags(f"{name}=", values.drop_null(), np.flatnonzero(values.is_valid()), len(values), len(values))


def _numbers(name: str, values: pa.Array, has_gaps: bool) -> tuple[list[str], Floats]:
    """A gap gets the median, since 0 would be far from any year or age, and a flag."""
    filled = values.fill_null(pc.quantile(values, 0.5, interpolation="lower")[0].as_py() or 0.0)
    columns = {name: filled} | ({f"{name} is missing": values.is_null()} if has_gaps else {})
    return list(columns), np.column_stack(list(map(np.asarray, columns.values()))).astype(np.float32)


def _items(values: pa.Array, between: str) -> tuple[pa.Array, np.ndarray]:
    """Every item of every node, and its node."""
    lists = pc.split_pattern_regex(values, between)
    items, nodes = pc.list_flatten(lists), np.asarray(pc.list_parent_indices(lists))
    is_filled = np.asarray(pc.not_equal(items, ""))
    return items.filter(is_filled), nodes[is_filled]


def _flags(
    prefix: str, items: pa.Array, nodes: np.ndarray, height: int, most: int
) -> tuple[list[str], Floats]:
    """A column for each item that from 2 to `most` nodes have. Letter case makes no difference."""
    folded = pc.utf8_lower(items)
    table = pa.table({"item": folded, "node": nodes, "spelling": items})
    counts = table.group_by("item").aggregate([("node", "count_distinct"), ("spelling", "min")])
    counts = counts.filter((pc.field("node_count_distinct") >= 2) & (pc.field("node_count_distinct") <= most))
    kept = counts.sort_by([("node_count_distinct", "descending"), ("item", "ascending")])[
        :MAX_VALUES
    ].sort_by("item")
    columns = np.asarray(pc.index_in(folded, kept["item"].combine_chunks()).fill_null(-1))
    matrix = np.zeros((height, len(kept)), np.float32)
    matrix[nodes[columns >= 0], columns[columns >= 0]] = 1
    return [prefix + spelling for spelling in kept["spelling_min"].to_pylist()], matrix
