"""MediaWiki's XML export, of any schema version, as a stream of revisions.

Nearly all of a history dump is page text that no edit touched. So the texts are lifted out as bytes,
and only the markup around them passes through the XML parser.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.sax.saxutils import escape

from pipeline.readers.files import MAX_RECORD_BYTES, OVER_THE_LIMIT, Stream
from tgn_core.support.errors import TgnError

BLOCK_BYTES = 2**18  # fits the processor's cache
# Entities can only be declared before the root element, so this also keeps out entity-expansion bombs.
OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!--(?:[^-]|-[^-])*+-->)*+<mediawiki[\s>]")
TEXT_TAG = re.compile(rb"<text(?:\s[^>]*)?(?<!/)>")
INDENTED_TAG = re.compile(rb"\n *+<")
TAGS = ("revision", "id", "parentid", "timestamp", "contributor", "username", "ip", "text")
LIFTED = "lifted-text"
DATABASE_NAME = re.compile(rb"<dbname>([^<]+)<")
# A temporary account, or an IP address that an import from older software stored as a name.
ANONYMOUS_NAME = re.compile(r"~2\d{3}-[\d-]+|(\d{1,3}\.){3}(\d{1,3}|xxx)|([\dA-F]{1,4}:){7}[\dA-F]{1,4}")
UNKNOWN_EDITORS = ("", "Unknown user", "0.0.0.0")  # what stands for everyone whose name was lost or erased


class Page(NamedTuple):
    title: str
    namespace: str  # its number
    namespace_name: str


class Revision(NamedTuple):
    page: Page
    id: str | None
    parent: str | None
    time: str | None
    editor: str | None  # None if hidden
    anonymous: bool
    text: bytes | None  # the whole page, escaped for XML; None if hidden or left out of a stub


def is_export(stream: Stream) -> bool:
    start = stream.peek()
    if OPENING.match(start):
        return True
    if b"<!DOCTYPE" in start and b"<!DOCTYPE html" not in start:
        raise TgnError(
            f"{stream.name} has a DOCTYPE, which is unsafe to expand and in no real export. Remove it."
        )
    return False


def database_name(stream: Stream) -> str | None:
    """Which wiki an export is of, if it says so."""
    name = DATABASE_NAME.search(stream.peek().partition(b"<page>")[0])
    return name[1].decode(errors="replace") if name else None


def read_revisions(stream: Stream) -> Iterator[Revision]:
    """The revisions in the file's order. The stream must have passed `is_export`."""
    builder = TreeBuilder()
    document = builder.start("document", {})  # a hold on the tree while it grows
    parser, harvest = XMLParser(target=builder, encoding="utf-8"), _Harvest()
    held = 0  # bytes in the parser since it last gave a revision
    try:
        for markup in _lift_texts(stream, harvest.texts):
            parser.feed(markup)
            held += len(markup)
            for root in document:
                for revision in harvest.take(root, finished=False):
                    held = 0
                    yield revision
            if held > 2 * MAX_RECORD_BYTES:  # in CDATA, what `_blocks` takes for a revision's end is none
                raise _too_long(stream)
        parser.close()
    except ParseError as error:
        place = f"after the page {harvest.page.title!r}" if harvest.page.title else "before its first page"
        problem = str(error).partition(":")[0]  # its line numbers leave out the lifted texts
        raise TgnError(
            f"{stream.name} is cut short or damaged {place} ({problem}). Download or export it again."
        ) from error
    yield from harvest.take(document[0], finished=True)


def _too_long(stream: Stream) -> TgnError:
    return TgnError(
        f"{stream.name} has a revision, or a stretch without one, {OVER_THE_LIMIT}. "
        "Give an export of pages, without uploaded files."
    )


def _blocks(stream: Stream) -> Iterator[bytes]:
    """Runs of whole revisions."""
    rest = b""
    while fresh := stream.read(min(max(BLOCK_BYTES, len(rest)), MAX_RECORD_BYTES - len(rest))):
        data = rest + fresh
        cut = max(data.rfind(b"</revision>"), 0)
        yield data[:cut]
        if len(rest := data[cut:]) >= MAX_RECORD_BYTES:
            raise _too_long(stream)
    yield rest


def _lift_texts(stream: Stream, texts: dict[str, bytes]) -> Iterator[bytes]:
    """The markup, with each text moved to `texts` under a number that its tag now bears."""
    blocks, number = _blocks(stream), 0
    for block in blocks:
        if b"\r" in block:  # as the parser would, had the texts passed through it
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        pieces: list[bytes] = []
        position, lifted = 0, {}
        while (tag := TEXT_TAG.search(block, position)) and (end := block.find(b"<", tag.end())) >= 0:
            number += 1
            lifted[str(number)] = block[tag.end() : end]
            pieces += block[position : tag.end() - 1], f' {LIFTED}="{number}">'.encode()
            position = end
        markup = b"".join([*pieces, block[position:]])
        if b"<!" in markup:
            # MediaWiki writes no comments or CDATA. In them a `<` starts no tag, so the parser takes over.
            yield block
            yield from blocks
        else:
            texts.update(lifted)
            yield INDENTED_TAG.sub(b"<", markup)  # indents take a third of the parser's time


class _Harvest:
    """Takes finished revisions out of the growing tree, which so stays small."""

    def __init__(self) -> None:
        self.texts: dict[str, bytes] = {}
        self.namespaces: dict[str, str] = {}  # number to name
        self.page = Page("", "0", "")

    def take(self, root: Element, finished: bool) -> Iterator[Revision]:
        schema = root.tag.removesuffix("mediawiki")  # names carry the version, as in {...export-0.11/}page
        revision, key, parent, timestamp, contributor, username, ip, text = (schema + tag for tag in TAGS)
        for section in root:
            for namespace in section.iter(schema + "namespace") if section.tag == schema + "siteinfo" else ():
                self.namespaces[namespace.get("key", "")] = namespace.text or ""
            revisions = section.findall(revision)
            if not finished and section is root[-1] and revisions and revisions[-1] is section[-1]:
                revisions.pop()  # it may still be open
            if revisions:
                self.page = self._page(section, schema)
            for element in revisions:
                who = element.find(contributor)
                name, address = (None, None) if who is None else (who.findtext(username), who.findtext(ip))
                editor = name or address or ""
                yield Revision(
                    self.page,
                    element.findtext(key),
                    element.findtext(parent),
                    element.findtext(timestamp),
                    None if editor in UNKNOWN_EDITORS else editor,
                    not name or bool(ANONYMOUS_NAME.fullmatch(name)),
                    self._text(element.find(text)),
                )
            if not finished and section is root[-1]:
                heading = [child for child in section[:-1] if child.tag in (schema + "title", schema + "ns")]
                section[:-1] = heading
        del root[:-1]

    def _page(self, page: Element, schema: str) -> Page:
        title = page.findtext(schema + "title", "")
        if (number := page.findtext(schema + "ns")) is None:  # before schema 0.6, only the title tells
            prefix, colon, _ = title.partition(":")
            number = next((key for key, name in self.namespaces.items() if colon and name == prefix), "0")
        return Page(title, number, self.namespaces.get(number, ""))

    def _text(self, text: Element | None) -> bytes | None:
        if text is None:
            return None
        content = (
            self.texts.pop(text.get(LIFTED, ""), None) or escape(text.text or "", {'"': "&quot;"}).encode()
        )
        is_stub = not content and (text.get("bytes") or "0") != "0"
        return None if is_stub or text.get("deleted") else content
