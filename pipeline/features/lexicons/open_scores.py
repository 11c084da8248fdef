"""Scores over SEANCE's ground, from the open lexicons of VADER, TextBlob and Empath."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from statistics import fmean

import numpy as np
from nltk.stem.snowball import EnglishStemmer
from textblob.en import sentiment as textblob_lexicon

from pipeline.features.lexicons import vader
from pipeline.features.lexicons.empath_words import empath_categories
from pipeline.features.lexicons.tagging import WORD_CLASSES, tag_with_textblob
from pipeline.features.lexicons.tokens import Mask, Scores, Tokens, ratio, sparse_table

# Each theme's Empath categories, and the sign that a word's polarity must have (0: any).
THEMES = {
    "joy_words": (("joy", "cheerfulness", "contentment"), 1),
    "fear_disgust_words": (("fear", "disgust", "horror", "nervousness"), -1),
    "anger_sadness_words": (("anger", "rage", "irritability", "sadness", "disappointment"), -1),
    "trust_words": (("trust", "politeness"), 1),
    "social_words": (("friends", "family"), 0),
    "economy_words": (("economics", "money", "payment", "banking"), 0),
    "well_being_words": (("health", "medical_emergency", "exercise"), 0),
    "politics_words": (("politics", "government", "law"), 0),
    "action_words": (("movement", "traveling"), 0),
}
NEGATORS = vader.NEGATORS | {"n't", "no"}
NEGATION_REACH = 3
CLAUSE_ENDS = {*".,;:!?()", "but"}
LONGEST_STEMMED = 30  # characters; this also bounds the cache of stems

_stem = lru_cache(maxsize=100_000)(EnglishStemmer().stem)


def open_scores(texts: Sequence[str], pieces: Tokens) -> dict[str, Scores]:
    """Each score, by name, for each text."""
    words, tags = tag_with_textblob(texts, pieces)
    negates = words.among(NEGATORS)
    negated = words.within(NEGATION_REACH, after=negates, unless=words.among(CLAUSE_ENDS))
    polarity = words.look_up(_polarities()) * ~negates
    polarity[negated] *= vader.NEGATION_FACTOR
    word_count = words.total(words.map(lambda word: len(word) > 1 or word.isalnum(), bool))

    def balance(word_class: str) -> Scores:
        """From -1 to 1, and nearer to 0 on little evidence."""
        rated = polarity * tags.among(WORD_CLASSES[word_class])
        return words.total(rated) / (words.total(np.abs(rated)) + 1)

    def share(values: Scores | Mask) -> Scores:
        return ratio(words.total(values), word_count)

    negative, _, positive, compound = vader.vader_scores(pieces).T
    adjectives = polarity * tags.among(WORD_CLASSES["adjectives"])
    affirmed = words.select(~negated)
    themes = affirmed.total_rows(sparse_table([_themes_of(word) for word in words.words], len(THEMES)))
    return {
        "vader_compound": compound,
        "vader_positive": positive,
        "vader_negative": negative,
        "adjective_polarity": balance("adjectives"),
        "noun_polarity": balance("nouns"),
        "verb_polarity": balance("verbs"),
        "adverb_polarity": balance("adverbs"),
        "criticism": share(np.maximum(-adjectives, 0)),
        "subjectivity": share(words.look_up(_subjectivities())),
        "negation": share(negates),
        "certainty": share(np.sign(words.look_up(vader.BOOSTERS)) * ~negated),
        **dict(zip(THEMES, ratio(themes.T, word_count), strict=True)),
    }


@cache
def _polarities() -> dict[str, float]:
    """From -1 to 1: the mean of VADER's and TextBlob's ratings, of those that take a side."""
    found = defaultdict(list)
    for word, valence in vader.ratings().items():
        found[word].append(valence / 4)
    for word, senses in textblob_lexicon.items():
        if polarity := senses[None][0]:
            found[word].append(polarity)
    return {word: fmean(values) for word, values in found.items()}


@cache
def _subjectivities() -> dict[str, float]:
    return {word: senses[None][1] for word, senses in textblob_lexicon.items()}


def _themes_of(word: str) -> dict[int, float]:
    if len(word) > LONGEST_STEMMED or not word.isascii() or not word.isalpha():
        return {}
    return _theme_stems().get(_stem(word), {})


@cache
def _theme_stems() -> dict[str, dict[int, float]]:
    stems: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for column, (categories, sign) in enumerate(THEMES.values()):
        for word in (word for category in categories for word in empath_categories()[category]):
            if not sign or sign * _polarities().get(word, 0) > 0:
                stems[_stem(word)][column] = 1
    return stems
