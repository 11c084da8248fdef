"""Short marks of what a stage's result depends on besides its settings: our own code, and the raw files."""

from functools import cache
from pathlib import Path
from typing import Any

from xxhash import xxh3_64

from tgn_core.support import ids, times

PACKAGE = Path(__file__).parents[1]
READING_RULES = [Path(ids.__file__), Path(times.__file__)]
SHARED_CODE = ("stages", "support")
OWN_CODE = {
    "ingest": ("readers", "sources"),
    "attributes": ("readers", "sources"),
    "filter": (),
    "featurize": ("readers", "features"),
    "describe": ("reports", "structure"),
}
SAMPLES, SAMPLE_BYTES = 16, 2**20


@cache
def rules_of(stage: str) -> str:
    """A digest of the stage's code. Unlike a version number, nobody can forget to change it with a fix."""
    digest = xxh3_64()
    own = [path for folder in (*SHARED_CODE, *OWN_CODE[stage]) for path in (PACKAGE / folder).rglob("*.py")]
    for path in [*sorted(own, key=Path.as_posix), *READING_RULES]:
        digest.update(path.read_text(encoding="utf-8").encode())  # as text, for Windows' line ends
    return digest.hexdigest()


def stamp_file(path: Path) -> dict[str, Any]:
    """Its size, its time and a digest: of all of a small file, and of evenly spaced samples of a dump."""
    stat, digest = path.stat(), xxh3_64()
    with path.open("rb") as file:
        for start in range(0, stat.st_size, max(SAMPLE_BYTES, stat.st_size // SAMPLES)):
            file.seek(start)
            digest.update(file.read(SAMPLE_BYTES))
    return {"bytes": stat.st_size, "modified_ns": stat.st_mtime_ns, "sampled": digest.hexdigest()}
