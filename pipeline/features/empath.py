"""Empath's topics and emotions (Fast, Chen and Bernstein 2016), an open stand-in for LIWC."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from pipeline.features.lexicons.empath_words import empath_categories
from pipeline.features.lexicons.featurizer import LexiconFeaturizer, versions

if TYPE_CHECKING:
    from pipeline.features.lexicons.dictionary import Dictionary
    from pipeline.features.lexicons.tokens import Scores, Tokens


@dataclass(frozen=True)
class Empath(LexiconFeaturizer):
    """The share of a text's words in each of 194 categories."""

    def feature_names(self) -> list[str]:
        return list(empath_categories())

    def identity(self) -> dict[str, Any]:
        return versions("empath")

    def score(self, texts: Sequence[str], pieces: "Tokens") -> "Scores":
        return _dictionary().shares(pieces)


@cache
def _dictionary() -> "Dictionary":
    from pipeline.features.lexicons.dictionary import Dictionary
    from pipeline.features.lexicons.liwc_files import Entry, WordList

    categories = empath_categories()
    entries = [Entry(word, {column: 1}) for column, words in enumerate(categories.values()) for word in words]
    return Dictionary(WordList(list(categories), entries))
