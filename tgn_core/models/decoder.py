"""From what is known of two nodes and of their pair to the score of a link."""

from torch import Tensor, nn

from tgn_core.config import TrainConfig
from tgn_core.inputs.batches import Inputs, Pairs
from tgn_core.models.layers import Linear, linear

BIAS_HIDDEN = 32


def decoder_inputs(config: TrainConfig) -> Inputs:
    """The groups of columns that the settings ask for."""
    groups = config.pair_history, config.habits, config.taste, config.content, config.attributes
    return Inputs(*groups, config.walk_partners, destination_neighbours=False)


class Decoder(nn.Module):
    """An MLP over the source, the destination and the pair, side by side.

    With `source_bias`, a second MLP shifts all of a source's scores alike. That cannot change their order, so
    it makes scores comparable across sources at no cost to ranking.
    """

    def __init__(self, node_width: int, pair_width: int, hidden: int, depth: int, source_bias: bool) -> None:
        super().__init__()
        self.parts = [node_width, node_width, pair_width]
        layers = [Linear(sum(self.parts), hidden), nn.ReLU(inplace=True)]
        for _ in range(depth - 1):
            layers += [Linear(hidden, hidden), nn.ReLU(inplace=True)]
        self.mlp = nn.Sequential(*layers, Linear(hidden, 1))
        self.bias = None
        if source_bias:
            self.bias = nn.Sequential(Linear(node_width, BIAS_HIDDEN), nn.ReLU(), Linear(BIAS_HIDDEN, 1))

    def forward(self, sources: Tensor, destinations: Tensor, pairs: Pairs) -> Tensor:
        """[pairs] logits. The first layer is applied in parts, so that a query meets it only once."""
        first, *rest = self.mlp
        assert isinstance(first, Linear)
        # Copies, since oneDNN is many times slower on a slice.
        to_source, to_destination, to_pair = (part.contiguous() for part in first.weight.split(self.parts, 1))
        hidden = linear(sources, to_source, first.bias).index_select(0, pairs.src)
        hidden += linear(destinations, to_destination).index_select(0, pairs.dst)
        if pairs.columns.shape[1]:
            hidden += linear(pairs.columns, to_pair)
        for layer in rest:
            hidden = layer(hidden)
        if self.bias:
            hidden = hidden + self.bias(sources).index_select(0, pairs.src)
        return hidden.squeeze(1)
