"""SEANCE's 20 components (Crossley, Kyle and McNamara 2017): weighted sums of indices over token streams."""

import re
from collections import defaultdict

import numpy as np

from pipeline.features.lexicons import senticnet, vader
from pipeline.features.lexicons.seance_folder import COMPONENTS, SeanceFolder, Stream, Term
from pipeline.features.lexicons.tagging import WORD_CLASSES, Tagged
from pipeline.features.lexicons.tokens import Mask, Scores, Tokens, ratio, sparse_table
from tgn_core.support.errors import TgnError

PUNCTUATION = frozenset(".!?,:;'\"")
NEGATION_REACH = 3
NORMS = ("Valence_nwords", "Arousal_nwords", "Dominance_nwords")
OPINION_BASES = {
    f"lu_hui_{side}_{unit}": (side, unit) for side in ("pos", "neg") for unit in ("perc", "nwords")
}
VADER_BASES = tuple(f"vader_{column}" for column in vader.COLUMNS)


class Components:
    def __init__(self, folder: SeanceFolder) -> None:
        self._terms: defaultdict[Stream, list[Term]] = defaultdict(list)
        for term in folder.terms:
            self._terms[term.stream].append(term)
        bases = {term.base for term in folder.terms}
        categories = sorted(bases & folder.categories.keys())
        self._galc = {base: _galc_pattern(folder.galc[base]) for base in bases & folder.galc.keys()}
        known = {*categories, *self._galc, *NORMS, *OPINION_BASES, *VADER_BASES, *senticnet.COLUMNS}
        if unknown := sorted(bases - known):
            raise TgnError(f"{folder.path} weighs an unknown index, {unknown[0]}. Use SEANCE 1.2.0's files.")

        self._columns = [*categories, *NORMS, "pos", "neg"]
        values = _word_values(folder, categories)
        self._rows = {word: row for row, word in enumerate(values)}
        self._table = sparse_table([*values.values(), {}], len(self._columns))  # the last row: other words
        self._senticnet = senticnet.SenticNet(folder.senticnet, folder.lemmas)

    def score(self, pieces: Tokens, tagged: Tagged, vader_scores: Scores) -> Scores:
        """[texts, COMPONENTS]"""
        whole_text = dict(zip(VADER_BASES, vader_scores.T, strict=True))
        streams = _Streams(pieces, tagged)
        components = np.zeros((len(pieces.lengths), len(COMPONENTS)))
        for stream, terms in self._terms.items():
            bases = {term.base for term in terms}
            indices = whole_text | self._indices(streams[stream], bases, pieces)
            for term in terms:
                components[:, term.component] += term.weight * indices[term.base]
        return components

    def _indices(self, stream: Tokens, bases: set[str], pieces: Tokens) -> dict[str, Scores]:
        """The value of at least these bases in one stream."""
        table = self._table[[self._rows.get(word, -1) for word in stream.words]]
        totals = dict(zip(self._columns, stream.total_rows(table).T, strict=True))
        indices = {base: ratio(totals[base], stream.lengths) for base in bases & totals.keys()}
        wholes = {"perc": totals["pos"] + totals["neg"], "nwords": pieces.lengths}
        indices |= {base: ratio(totals[side], wholes[unit]) for base, (side, unit) in OPINION_BASES.items()}
        for base in bases & self._galc.keys():
            hits = np.array([len(found) for found in map(self._galc[base].findall, stream.words)])
            indices[base] = ratio(stream.total(hits[stream.ids]), stream.total(stream.map(bool, bool)))
        if not bases.isdisjoint(senticnet.COLUMNS):
            indices |= zip(senticnet.COLUMNS, self._senticnet.means(stream).T, strict=True)
        return indices


class _Streams:
    def __init__(self, pieces: Tokens, tagged: Tagged) -> None:
        plain = pieces.select(~pieces.among(PUNCTUATION)).rewrite(_plain_word).compact()
        words, self._tags = tagged.select(~tagged.tags.among(PUNCTUATION))
        self._plain = plain, _negated(plain, vader.NEGATORS)
        self._tagged = words, _negated(words, vader.NEGATORS | {"n't"})

    def __getitem__(self, stream: Stream) -> Tokens:
        tokens, negated = self._tagged if stream.word_class else self._plain
        keep = ~negated if stream.skips_negated else np.ones_like(negated)
        if stream.word_class:
            keep &= self._tags.among(WORD_CLASSES[stream.word_class])
        return tokens.select(keep).compact()


def _plain_word(piece: str) -> str:
    word = piece.lower()
    word = word[:-1] if word[-1:] in PUNCTUATION else word
    return word[1:] if word[:1] in PUNCTUATION else word


def _negated(tokens: Tokens, negators: frozenset[str]) -> Mask:
    negates = tokens.among(negators)
    return negates | tokens.within(NEGATION_REACH, after=negates)


def _galc_pattern(entries: list[str]) -> re.Pattern[str]:
    endings = (
        re.escape(entry.removesuffix("*")) + ("" if entry.endswith("*") else r"\b") for entry in entries
    )
    return re.compile(rf"\b(?:{'|'.join(endings)})")


def _word_values(folder: SeanceFolder, categories: list[str]) -> dict[str, dict[int, float]]:
    """Each word's {column: value}: the categories and norms of its lemma and form, then its opinion lists."""
    own: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for column, category in enumerate(categories):
        for word in folder.categories[category]:
            own[word][column] = 1
    for word, ratings in folder.norms.items():
        own[word].update(enumerate(ratings, len(categories)))
    inherited = {
        form: own[lemma] | own.get(form, {}) for form, lemma in folder.lemmas.items() if lemma in own
    }
    values = own | inherited
    for column, side in enumerate(("pos", "neg"), len(categories) + len(NORMS)):
        for word in folder.opinion_words[side]:
            values[word][column] = 1
    return values
