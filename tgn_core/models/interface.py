"""What the engine asks of a model."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Floats, Ids
from tgn_core.inputs.batches import Inputs, Messages, Pairs, Queries, Widths
from tgn_core.support.errors import TgnError

State = dict[str, Tensor]  # each tensor has a row for each node, and at least one to spare


class Context(NamedTuple):
    """What a model may read beside its inputs."""

    features: Tensor  # [events, Widths.edge]; read only the rows that the inputs name
    state: State
    update: Any = None  # in training, what `Model.update` returned earlier in this step


class Model(nn.Module):
    """A model declares its inputs, may keep state for each node, and scores pairs.

    Only `inputs` and `score` are needed. The inputs hold nothing from the time of a pair or later.
    """

    def __init__(self, config: TrainConfig, widths: Widths) -> None:
        super().__init__()
        self.config, self.widths = config, widths

    @classmethod
    def inputs(cls, config: TrainConfig) -> Inputs:
        raise NotImplementedError

    def score(self, pairs: Pairs, context: Context) -> Tensor:
        """[pairs] logits. A pair's must not depend on the others in the batch."""
        raise NotImplementedError

    def embed(self, queries: Queries, context: Context) -> Tensor:
        """[queries, width]."""
        raise TgnError(f"The model {self.config.model} has no embeddings. Train a run with --model tgn.")

    def fit(self, features: Floats, train: Ids) -> None:
        """Called once before training, with the edge features and the rows that may be learned from."""

    def blank_state(self, rows: int) -> State:
        """The state of nodes that have had no event. It may hold more while `self.training`."""
        return {}

    def update(self, messages: Messages, context: Context) -> Any:
        """If the inputs have `messages`: change the rows `messages.nodes` of the state, in place."""
