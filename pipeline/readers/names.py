"""What people call the parts of an event."""

import re
from collections.abc import Sequence

# Matched against `simple` names
ID = r"(node)?(id|key)?"
ENDS = {
    "src": rf"(src|source|from|sender|head){ID}|(node|id)1",
    "dst": rf"(dst|dest|destination|target|to|receiver|recipient|tail){ID}|v|(node|id)2",
}
PEOPLE = r"(user|author|customer|reviewer|visitor|buyer|member|student|editor|person)(id|idx|key|name)?|uid"
THINGS = (
    r"(item|product|movie|film|book|track|song|artist|video|game|business|venue|page|article|course"
    r"|subreddit|repo|tag|hashtag|location|place|poi|hotel|restaurant|shop|store|merchant|ad|app|anime|album"
    r"|recipe|question|thread|topic)(id|idx|key|name)?|(parent)?asin|iid|isbn|sku"
)
USUAL_NAMES = {
    "src": rf"{ENDS['src']}|(user|author){ID}|u",
    "dst": rf"{ENDS['dst']}|item{ID}",
    "time": r"t|ts|time|timestamp|date|datetime|createdat|createdutc|unixtime",
    "label": r"label|statelabel",
    "text": r"text",
}
USUAL_PAIRS = (("u", "i"), ("i", "j"))  # `i` alone could be either end
USUAL_FEATURES = r"(commaseparatedlistof)?features|(f|feat|feature)\d+"
ROW_NUMBERS = r"idx|index|unnamed0\d?|indexlevel0"
TIME_LIKE = re.compile(r"(?i)ts?|.*(time|date|created|when).*")
REQUIRED = ("src", "dst", "time")


def simple(name: str) -> str:
    """In lower case, without spaces, punctuation or the type that RecBole adds."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.lower())


def named_parts(names: Sequence[str]) -> set[str]:
    """Those of the source, the destination and the time that have a usual name among `names`."""
    plain = set(map(simple, names))
    parts = {part for part in REQUIRED if any(re.fullmatch(USUAL_NAMES[part], name) for name in plain)}
    return parts | {"src", "dst"} if any(map(plain.issuperset, USUAL_PAIRS)) else parts
