"""The default model as people run it, beside PyTorch Geometric's TGN with 172 random features.

    python -m benchmarks.default processed/wikipedia --earlier CHECKOUT    # whole `train` and `evaluate`
    python -m benchmarks.default processed/mathoverflow --host             # the host's work alone

No GPU can train faster than the host builds its batches.
"""

import tempfile
import time
from collections import deque
from pathlib import Path

import click
import torch

from benchmarks.commands import measure
from benchmarks.trainer import PEER, train
from tgn_core import TrainConfig, load_graph
from tgn_core.engine.devices import CPU
from tgn_core.engine.trainer import Trainer


def host_rates(dataset: Path, threads: int) -> list[float]:
    """Events a second in each of three epochs, packed as for a GPU."""
    trainer, rates = Trainer(load_graph(dataset), TrainConfig(), torch.device("meta")), []
    for epoch in 1, 2, 3:
        started = time.perf_counter()
        deque(trainer.batches(epoch, threads), maxlen=0)
        rates.append(len(trainer.split.train) / (time.perf_counter() - started))
    return rates


@click.command(help=__doc__)
@click.argument("dataset", type=Path)
@click.option("--earlier", type=Path, help="Another checkout to time too. It must be able to open DATASET.")
@click.option("--host", is_flag=True)
@click.option("--peer-data", type=Path, help="Time the peer on this dataset.  [default: DATASET]")
def main(dataset: Path, earlier: Path | None, host: bool, peer_data: Path | None) -> None:
    [peer] = train(peer_data or dataset, CPU, 1, PEER)
    seconds, rate = peer["train_seconds"], peer["train_events"] / peer["train_seconds"]
    click.echo(f"{PEER}: {seconds:.1f} s an epoch, {rate:,.0f} events/s")
    for threads in (1, 2) if host else ():
        rates = ", ".join(
            f"{found:,.0f} ({found / rate:.1f} times)" for found in host_rates(dataset, threads)
        )
        click.echo(f"Host work on {threads} threads, events/s in each epoch: {rates}")
    for checkout in () if host else [None, *filter(None, [earlier])]:
        with tempfile.TemporaryDirectory() as folder:
            trained = measure("train", dataset.resolve(), "-o", "run", folder=folder, checkout=checkout)
            evaluate = measure("evaluate", "run", folder=folder, checkout=checkout)
        click.echo(
            f"{checkout or 'This checkout'}: train {trained}, or {trained.seconds / seconds:.2f} epochs of "
            f"the peer; evaluate {evaluate}"
        )


if __name__ == "__main__":
    main()
