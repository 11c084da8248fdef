"""The tokens of a batch of texts, as arrays."""

import unicodedata
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Scores = NDArray[np.float64]

LONGEST_COMPOSED = 1_000  # characters; composing a long run of accents takes quadratic time


@dataclass(frozen=True)
class Tokens:
    """The tokens of many texts, end to end."""

    words: list[str]  # the vocabulary
    ids: Indices  # [tokens], into `words`
    bounds: Indices  # [texts + 1]; text i holds the tokens from bounds[i] up to bounds[i + 1]

    @classmethod
    def split(cls, texts: Sequence[str]) -> Self:
        """The whitespace-separated pieces of each text, as `str.split` gives them."""
        utf8 = pa.array([text.encode(errors="replace") for text in texts], pa.large_string())
        lists = pc.utf8_split_whitespace(utf8)
        pieces = lists.values.dictionary_encode()
        tokens = cls(pieces.dictionary.to_pylist(), _indices(pieces.indices), _indices(lists.offsets))
        return tokens.select(tokens.map(bool, bool))  # Arrow makes empty pieces at a text's ends

    @classmethod
    def of(cls, texts: Iterable[Iterable[str]]) -> Self:
        """From one list of tokens for each text."""
        tokens, bounds = _flatten(texts)
        numbers: dict[str, int] = {}
        ids = [numbers.setdefault(word, len(numbers)) for word in tokens]
        return cls(list(numbers), _indices(ids), bounds)

    @cached_property
    def lengths(self) -> Indices:
        """[texts]: how many tokens each has."""
        return np.diff(self.bounds)

    @cached_property
    def owner(self) -> Indices:
        """[tokens]: the text that each belongs to."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def map(self, function: Callable[[str], Any], dtype: type) -> NDArray[Any]:
        """[tokens]: the function's value for each."""
        return np.fromiter(map(function, self.words), dtype, len(self.words))[self.ids]

    def among(self, words: Container[str]) -> Mask:
        return self.map(words.__contains__, bool)

    def look_up(self, values: Mapping[str, float]) -> Scores:
        """[tokens]: each one's value, or 0."""
        return self.map(lambda word: values.get(word, 0), float)

    def rewrite(self, function: Callable[[str], str]) -> Self:
        """Each token replaced by one other."""
        return replace(self, words=list(map(function, self.words)))

    def put(self, word: str, where: Mask) -> Self:
        return replace(self, words=[*self.words, word], ids=np.where(where, len(self.words), self.ids))

    def resplit(self, function: Callable[[str], Sequence[str]]) -> "Tokens":
        """Each token replaced by any number of others."""
        parts = Tokens.of(map(function, self.words))
        ids, bounds = gather_rows(parts.ids, parts.bounds, self.ids)
        return Tokens(parts.words, ids, bounds[self.bounds])

    def select(self, keep: Mask) -> Self:
        kept = np.flatnonzero(keep)
        return replace(self, ids=self.ids[kept], bounds=np.searchsorted(kept, self.bounds))

    def compact(self) -> Self:
        """The same tokens with each word once in the vocabulary, and no unused ones."""
        used = np.flatnonzero(np.bincount(self.ids, minlength=len(self.words)))
        distinct = Tokens.of([[self.words[index] for index in used.tolist()]])
        renumbered = np.zeros(len(self.words), np.int64)
        renumbered[used] = distinct.ids
        return replace(self, words=distinct.words, ids=renumbered[self.ids])

    def reaches(self, positions: Indices, offset: int) -> Mask:
        """Whether the token `offset` places from each position is in the same text."""
        text = self.owner[positions]
        return (self.bounds[text] <= positions + offset) & (positions + offset < self.bounds[text + 1])

    def within(self, distance: int, after: Mask, unless: Mask | None = None) -> Mask:
        """The tokens up to `distance` places after a marked one, with no `unless` token between."""
        found = np.zeros(len(self.ids), bool)
        positions = np.flatnonzero(after)
        for _ in range(distance):
            positions = positions[self.reaches(positions, 1)] + 1
            if unless is not None:
                positions = positions[~unless[positions]]
            found[positions] = True
        return found

    def total(self, values: np.ndarray) -> Scores:
        """[texts]: the sum of one value a token."""
        return np.bincount(self.owner, values, minlength=len(self.lengths)).astype(float)

    def total_rows(self, table: csr_array) -> Scores:
        """[texts, columns]: the sum over each text's tokens of a table with one row for each of `words`."""
        shape = (len(self.lengths), table.shape[0])
        return (csr_array((np.ones(len(self.ids)), self.ids, self.bounds), shape) @ table).toarray()


def sparse_table(rows: Sequence[dict[int, float]], width: int) -> csr_array:
    """A matrix from one {column: value} a row."""
    values = np.array([value for row in rows for value in row.values()], float)
    return csr_array((values, *ragged(rows)), (len(rows), width))


def ragged(rows: Iterable[Iterable[int]]) -> tuple[Indices, Indices]:
    """The values and bounds of rows that differ in length."""
    values, bounds = _flatten(rows)
    return _indices(values), bounds


def gather_rows(values: Indices, bounds: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """The values and bounds of some rows of a ragged array."""
    lengths = np.diff(bounds)[rows]
    gathered = np.concatenate(([0], np.cumsum(lengths)))
    return values[np.arange(gathered[-1]) + np.repeat(bounds[rows] - gathered[:-1], lengths)], gathered


def ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Scores:
    """The quotient, or 0 where the denominator is."""
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator != 0)


def straighten(text: str) -> str:
    """Curly single quotes as apostrophes."""
    return text.replace("\u2018", "'").replace("\u2019", "'")


def fold(text: str) -> str:
    """One spelling whatever the letter case, apostrophe or way of composing accents."""
    text = straighten(text.lower())
    return unicodedata.normalize("NFC", text) if len(text) <= LONGEST_COMPOSED else text


def _indices(values: ArrayLike) -> Indices:
    return np.asarray(values, np.int64)


def _flatten(rows: Iterable[Iterable[Any]]) -> tuple[list[Any], Indices]:
    """Rows are dropped as they come: keeping a list for each word sets off the garbage collector."""
    values: list[Any] = []
    bounds = [0]
    for row in rows:
        values += row
        bounds.append(len(values))
    return values, _indices(bounds)
