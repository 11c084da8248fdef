"""A feature vector for each edge."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.features import FEATURIZERS
from pipeline.features.base import Featurizer
from pipeline.stages.parquet import TableWriter
from pipeline.stages.texts import encode_texts
from pipeline.stages.workspace import Rows, Workspace
from pipeline.support.arrays import as_lists
from pipeline.workers.parallel import Executor
from tgn_core.data.dataset import EDGES, EVENTS, FEATURES, MAX_FEATURES
from tgn_core.data.features import clear_feature_cache
from tgn_core.data.graph import Floats, Ids
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings, flag, setting

NUMBERS_AT_A_TIME = 2**21


@dataclass(frozen=True)
class FeatureSettings(Settings):
    features: str | None = setting(
        None,
        "How to make edge features: from the text, from the input's numeric columns, or not at all.",
        choices=[*FEATURIZERS, "columns", "none"],
    )


def feature_option_groups() -> list[type[Settings]]:
    return [FeatureSettings, *FEATURIZERS.working().values()]


@dataclass(frozen=True)
class Featurize:
    name: str
    featurizer: Featurizer | None  # None for `columns` and `none`
    identity: dict[str, Any]
    executor: Executor

    @classmethod
    def of(cls, options: Mapping[str, Any], executor: Executor) -> Self:
        """Check the options, and that the featurizer's lexicon or model is there."""
        own = {name: value for name, value in options.items() if name not in FeatureSettings.names()}
        settings = FeatureSettings(options["features"])
        name = str(settings.features)
        accepted = FEATURIZERS[name].names() if name in FEATURIZERS else []
        for option in own.keys() - accepted:
            owners = " or ".join(
                other for other, kind in FEATURIZERS.working().items() if option in kind.names()
            )
            raise TgnError(
                f"{flag(option)} does not apply to --features {name}. It goes with --features {owners}."
            )
        featurizer = FEATURIZERS[name](**own) if name in FEATURIZERS else None
        return cls(name, featurizer, featurizer.identity() if featurizer else {}, executor)

    def check_width(self, columns: Sequence[str]) -> None:
        """`columns` names the numbers that come with the events."""
        if self.featurizer:
            width, fix = len(self.featurizer.feature_names()), "Choose a smaller model or lexicon."
        else:
            width, fix = (
                len(columns) * (self.name == "columns"),
                "Keep fewer columns, or pass --features none.",
            )
        if width > MAX_FEATURES:
            raise TgnError(
                f"--features {self.name} gives {width:,} features an edge, and the limit is "
                f"{MAX_FEATURES:,}. {fix}"
            )

    def check_events(self, workspace: Workspace) -> None:
        if self.name == "columns" and not workspace.manifest.columns:
            raise TgnError(
                "--features columns needs numeric columns, and these events have none. For a table, name "
                "them with --feature-columns; otherwise choose other --features."
            )
        if self.featurizer and "text" not in pq.read_schema(workspace.path(EVENTS)).names:
            raise TgnError(
                f"--features {self.name} needs text, and these events have none. For a table, name its "
                "column with --text; otherwise choose --features columns or none."
            )

    def run(self, workspace: Workspace) -> None:
        self.check_events(workspace)
        settings: dict[str, Any] = {"features": self.name, "identity": self.identity} | FEATURIZERS.origin(
            self.name
        )
        if self.featurizer:
            settings["options"] = asdict(self.featurizer)
        inputs = workspace.outputs_of("ingest", "filter")
        workspace.run("featurize", inputs, settings, [FEATURES], lambda: self._write(workspace))

    def _write(self, workspace: Workspace) -> Rows:
        self.check_width(workspace.manifest.columns)
        clear_feature_cache(workspace.folder)
        event_of_edge = pq.read_table(workspace.path(EDGES), columns=["event"])["event"].to_numpy()
        names: list[str] = []
        matrix: Floats = np.empty((1, 0), np.float32)
        row_of_edge = np.zeros_like(event_of_edge)
        if self.featurizer:
            names = self.featurizer.feature_names()
            matrix, row_of_edge = encode_texts(workspace, self.featurizer, event_of_edge, self.executor)
        elif self.name == "columns":
            names = workspace.manifest.columns
            matrix, row_of_edge = _stored_columns(workspace, event_of_edge)
        workspace.manifest.feature_names = list(names)

        step = NUMBERS_AT_A_TIME // max(len(names), 1)
        with TableWriter(workspace.new(FEATURES)) as writer:
            for start in range(0, len(row_of_edge), step):
                writer.write(pa.table({"features": as_lists(matrix[row_of_edge[start : start + step]])}))
        return Rows(len(event_of_edge), writer.rows)


def _stored_columns(workspace: Workspace, event_of_edge: Ids) -> tuple[Floats, Ids]:
    """The features that came with the surviving events, and each edge's row among them."""
    events, row_of_edge = np.unique(event_of_edge, return_inverse=True)
    width = len(workspace.manifest.columns)
    matrix = workspace.matrix(len(events), width)
    first = 0
    with pq.ParquetFile(workspace.path(EVENTS), pre_buffer=False) as file:
        for batch in file.iter_batches(max(NUMBERS_AT_A_TIME // width, 1), columns=["features"]):
            start, end = np.searchsorted(events, [first, first + len(batch)])
            matrix[start:end] = (
                batch["features"].flatten().to_numpy().reshape(-1, width)[events[start:end] - first]
            )
            first += len(batch)
    return matrix, row_of_edge
