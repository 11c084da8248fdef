"""The functions behind `tgn build` and its four stages. Options are the commands', with underscores."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.features import FEATURIZERS
from pipeline.readers.inputs import InputData, as_paths
from pipeline.sources import SOURCES
from pipeline.stages.attributes import Attributes
from pipeline.stages.describe import run_describe
from pipeline.stages.featurize import Featurize, feature_option_groups
from pipeline.stages.filter import Filter
from pipeline.stages.ingest import Ingest, Window, find_files, name_files_left_out
from pipeline.stages.workspace import Workspace, open_workspace
from pipeline.workers.parallel import Executor
from tgn_core.data.dataset import check_stages
from tgn_core.data.manifest import Manifest, StageRecord
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings
from tgn_core.support.storage import StrPath

Options = Mapping[str, Any]

NAMED_AFTER_INPUT = ("jodie", "contacts", "table")


@dataclass(frozen=True)
class Outcome:
    """What a command did to a dataset. It stands for the folder wherever a path is wanted."""

    dataset: Path
    stages: dict[str, StageRecord]
    skipped: list[str]  # the stages that were up to date
    stats: dict[str, Any] | None = None

    def __fspath__(self) -> str:
        return str(self.dataset)


def build(
    source: str,
    inputs: InputData,
    output: StrPath | None = None,
    *,
    overwrite: bool = False,
    synthetic: bool = False,
    **options: Any,
) -> Outcome:
    """Turn raw files into a dataset: ingest, filter, featurize and describe, skipping what is up to date.

    `inputs` are paths, a pandas DataFrame or an Arrow table, as are `nodes`, `source_nodes` and
    `destination_nodes`, the tables of names and attributes.
    `options` are those of the source and of the stages; the source's defaults give the rest. `overwrite`
    reads the files again, even other ones than before, and `synthetic` marks the data as invented.
    `workers` counts the local processes, or `scheduler` is the address of a Dask cluster to use instead.
    """
    options = _given(options, SOURCES[source], Window, Attributes, Filter, *feature_option_groups(), Executor)
    with ExitStack() as stack:
        paths = stack.enter_context(as_paths(inputs))
        attributes = stack.enter_context(Attributes.opened(_pick(options, Attributes)))
        ingesting = _prepare_ingest(source, paths, synthetic, options, attributes)
        recipe = ingesting.recipe
        filtering = Filter(**_pick(recipe | options, Filter))
        featurizing = _prepare_featurize(recipe, options, SOURCES[source], Window, Attributes, Filter)
        featurizing.check_width(ingesting.plan.columns)
        workspace = stack.enter_context(_open_output(ingesting, paths, output))
        # A dataset in use is replaced only by a whole one. A new one keeps each stage as it ends.
        replacing = "featurize" in workspace.manifest.stages
        ingesting.run(workspace, overwrite)
        attributes.run(workspace, ingesting.plan)
        featurizing.check_events(workspace)
        for stage in (filtering, featurizing):
            if not replacing:
                workspace.commit()
            stage.run(workspace)
        return _outcome(workspace, run_describe(workspace))


def ingest(
    source: str, inputs: InputData, output: StrPath | None = None, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Read raw files into a dataset's events.

    `options` are `since`, `until`, the source's own, the node tables', and `workers` or
    `scheduler` as for `build`.
    """
    options = _given(options, SOURCES[source], Window, Attributes, Executor)
    with as_paths(inputs) as paths, Attributes.opened(_pick(options, Attributes)) as attributes:
        ingesting = _prepare_ingest(source, paths, False, options, attributes)
        with _open_output(ingesting, paths, output) as workspace:
            ingesting.run(workspace, overwrite)
            attributes.run(workspace, ingesting.plan)
            return _outcome(workspace)


