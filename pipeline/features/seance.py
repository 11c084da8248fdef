"""SEANCE's components, from the user's copy of its word lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.features.lexicons.featurizer import UserLexiconFeaturizer, versions
from pipeline.features.lexicons.seance_folder import COMPONENTS, SeanceFolder, seance_files
from tgn_core.support.settings import setting
from tgn_core.support.storage import file_digest

if TYPE_CHECKING:
    from pipeline.features.lexicons.seance_components import Components
    from pipeline.features.lexicons.tokens import Scores, Tokens


@dataclass(frozen=True)
class Seance(UserLexiconFeaturizer):
    """The word count and the 20 components of SEANCE 1.2.0."""

    seance_tagger: str = setting(
        "textblob",
        "What finds parts of speech for --features seance; spacy is closer to the original, and far slower.",
        choices=("textblob", "spacy"),
    )

    def feature_names(self) -> list[str]:
        return ["nwords", *(f"{name}_component" for name in COMPONENTS)]

    def identity(self) -> dict[str, Any]:
        from pipeline.features.lexicons.tagging import TAGGERS

        self._components()  # a damaged folder fails now, not after a long ingest
        return {
            "lexicon": self._digests(),
            "seance_tagger": self.seance_tagger,
            "tagger_version": TAGGERS[self.seance_tagger].version(),
            **versions("vaderSentiment"),
        }

    def score(self, texts: Sequence[str], pieces: "Tokens") -> "Scores":
        from pipeline.features.lexicons.tagging import TAGGERS
        from pipeline.features.lexicons.vader import vader_scores

        tagged = TAGGERS[self.seance_tagger].tag(texts, pieces)
        return np.column_stack(
            [pieces.lengths, self._components().score(pieces, tagged, vader_scores(pieces))]
        )

    def _folder(self) -> Path:
        return self.lexicon_path("SEANCE 1.2.0 folder", instead="sentiment")

    def _digests(self) -> dict[str, str]:
        return {file.name: file_digest(file) for file in seance_files(self._folder()).values()}

    def _components(self) -> "Components":
        return _load(self._folder(), *self._digests().values())


@lru_cache(maxsize=2)
def _load(folder: Path, *digests: str) -> "Components":
    """The digests are here so that an edited folder is read again."""
    from pipeline.features.lexicons.seance_components import Components

    return Components(SeanceFolder(folder))
