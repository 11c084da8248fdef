"""The whole pipeline on a small invented dump."""

from pathlib import Path
from typing import NamedTuple

from pipeline.acquire.synthetic import write_yelp_dump
from pipeline.modelling.training import Trained, train
from pipeline.stages.commands import build
from pipeline.stages.outcome import Outcome
from tgn_core.support.progress import log
from tgn_core.support.storage import StrPath, claim_folder, new_folder

EPOCHS = 5


class Demo(NamedTuple):
    built: Outcome
    trained: Trained


def demo(output: StrPath | None = None, *, device: str = "auto") -> Demo:
    """Write a synthetic dump in Yelp's format, build it and train on it. Needs no network."""
    with claim_folder(new_folder("demo") if output is None else Path(output), "demo") as folder:
        log.info(f"Writing a synthetic Yelp dump to {folder / 'raw'}")
        built = build("yelp", write_yelp_dump(folder / "raw"), folder / "yelp", synthetic=True)
        return Demo(built, train(built, folder / "run", epochs=EPOCHS, device=device, resume=True))
