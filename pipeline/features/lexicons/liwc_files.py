"""Reading LIWC dictionaries: `.dic` with its 2007 and 2015 conditions, and `.dicx`."""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline.features.lexicons.tokens import fold
from tgn_core.support.errors import TgnError

type Weights = dict[int, float]  # by column
type Context = tuple[str | int, ...]  # neighbouring words, each spelled out or given by its category's column


class Condition(NamedTuple):
    """What a term counts towards depending on its neighbours. Any one context satisfies it."""

    before: tuple[Context, ...]
    after: tuple[Context, ...]
    then: Weights
    otherwise: Weights


class Entry(NamedTuple):
    term: str
    weights: Weights | None  # None: the entry applies only where a condition is satisfied
    conditions: tuple[Condition, ...] = ()


class WordList(NamedTuple):
    categories: list[str]
    entries: list[Entry]


_DICX_HEADER = re.compile(r'[\s"]*(?:DicTerm|Entry)[ "]*([,;\t])', re.IGNORECASE)
_TERM_END = re.compile(r"\t| +(?=(?:[\d ,/]|\([\d ]+\)|<\w+>)+$)")  # a tab, or spaces before nothing but ids
_ID_OR_CONDITION = re.compile(r"(?:\(([\d\s]+)\)|<([^<>]+)>)\s*(\d+)(?:/(\d+))?|([^\s,]+)")
_TERM_IN_CONTEXT = re.compile(r"\(([\w'\u2019 ]+)\) +(?P<later>.+)|(?P<earlier>.+?) +\(([\w'\u2019 ]+)\)")


def read_liwc(path: Path, encoding: str | None = None) -> WordList:
    """Parse a dictionary in either format, whatever the file is called."""
    lines = _read_text(path, encoding).splitlines(keepends=True)
    try:
        for number, line in enumerate(lines):
            if line.strip() == "%":
                return _checked(_parse_dic(lines, number + 1))
            if header := _DICX_HEADER.match(line):
                return _checked(_parse_dicx(lines, number, separator=header[1]))
    except (ValueError, csv.Error) as error:
        raise TgnError(f"{path}: {error}. Correct the dictionary.") from None
    if any(re.search(r"\bWC\b", line) for line in lines[:5]):
        raise TgnError(f"{path} holds LIWC's results, not a dictionary. Pass --features liwc-results.")
    raise TgnError(f"{path} is not a LIWC dictionary: a .dic starts with a % line, a .dicx with DicTerm.")


def _read_text(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    try:
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except LookupError:
        raise TgnError(f"--lexicon-encoding {encoding} is unknown. Try utf-8, cp1252 or gb18030.") from None
    except UnicodeError:
        raise TgnError(
            f"{path} is not {encoding or 'Unicode'} text. Name its encoding with --lexicon-encoding, "
            "such as cp1252; an encrypted or binary dictionary cannot be read."
        ) from None


def _checked(words: WordList) -> WordList:
    if not any(entry.weights or entry.conditions for entry in words.entries):
        raise ValueError("no term has a category")
    uses = Counter(words.categories)
    names = [name if uses[name] == 1 else f"{name}_{n}" for n, name in enumerate(words.categories, 1)]
    return WordList(names, words.entries)


def _parse_dic(lines: list[str], start: int) -> WordList:
    numbered = ((n, line.strip()) for n, line in enumerate(lines[start:], start + 1) if line.strip())
    names: dict[int, str] = {}
    for number, line in numbered:
        if line == "%":
            break
        if not (category := re.fullmatch(r"(\d+)\s+([^\t]+).*", line)):
            raise ValueError(f"line {number} should be a category's number and name or %, not {line[:40]!r}")
        names.setdefault(int(category[1]), category[2].strip())

    columns = {id: column for column, id in enumerate(names)}
    unknown = []

    def column(line: int, id: str) -> int:
        if id.isdecimal() and int(id) in columns:
            return columns[int(id)]
        unknown.append(f"{id[:20]!r} on line {line}")
        return -1

    entries = [_dic_entry(line, partial(column, number)) for number, line in numbered]
    if unknown:
        more = f" and {len(unknown) - 5} more" if len(unknown) > 5 else ""
        raise ValueError(f"no category has the id {', '.join(unknown[:5])}{more}")
    return WordList(list(names.values()), entries)


def _dic_entry(line: str, column: Callable[[str], int]) -> Entry:
    term, ids, *_ = *_TERM_END.split(line, maxsplit=1), ""
    weights, conditions = {}, []
    for previous, following, then, otherwise, plain in _ID_OR_CONDITION.findall(ids):
        if plain:
            weights[column(plain)] = 1.0
        else:
            before = tuple((column(id),) for id in previous.split())
            after = (tuple(fold(following).split()),) if following else ()
            fallback = {column(otherwise): 1.0} if otherwise else {}
            conditions.append(Condition(before, after, {column(then): 1.0}, fallback))
    entry = Entry(term.strip(), weights, tuple(conditions))
    return _with_context(entry, lambda word: column(word) if word.isdecimal() else word)


def _parse_dicx(lines: list[str], start: int, separator: str) -> WordList:
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    header = [name.strip() for name in next(rows)]
    columns = {cell: column for column, cell in enumerate(n for n in range(1, len(header)) if header[n])}
    entries = []
    for row in rows:
        line = start + rows.line_num
        cells = {cell: text.strip() for cell, text in enumerate(row) if text.strip()}
        term = cells.pop(0, "")
        if cells and not (term and cells.keys() <= columns.keys()):
            raise ValueError(f"line {line} has a value with no term or no category")
        if term:
            weights = {columns[cell]: _weight(text, line, separator) for cell, text in cells.items()}
            entries.append(_with_context(Entry(term, weights), str))
    return WordList([header[cell] for cell in columns], entries)


def _weight(cell: str, line: int, separator: str) -> float:
    try:
        weight = 1.0 if cell in ("x", "X") else float(cell if separator == "," else cell.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not math.isfinite(weight):
        raise ValueError(f"line {line} has {cell[:20]!r} where X, a number or nothing should be")
    return weight


def _with_context(entry: Entry, word_or_column: Callable[[str], str | int]) -> Entry:
    """Turn the parentheses of a term such as `(did not) like` or `kind (of)` into a condition."""
    if not (match := _TERM_IN_CONTEXT.fullmatch(entry.term)):
        return entry
    context = (tuple(map(word_or_column, fold(match[1] or match[4]).split())),)
    before, after = (context, ()) if match["later"] else ((), context)
    condition = Condition(before, after, entry.weights or {}, {})
    return Entry(match["later"] or match["earlier"], None, (condition, *entry.conditions))
