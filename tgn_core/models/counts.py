"""The default model's decoder alone, without memory or attention."""

from torch import Tensor

from tgn_core.config import TrainConfig
from tgn_core.inputs.batches import Inputs, Pairs, Widths
from tgn_core.models.decoder import Decoder, decoder_inputs
from tgn_core.models.interface import Context, Model
from tgn_core.support.errors import TgnError


class Counts(Model):
    def __init__(self, config: TrainConfig, widths: Widths) -> None:
        super().__init__(config, widths)
        if not widths.pair:
            raise TgnError(
                "--model counts needs --pair-history, --habits, --taste, --content or --attributes to go by."
            )
        self.decoder = Decoder(widths.node, widths.pair, config.decoder_dim, 2, config.source_bias)

    @classmethod
    def inputs(cls, config: TrainConfig) -> Inputs:
        return decoder_inputs(config)

    def score(self, pairs: Pairs, context: Context) -> Tensor:
        nodes, sources = pairs.queries.columns, len(pairs.queries.neighbours.count)
        return self.decoder(nodes[:sources], nodes, pairs)
