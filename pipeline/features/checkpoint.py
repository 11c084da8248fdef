"""Finding a pretrained model, and telling its versions apart, without loading it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.support.extras import require
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import file_digest

MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".txt", ".model", ".codes")


@dataclass(frozen=True)
class Checkpoint:
    """One version of a model: a hub name with a commit, or a folder with a digest of its files."""

    name: str
    commit_hash: str | None = None
    digest: str | None = None

    def fingerprint(self) -> str:
        """The same for a folder wherever it lies."""
        return f"{self.name}@{self.commit_hash}" if self.commit_hash else f"sha256:{self.digest}"

    def width(self) -> int:
        return self.load("AutoConfig").hidden_size

    def load(self, auto_class: str, **options: Any) -> Any:
        """`from_pretrained` of one of transformers' Auto classes. It never runs a model's own code."""
        loader = getattr(require("transformers", "bert"), auto_class)
        try:
            with _quiet():
                return loader.from_pretrained(
                    self.name, revision=self.commit_hash, trust_remote_code=False, **options
                )
        except Exception as error:  # each file format and tokenizer has errors of its own
            raise _unusable(self.name, error) from error


def find_checkpoint(name: str, revision: str) -> Checkpoint:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return Checkpoint(name, commit_hash=_commit_hash(name, revision))
    if not (folder / "config.json").is_file():
        raise TgnError(f"{folder} has no config.json. Give --model a folder written by save_pretrained.")
    files = sorted(path for path in folder.resolve().iterdir() if path.suffix in MODEL_SUFFIXES)
    digests = [path.name + _digest(path, path.stat().st_ctime_ns) for path in files]
    return Checkpoint(str(folder), digest=hashlib.sha256(" ".join(digests).encode()).hexdigest())


@cache
def _commit_hash(name: str, revision: str) -> str:
    """Asked once, so that a branch that moves cannot change the model midway. Works offline if cached."""
    hub = require("huggingface_hub", "bert")
    try:
        return Path(hub.hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception as error:  # the hub's HTTP library differs between its versions
        raise _unusable(name, error) from error


@cache
def _digest(path: Path, changed_at: int) -> str:
    return file_digest(path)


def _unusable(name: str, error: Exception) -> TgnError:
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    return TgnError(f"Cannot load the encoder {name} ({reason}). Check --model, --revision and the network.")


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the report that a checkpoint's unused heads were left out."""
    logging = require("transformers", "bert").logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
