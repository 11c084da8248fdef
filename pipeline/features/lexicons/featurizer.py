"""What the lexicon featurizers share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from pipeline.features.base import Featurizer
from tgn_core.data.graph import Floats
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import setting

if TYPE_CHECKING:
    from pipeline.features.lexicons.tokens import Scores, Tokens


@dataclass(frozen=True)
class LexiconFeaturizer(Featurizer):
    chunk_size: ClassVar[int] = 10_000  # the more texts share a vocabulary, the less work for each
    batch_characters: ClassVar[int] = 3_500_000  # scored at a time, which bounds memory for long texts

    @abstractmethod
    def score(self, texts: Sequence[str], pieces: "Tokens") -> "Scores":
        """[texts, features], given the texts and their whitespace-separated pieces."""

    def encode(self, texts: Sequence[str]) -> Floats:
        from pipeline.features.lexicons.tokens import Tokens

        rows = np.empty((len(texts), len(self.feature_names())), np.float32)
        for batch in _batches(texts, self.batch_characters):
            rows[batch] = self.score(texts[batch], Tokens.split(texts[batch]))
        return rows


@dataclass(frozen=True)
class UserLexiconFeaturizer(LexiconFeaturizer):
    """One whose lexicon may not be redistributed, so that the user brings it."""

    lexicon: Path | None = setting(
        None,
        "Your SEANCE folder (seance), LIWC .dic or .dicx file (liwc), or LIWC's CSV file (liwc-results).",
    )

    def for_workers(self) -> Self:
        return replace(self, lexicon=self.lexicon and Path(self.lexicon).expanduser().absolute())

    def lexicon_path(self, what: str, instead: str) -> Path:
        if self.lexicon is None:
            raise TgnError(f"Name your {what} with --lexicon, or use --features {instead}, which needs none.")
        return Path(self.lexicon).expanduser()


def versions(*packages: str) -> dict[str, str]:
    """The releases that packaged lexicons come from."""
    return {package: version(package) for package in packages}


def _batches(texts: Sequence[str], characters: int) -> Iterator[slice]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= characters or end == len(texts):
            yield slice(start, end)
            start, size = end, 0
