"""The categories of the user's LIWC dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pipeline.features.lexicons.featurizer import UserLexiconFeaturizer
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import setting
from tgn_core.support.storage import file_digest

if TYPE_CHECKING:
    from pipeline.features.lexicons.dictionary import Dictionary
    from pipeline.features.lexicons.tokens import Scores, Tokens


@dataclass(frozen=True)
class Liwc(UserLexiconFeaturizer):
    """The percentage of a text's words in each category of a `.dic` or `.dicx` file."""

    batch_characters: ClassVar[int] = 8_000_000  # counting keeps few arrays, so it can take more

    lexicon_encoding: str | None = setting(None, "The LIWC file's encoding if not Unicode, such as cp1252.")

    def feature_names(self) -> list[str]:
        return list(self._dictionary().categories)

    def identity(self) -> dict[str, Any]:
        self._dictionary()  # a damaged file fails now, not after a long ingest
        return {"lexicon": file_digest(self._file()), "lexicon_encoding": self.lexicon_encoding}

    def score(self, texts: Sequence[str], pieces: "Tokens") -> "Scores":
        return 100 * self._dictionary().shares(pieces)

    def _file(self) -> Path:
        file = self.lexicon_path("LIWC dictionary", instead="empath")
        if not file.is_file():
            raise TgnError(f"{file} is not a file. Give --lexicon your LIWC .dic or .dicx file.")
        return file

    def _dictionary(self) -> "Dictionary":
        return _load(self._file(), self.lexicon_encoding, file_digest(self._file()))


@lru_cache(maxsize=2)
def _load(file: Path, encoding: str | None, digest: str) -> "Dictionary":
    """The digest is here so that an edited file is read again."""
    from pipeline.features.lexicons.dictionary import Dictionary
    from pipeline.features.lexicons.liwc_files import read_liwc

    return Dictionary(read_liwc(file, encoding))
