"""Scores that the LIWC program has written, for those whose dictionary cannot be taken out of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pipeline.features.lexicons.featurizer import UserLexiconFeaturizer
from tgn_core.support.storage import file_digest

if TYPE_CHECKING:
    from pipeline.features.lexicons.result_table import ResultTable
    from pipeline.features.lexicons.tokens import Scores, Tokens


@dataclass(frozen=True)
class LiwcResults(UserLexiconFeaturizer):
    """Each text's row of a result table, from `WC` on."""

    one_per_machine: ClassVar[bool] = True  # the table may be large

    def feature_names(self) -> list[str]:
        return self._table.names

    def identity(self) -> dict[str, Any]:
        self.feature_names()  # a damaged file fails now, not after a long ingest
        return {"lexicon": file_digest(self._file())}

    def score(self, texts: Sequence[str], pieces: "Tokens") -> "Scores":
        return self._table.scores(texts)

    def _file(self) -> Path:
        return self.lexicon_path("CSV file of LIWC's results", instead="empath")

    @cached_property
    def _table(self) -> "ResultTable":
        from pipeline.features.lexicons.result_table import ResultTable

        return ResultTable(self._file())
