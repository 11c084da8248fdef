"""The lexicon featurizers beside their peers, in one process, on the distinct texts of Yelp review files.

    python -m benchmarks.lexicons REVIEWS.json[.gz]... [--seance FOLDER]

Loading is timed apart from the rate. The LIWC dictionary is generated, in the shape of LIWC2015's.
"""

import gzip
import json
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path

import click
import empath
import liwc
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from pipeline.features.base import Featurizer
from pipeline.features.empath import Empath
from pipeline.features.liwc import Liwc
from pipeline.features.seance import Seance
from pipeline.features.sentiment import Sentiment

WORD = re.compile(r"\w+")
LIWC_CATEGORIES, LIWC_TERMS, LIWC_PHRASES = 73, 6_500, 50
EMPATH_TEXTS = 200  # the package rebuilds its index for every text, so it gets only a sample


def read_texts(file: Path, limit: int) -> list[str]:
    with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as lines:
        return [json.loads(line)["text"] for line in islice(lines, limit)]


def write_dictionary(file: Path, texts: list[str]) -> None:
    """The commonest words, a third of the long ones as prefixes, and some phrases, in random categories."""
    rng = random.Random(0)
    words = [word for text in texts for word in WORD.findall(text.lower())]
    common = [word for word, _ in Counter(words).most_common(LIWC_TERMS)]
    terms = {word + "*" if len(word) > 4 and rng.random() < 1 / 3 else word for word in common}
    terms |= {" ".join(words[start : start + 2]) for start in rng.sample(range(len(words)), LIWC_PHRASES)}
    ids = [str(id) for id in range(1, LIWC_CATEGORIES + 1)]
    entries = ["\t".join([term, *rng.sample(ids, rng.randint(1, 5))]) for term in sorted(terms)]
    file.write_text("\n".join(["%", *(f"{id}\tcategory{id}" for id in ids), "%", *entries]), encoding="utf-8")


def peer_rate(score: Callable[[str], object], texts: list[str]) -> float:
    start = time.perf_counter()
    for text in texts:
        score(text)
    return len(texts) / (time.perf_counter() - start)


def report(featurizer: Featurizer, texts: list[str], peer: str, rate_of_peer: float) -> None:
    start = time.perf_counter()
    featurizer.encode(["Load the lexicons."])
    loaded = time.perf_counter()
    for first in range(0, len(texts), featurizer.chunk_size):
        featurizer.encode(texts[first : first + featurizer.chunk_size])
    rate = len(texts) / (time.perf_counter() - loaded)
    print(
        f"{type(featurizer).__name__.lower():10}{rate:8,.0f} texts/s after {loaded - start:.1f} s of loading;"
        f" {rate / rate_of_peer:.1f} times {peer} ({rate_of_peer:,.0f} texts/s)"
    )


@click.command(help=__doc__)
@click.argument("reviews", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--seance", type=click.Path(path_type=Path), help="A SEANCE folder; without it, seance is left out."
)
@click.option("--limit", default=20_000, show_default=True, help="Reviews to read from each file.")
def main(reviews: tuple[Path, ...], seance: Path | None, limit: int) -> None:
    texts = list(dict.fromkeys(chain.from_iterable(read_texts(file, limit) for file in reviews)))
    print(
        f"{len(texts):,} distinct texts of {sum(len(text.split()) for text in texts) / len(texts):.0f} words"
    )

    vader_rate = peer_rate(SentimentIntensityAnalyzer().polarity_scores, texts)
    report(Sentiment(), texts, "vaderSentiment", vader_rate)
    if seance:
        report(Seance(lexicon=seance), texts, "vaderSentiment", vader_rate)

    with tempfile.TemporaryDirectory() as folder:
        write_dictionary(dictionary := Path(folder, "generated.dic"), texts)
        parse, _ = liwc.load_token_parser(dictionary)

        def count(text: str) -> Counter[str]:
            return Counter(category for word in WORD.findall(text.lower()) for category in parse(word))

        report(Liwc(lexicon=dictionary), texts, "liwc", peer_rate(count, texts))

    report(Empath(), texts, "empath", peer_rate(empath.Empath().analyze, texts[:EMPATH_TEXTS]))


if __name__ == "__main__":
    main()
