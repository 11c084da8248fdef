"""Reading the word lists and weights in a user's copy of SEANCE 1.2.0."""

import re
from pathlib import Path
from typing import NamedTuple

from tgn_core.support.errors import TgnError

COMPONENTS = (  # spelled as SEANCE spells them
    "negative_adjectives",
    "social_order",
    "action",
    "positive_adjectives",
    "joy",
    "affect_friends_and_family",
    "fear_and_digust",
    "politeness",
    "polarity_nouns",
    "polarity_verbs",
    "virtue_adverbs",
    "positive_nouns",
    "respect",
    "trust_verbs",
    "failure",
    "well_being",
    "economy",
    "certainty",
    "positive_verbs",
    "objects",
)
DATA_FILES = {
    "categories": "inquirerbasic.txt",
    "norms": "affective_norms.txt",
    "senticnet": "senticnet_data.txt",
    "galc": "affective_list.txt",
    "pos": "positive_words.txt",
    "neg": "negative_words.txt",
    "lemmas": "e_lemma_py_format_lower.txt",
}
_INDEX = re.compile(r"(.*?)(?:_(nouns|verbs|adjectives|adverbs))?(_neg_3)?")


class Stream(NamedTuple):
    """Which of a text's tokens an index counts."""

    word_class: str | None
    skips_negated: bool


class Term(NamedTuple):
    """One line of a component's file."""

    component: int
    base: str
    stream: Stream
    weight: float


def seance_files(folder: Path) -> dict[str, Path]:
    """Every file that is read, by its role or its component."""
    files = {role: folder / "data_files" / name for role, name in DATA_FILES.items()}
    files |= {name: folder / "components" / f"C{n}.txt" for n, name in enumerate(COMPONENTS, 1)}
    if missing := next((file for file in files.values() if not file.is_file()), None):
        raise TgnError(
            f"{missing} is missing. Give --lexicon the unpacked SEANCE 1.2.0 folder, "
            "which holds data_files and components."
        )
    return files


class SeanceFolder:
    """The content of a SEANCE folder. Where a word is listed twice, the later line wins."""

    def __init__(self, path: Path) -> None:
        self.path, files = path, seance_files(path)
        self.lemmas = {
            form: forms[0]
            for line in _lines(files["lemmas"])
            if not line.startswith("#")
            for forms in [line.split()]
            for form in forms
        }
        # SEANCE leaves the line break on a category's last word, which then never matches.
        rows = (line.split("\t") for line in _lines(files["categories"]))
        self.categories = {name: set(words) for name, *words in rows}
        self.galc = {name: patterns for name, *patterns in map(str.split, _lines(files["galc"]))}
        self.opinion_words = {side: {"", *map(str.strip, _lines(files[side]))} for side in ("pos", "neg")}
        self.norms = dict(_rated(files["norms"], width=3))
        self.senticnet = dict(_rated(files["senticnet"], width=5))
        self.terms = [
            _term(component, index, weight)
            for component, name in enumerate(COMPONENTS)
            for index, [weight] in _rated(files[name], width=1)
        ]


def _term(component: int, index: str, weight: float) -> Term:
    match = _INDEX.fullmatch(index)
    assert match, "every name fits the pattern"
    return Term(component, match[1], Stream(match[2], bool(match[3])), weight)


def _lines(file: Path) -> list[str]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            if content := [line for line in lines if line.strip()]:
                return content
    except UnicodeDecodeError:
        pass
    raise TgnError(f"{file} is empty or not UTF-8 text. Restore it from the SEANCE download.")


def _rated(file: Path, width: int) -> list[tuple[str, list[float]]]:
    """The name and first `width` numbers of each line but a `#` header."""
    rows = []
    for line in _lines(file):
        if not line.startswith("#"):
            name, *cells = line.split("\t")
            try:
                rows.append((name, [float(cells[column]) for column in range(width)]))
            except (ValueError, IndexError):
                raise TgnError(
                    f"{file} has a damaged line, {line[:40]!r}. Restore it from the SEANCE download."
                ) from None
    return rows
