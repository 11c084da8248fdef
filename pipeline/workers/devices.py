"""Sharing out a machine's GPUs and cores among local workers that run torch."""

import os

from pipeline.support.cores import share_of_cores

VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpus(device: str) -> list[str]:
    """The cards that `--device` leaves open, as CUDA_VISIBLE_DEVICES names them. `cuda:N` leaves none."""
    if device not in ("auto", "cuda"):
        return []
    import torch

    count = torch.cuda.device_count()
    # A job scheduler may have set the variable, and a worker must keep to the cards that it lists.
    names = os.environ[VISIBLE].split(",") if VISIBLE in os.environ else map(str, range(count))
    return [name.strip() for name in names][:count]


def worker_environments(workers: int, device: str) -> list[dict[str, str]]:
    """Each worker has an equal share of torch's threads, and sees one card. Cards are dealt out in turn."""
    import torch

    threads, cards = share_of_cores(max(1, torch.get_num_threads() // workers)), gpus(device)
    return [threads | ({VISIBLE: cards[number % len(cards)]} if cards else {}) for number in range(workers)]
