"""Parts of speech, as Penn Treebank tags."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import regex

from pipeline.features.lexicons.tokens import Mask, Tokens, straighten
from pipeline.support.extras import require
from tgn_core.support.errors import TgnError

WORD_CLASSES = {
    "nouns": {"NN", "NNS", "NNP", "NNPS"},
    "verbs": {"VB", "VBD", "VBG", "VBN", "VBP", "VBZ"},
    "adjectives": {"JJ", "JJR", "JJS"},
    "adverbs": {"RB"},
}
SPACY_MODEL = "en_core_web_sm"
SPACY_MOST_CHARACTERS = 20_000  # at a time: its memory grows by gigabytes for a megabyte of text

_TOKEN = regex.compile(r"\w+(?=n't\b)|n't\b|(?<=\w)'\w+|\w+|\S", regex.IGNORECASE)


class Tagged(NamedTuple):
    """Lower-case words and their tags, token for token."""

    words: Tokens
    tags: Tokens

    @classmethod
    def of(cls, texts: Sequence[Sequence[Sequence[str]]]) -> "Tagged":
        """From one list of (word, tag) for each text."""
        words = Tokens.of((word.lower() for word, _ in text) for text in texts)
        return cls(words, Tokens.of((tag for _, tag in text) for text in texts))

    def select(self, keep: Mask) -> "Tagged":
        return Tagged(self.words.select(keep), self.tags.select(keep))


def tag_with_textblob(texts: Sequence[str], pieces: Tokens) -> Tagged:
    """Each word's most frequent tag in TextBlob's lexicon, corrected by the word before it."""
    from textblob.en import parser

    words = pieces.resplit(lambda piece: [piece] if piece.isalnum() else _TOKEN.findall(straighten(piece)))
    lexicon = _textblob_lexicon()

    def guess(word: str) -> str:
        """By the word's shape and ending, unless it is a known word in capitals."""
        return (word.isupper() and lexicon.get(word.lower())) or parser.find_tags([word], lexicon={})[0][1]

    # Each word gets two tags, since a capital tells of a name only inside a sentence.
    inside = [lexicon.get(word) or guess(word) for word in words.words]
    opening = [lexicon.get(word.lower(), tag) for word, tag in zip(words.words, inside, strict=True)]
    found = Tokens.of([inside + opening])
    opens = words.within(1, after=words.among({".", "!", "?", ":"}))
    opens[words.bounds[:-1][words.lengths > 0]] = True
    tags = Tokens(found.words, found.ids[words.ids + opens * len(inside)], words.bounds)
    words = words.rewrite(str.lower).compact()
    return Tagged(words, _correct(words, tags))


def _correct(words: Tokens, tags: Tokens) -> Tokens:
    """Mend the commonest mistakes of one tag a word: "we love", "a visit" and "it's"."""

    def follows(earlier_words: set[str], earlier_tags: set[str]) -> Mask:
        return words.within(1, after=words.among(earlier_words) | tags.among(earlier_tags))

    expects_verb = follows({"i", "we", "you", "they", "n't"}, {"MD", "TO"})
    tags = tags.put("VB", expects_verb & tags.among({"NN", "IN"}) & words.among(_verb_stems()))
    tags = tags.put("NN", follows({"a", "an", "the"}, {"JJ", "PRP$"}) & tags.among({"VB", "VBP"}))
    return tags.put("VBZ", follows({"that", "here"}, {"PRP", "EX", "WP"}) & words.among({"'s"}))


@cache
def _verb_stems() -> set[str]:
    """What remains of each word in -ing: "loving" gives "love", and "stopping" gives "stop"."""
    stems = [word.removesuffix("ing") for word in _textblob_lexicon() if word.endswith("ing")]
    doubled = [stem for stem in stems if stem[-1:] == stem[-2:-1]]
    return {*stems, *(stem + "e" for stem in stems), *(stem[:-1] for stem in doubled)}


@cache
def _textblob_lexicon() -> dict[str, str]:
    from textblob.en import lexicon

    return dict(lexicon.items())


def tag_with_spacy(texts: Sequence[str], pieces: Tokens) -> Tagged:
    """The tags of spaCy's small English model, which reads each word's context."""
    size = SPACY_MOST_CHARACTERS
    parts = [
        (straighten(text[start : start + size]), number)
        for number, text in enumerate(texts)
        for start in range(0, len(text), size)
    ]
    pairs: list[list[tuple[str, str]]] = [[] for _ in texts]
    for document, number in _spacy_model().pipe(parts, as_tuples=True, batch_size=16):
        pairs[number] += [(token.text, token.tag_) for token in document]
    return Tagged.of(pairs)


@cache
def _spacy_model() -> Any:
    spacy = require("spacy", extra="spacy")
    try:
        return spacy.load(SPACY_MODEL, exclude=["parser", "senter", "ner", "lemmatizer", "attribute_ruler"])
    except OSError:
        raise TgnError(f"spaCy's model is missing. Run: python -m spacy download {SPACY_MODEL}") from None


class Tagger(NamedTuple):
    tag: Callable[[Sequence[str], Tokens], Tagged]
    version: Callable[[], str]  # of what decides the tags


TAGGERS = {
    "textblob": Tagger(tag_with_textblob, lambda: version("textblob")),
    "spacy": Tagger(tag_with_spacy, lambda: _spacy_model().meta["version"]),
}
