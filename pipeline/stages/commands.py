"""The functions behind `tgn build` and its stages, but for `filter_events`, which needs far fewer imports."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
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
from pipeline.stages.options import Options, given, pick
from pipeline.stages.outcome import Outcome
from pipeline.stages.workspace import Workspace, open_workspace
from pipeline.workers.parallel import Executor
from tgn_core.data.dataset import check_stages
from tgn_core.data.manifest import Manifest
from tgn_core.support.settings import Settings
from tgn_core.support.storage import StrPath

NAMED_AFTER_INPUT = ("jodie", "contacts", "table")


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
    options = given(options, SOURCES[source], Window, Attributes, Filter, *feature_option_groups(), Executor)
    with ExitStack() as stack:
        paths = stack.enter_context(as_paths(inputs))
        attributes = stack.enter_context(Attributes.opened(pick(options, Attributes)))
        ingesting = _prepare_ingest(source, paths, synthetic, options, attributes)
        recipe = ingesting.recipe
        filtering = Filter(**pick(recipe | options, Filter))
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
        return Outcome.of(workspace, run_describe(workspace))


def ingest(
    source: str, inputs: InputData, output: StrPath | None = None, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Read raw files into a dataset's events.

    `options` are `since`, `until`, the source's own, the node tables', and `workers` or
    `scheduler` as for `build`.
    """
    options = given(options, SOURCES[source], Window, Attributes, Executor)
    with as_paths(inputs) as paths, Attributes.opened(pick(options, Attributes)) as attributes:
        ingesting = _prepare_ingest(source, paths, False, options, attributes)
        with _open_output(ingesting, paths, output) as workspace:
            ingesting.run(workspace, overwrite)
            attributes.run(workspace, ingesting.plan)
            return Outcome.of(workspace)


def featurize(dataset: StrPath, **options: Any) -> Outcome:
    """Compute a feature vector for each edge.

    Without `features`, the dataset keeps the featurizer that it last had, or else takes its source's.
    `workers` and `scheduler` are as for `build`.
    """
    options = given(options, *feature_option_groups(), Executor)
    with open_workspace(Path(dataset)) as workspace:
        defaults = workspace.manifest.defaults
        if "features" not in options and (last := workspace.manifest.stages.get("featurize")):
            defaults = {"features": last.settings["features"], **last.settings.get("options", {})}
        featurizing = _prepare_featurize(defaults, options)
        check_stages(workspace.folder, workspace.manifest, ["ingest", "filter"])
        featurizing.run(workspace)
        return Outcome.of(workspace)


def describe(dataset: StrPath) -> dict[str, Any]:
    """Write a dataset's stats.json, plots and page, and return the statistics."""
    with open_workspace(Path(dataset)) as workspace:
        check_stages(workspace.folder, workspace.manifest, ["ingest", "filter"])
        return run_describe(workspace)


def _prepare_ingest(
    name: str, inputs: Sequence[Path], synthetic: bool, options: Options, attributes: Attributes
) -> Ingest:
    kind = SOURCES[name]
    if attributes.source_nodes or attributes.destination_nodes:
        options = {"bipartite": True, **options}  # for a source that can give either shape
    source, tables = kind(**pick(options, kind)), [file.path for file in attributes.files.values()]
    files = find_files(source, inputs, tables)
    plan = source.plan(files)
    attributes.check(plan)
    name_files_left_out(inputs, [*files, *plan.companions, *tables])
    window = Window(**pick({**plan.recipe, **options}, Window))
    return Ingest(name, source, files, plan, window, synthetic, Executor(**pick(options, Executor)))


def _prepare_featurize(defaults: Options, options: Options, *earlier: type[Settings]) -> Featurize:
    """A plugin's option may share its name with one of the `earlier` stages', and each then receives it."""
    name = options.get("features", defaults["features"])
    own = [FEATURIZERS[name]] if name in FEATURIZERS else []
    inherited = pick(defaults, *own) if name == defaults["features"] else {}
    used = pick(options, Executor, *earlier).keys() - pick(options, *own).keys()
    passed = {key: value for key, value in pick(options, *feature_option_groups()).items() if key not in used}
    chosen = inherited | passed | {"features": name}
    return Featurize.of(chosen, Executor(**pick(options, Executor)))


def _open_output(
    ingesting: Ingest, inputs: Sequence[Path], output: StrPath | None
) -> AbstractContextManager[Workspace]:
    if output is None:
        stem = inputs[0].absolute().name.split(".")[0]
        output = Path("processed", stem if stem and ingesting.name in NAMED_AFTER_INPUT else ingesting.name)
    plan = ingesting.plan
    return open_workspace(Path(output), Manifest(ingesting.name, plan.bipartite, plan.directed, plan.clock))
