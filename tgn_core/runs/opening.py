"""From a run's folder to a `Run`, on its own dataset or on a later build of it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tgn_core.data.dataset import load_graph
from tgn_core.data.graph import Graph
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.engine.devices import choose_device
from tgn_core.engine.feed import Feed
from tgn_core.engine.replay import Replay
from tgn_core.inputs.builder import InputBuilder
from tgn_core.inputs.messages import last_update
from tgn_core.models.interface import Model
from tgn_core.models.lookup import Named, model_class
from tgn_core.protocol.splits import period_ends
from tgn_core.runs.builds import check_later_build, take_sample, with_node_features
from tgn_core.runs.exposure import Exposure
from tgn_core.runs.folder import MODEL, TESTED_MODEL, RunConfig
from tgn_core.runs.observed import ObservedFile
from tgn_core.runs.run import Run
from tgn_core.runs.version1 import original_dataset
from tgn_core.runs.weights import StoredModel, load_model
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import StrPath, unchanged
from tgn_core.support.times import format_time


class Finished(NamedTuple):
    """A finished run, with a build of its dataset that fits it."""

    config: RunConfig
    stored: StoredModel
    exposure: Exposure
    graph: Graph
    manifest: Manifest


def load_run(
    run: StrPath,
    *,
    dataset: StrPath | None = None,
    as_tested: bool = False,
    model: Named = None,
    device: str = "auto",
    cuda_graphs: bool = False,
) -> Run:
    """Open a finished run on its dataset, or on a later build of that, which may be elsewhere: at `dataset`.

    Whatever judges a run opens it `as_tested`: with the weights from before any refit, which have not seen
    the test period, and with the dataset's events and their nodes alone.

    A run of your own model opens only if you name that `model` again: its class, or package.module:Class.
    """
    folder, target = Path(run), choose_device(device)
    config, stored, exposure, own, manifest = read_finished(
        folder, dataset, as_tested=as_tested, idle_nodes=not as_tested
    )
    settings, is_later_build = config.settings, not config.fits(manifest)
    model_type = model_class(settings, model)
    if as_tested and is_later_build and not exposure.allows(own, settings.split):
        raise TgnError(
            f"{folder} has seen the events up to {format_time(exposure.chosen_until, own.clock)}, and this "
            "build's split begins too early to judge it. Pass the build that it was trained on as --dataset."
        )
    observed = None if as_tested else ObservedFile(folder, config, fingerprint(manifest))
    graph = observed.added_to(own) if observed else own
    inputs = model_type.inputs(settings)
    builder = InputBuilder(graph, inputs, settings.batch_size, stored.fitted, fixed_shapes=cuda_graphs)
    load_weights(network := model_type(settings, builder.widths), stored, folder)
    replay = Replay(network.to(target), builder, Feed(builder.features, target, cuda_graphs))
    # On any other stream of events, the state is built again when it is first needed.
    if not is_later_build and graph is own:
        everything = last_update(builder.history, settings.batch_size, np.array(own.num_events))
        replay.restore(stored.state, int(everything) if stored.updated is None else stored.updated)
    return Run(replay, manifest, exposure, observed, is_later_build)


def read_finished(
    folder: Path, dataset: StrPath | None, *, as_tested: bool = False, idle_nodes: bool = False
) -> Finished:
    with unchanged(RunConfig.read, folder) as config:
        if not (folder / MODEL).is_file():
            resume = f"tgn train {config.dataset} -o {folder} --resume"
            raise TgnError(f"{folder} has not finished. Run `{resume}`.")
        path = folder / (TESTED_MODEL if as_tested and config.refit else MODEL)
        if not path.is_file():
            raise TgnError(f"{path} is missing. Run `tgn train` with --resume to write it again.")
        stored = load_model(path)
    dataset = config.dataset if dataset is None else Path(dataset)
    if not dataset.is_dir():
        raise TgnError(f"The run's dataset is not at {dataset}. Put it back there, or pass --dataset.")
    with unchanged(Manifest.read, dataset) as manifest:
        graph = load_graph(dataset, idle_nodes=idle_nodes)
    sample, exposure = stored.sample, stored.exposure
    if sample is None or exposure is None:
        own = graph, manifest
        own = own if config.fits(manifest) else original_dataset(config, stored, *own, dataset)
        sample = take_sample(*own)
        exposure = Exposure.of(own[0], *period_ends(own[0], config.settings.split))
    if not config.fits(manifest):
        check_later_build(sample, graph, manifest, dataset)
    graph = with_node_features(graph, manifest, config.node_feature_names, dataset)
    return Finished(config, stored, exposure, graph, manifest)


def load_weights(model: Model, stored: StoredModel, folder: Path) -> None:
    try:
        model.load_state_dict(stored.weights)
    except RuntimeError as error:
        raise TgnError(
            f"The weights in {folder / MODEL} do not fit the model {model.config.model} with the run's "
            "settings. One of the three has changed since training."
        ) from error