def filter_events(dataset: StrPath, **options: Any) -> Outcome:
    """Turn a dataset's events into a numbered, time-sorted graph. `options` override its source's."""
    options = _given(options, Filter)
    with open_workspace(Path(dataset)) as workspace:
        filtering = Filter(**_pick(workspace.manifest.defaults | options, Filter))
        check_stages(workspace.folder, workspace.manifest, ["ingest"])
        filtering.run(workspace)
        return _outcome(workspace)


def featurize(dataset: StrPath, **options: Any) -> Outcome:
    """Compute a feature vector for each edge.

    Without `features`, the dataset keeps the featurizer that it last had, or else takes its source's.
    `workers` and `scheduler` are as for `build`.
    """
    options = _given(options, *feature_option_groups(), Executor)
    with open_workspace(Path(dataset)) as workspace:
        defaults = workspace.manifest.defaults
        if "features" not in options and (last := workspace.manifest.stages.get("featurize")):
            defaults = {"features": last.settings["features"], **last.settings.get("options", {})}
        featurizing = _prepare_featurize(defaults, options)
        check_stages(workspace.folder, workspace.manifest, ["ingest", "filter"])
        featurizing.run(workspace)
        return _outcome(workspace)


def describe(dataset: StrPath) -> dict[str, Any]:
    """Write a dataset's stats.json, plots and page, and return the statistics."""
    with open_workspace(Path(dataset)) as workspace:
        check_stages(workspace.folder, workspace.manifest, ["ingest", "filter"])
        return run_describe(workspace)


def _given(options: Options, *groups: type[Settings]) -> dict[str, Any]:
    known = dict.fromkeys(name for group in groups for name in group.names())
    for name in options.keys() - known:
        raise TgnError(f"Unknown setting {name!r}; choose from {', '.join(known)}.")
    return {name: value for name, value in options.items() if value is not None}


def _pick(options: Options, *groups: type[Settings]) -> dict[str, Any]:
    return {name: options[name] for group in groups for name in group.names() if name in options}


def _prepare_ingest(
    name: str, inputs: Sequence[Path], synthetic: bool, options: Options, attributes: Attributes
) -> Ingest:
    kind = SOURCES[name]
    if attributes.source_nodes or attributes.destination_nodes:
        options = {"bipartite": True, **options}  # for a source that can give either shape
    source, tables = kind(**_pick(options, kind)), [file.path for file in attributes.files.values()]
    files = find_files(source, inputs, tables)
    plan = source.plan(files)
    attributes.check(plan)
    name_files_left_out(inputs, [*files, *plan.companions, *tables])
    window = Window(**_pick({**plan.recipe, **options}, Window))
    return Ingest(name, source, files, plan, window, synthetic, Executor(**_pick(options, Executor)))


def _prepare_featurize(defaults: Options, options: Options, *earlier: type[Settings]) -> Featurize:
    """A plugin's option may share its name with one of the `earlier` stages', and each then receives it."""
    name = options.get("features", defaults["features"])
    own = [FEATURIZERS[name]] if name in FEATURIZERS else []
    inherited = _pick(defaults, *own) if name == defaults["features"] else {}
    used = _pick(options, Executor, *earlier).keys() - _pick(options, *own).keys()
    given = {key: value for key, value in _pick(options, *feature_option_groups()).items() if key not in used}
    chosen = inherited | given | {"features": name}
    return Featurize.of(chosen, Executor(**_pick(options, Executor)))


def _open_output(
    ingesting: Ingest, inputs: Sequence[Path], output: StrPath | None
) -> AbstractContextManager[Workspace]:
    if output is None:
        stem = inputs[0].absolute().name.split(".")[0]
        output = Path("processed", stem if stem and ingesting.name in NAMED_AFTER_INPUT else ingesting.name)
    plan = ingesting.plan
    return open_workspace(Path(output), Manifest(ingesting.name, plan.bipartite, plan.directed, plan.clock))


def _outcome(workspace: Workspace, stats: dict[str, Any] | None = None) -> Outcome:
    stages = {name: workspace.manifest.stages[name] for name in workspace.skipped}
    return Outcome(workspace.folder, stages, [name for name in stages if workspace.skipped[name]], stats)
