"""Sentence vectors from multilingual BERT, or from any other encoder that transformers loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pipeline.features.base import Featurizer
from pipeline.features.checkpoint import Checkpoint, find_checkpoint
from tgn_core.data.graph import Floats
from tgn_core.support.settings import setting

if TYPE_CHECKING:
    from pipeline.features.encoder import Encoder

MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"


class TokenisedTexts(list[str]):
    def __init__(self, texts: Sequence[str], tokens: list[list[int]]) -> None:
        super().__init__(texts)
        self.tokens = tokens


@dataclass(frozen=True)
class Bert(Featurizer):
    """The last layer of a transformer, pooled over a text's tokens."""

    chunk_size: ClassVar[int] = 512  # enough to batch with little padding, and little to lose to a kill
    one_per_machine: ClassVar[bool] = True  # torch uses every core
    costly: ClassVar[bool] = True

    model: str = setting(MULTILINGUAL_BERT, "Encoder: a Hugging Face name or a folder.")
    revision: str = setting("main", "The encoder's branch, tag or commit.")
    pooling: str = setting("mean", "Mean of the tokens, or the first token.", choices=("mean", "first"))
    max_tokens: int = setting(512, "Tokens of a text that the encoder reads.", minimum=3)
    precision: str = setting(
        "auto",
        "The encoder's arithmetic; auto is float16 on a GPU, else float32.",
        choices=("auto", "float32", "float16", "bfloat16"),
    )
    device: str = setting("auto", "Where the encoder runs: auto, cpu, cuda or cuda:N.")

    def feature_names(self) -> list[str]:
        return [f"bert_{index}" for index in range(self._checkpoint().width())]

    def identity(self) -> dict[str, Any]:
        return {
            "model": self._checkpoint().fingerprint(),
            "precision": self._precision(),
            "pooling": self.pooling,
            "max_tokens": self.max_tokens,
        }

    def prepare(self, texts: Sequence[str]) -> TokenisedTexts:
        return TokenisedTexts(texts, self._encoder().tokenise(texts, self.max_tokens))

    def encode(self, texts: Sequence[str]) -> Floats:
        prepared = texts if isinstance(texts, TokenisedTexts) else self.prepare(texts)
        return self._encoder().encode(prepared.tokens, self.pooling)

    def for_workers(self) -> Self:
        """Each worker still chooses its device."""
        checkpoint = self._checkpoint()
        model: Any = checkpoint.name if checkpoint.commit_hash else Path(checkpoint.name).absolute()
        revision = checkpoint.commit_hash or self.revision
        return replace(self, model=model, revision=revision, precision=self._precision())

    def _encoder(self) -> "Encoder":
        return _load_encoder(self._checkpoint(), self._precision(), self.device)

    def _checkpoint(self) -> Checkpoint:
        return find_checkpoint(str(self.model), self.revision)

    def _precision(self) -> str:
        if self.precision != "auto":
            return self.precision
        from tgn_core.engine.devices import choose_device

        return "float32" if choose_device(self.device).type == "cpu" else "float16"


@lru_cache(maxsize=1)
def _load_encoder(checkpoint: Checkpoint, precision: str, device: str) -> "Encoder":
    from pipeline.features.encoder import Encoder

    return Encoder(checkpoint, precision, device)
