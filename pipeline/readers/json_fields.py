"""The columns of a JSON table: every field of any record, with nested ones named as in `account.id`."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from pipeline.readers.files import Block, open_input
from pipeline.readers.jsonlines import json_blocks, parse_object
from pipeline.readers.layout import check_width

BLOCK_BYTES = 2**18
MAX_NESTED = 1_000  # an object whose keys are ids would give no end of them
KEY = re.compile(rb'"([^"\\]*+)"\s*+:\s*+(?!null)')
WORDS = pa.list_(pa.string())
LISTS = {str: WORDS} | dict.fromkeys((int, float, bool), pa.list_(pa.float64()))


class Field(NamedTuple):
    keys: tuple[str, ...]
    type: pa.DataType
    is_number: bool = False


def find_fields(path: Path) -> dict[str, Field]:
    stat = path.stat()
    return _survey(path, (path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=256)  # a file is opened once to plan and once to read
def _survey(path: Path, state: object) -> dict[str, Field]:
    examples: dict[tuple[str, ...], Any] = {}
    seen: set[bytes] = set()
    with open_input(path) as stream:
        for block in json_blocks(stream, BLOCK_BYTES):
            for line in _lines_to_parse(block, seen):
                for keys_to_it, value in _leaves(parse_object(line) or {}):
                    has_room = len(keys_to_it) == 1 or len(examples) < MAX_NESTED
                    if has_room and examples.get(keys_to_it) in (None, []):
                        examples[keys_to_it] = value
            check_width(len(examples), str(path))
    parents = {keys[:-1] for keys in examples}
    fields = {
        ".".join(keys): Field(keys, kind, type(value) in (int, float))
        for keys, value in sorted(examples.items(), key=lambda item: len(item[0]) > 1)
        if (kind := _type(value)) and not (value is None and keys in parents)
    }
    return fields


def _lines_to_parse(block: Block, seen: set[bytes]) -> list[bytes]:
    """The first if it stands for all; else all, if any has a key that is new or was null so far."""
    first = block.data[: block.data.index(b"\n")]
    if not re.search(rb"null|\[\s*\]", first) and parse_object(first) and _all_have_keys_of(first, block):
        return [first]
    if (keys := set(KEY.findall(block.data))) and keys <= seen:
        return []
    seen |= keys
    return block.data.split(b"\n")


def _all_have_keys_of(line: bytes, block: Block) -> bool:
    """Most files have the same keys on every line, and to compare them is far quicker than to search."""
    keys, data = re.findall(rb'"[^"]*":', line), np.frombuffer(block.data, np.uint8)
    colons = np.flatnonzero(data == ord(":"))
    ends = colons[data[colons - 1] == ord('"')] + 1
    if not keys or len(ends) != block.lines * len(keys):
        return False
    for key, own_ends in zip(keys, ends.reshape(block.lines, -1).T, strict=True):
        at_each_byte = np.ndarray(len(data) - len(key) + 1, f"V{len(key)}", block.data, strides=1)
        if at_each_byte[own_ends - len(key)].tobytes() != key * block.lines:
            return False
    return True


def _leaves(record: dict[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, *above, key)
        else:
            yield (*above, key), value


def _type(value: Any) -> pa.DataType | None:
    """None for a list of neither numbers nor words."""
    if isinstance(value, list):
        return LISTS.get(type(value[0])) if value else None
    return pa.bool_() if isinstance(value, bool) else pa.string()


def flattened(block: Block, fields: Mapping[str, Field]) -> Block:
    """The same lines with only these fields, none of them nested. A line that is no object stays."""

    def flat(line: bytes) -> bytes:
        if (record := parse_object(line)) is None:
            return line
        return orjson.dumps({name: _value(record, field.keys) for name, field in fields.items()})

    return block._replace(data=b"\n".join(map(flat, block.data.split(b"\n"))))


def _value(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return None if isinstance(value, dict) else value
