"""`tgn ingest` beside the usual Python readers, on generated, uncompressed dumps.

    python -m benchmarks.ingest FOLDER [yelp] [reddit-2015] [reddit-2023] [wikipedia]

Dumps are kept in FOLDER for the next run. Ours is the whole command, from start-up to finished Parquet.
The peers are timed after their imports and only filter and count: they write nothing, look for no
duplicates, and mwxml compares no texts. Both sides must keep the same number of rows.
"""

import shutil
import time
from pathlib import Path

import click
import mwxml
import pandas as pd

from benchmarks.commands import measure
from benchmarks.dumps import FIELDS_2015, FIELDS_2023, write_reddit_dump, write_wiki_dump
from pipeline import write_yelp_dump
from tgn_core.data.manifest import Manifest
from tgn_core.support.storage import file_digest

REVIEW_BYTES = 757
CHUNK_ROWS = 100_000


def generate(source: str, folder: Path, size: float) -> None:
    folder.mkdir(parents=True)
    if source == "yelp":  # in the proportions of the release of 2022
        reviews = int(size / REVIEW_BYTES)
        write_yelp_dump(
            folder, reviews=reviews, users=reviews * 2 // 7, businesses=reviews // 47, recent_share=0.15
        )
    elif source.startswith("reddit"):
        write_reddit_dump(folder / "RC_2024-01", int(size), FIELDS_2015 if "2015" in source else FIELDS_2023)
    else:
        write_wiki_dump(folder / "history.xml", int(size))


def pandas_yelp(folder: Path) -> int:
    businesses = pd.read_json(folder / "yelp_academic_dataset_business.json", lines=True)
    american = set(businesses.business_id[businesses.state != "AB"])
    chunks = pd.read_json(folder / "yelp_academic_dataset_review.json", lines=True, chunksize=CHUNK_ROWS)
    recent = (chunk[chunk.date >= "2020-01-01"] for chunk in chunks)
    return sum(len(chunk[chunk.business_id.isin(american)]) for chunk in recent)


def pandas_reddit(folder: Path) -> int:
    chunks = pd.read_json(folder / "RC_2024-01", lines=True, chunksize=CHUNK_ROWS)
    return sum(len(chunk[chunk.author != "[deleted]"]) for chunk in chunks)


def mwxml_wikipedia(folder: Path) -> int:
    with (folder / "history.xml").open("rb") as file:
        return sum(1 for page in mwxml.Dump.from_file(file) if page.namespace == 0 for _ in page)


PEERS = {
    "yelp": pandas_yelp,
    "reddit-2015": pandas_reddit,
    "reddit-2023": pandas_reddit,
    "wikipedia": mwxml_wikipedia,
}


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("sources", nargs=-1, type=click.Choice(list(PEERS)))
@click.option("--gigabytes", default=1.0)
def main(folder: Path, sources: tuple[str, ...], gigabytes: float) -> None:
    for source in sources or PEERS:
        if not (dump := folder / f"{source}-{gigabytes:g}gb").exists():
            generate(source, dump, gigabytes * 1e9)
        for path in dump.iterdir():  # into the page cache, so that neither side pays for the disk
            file_digest(path)
        ours = measure("ingest", source.partition("-")[0], dump, "-o", dataset := folder / "dataset")
        kept = Manifest.read(dataset).stages["ingest"].kept
        shutil.rmtree(dataset)
        started = time.perf_counter()
        assert PEERS[source](dump) == kept
        peer = time.perf_counter() - started
        click.echo(f"{source}, {kept:,} rows: {ours}; peer: {peer:.1f} s, ratio {peer / ours.seconds:.1f}")


if __name__ == "__main__":
    main()
