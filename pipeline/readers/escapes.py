"""The APIs of Twitter and Reddit write `<`, `>` and `&` as HTML entities, which a lexicon takes for words."""

import pyarrow as pa
import pyarrow.compute as pc

# In this order. Reddit's editor pads paragraphs with the last two, which its API then escapes again.
ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&", "&#x200B;": "", "&nbsp;": " "}


def unescape(text: str) -> str:
    if "&" in text:
        for entity, character in ENTITIES.items():
            text = text.replace(entity, character)
    return text


def unescape_all(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Few texts have an entity, and Arrow finds those far sooner than it replaces in all."""
    escaped = pc.match_substring_regex(texts, "&").fill_null(False).combine_chunks()
    if not escaped.true_count:
        return texts
    plain = pa.array(map(unescape, texts.filter(escaped).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, escaped, plain)
