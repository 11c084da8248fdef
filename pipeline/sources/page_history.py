"""Pairing each revision of a wiki page with the text that it changed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from xxhash import xxh3_64_intdigest

from pipeline.sources.added_text import changed_lines
from pipeline.sources.mediawiki import Revision

MEMORY_BYTES = 2**27  # the texts of a longer history wait on disk


class Stored(NamedTuple):
    content: bytes | range  # the text, or its place on disk
    digest: int


BLANK = Stored(b"", xxh3_64_intdigest(b""))


class _Texts:
    """A page's texts. Unlike a spooled file, this copies none that fit in memory."""

    def __init__(self) -> None:
        self.size = 0
        self.file: IO[bytes] | None = None

    def store(self, text: bytes) -> Stored:
        self.size += len(text)
        if self.size <= MEMORY_BYTES:
            return Stored(text, xxh3_64_intdigest(text))
        self.file = self.file or TemporaryFile()  # noqa: SIM115
        start = self.file.tell()
        return Stored(range(start, start + self.file.write(text)), xxh3_64_intdigest(text))

    def load(self, text: Stored) -> bytes:
        if isinstance(text.content, bytes):
            return text.content
        assert self.file
        self.file.seek(text.content.start)
        return self.file.read(len(text.content))

    def close(self) -> None:
        if self.file:
            self.file.close()


def with_changes(
    revisions: Iterable[Revision], needs_text: Callable[[Revision], bool]
) -> Iterator[tuple[Revision, tuple[bytes, bytes] | None]]:
    """One page's revisions in time order, each with its changed lines before and after, if known.

    An edit is compared with its parent, wherever that stands in the file. If the parent is hidden or
    absent, the nearest visible revision before it stands in. An edit that restores an earlier text
    of the page exactly is a revert, and adds nothing.
    """
    with closing(_Texts()) as texts:
        history = [
            (Revision(*revision[:-1], None), None if revision.text is None else texts.store(revision.text))
            for revision in revisions
        ]
        history.sort(key=lambda pair: (pair[0].time or "", (pair[0].id or "").zfill(20)))

        seen: set[int] = set()
        for (revision, new), old in zip(history, _bases(history), strict=True):
            if new and new.digest in seen:
                yield revision, (b"", b"")
            elif new and old and needs_text(revision):
                yield revision, changed_lines(texts.load(old), texts.load(new))
            else:
                yield revision, None
            if new:
                seen.add(new.digest)


def _bases(history: list[tuple[Revision, Stored | None]]) -> Iterator[Stored | None]:
    """The text that each revision started from."""
    by_id = {revision.id: text for revision, text in history if revision.id}
    has_parents = any(revision.parent for revision, _ in history)  # not before schema 0.7
    latest = None if has_parents else BLANK
    for revision, text in history:
        is_creation = has_parents and revision.parent in (None, "0")
        base = BLANK if is_creation else by_id.get(revision.parent or "") or latest
        yield base
        # Behind a hidden creation there is nothing to compare with: the whole page would seem new.
        latest = text or (None if base is BLANK else base)
        if revision.id:
            by_id[revision.id] = latest
