"""What an edit added to a page, in time linear in the page's size.

Three sieves, each finer and slower than the last, take away what the page had before: the unchanged
start and end, whole lines wherever they have moved, and runs of three words from the lines that went.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator

# Not \w, which would cut words at their vowel signs. In scripts without spaces, each character is a word.
PUNCTUATION = r"!-/:-@\[-`{-~\u2010-\u2027\uff01-\uff65"
UNSPACED_SCRIPTS = r"\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff"
LETTER = re.compile(rf"[^\s{PUNCTUATION}{UNSPACED_SCRIPTS}]")
WORD = re.compile(rf"({LETTER.pattern}+|\S)")
NEW_WORDS = re.compile(rb"\0{3,}")  # a word is new if none of the three runs through it is known
ROUGHLY = 128  # bytes
CONTEXT = 24  # characters around a change, which complete the runs at its edges


def changed_lines(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """Both texts without most of the lines that they start and end with. This is the quick first sieve."""
    start, end = _shared_ends(old, new, slack=ROUGHLY)
    start = new.rfind(b"\n", 0, start) + 1
    end = len(new) - line_end if (line_end := new.find(b"\n", len(new) - end)) >= 0 else 0
    return _inner(old, start, end), _inner(new, start, end)


def added_text(old: bytes, new: bytes) -> str:
    """The passages of `new` that are not in `old`, one on a line. Both are UTF-8, still escaped for XML."""
    old, new = _unmatched_lines(old, new)
    if not new:
        return ""
    before, after = _decode(old), _decode(new)
    start, end = _shared_words(before, after)
    if _inner(before, start, end).strip() and _inner(after, start, end):
        start, end = max(start - CONTEXT, 0), max(end - CONTEXT, 0)
        passages = _new_passages(_inner(before, start, end), _inner(after, start, end))
    else:
        passages = iter(_inner(after, start, end).split("\n"))
    return "\n".join(filter(None, map(str.strip, passages)))


def fill_in(edits: list[tuple]) -> list[tuple]:
    """A worker's job: replace the pair of texts at the end of each row, if it has one, by the added text."""
    return [(*row, change and added_text(*change)) for *row, change in edits]


def _inner[Text: (bytes, str)](text: Text, start: int, end: int) -> Text:
    return text[start : len(text) - end]


def _shared_ends[Text: (bytes, str)](old: Text, new: Text, slack: int = 0) -> tuple[int, int]:
    """How much the texts share at the start and then at the end, short by at most `slack`."""
    low, high = 0, (shorter := min(len(old), len(new)))
    while low + slack < high:
        middle = (low + high + 1) // 2
        if new.startswith(old[low:middle], low):
            low = middle
        else:
            high = middle - 1
    start, low, high = low, 0, shorter - low
    while low + slack < high:
        middle = (low + high + 1) // 2
        if new.startswith(old[-middle : -low or None], -middle):
            low = middle
        else:
            high = middle - 1
    return start, low


def _unmatched_lines(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """The lines that went and the lines that came."""
    if not old or (b"\n" not in old and b"\n" not in new):
        return old, new
    spare, came = Counter(old.split(b"\n")), []
    for line in new.split(b"\n"):
        if spare.get(line):
            spare[line] -= 1
        else:
            came.append(line)
    return b"\n".join([line for line, count in spare.items() if count]), b"\n".join(came)


def _decode(escaped: bytes) -> str:
    common = escaped.replace(b"&lt;", b"<").replace(b"&gt;", b">").replace(b"&quot;", b'"')  # for speed
    return html.unescape(common.decode(errors="replace"))


def _shared_words(old: str, new: str) -> tuple[int, int]:
    """Like `_shared_ends`, but never part of a word."""
    start, end = _shared_ends(old, new)
    if LETTER.match(old, start) or LETTER.match(new, start):
        while start and LETTER.match(new, start - 1):
            start -= 1
    if any(len(text) > start + end and LETTER.match(text, len(text) - end - 1) for text in (old, new)):
        while end and LETTER.match(new, len(new) - end):
            end -= 1
    return start, end


def _new_passages(old: str, new: str) -> Iterator[str]:
    known: set[tuple[str, str, str]] = set()
    for line in old.split("\n"):
        known.update(_runs(WORD.findall(line)))
    for line in new.split("\n"):
        parts = WORD.split(line)  # gap, word, gap, ..., gap
        for words in NEW_WORDS.finditer(bytes(map(known.__contains__, _runs(parts[1::2])))):
            yield "".join(parts[2 * words.start() + 1 : 2 * (words.end() - 2)])


def _runs(words: list[str]) -> Iterator[tuple[str, str, str]]:
    """Every three words in a row. The padding lets a line's first and last word match by themselves."""
    padded = ["", "", *words, "", ""]
    return zip(padded, padded[1:], padded[2:], strict=False)
