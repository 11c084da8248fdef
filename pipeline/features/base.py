"""What a featurizer is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from tgn_core.data.graph import Floats
from tgn_core.support.settings import Settings


@dataclass(frozen=True)
class Featurizer(Settings, ABC):
    """Turns texts into rows of numbers. A subclass's `setting` fields are its command-line options.

    Instances are cheap to make and to pickle: lexicons and models load on first use. A text's row
    never depends on the other texts in the call.
    """

    chunk_size: ClassVar[int] = 2_000  # texts for one call of `encode`
    one_per_machine: ClassVar[bool] = False  # if so, local processes number one, or one for each GPU
    costly: ClassVar[bool] = False  # if so, rows are saved as they come and never computed twice

    @abstractmethod
    def feature_names(self) -> list[str]:
        """One name for each column."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that the values depend on, as JSON: settings, lexicon hashes, a model's revision."""

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> Floats:
        """[texts, features], finite, in natural units. A text may be empty."""

    def prepare(self, texts: Sequence[str]) -> Sequence[str]:
        """The same texts, with whatever another thread can do for `encode` while it is busy with others."""
        return texts

    def for_workers(self) -> Self:
        """A copy with nothing loaded, which gives the same rows on another machine.

        Its files are absolute `Path`s, and what this machine would choose is spelt out.
        """
        return replace(self)
