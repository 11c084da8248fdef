"""Counting a dictionary's categories in texts: words, prefixes, phrases, emoticons and conditions."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import regex

from pipeline.features.lexicons.liwc_files import Condition, Context, Weights, WordList
from pipeline.features.lexicons.patterns import Patterns
from pipeline.features.lexicons.tokens import Scores, Tokens, fold, gather_rows, ragged, ratio, sparse_table

_LETTERS = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*"
_WORD = rf"{_LETTERS}(?:'{_LETTERS})*"
_ASCII_WORD = r"[a-z0-9]+(?:'[a-z0-9]+)*"
_EMOTICON = regex.compile(r"[^\p{L}\p{N}].*|.*[^\p{L}\p{M}\p{N}]")
_LITERAL_STAR = regex.compile(r"[:;]-?\*|\*+")


class Prefix(NamedTuple):
    text: str


type Symbols = tuple[str | Prefix, ...]


class Tokenizer:
    """Cuts lower-case words, the given emoticons and single other symbols out of a piece of text."""

    def __init__(self, terms: Collection[str]) -> None:
        parts = {_unstarred(piece) for term in terms for piece in fold(term).split()}
        emoticons = [(text, star) for text, star in parts if _EMOTICON.fullmatch(text)]
        emoticons.sort(key=lambda emoticon: (-len(emoticon[0]), emoticon[1]))
        self._emoticons = {text for text, _ in emoticons}
        # No slash may follow, or each link would hold the emoticon ":/".
        choices = [re.escape(text) + (r"\S*" if star else r"(?![\w/])") for text, star in emoticons]
        self._token = regex.compile("|".join([*choices, _WORD, r"\S"]))
        self._ascii_token = re.compile("|".join([*choices, _ASCII_WORD, r"\S"]))  # the same, and quicker

    def __call__(self, piece: str) -> list[str]:
        if not piece.isascii():
            return self._token.findall(fold(piece))
        return [piece.lower()] if piece.isalnum() else self._ascii_token.findall(piece.lower())

    def is_word(self, token: str) -> bool:
        return len(token) > 1 or token.isalnum() or token in self._emoticons

    def symbols(self, term: str) -> Symbols:
        symbols: list[str | Prefix] = []
        for text, star in map(_unstarred, fold(term).split()):
            *tokens, last = self(text)
            symbols += [*tokens, Prefix(last) if star else last]
        return tuple(symbols)


def _unstarred(piece: str) -> tuple[str, bool]:
    star = piece.endswith("*") and not _LITERAL_STAR.fullmatch(piece)
    return piece.rstrip("*") if star else piece, star


class _Stems:
    """The prefixes among some symbols."""

    def __init__(self, symbols: Iterable[Hashable]) -> None:
        self._prefixes = {symbol.text: symbol for symbol in symbols if isinstance(symbol, Prefix)}
        self._lengths = sorted(set(map(len, self._prefixes)), reverse=True)

    def of(self, word: str) -> Iterator[Prefix]:
        """Those that a word starts with, the longest first."""
        size = len(word)
        for length in self._lengths:
            if length <= size and word[:length] in self._prefixes:
                yield self._prefixes[word[:length]]


class _Rule(NamedTuple):
    """A phrase, or a term that applies where one of its conditions is satisfied."""

    symbols: Symbols
    weights: Weights
    conditions: tuple[Condition, ...] = ()

    def strength(self) -> tuple[int, ...]:
        """Of the rules that fit at one place, the strongest is taken."""
        contexts = [len(context) for c in self.conditions for context in c.before + c.after]
        exact = sum(isinstance(symbol, str) for symbol in self.symbols)
        letters = sum(len(s if isinstance(s, str) else s.text) for s in self.symbols)
        return bool(contexts), len(self.symbols), max(contexts, default=0), exact, letters

    def outcome(self, satisfied: list[bool]) -> Weights:
        weights = self.weights
        for condition, holds in zip(self.conditions, satisfied, strict=True):
            weights = weights | (condition.then if holds else condition.otherwise)
        return weights


class Dictionary:
    """A word counts for one entry: a satisfied condition, else the longest phrase, itself or a prefix."""

    def __init__(self, words: WordList) -> None:
        self.categories = words.categories
        self._tokenizer = Tokenizer([entry.term for entry in words.entries])
        plain: dict[Symbols, Weights] = {}  # a term that is listed twice has the categories of both lines
        rules = []
        for term, weights, conditions in words.entries:
            rule = _Rule(self._tokenizer.symbols(term), weights or {}, conditions)
            if conditions:
                rules.append(rule)
            if weights is not None:
                plain.setdefault(rule.symbols, {}).update(rule.outcome([False] * len(conditions)))
        rules += [_Rule(symbols, weights) for symbols, weights in plain.items() if len(symbols) > 1]

        self._single = {symbols[0]: weights for symbols, weights in plain.items() if len(symbols) == 1}
        self._single_stems = _Stems(self._single)

        self._rules = sorted(rules, key=_Rule.strength, reverse=True)
        # Rules for one term share a pattern, so each pattern has a list of ranks in `_rules`.
        ranks: dict[Symbols, list[int]] = {}
        for rank, rule in enumerate(self._rules):
            ranks.setdefault(rule.symbols, []).append(rank)
        self._patterns, self._ranks = Patterns(list(ranks)), ragged(list(ranks.values()))
        self._rule_stems = _Stems(self._patterns.symbols)

    def shares(self, pieces: Tokens) -> Scores:
        """[texts, categories]: the share of each text's words. Every word of a phrase counts."""
        tokens = pieces.resplit(self._tokenizer)
        rows, ids = [self._word_weights(word) for word in tokens.words], tokens.ids.copy()
        for start, end, weights in self._apply_rules(tokens, rows):
            ids[start:end] = len(rows)
            rows.append(weights)
        words = replace(tokens, ids=ids).select(tokens.map(self._tokenizer.is_word, bool))
        return ratio(words.total_rows(sparse_table(rows, len(self.categories))), words.lengths[:, None])

    def _word_weights(self, word: str) -> Weights:
        symbol = word if word in self._single else next(self._single_stems.of(word), word)
        return self._single.get(symbol, {})

    def _apply_rules(self, tokens: Tokens, word_weights: list[Weights]) -> Iterator[tuple[int, int, Weights]]:
        """The span and weights of each rule taken, reading from the left."""
        starts, patterns = self._patterns.find(tokens, lambda word: (word, *self._rule_stems.of(word)))
        ranks, bounds = gather_rows(*self._ranks, patterns)
        starts = np.repeat(starts, np.diff(bounds))
        order = np.lexsort((ranks, starts))

        def fits(context: Context, start: int, text: int) -> bool:
            if start < tokens.bounds[text] or start + len(context) > tokens.bounds[text + 1]:
                return False
            return all(
                word_weights[id].get(wanted) if isinstance(wanted, int) else tokens.words[id] == wanted
                for wanted, id in zip(context, tokens.ids[start : start + len(context)], strict=True)
            )

        taken_up_to = 0
        for start, rank in zip(starts[order].tolist(), ranks[order].tolist(), strict=True):
            if start < taken_up_to:
                continue
            rule = self._rules[rank]
            end, text = start + len(rule.symbols), tokens.owner[start]
            satisfied = [
                any(fits(context, start - len(context), text) for context in condition.before)
                or any(fits(context, end, text) for context in condition.after)
                for condition in rule.conditions
            ]
            if any(satisfied) or not rule.conditions:
                taken_up_to = end
                yield start, end, rule.outcome(satisfied)
