"""From a run's folder to a `Run`."""

import math
from pathlib import Path

from tgn_core.data.dataset import load_graph
from tgn_core.data.manifest import Manifest
from tgn_core.engine.devices import choose_device
from tgn_core.engine.feed import Feed
from tgn_core.engine.replay import Replay
from tgn_core.inputs.builder import InputBuilder
from tgn_core.inputs.messages import last_update
from tgn_core.models.lookup import Named, model_class
from tgn_core.runs.folder import MODEL, RunConfig
from tgn_core.runs.run import Run
from tgn_core.runs.weights import load_model
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import StrPath, unchanged


def load_run(
    run: StrPath,
    *,
    dataset: StrPath | None = None,
    model: Named = None,
    device: str = "auto",
    cuda_graphs: bool = False,
) -> Run:
    """Open a finished run. `dataset` says where its dataset is, if the two have not moved together.

    A run of your own model opens only if you name that `model` again: its class, or package.module:Class.
    """
    with unchanged(RunConfig.read, folder := Path(run)) as config:
        if not (folder / MODEL).is_file():
            resume = f"tgn train {config.dataset} -o {folder} --resume"
            raise TgnError(f"{folder} has not finished. Run `{resume}`.")
        stored, settings = load_model(folder / MODEL), config.settings
    model_type = model_class(settings, model)
    dataset = config.dataset if dataset is None else Path(dataset)
    if not dataset.is_dir():
        raise TgnError(f"The run's dataset is not at {dataset}. Put it back there, or pass --dataset.")
    with unchanged(Manifest.read, dataset) as manifest:
        config.check_dataset(dataset, manifest)
        graph, target = load_graph(dataset), choose_device(device)
    inputs = model_type.inputs(settings)
    builder = InputBuilder(graph, inputs, settings.batch_size, stored.fitted, fixed_shapes=cuda_graphs)
    network = model_type(settings, builder.widths)
    try:
        network.load_state_dict(stored.weights)
    except RuntimeError as error:
        raise TgnError(
            f"The weights in {folder / MODEL} do not fit the model {settings.model} with the run's settings. "
            "One of the three has changed since training."
        ) from error
    replay = Replay(network.to(target), builder, Feed(builder.features, target, cuda_graphs))
    everything = last_update(builder.history, settings.batch_size, builder.history.events_before(math.inf))
    replay.restore(stored.state, int(everything) if stored.updated is None else stored.updated)
    return Run(replay, manifest)
