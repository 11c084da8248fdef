"""A JSON array, or indented objects one after another, as JSON Lines. One record at a time is in memory."""

import codecs
import json
import re
from collections.abc import Iterator

from pipeline.readers.files import MAX_RECORD_BYTES, OVER_THE_LIMIT, Block, Stream
from tgn_core.support.errors import TgnError

DOCUMENT = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n])")
GAP = re.compile(r"[ \t\r\n,;]*")
ONE_ON_A_LINE = bytes.maketrans(b"\r\n\0", b"  \n")


def document_blocks(stream: Stream, size: int) -> Iterator[Block]:
    """The records in blocks of about `size` bytes. A record's line is its number."""
    decode = json.JSONDecoder().raw_decode
    # Only the ends of records are sought here. In Latin-1 each byte is a character, wherever a read stops.
    text = stream.read(size).removeprefix(codecs.BOM_UTF8).decode("latin-1")
    number, in_array = 1, False
    while True:
        records, start = [], 0
        while (start := GAP.match(text, start).end()) < len(text):  # type: ignore[union-attr]
            if text[start] == ("]" if in_array else "["):
                in_array, start = not in_array, start + 1
                continue
            try:
                _, end = decode(text, start)
            except (ValueError, RecursionError):
                break  # the rest of it may be yet to come
            records.append(text[start:end])
            start = end
        if records:
            lines = "\0".join([*records, ""]).encode("latin-1").translate(ONE_ON_A_LINE)
            yield Block(lines, number, len(records))
            number += len(records)
        text = text[start:]
        if len(text) >= MAX_RECORD_BYTES:
            raise TgnError(
                f"{stream.name}: record {number:,} is not valid JSON or is {OVER_THE_LIMIT}. "
                "Save the file with one record on each line."
            )
        if not (fresh := stream.read(min(max(size, len(text)), MAX_RECORD_BYTES - len(text)))):
            break
        text += fresh.decode("latin-1")
    if text or in_array:
        raise TgnError(
            f"{stream.name} is cut short or is not valid JSON at record {number:,}. "
            "Copy it again, or mend that record."
        )
