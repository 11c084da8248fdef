"""Fetching public datasets from their publishers."""

from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

from pipeline.readers.files import line_blocks, open_input
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log, progress
from tgn_core.support.storage import StrPath, atomic_file, file_digest

TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class PublicFile:
    url: str
    source: str  # that builds it
    credit: str
    rows: int | None = None
    header_lines: int = 0
    sha256: str | None = None

    def fault(self, path: Path) -> str | None:
        """How the file at `path` differs from the published one, if it does."""
        if self.sha256 and file_digest(path) != self.sha256:
            return "its SHA-256 differs"
        try:
            with open_input(path) as stream:
                rows = sum(block.lines for block in line_blocks(stream)) - self.header_lines
        except TgnError:
            return "it is empty or damaged"
        return None if self.rows in (None, rows) else f"it has {rows:,} rows, not {self.rows:,}"


JODIE = "Kumar, Zhang and Leskovec, KDD 2019"
PUBLIC_FILES = {
    "wikipedia": PublicFile("https://snap.stanford.edu/jodie/wikipedia.csv", "wikipedia", JODIE, 157_474, 1),
    "reddit": PublicFile("https://snap.stanford.edu/jodie/reddit.csv", "reddit", JODIE, 672_447, 1),
    "collegemsg": PublicFile(
        "https://snap.stanford.edu/data/CollegeMsg.txt.gz",
        "table",
        "Panzarasa, Opsahl and Carley 2009",
        59_835,
    ),
    "highschool": PublicFile(
        "https://sociopatterns.org/assets/data/highschool_2012.csv.gz",
        "contacts",
        "Fournet and Barrat 2014; SocioPatterns, CC BY-NC-SA 3.0",
        sha256="39f026f8a2a3ed5c1b186f5a89fa1c8e5eed0938b60d0c0854628f8b22495f83",
    ),
}


def download(name: str, output: StrPath = "raw", *, overwrite: bool = False) -> Path:
    """Fetch `wikipedia`, `reddit`, `collegemsg` or `highschool` into the folder `output`; return its path.

    The file appears only once its row count or checksum is right. A copy that is already there and
    right is kept, and any other file of that name is replaced only with `overwrite`.
    """
    if not (public := PUBLIC_FILES.get(name.lower())):
        raise TgnError(
            f"Unknown dataset {name!r}; choose from {', '.join(PUBLIC_FILES)}. "
            "Yelp and the sites' raw dumps must be downloaded by hand; docs/sources says where."
        )
    path = Path(output, public.url.rpartition("/")[2])
    if path.exists() and not overwrite:
        if fault := public.fault(path):
            raise TgnError(
                f"{path} exists and is not the published file: {fault}. Move it, or pass --overwrite."
            )
        log.info(f"{path} is already here.")
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as partial:
        _fetch(public.url, partial)
        if fault := public.fault(partial):
            raise TgnError(
                f"{public.url} gave the wrong file: {fault}. Try again, or fetch it with a browser."
            )
    return path


def _fetch(url: str, path: Path) -> None:
    request = Request(url, headers={"User-Agent": "tgn-pipeline"})
    try:
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
            with progress("Downloading", total=response.length, unit="B", unit_scale=True) as bar:
                while chunk := response.read(CHUNK_BYTES):
                    bar.update(file.write(chunk))
            if response.length:  # what was promised and has not come
                raise ConnectionError("the connection closed early")
    except (URLError, HTTPException, ConnectionError, TimeoutError) as error:
        raise TgnError(
            f"Could not download {url} ({error}). Try again, or fetch it with a browser."
        ) from error
