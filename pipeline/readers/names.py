"""What people call the parts of an event."""

import re
from collections.abc import Sequence

# Matched against names in lower case, without spaces or punctuation
USUAL_NAMES = {
    "src": r"(src|source|from|sender|user|author|head)(node)?(id|key)?|u|(node|id)1",
    "dst": r"(dst|dest|destination|target|to|receiver|recipient|item|tail)(node)?(id|key)?|v|(node|id)2",
    "time": r"t|ts|time|timestamp|date|datetime|createdat|createdutc|unixtime",
    "label": r"label|statelabel",
    "text": r"text",
}
USUAL_PAIRS = (("u", "i"), ("i", "j"))  # `i` alone could be either end
USUAL_FEATURES = r"(commaseparatedlistof)?features|(f|feat|feature)\d+"
ROW_NUMBERS = r"idx|index|unnamed0\d?"
REQUIRED = ("src", "dst", "time")


def simple(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def named_parts(names: Sequence[str]) -> set[str]:
    """Those of the source, the destination and the time that have a usual name among `names`."""
    plain = set(map(simple, names))
    parts = {part for part in REQUIRED if any(re.fullmatch(USUAL_NAMES[part], name) for name in plain)}
    return parts | {"src", "dst"} if any(map(plain.issuperset, USUAL_PAIRS)) else parts
