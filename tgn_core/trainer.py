"""One model learning from one graph, an epoch at a time."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.cuda import is_current_stream_capturing
from torch.optim.swa_utils import get_ema_multi_avg_fn

from tgn_core.config import TrainConfig
from tgn_core.data.batches import Array, Batcher, Messages, Pairs, pad
from tgn_core.data.candidates import CandidateSampler
from tgn_core.data.graph import Graph
from tgn_core.data.negatives import NONE
from tgn_core.data.splits import Split, split_graph
from tgn_core.devices import CPU, match_threads, to_device
from tgn_core.feed import Feed
from tgn_core.model.loss import link_loss
from tgn_core.model.memory import Memory
from tgn_core.model.tgn import TGN
from tgn_core.protocol import Protocol
from tgn_core.replay import Replay
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress

VALIDATED = "transductive", "random"  # the contest that picks the best epoch
SCALING_SAMPLE = 5_000  # events from which the decoder learns the scale of its history columns
STEPS_DRAWN_AT_ONCE = 256  # for which negatives are drawn together
STEPS_TO_A_DECAY = 100  # at least, or a small graph's learning rate would be gone before it had learned
AVERAGED_STEPS = 200  # the moving average of the weights spans at most this many steps


class Batch(NamedTuple):
    messages: Messages  # events scored in earlier steps
    pairs: Pairs  # each event's `Candidates`, of which these two are as there
    real: Array
    log_rate: Array


class Trainer:
    def __init__(
        self,
        graph: Graph,
        config: TrainConfig,
        device: torch.device = CPU,
        split: Split | None = None,
        *,
        cuda_graphs: bool = False,
    ) -> None:
        match_threads()
        self.graph, self.config, self.device = graph, config, device
        self.split = split or split_graph(graph)
        self.feed = Feed(graph.features, device, cuda_graphs)
        self.batcher = Batcher(graph, config, self.split.train, fixed_shapes=self.feed.fixed_shapes)
        self.steps = list(self.batcher.steps())
        self.sampler = CandidateSampler(graph, self.batcher.history, config)

        with self._seeded(0):
            self.model = TGN(config, graph.features.shape[1])
        self._fit_scalers()
        self.model.to(device)
        self.memory = Memory.blank(graph.num_nodes, config.memory_dim, device, self.model.message_width)
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.Adam(self.weights, config.learning_rate, fused=device.type != "meta")

        # The model that is validated and kept.
        self.result = copy.deepcopy(self.model) if config.average_weights else self.model
        self.averaged = [weight for weight in self.result.parameters() if weight.requires_grad]
        self.average = get_ema_multi_avg_fn(1 - 1 / min(AVERAGED_STEPS, 1 + len(self.steps) / 4))
        self.replay = Replay(self.result, graph, self.feed)
        self.validation = Protocol(graph, self.replay.history, self.split.validation, self.split.unseen)
        if (self.validation.contests[VALIDATED].dst == NONE).all():
            raise TgnError(
                "No validation event has a possible negative. Build a graph with more destinations."
            )

    def step(self, features: Tensor, batch: Batch) -> Tensor:
        """Commit earlier events to memory, score the batch, and learn. Never waits for the device."""
        model, memory = self.model, self.memory
        aggregate = model.commit(memory, features, batch.messages)
        own = model.recall(memory, batch.pairs.queries.nodes, batch.messages.nodes, aggregate)
        logits = model.score(memory, features, batch.pairs, own).view(batch.real.shape)
        loss = link_loss(logits, batch.real, batch.log_rate, self.config)
        self.optimizer.zero_grad()
        loss.backward()
        # Fused Adam computes the same either way, but warns or fails unless this flag is true to the facts.
        self.optimizer.param_groups[0]["capturable"] = loss.is_cuda and is_current_stream_capturing()
        self.optimizer.step()
        if self.config.average_weights:
            self.average(self.averaged, self.weights, None)
        return loss.detach()

    def train_epoch(self, epoch: int) -> dict[str, Any]:
        """Epochs count from 1. Each depends only on the seed, the weights and the optimiser's state."""
        started, config = time.perf_counter(), self.config
        self.model.train()
        self.memory.reset()
        decays = (epoch - 1) * min(1, len(self.steps) / STEPS_TO_A_DECAY)
        self.optimizer.param_groups[0]["lr"] = config.learning_rate * config.learning_rate_decay**decays
        step = self.feed.bind(self.step)  # anew, since a CUDA graph holds on to its learning rate
        total, events = torch.zeros((), device=self.device), 0
        with self._seeded(epoch):
            for batch in progress(
                f"Epoch {epoch}", self.batches(epoch), total=len(self.steps), unit=" batches"
            ):
                trained = int(batch.real[:, 0].sum())
                total += trained * step(batch)
                events += trained
        loss = total.item() / events
        return {"train_seconds": time.perf_counter() - started, "train_events": events, "loss": loss}

    def validate(self) -> dict[str, Any]:
        """The `VALIDATED` scores on the validation period, with memory rebuilt by the present weights."""
        self.replay.rewind()
        return self.validation.classify(self.replay.score, VALIDATED)["transductive"]

    def test(self) -> dict[str, Any]:
        self.replay.rewind()
        protocol = Protocol(self.graph, self.replay.history, self.split.test, self.split.unseen)
        return protocol.classify(self.replay.score)

    def state(self) -> dict[str, dict[str, Tensor]]:
        """All that carries over from one epoch to the next. Memory does not: each epoch starts it afresh."""
        moments = self.optimizer.state_dict()["state"]
        groups = {"model": self.model.state_dict(), "result": self.result.state_dict()}
        return groups | {f"optimizer.{index}": tensors for index, tensors in moments.items()}

    def load_state(self, state: dict[str, dict[str, Tensor]]) -> None:
        self.model.load_state_dict(state["model"])
        self.result.load_state_dict(state["result"])
        # A stored run may lack the moments of a weight that had no gradient yet.
        moments = {i: state[f"optimizer.{i}"] for i in range(len(self.weights)) if f"optimizer.{i}" in state}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})

    def batches(self, epoch: int) -> Iterator[Batch]:
        batcher, rng = self.batcher, np.random.default_rng([self.config.seed, epoch])
        for first in range(0, len(self.steps), STEPS_DRAWN_AT_ONCE):
            steps = self.steps[first : first + STEPS_DRAWN_AT_ONCE]
            start = steps[0][1].start
            drawn = self.sampler.draw(np.arange(start, steps[-1][1].stop), rng)
            for committed, scored in steps:
                size = batcher.capacity(scored.stop - scored.start)
                src, dst, t, real, log_rate = (
                    pad(a[scored.start - start : scored.stop - start], size) for a in drawn
                )
                pairs = batcher.pairs(src.ravel(), dst.ravel(), t.ravel())
                yield Batch(batcher.messages(committed), pairs, real, log_rate)

    def _fit_scalers(self) -> None:
        if self.config.scale_features:
            self.model.scaler.fit(self.graph.features, self.split.train)
        if self.config.pair_history:
            events = np.arange(0, len(self.split.train), -(-len(self.split.train) // SCALING_SAMPLE))
            drawn = self.sampler.draw(events, np.random.default_rng(self.config.seed))
            sample = self.batcher.pairs(
                drawn.src[:, :2].ravel(), drawn.dst[:, :2].ravel(), drawn.t[:, :2].ravel()
            )
            self.model.decoder.fit(to_device(sample, CPU))

    @contextmanager
    def _seeded(self, epoch: int) -> Iterator[None]:
        """Seed torch for a while, and leave the caller's random state as it was."""
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(int(np.random.default_rng([self.config.seed, epoch]).integers(2**63)))
            yield
