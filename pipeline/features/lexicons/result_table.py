"""A table as the LIWC program writes it: the columns that it was given, then `WC` and the other scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from pipeline.readers.columns import feature_lists, to_numbers
from pipeline.readers.headers import data_columns, matching
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import open_table
from tgn_core.support.errors import TgnError


class ResultTable:
    """Finds a text's scores whatever has become of its spaces and line breaks."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise TgnError(f"{path} is not a file. Give --lexicon the CSV file that LIWC wrote.")
        file, reading = open_table(path), Reading(file=str(path))
        texts, counts, segments = (matching(file, name) for name in ("text", "wc", "segment"))
        if not (texts and counts):
            raise TgnError(
                f"{path} needs the columns `text` and `WC`; {file.listing()}. "
                "Have LIWC keep the texts in its results, and name their column text."
            )
        columns = [i for i in data_columns(file) if i >= counts[0] and i not in texts]
        number_format = file.number_format(columns)
        self.path, self.names = path, [file.names[i] for i in columns]
        keys, blocks = [_key("")], [np.zeros((1, len(columns)), np.float32)]
        for rows in file.read([texts[0], *segments, *columns], reading):
            if segments and (pc.max(to_numbers(rows[str(segments[0])])).as_py() or 1) > 1:
                raise TgnError(f"{path} has several segments for a text. Run LIWC without segmentation.")
            # LIWC leaves a cell blank where no score applies.
            cells = [rows[str(i)].cast(pa.string()).fill_null("0") for i in columns]
            numbers = np.column_stack(
                [number_format.numbers(each, rows["line"]).to_numpy() for each in cells]
            )
            checked = feature_lists(numbers, self.names, rows["line"], str(path))
            blocks.append(checked.values.to_numpy().reshape(numbers.shape))
            keys += map(_key, rows[str(texts[0])].fill_null("").to_pylist())
        reading.check(len(keys) - 1)
        self._rows = {key: row for row, key in reversed(list(enumerate(keys)))}
        self._scores = np.concatenate(blocks)

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        for text in texts:
            if _key(text) not in self._rows:
                raise TgnError(f"{self.path} has no row for the text {text[:60]!r}. Run LIWC on every text.")
        return self._scores[[self._rows[_key(text)] for text in texts]]


def _key(text: str) -> int:
    return xxh3_64_intdigest("".join(text.split()).encode())
