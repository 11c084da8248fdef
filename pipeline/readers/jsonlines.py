"""Reading JSON records, as lines or as one document. Bad lines are skipped, counted and named."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.json

from pipeline.readers.files import BLOCK_BYTES, Block, Stream, line_blocks, parse_blocks
from pipeline.readers.json_documents import DOCUMENT, document_blocks
from pipeline.readers.reading import TOLERATED_ROWS, Reading
from tgn_core.support.errors import TgnError

type Fault = tuple[int, str]  # a line, and what is wrong with it
type BlockParser = Callable[[pa.Schema, Block], tuple[pa.Table, list[Fault]]]

BULK_BYTES = 2 * BLOCK_BYTES  # lines are long, and each block costs some fifty calls of Arrow

# On any line, since the first may be a comment or cut off. A CSV cell would double the quotes.
JSON_LINE = re.compile(rb'(?:^|^\xef\xbb\xbf|\r)[ \t]*\{\s*"[^"\n]*"\s*:', re.MULTILINE)
BY_COLUMN = re.compile(rb'\s*\{\s*"[\w ]+"\s*:\s*\{\s*"\d+"')  # as pandas writes unless told otherwise
NOT_AN_OBJECT = "not a whole JSON object"
NUMBER_FIELD = re.compile(rb'("(?<!\\")((?:[^"\\\n]++|\\.)*+)"\s*:\s*)(?:(-?\d[\d.eE+-]*|-?Infinity)|NaN)')
WRONG_TYPE = re.compile(r"Column\(/(.+)\) changed from (\w+) to (\w+)")


def find_json(stream: Stream) -> re.Match[bytes] | None:
    """Where the first record stands, if the stream holds JSON."""
    start = stream.peek()
    if BY_COLUMN.match(start):
        raise TgnError(f'{stream.name} is saved by column. Use to_json(orient="records", lines=True).')
    return DOCUMENT.match(start) or JSON_LINE.search(start)


def json_blocks(stream: Stream, size: int = BLOCK_BYTES) -> Iterator[Block]:
    return (document_blocks if DOCUMENT.match(stream.peek()) else line_blocks)(stream, size)


def read_json_lines(
    stream: Stream, schema: pa.Schema, reading: Reading, parse: BlockParser | None = None
) -> Iterator[pa.Table]:
    """Yield the fields of `schema`, and each row's `line`. Missing fields are null; others are ignored.

    A field declared as a string takes numbers too, so declare that for times and ids.
    """
    for rows, faults in parse_blocks(partial(parse or parse_block, schema), json_blocks(stream, BULK_BYTES)):
        reading.count(len(rows) + len(faults))
        for fault in faults:
            reading.unreadable(*fault)
        if len(rows):
            yield rows
        elif len(faults) > 100 * TOLERATED_ROWS:
            reading.check(0)  # this is no JSON Lines, so do not read gigabytes of it


def read_json_objects(blocks: Iterable[Block], reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object, for records that fit no one schema."""
    for block in blocks:
        for number, line in _numbered(block):
            reading.count(1)
            if (record := parse_object(line)) is None:
                reading.unreadable(number, NOT_AN_OBJECT)
            else:
                yield number, record


def parse_object(line: bytes) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except ValueError:
        try:  # text that was cut in the middle of an emoji is common, and still worth having
            mended = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
            record = json.loads(mended)
        except (ValueError, RecursionError):
            return None
    return record if isinstance(record, dict) else None


def _numbered(block: Block) -> list[tuple[int, bytes]]:
    return [pair for pair in enumerate(block.data.split(b"\n"), block.first_line) if pair[1].strip()]


def parse_block(schema: pa.Schema, block: Block) -> tuple[pa.Table, list[Fault]]:
    try:
        rows = _parse(block.data, schema)
        if len(rows) == block.lines:
            return rows.append_column("line", pa.array(np.arange(len(rows)) + block.first_line)), []
    except pa.ArrowInvalid:
        pass
    faults: list[Fault] = []
    empty = schema.append(pa.field("line", pa.int64())).empty_table()
    return pa.concat_tables([empty, *_salvage(_numbered(block), schema, faults)]), faults


def _salvage(lines: list[tuple[int, bytes]], schema: pa.Schema, faults: list[Fault]) -> Iterator[pa.Table]:
    """Halve the lines until the bad ones stand alone, so that the good ones are still parsed in bulk."""
    if not lines:
        return
    numbers, texts = zip(*lines, strict=True)
    record = None
    if len(lines) == 1 and (record := parse_object(texts[0])) is None:
        faults.append((numbers[0], NOT_AN_OBJECT))
        return
    try:
        rows = _from_record(record, schema) if record is not None else _parse(b"\n".join(texts), schema)
        if len(rows) == len(lines):
            yield rows.append_column("line", pa.array(numbers, pa.int64()))
            return
    except pa.ArrowInvalid as error:
        if len(lines) == 1:
            wrong = WRONG_TYPE.search(str(error))
            problem = wrong.expand(r"the type of `\1` is \3, not \2") if wrong else str(error)[:100]
            faults.append((numbers[0], problem))
            return
    for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
        yield from _salvage(half, schema, faults)


def _from_record(record: dict[str, Any], schema: pa.Schema) -> pa.Table:
    """Arrow's parser takes no line of over a megabyte, so texts go round it."""
    values = {name: record.get(name) for name in schema.names}
    texts = {
        name: value
        for name, value in values.items()
        if isinstance(value, str) and schema.field(name).type == pa.string()
    }
    rows = _parse(json.dumps(values | dict.fromkeys(texts)).encode(), schema)
    return pa.table({name: [texts[name]] if name in texts else rows[name] for name in schema.names}, schema)


def _parse(data: bytes, schema: pa.Schema) -> pa.Table:
    first = parse_object(data[: end if (end := data.find(b"\n")) >= 0 else None])
    if first is None:
        raise pa.ArrowInvalid(NOT_AN_OBJECT)
    # Arrow takes one JSON type for a field. A file mostly keeps to one, so try that of the first line.
    as_written = pa.schema(
        field.with_type(pa.int64())
        if field.type == pa.string() and type(first.get(field.name)) is int
        else field
        for field in schema
    )
    if as_written != schema:
        try:
            return _parse_strictly(data, as_written).cast(schema)
        except pa.ArrowInvalid:
            pass
    while True:
        try:
            return _parse_strictly(data, schema)
        except pa.ArrowInvalid as error:
            if (mended := _quote_numbers(data, schema, str(error))) == data:
                raise
            data = mended


def _quote_numbers(data: bytes, schema: pa.Schema, error: str) -> bytes:
    """Make text of the numbers that Arrow complained of."""
    if "BIGINT" in error:
        return re.sub(rb'(?<!\\)("\s*:\s*)(-?\d{19,})(?=\s*[,}])', rb'\1"\2"', data)
    if "changed from string to number" not in error:
        return data
    names = [field.name for field in schema if field.type == pa.string()]
    keys = {
        json.dumps(name, ensure_ascii=escaped)[1:-1].encode() for name in names for escaped in (True, False)
    }

    def quoted(match: re.Match[bytes]) -> bytes:
        if match[2] not in keys:
            return match[0]
        return b'%s"%s"' % (match[1], match[3]) if match[3] else match[1] + b"null"  # Python's NaN is a gap

    return NUMBER_FIELD.sub(quoted, data)  # all fields at once, since there may be thousands


def _parse_strictly(data: bytes, schema: pa.Schema) -> pa.Table:
    rows = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    )
    rows.validate(full=True)  # the parser lets broken UTF-8 through
    return rows
