"""`manifest.json`: what a dataset is, and how each stage made its part."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from tgn_core.support.errors import TgnError
from tgn_core.support.storage import read_record, write_json

FORMAT_VERSION = 2
KIND = "dataset"
MANIFEST = "manifest.json"
READING_STAGES = ("ingest", "attributes")  # they read raw files, and always run together


@dataclass(frozen=True)
class StageRecord:
    """One finished stage. `read` equals `kept` plus the sum of `dropped`."""

    inputs: dict[str, Any]  # for a later stage, the digests of the earlier outputs that it read
    settings: dict[str, Any]
    read: int
    kept: int
    dropped: dict[str, int]  # rows by reason
    outputs: dict[str, str]  # file within the dataset -> its `output_digest`
    rules: str = ""  # a digest of the code that ran; format 1 has none
    notes: dict[str, int] = field(default_factory=dict)  # remarks on kept rows and unread files, counted


@dataclass
class Manifest:
    source: str
    bipartite: bool
    directed: bool
    clock: Literal["unix", "relative"]
    synthetic: bool = False
    kinds: list[str] = field(default_factory=lambda: ["node", "node"])  # of sources and of destinations
    defaults: dict[str, Any] = field(default_factory=dict)  # the source's, for settings that are not given
    columns: list[str] = field(default_factory=list)  # names of the numbers that came with the events
    feature_names: list[str] = field(default_factory=list)
    node_feature_names: list[str] = field(default_factory=list)  # such as source:age or node:class=PC
    node_features_digest: str = ""
    stages: dict[str, StageRecord] = field(default_factory=dict)
    contents: dict[str, str] = field(default_factory=dict)  # an output's SHA-256 -> the digest of its values
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> Self:
        keys = {"format_version", "stages"}
        content = read_record(folder, MANIFEST, KIND, command="build", keys=keys, newest=FORMAT_VERSION)
        if "recipe" in content:  # their name in format 1
            content["defaults"] = content.pop("recipe")
        try:
            content["stages"] = {name: StageRecord(**record) for name, record in content["stages"].items()}
            return cls(**content)
        except (TypeError, AttributeError) as error:
            raise TgnError(
                f"{folder / MANIFEST} is damaged. Restore it, or build into a new folder."
            ) from error

    def is_current(self, stage: str) -> bool:
        """Whether `stage` has run on what the stages before it hold now."""
        if stage in READING_STAGES or stage not in self.stages:
            return stage in self.stages
        written = {item for record in self.stages.values() for item in record.outputs.items()}
        return self.stages[stage].inputs.items() <= written

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, asdict(self) | {"format_version": FORMAT_VERSION})


def fingerprint(manifest: Manifest) -> str:
    """Identifies all that a model learns from, wherever the folder lies."""
    outputs = [manifest.stages[stage].outputs for stage in ("filter", "featurize")]
    nodes = [manifest.node_features_digest] if manifest.node_feature_names else []
    content = json.dumps([manifest.bipartite, manifest.directed, outputs, *nodes], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()
