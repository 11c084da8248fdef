"""What a column of a node table is for, where the user does not say."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import GAP, share_matching, to_numbers
from pipeline.readers.names import simple
from pipeline.readers.times import holds_dates

ROLES = ("id", "name", "number", "date", "category", "categories", "text", "skip")
ID, NAME, NUMBER, DATE, CATEGORY, CATEGORIES, TEXT, SKIP = ROLES

BETWEEN_CATEGORIES = r"\s*[|;,]\s*"
NO_NUMBER = rf"{GAP}|^(?i:unknown|missing|n\.a\.)$"
FEW_VALUES, WORDS_IN_A_TEXT = 10, 4

NAMES = (r"screenname|username|handle", r"name|title", r".*(name|title)", r"label")  # best first
# Each is matched against the words of a column's name.
CODES = r"id|zip|zipcode|postcode|code|phone|class|group|type|category|cluster|community|department"
SNAPSHOTS = (
    r"counts?|n|num|total|sum|avg|average|mean|followers?|following|friends|fans|subscribers|stars|ratings?"
    r"|reviews|tweets|posts|scores?|karma|likes|votes|views|plays|sales|revenue|downloads|popularity|rank"
    r"|pagerank|(in|out)?degree|centrality|useful|funny|cool|compliments?|elite|verified|open|active|banned"
    r"|suspended|deleted|churn(ed)?|last|latest|updated|modified|label|target"
)


def is_snapshot(column: str) -> bool:
    """Whether its name suggests a tally or a state, which would tell of events later than those scored."""
    return _has_word(column, SNAPSHOTS)


def find_name(columns: Mapping[str, pa.Array]) -> str | None:
    """The column of the nodes' names: by its header, or else the first of words that mostly differ."""
    for pattern in NAMES:
        for column, cells in columns.items():
            if re.fullmatch(pattern, simple(column)) and (pattern != "label" or _could_be_names(cells)):
                return column
    unnamed = (column for column in columns if re.fullmatch(r"column_\d+", column))
    return next((column for column in unnamed if _could_be_names(columns[column])), None)


def guess_role(column: str, cells: pa.Array) -> str:
    """`cells` are text, and null where empty."""
    values = cells.filter(pc.invert(pc.match_substring_regex(cells, NO_NUMBER)))
    if not len(values):
        return SKIP
    if _has_word(column, CODES) and not _are_words(values):
        return CATEGORY if _repeat(values) else SKIP
    if not min(to_numbers(values, comma).null_count for comma in (False, True)):
        return NUMBER
    if holds_dates(values):
        return DATE
    items = pc.list_flatten(pc.split_pattern_regex(values, BETWEEN_CATEGORIES))
    if len(items) > len(values) and _repeat(items) and _words_in_each(items) < WORDS_IN_A_TEXT:
        return CATEGORIES
    if _words_in_each(values) >= WORDS_IN_A_TEXT and len(pc.unique(values)) > FEW_VALUES:
        return TEXT
    return CATEGORY if _repeat(values) else SKIP


def _has_word(column: str, pattern: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)
    return any(re.fullmatch(pattern, word.lower()) for word in words)


def _repeat(values: pa.Array) -> bool:
    return len(pc.unique(values)) <= max(FEW_VALUES, len(values) / 2)


def _are_words(cells: pa.Array) -> bool:
    return share_matching(cells, r"\pL") > 0.5


def _could_be_names(cells: pa.Array) -> bool:
    return _are_words(cells) and len(pc.unique(cells)) > 0.8 * len(cells) and not holds_dates(cells)


def _words_in_each(texts: pa.Array) -> float:
    return pc.mean(pc.count_substring_regex(texts, r"\S+")).as_py()
