"""Ids as people hold them, to the text keys that name nodes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tgn_core.support.errors import TgnError

EXACT_BITS = {pa.float16(): 11, pa.float32(): 24, pa.float64(): 53}


def as_keys(values: Any) -> list[str]:
    """The keys of one id or many. The number `1.0` is "1", and text such as "007" stays as it is."""
    items = as_list(values)
    if set(map(type, items)) == {str}:
        keys = [item.strip(" \t\n\v\f\r") for item in items]
    else:
        try:
            keys = to_keys(pa.array(items, from_pandas=True)).to_pylist()
        except (pa.ArrowException, OverflowError):  # of several types, or longer than 64 bits
            keys = list(map(_key, items))
    if not all(keys):
        position = next(i for i, key in enumerate(keys) if not key)
        raise TgnError(f"The id at position {position} is missing ({items[position]!r}). Leave that row out.")
    return keys


def as_list(values: Any) -> list[Any]:
    """The items of a sequence, an array, a Series or an Arrow column, or else the one value."""
    for method in ("to_pylist", "as_py", "tolist"):
        if hasattr(values, method):
            values = getattr(values, method)()
            break
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str | bytes) else [values]


def _key(value: object) -> str | None:
    if type(value) is int:
        return str(value)
    try:
        return to_keys(pa.array([value], from_pandas=True))[0].as_py()
    except pa.ArrowException:
        raise TgnError(f"{value!r} is not an id. Give text or whole numbers.") from None


def to_keys(values: pa.Array) -> pa.Array:
    """An Arrow column of ids as text. Whole floats, which pandas makes of integers with gaps, lose `.0`."""
    if pa.types.is_floating(values.type):
        if len(rounded := values.filter(pc.greater(pc.abs(values), 2.0 ** EXACT_BITS[values.type]))):
            raise rounded_ids(rounded[0])
        values = pc.if_else(pc.is_nan(values), None, values)
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    return to_text(values) if pa.types.is_integer(values.type) else pc.ascii_trim_whitespace(to_text(values))


def rounded_ids(example: object) -> TgnError:
    return TgnError(
        f"There are ids such as {example}, which a program has rounded, so different nodes may share one. "
        "Take the ids from their origin again, as text."
    )


def to_text(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid as error:
        raise TgnError("A column holds raw bytes. Save it as UTF-8 text, and ids as hexadecimal.") from error


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string())
