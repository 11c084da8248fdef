"""One model learning from one graph, an epoch at a time."""

import copy
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.cuda import is_current_stream_capturing
from torch.optim.swa_utils import get_ema_multi_avg_fn

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Graph
from tgn_core.engine.devices import CPU, loader_threads
from tgn_core.engine.feed import Feed
from tgn_core.engine.loader import Batch, Loader
from tgn_core.engine.loss import link_loss
from tgn_core.engine.replay import Replay, reset
from tgn_core.inputs.builder import Fitted, InputBuilder
from tgn_core.models.interface import Context, Model
from tgn_core.models.lookup import model_class
from tgn_core.protocol.evaluator import MAIN_CASE, Evaluator
from tgn_core.protocol.negatives import NONE
from tgn_core.protocol.splits import Split, split_graph
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress
from tgn_core.support.threads import ahead

VALIDATION_EVENTS, VALIDATION_NEGATIVES = 3_000, 100  # for the sampled MRR
VALIDATION_CACHE = 2**29  # bytes of its inputs, which are the same in every epoch
STEPS_TO_A_DECAY = 100  # at least, or a small graph's learning rate would be gone before it had learned
AVERAGED_STEPS = 200  # the moving average of the weights spans at most this many steps


class Trainer:
    """`model_type` is needed for a model that is not registered. `fitted` is that of an earlier run."""

    def __init__(
        self,
        graph: Graph,
        config: TrainConfig,
        device: torch.device = CPU,
        split: Split | None = None,
        *,
        model_type: type[Model] | None = None,
        fitted: Fitted | None = None,
        cuda_graphs: bool = False,
    ) -> None:
        self.graph, self.config, self.device = graph, config, device
        self.split = split or split_graph(graph, config.split, config.hidden_share or 0)
        model_type, train = model_class(config, model_type), self.split.train
        inputs = model_type.inputs(config)
        known = InputBuilder.fit_features(graph, inputs, train) if fitted is None else fitted
        self.builder = builder = InputBuilder(
            graph, inputs, config.batch_size, known, fixed_shapes=cuda_graphs
        )
        self.feed = Feed(builder.features, device, cuda_graphs)
        hides_nodes = len(train) < self.split.validation[0]
        self.loader = Loader(builder.restricted(train) if hides_nodes else builder, len(train), config)
        self.validation = Evaluator(
            graph, self.split, self.split.validation, config.protocol, builder.history
        )
        if (self.validation.negatives().dst == NONE).all():
            raise TgnError(
                "No validation event has a known destination and a possible negative. "
                "Build a graph with more destinations, or more events for each."
            )
        if fitted is None:
            self.loader.fit_scaling()

        with self._seeded(0):
            self.model = model_type(config, builder.widths)
            self.model.fit(builder.features, train)
        self.model.to(device)
        blank = self.model.train().blank_state(graph.num_nodes + 1)
        self.state = {name: rows.to(device) for name, rows in blank.items()}
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        if not self.weights:
            raise TgnError(
                f"The model {config.model} has no weights to train. To judge a fixed rule, pass it to "
                "`pipeline.compare` as `custom`."
            )
        # In a tensor, the learning rate can change without a new CUDA graph.
        rate = torch.tensor(config.learning_rate, device=device) if cuda_graphs else config.learning_rate
        self.optimizer = torch.optim.Adam(self.weights, rate, fused=device.type != "meta")
        # Without a cycle, the kept batches are freed with the trainer, and not some runs later.
        self.run_step = self.feed.bind(partial(Trainer.step, weakref.proxy(self)))

        # The model that is validated and kept: the trained one itself, if weights are not averaged.
        self.ema_model = copy.deepcopy(self.model) if config.average_weights else self.model
        self.ema_weights = [weight for weight in self.ema_model.parameters() if weight.requires_grad]
        self.average = get_ema_multi_avg_fn(1 - 1 / min(AVERAGED_STEPS, 1 + self.loader.num_steps / 4))
        self.replay = Replay(self.ema_model, builder, self.feed, VALIDATION_CACHE)

    def step(self, batch: Batch, features: Tensor) -> Tensor:
        """Take earlier events into the state, score the batch, and learn. Never waits for the device.

        Gives the sum of the events' losses, and their number.
        """
        context = Context(features, self.state)
        if batch.messages is not None:
            context = context._replace(update=self.model.update(batch.messages, context))
        logits = self.model.score(batch.pairs, context).index_select(0, batch.place.flatten())
        loss = link_loss(logits.view(batch.place.shape).mean(2), batch.mask, batch.log_chance, self.config)
        self.optimizer.zero_grad()
        loss.backward()
        # Fused Adam computes the same either way, but warns or fails unless this flag is true to the facts.
        self.optimizer.param_groups[0]["capturable"] = loss.is_cuda and is_current_stream_capturing()
        self.optimizer.step()
        for rows in self.state.values():  # a model may write to its state with gradients, which end here
            rows.detach_()
        if self.config.average_weights:
            self.average(self.ema_weights, self.weights, None)
        events = batch.mask[:, 0].sum(dtype=loss.dtype)
        return torch.stack([loss.detach() * events, events])

    def batches(self, epoch: int, threads: int = 0) -> Iterator[Any]:
        """What `run_step` takes."""

        def prepare(number: int) -> list[Any]:
            return self.feed.prepare(self.loader.block(epoch, number))

        return chain.from_iterable(ahead(prepare, range(len(self.loader.blocks)), threads))

    def train_epoch(self, epoch: int) -> dict[str, Any]:
        """Epochs count from 1. Each depends only on the seed, the weights and the optimiser's state."""
        started, steps = time.perf_counter(), self.loader.num_steps
        reset(self.state, self.model.train().blank_state(1))
        decays = (epoch - 1) * min(1, steps / STEPS_TO_A_DECAY)
        self._set_learning_rate(self.config.learning_rate * self.config.learning_rate_decay**decays)
        totals = torch.zeros(2, dtype=torch.float64, device=self.device)
        with self._seeded(epoch), loader_threads(self.builder.is_costly or self.device != CPU) as threads:
            for batch in progress(
                f"Epoch {epoch}", self.batches(epoch, threads), total=steps, unit=" batches"
            ):
                totals += self.run_step(batch)
        if self.config.average_weights:  # such as a batch norm's statistics, which are not learned
            for kept, latest in zip(self.ema_model.buffers(), self.model.buffers(), strict=True):
                kept.copy_(latest)
        loss, events = totals.tolist()
        seconds = time.perf_counter() - started
        return {"train_seconds": seconds, "train_events": int(events), "loss": loss / max(events, 1)}

    def validate(self) -> dict[str, float]:
        """AP and a sampled MRR on the validation period, with the state rebuilt by the present weights."""
        self.replay.rewind()
        self.replay.seek(self.graph.t[self.split.validation[0]])
        start = copy.deepcopy(self.replay.state), self.replay.updated
        ap = self.validation.classify(self.replay.score, [MAIN_CASE])["transductive"]["random"]["ap"]
        self.replay.restore(*start)
        ranks = self.validation.rank({"model": self.replay.score}, VALIDATION_EVENTS, VALIDATION_NEGATIVES)
        return {"val_ap": ap, "val_mrr": ranks.figures("model")["mrr"] or 0.0}

    def checkpoint(self) -> dict[str, dict[str, Tensor]]:
        """All that carries over to the next epoch. The state does not: each epoch starts it afresh."""
        moments = self.optimizer.state_dict()["state"]
        groups = {"model": self.model.state_dict(), "ema_model": self.ema_model.state_dict()}
        return groups | {f"optimizer.{index}": tensors for index, tensors in moments.items()}

    def load_checkpoint(self, stored: dict[str, dict[str, Tensor]]) -> None:
        self.model.load_state_dict(stored["model"])
        self.ema_model.load_state_dict(stored["ema_model"])
        # A stored run may lack the moments of a weight that had no gradient yet.
        moments = {
            i: stored[f"optimizer.{i}"] for i in range(len(self.weights)) if f"optimizer.{i}" in stored
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})

    def _set_learning_rate(self, rate: float) -> None:
        group = self.optimizer.param_groups[0]
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate

    @contextmanager
    def _seeded(self, epoch: int) -> Iterator[None]:
        """Seed torch for a while, and leave the caller's random state as it was."""
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(int(np.random.default_rng([self.config.seed, epoch]).integers(2**63)))
            yield
