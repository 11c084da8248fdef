"""A shortcut for JSON Lines that end with their date, as Yelp's reviews do, mostly outside the window."""

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.readers.files import Block
from pipeline.readers.jsonlines import Fault, parse_block
from tgn_core.support.times import MAX_UNIX_SECONDS, format_time

ENDING = np.frombuffer(b'"date":"0000-00-00 00:00:00"}\n', np.uint8)
DIGIT_RANGES = np.where(ord("0") == ENDING, 9, 0).astype(np.uint8)
DATE = slice(8, 27)


def parse_inside(
    window: tuple[float, float], schema: pa.Schema, block: Block
) -> tuple[pa.Table, list[Fault]]:
    """Like `parse_block`, but a line that its ending puts outside the window gives only its `date`."""
    data = np.frombuffer(block.data, np.uint8)
    if "date" not in schema.names or not block.data.endswith(b'"}\n') or len(data) < len(ENDING):
        return parse_block(schema, block)
    ends = _line_ends(data)
    endings = sliding_window_view(data, len(ENDING))[np.maximum(ends - len(ENDING), 0)]
    dates = endings[:, DATE].view("S19").ravel()  # they sort as their times do
    first, last = (format_time(np.clip(t, 0, MAX_UNIX_SECONDS - 1), "unix").encode() for t in window)
    is_dated = ends >= len(ENDING)
    is_dated[np.flatnonzero(endings - ENDING > DIGIT_RANGES) // len(ENDING)] = False
    outside = is_dated & (((dates < first) & (window[0] > 0)) | (dates > last))
    if not outside.any():
        return parse_block(schema, block)

    numbers = block.first_line + np.arange(len(ends))
    inside = numbers[~outside]
    rows, faults = parse_block(schema, Block(_lines(block.data, ends, ~outside), 0, len(inside)))
    rows = rows.set_column(len(schema), "line", pa.array(inside[rows["line"].to_numpy()]))
    skipped = {"date": pa.array(dates[outside], pa.binary(19)).cast(pa.string()), "line": numbers[outside]}
    faults = [(int(inside[number]), problem) for number, problem in faults]
    return pa.concat_tables([rows, pa.table(skipped)], promote_options="default"), faults


def _line_ends(data: np.ndarray) -> np.ndarray:
    """The place after each line break. They are far apart, so look through eight bytes at a time."""
    words = np.empty(len(data) // 8 + 1, np.uint64)
    words[-1] = 0
    np.equal(data, ord("\n"), out=words.view(bool)[: len(data)])
    with_break = np.flatnonzero(words != 0)
    word, byte = np.divmod(np.flatnonzero(words[with_break].view(bool)), 8)
    return 8 * with_break[word] + byte + 1


def _lines(data: bytes, ends: np.ndarray, wanted: np.ndarray) -> bytes:
    """The wanted lines, joined. Arrow copies them while other threads run."""
    buffers = [None, pa.py_buffer(np.r_[0, ends]), pa.py_buffer(data)]
    return (
        pa.Array.from_buffers(pa.large_binary(), len(ends), buffers).filter(wanted).buffers()[2].to_pybytes()
    )
