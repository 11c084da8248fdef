"""Running a transformer over many texts with little padding and the quickest matrix product."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.features.checkpoint import Checkpoint
from tgn_core.data.graph import Floats
from tgn_core.engine.devices import choose_device
from tgn_core.models.layers import linear
from tgn_core.support.errors import TgnError

# Tokens in a batch, padding included. A CPU is quickest while the activations fit its cache.
BATCH_TOKENS = {"cpu": 768, "cuda": 16_384}


class Encoder:
    """A loaded model with its tokenizer."""

    def __init__(self, checkpoint: Checkpoint, precision: str, device: str) -> None:
        self.device = choose_device(device)
        self.tokenizer = checkpoint.load("AutoTokenizer")
        model, report = checkpoint.load(
            "AutoModel", dtype=getattr(torch, precision), output_loading_info=True
        )
        # transformers makes up what a checkpoint lacks, which would give vectors without meaning.
        if missing := sorted(
            key for key in report["missing_keys"] if not key.startswith(("pooler.", "decoder."))
        ):
            raise TgnError(f"{checkpoint.name} has no weights for {missing[0]}. Choose another --model.")
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise TgnError(f"{checkpoint.name} has no vocabulary. Save the model's tokenizer there too.")
        self.model = (
            (model.get_encoder() if model.config.is_encoder_decoder else model).eval().to(self.device)
        )
        self.width = model.config.hidden_size
        self.token_limit = min(self.tokenizer.model_max_length, _usable_positions(model))
        for layer in self.model.modules():
            if type(layer) is nn.Linear and self.device.type == "cpu":
                layer.forward = partial(_quick_forward, layer)  # type: ignore[method-assign]

    def tokenise(self, texts: Sequence[str], max_tokens: int) -> list[list[int]]:
        limit = min(max_tokens, self.token_limit)
        return (
            self.tokenizer(list(texts), truncation=True, max_length=limit)["input_ids"] if len(texts) else []
        )

    @torch.inference_mode()
    def encode(self, tokens: list[list[int]], pooling: str) -> Floats:
        """[texts, width]. A text without any token gets zeros."""
        vectors = torch.zeros(len(tokens), self.width, device=self.device)
        for rows in token_batches([len(ids) for ids in tokens], BATCH_TOKENS[self.device.type]):
            vectors[rows] = self._pool([tokens[row] for row in rows], pooling)
        if not vectors.isfinite().all():
            raise TgnError("The encoder's numbers overflowed. Pass --precision float32.")
        return vectors.cpu().numpy()

    def _pool(self, tokens: list[list[int]], pooling: str) -> Tensor:
        lengths = np.array([len(ids) for ids in tokens])
        real = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(real.shape, self.tokenizer.pad_token_id or 0)
        padded[real] = np.concatenate(tokens)
        ids, mask = (
            torch.as_tensor(array, dtype=torch.int64, device=self.device) for array in (padded, real)
        )
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        if pooling == "first":
            return states[:, 0]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def token_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions of the texts that have tokens, longest first, in groups that pad to at most `budget`."""
    order = sorted((row for row, length in enumerate(lengths) if length), key=lambda row: -lengths[row])
    start = 0
    while start < len(order):
        count = max(1, budget // lengths[order[start]])
        yield order[start : start + count]
        start += count


def _usable_positions(model: Any) -> float:
    """RoBERTa and its kin number their tokens from just past the padding's position, and so take fewer."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", 0)
    return positions - (0 if padding is None else padding + 1) if positions > 0 else np.inf


def _quick_forward(layer: nn.Linear, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, layer.in_features)
    return linear(rows, layer.weight, layer.bias).view(*inputs.shape[:-1], layer.out_features)
