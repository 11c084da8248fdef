"""Opening raw files, however they are packed, and cutting them into blocks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from pipeline.readers.next_bytes import NextBytes
from pipeline.workers.parallel import map_on_threads
from tgn_core.support.errors import TgnError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

type Stream = io.BufferedReader  # its `peek` shows the first bytes without using them up
type Advance = Callable[[int], object]

BUFFER_BYTES = 2**16
BLOCK_BYTES = 2**22
MAX_RECORD_BYTES = 2**25  # a line, a quoted value, an item of a JSON array or a revision
OVER_THE_LIMIT = f"over the limit of {MAX_RECORD_BYTES >> 20} MB"
LINE_END = re.compile(rb"[\r\n]")
ZSTD_OPTIONS = {int(zstd.DecompressionParameter.window_log_max): 31}  # Pushshift needs a 2 GiB window

# By content, not by name: Yelp's .tar is gzipped, and browsers unpack a .gz without renaming it.
DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstd.open(file, options=ZSTD_OPTIONS),
    b"\x50\x2a\x4d\x18": lambda file: zstd.open(file, options=ZSTD_OPTIONS),  # as pzstd writes it
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError)

ZIP, SEVEN_ZIP, OLD_EXCEL = b"PK\x03\x04", b"7z\xbc\xaf", b"\xd0\xcf\x11\xe0"
WORKBOOK_PARTS = ({"xl/workbook.xml"}, {"xl/workbook.bin"}, {"mimetype", "content.xml"})
SAVE_AS_TABLE = "Save its table as CSV or Parquet."
OTHER_FORMATS = {
    rb"(?s).{3}\0\x28\xb5\x2f\xfd": "in Arctic Shift's zst_blocks format. Download its .zst edition instead.",
    rb"Rar!\x1a|\x04\x22\x4d\x18|\x1f\x9d": "packed with RAR, LZ4 or compress. Unpack it first.",
    rb"version https://git-lfs": "only Git LFS's pointer to a file. Fetch the file with `git lfs pull`.",
    rb"SQLite format 3|(?s:.{8})DUCK@": f"a database. {SAVE_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a Python pickle. {SAVE_AS_TABLE}",
    rb"ARROW1|Obj\x01|\x89HDF|\x93NUMPY": f"a Feather, Avro, HDF5 or NumPy file. {SAVE_AS_TABLE}",
}
# What comes with data but is none: notes, pictures, checksums, KONECT's descriptions, TGN's feature matrices
PAPERWORK = re.compile(
    r"(?i)(?!.*\.(csv|tsv|jsonl?|ndjson|parquet|xml|xlsx?)(\.(gz|bz2|xz|zst))?$)"
    r"((readme|licen[cs]e|copying|changelog|(md5|sha\d+)sums?|meta|ent|rel)(\..*)?|ml_.+\.npy"
    r"|.*\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|bib|cff|md5|sha\d+|torrent|py|ipynb|sh))"
)
CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini"
    r"|_(SUCCESS|temporary|(common_)?metadata|(committed|started)_\d+)"
)


class NoRows(TgnError):
    @classmethod
    def of(cls, file: object) -> "NoRows":
        return cls(f"{file} has no rows. Give a file with events in it.")


class _Watched(io.RawIOBase):
    """A file that reports what is read from it, and turns a decompressor's failure into a message."""

    def __init__(self, file: Any, name: str, advance: Advance | None = None) -> None:
        self.file, self.name, self.advance = file, name, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self.file.readinto(buffer)
        except (*DAMAGE, OSError) as error:
            raise _damaged(self.name, error) from error
        if self.advance:
            self.advance(size)
        return size


def _damaged(name: object, error: Exception) -> TgnError:
    return TgnError(f"{name} is cut short or damaged ({error}). Download or copy it again.")


def _unpack(file: Any, name: str, advance: Advance | None = None) -> Iterator[tuple[str, Stream]]:
    stream: Stream = io.BufferedReader(_Watched(file, name, advance), BUFFER_BYTES)
    start = stream.peek()
    if decompress := next((how for magic, how in DECOMPRESSORS.items() if start.startswith(magic)), None):
        with decompress(stream) as inner:
            yield from _unpack(inner, name)
    elif start[257:263] in (b"ustar\0", b"ustar "):
        with tarfile.open(fileobj=stream, mode="r|", bufsize=BUFFER_BYTES) as tar:
            for member in tar:
                if member.isfile() and not is_clutter(member.name):
                    yield from _unpack(tar.extractfile(member), member.name)
    else:
        yield name, stream


def is_clutter(name: str) -> bool:
    """Hidden files, and the marks that systems and Spark leave."""
    return bool(CLUTTER.fullmatch(PurePosixPath(name).name)) or "__MACOSX" in name


def is_paperwork(name: str) -> bool:
    return bool(PAPERWORK.fullmatch(PurePosixPath(name).name))


def check_known_format(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(32)
    for magic, what in OTHER_FORMATS.items():
        if re.match(magic, start):
            raise TgnError(f"{path} is {what}")


def _is_workbook(file: Any) -> bool:
    if not file.peek().startswith(ZIP):
        return file.peek().startswith(OLD_EXCEL)
    with zipfile.ZipFile(file.name) as archive:
        return any(parts.issubset(archive.namelist()) for parts in WORKBOOK_PARTS)


def _members(path: Path, advance: Advance | None) -> Iterator[tuple[str, Stream]]:
    with path.open("rb") as file:
        entries: Generator[tuple[str, Any, float]]
        if _is_workbook(file):
            from pipeline.readers import workbooks

            entries = workbooks.sheets(path)
        elif file.peek().startswith(ZIP):
            entries = _zip_members(file)
        elif file.peek().startswith(SEVEN_ZIP):
            from pipeline.readers import sevenzip

            entries = sevenzip.members(file)
        else:
            yield from _unpack(file, path.name, advance)
            return
        with closing(entries):
            for name, member, packed in entries:
                if not is_clutter(name):
                    yield from _unpack(member, name, advance and _scaled(advance, packed))


def _zip_members(file: Any) -> Generator[tuple[str, Any, float]]:
    """Each file's name and content, and the bytes on disk for each of its bytes."""
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.file_size:
                continue
            try:
                member = archive.open(entry)
            except RuntimeError:  # a password, or Deflate64, which Windows uses for large files
                raise TgnError(
                    f"{file.name} is locked or packed in an unusual way. Unpack it first."
                ) from None
            with member:
                yield entry.filename, member, entry.compress_size / entry.file_size


def _scaled(advance: Advance, factor: float) -> Advance:
    return lambda size: advance(int(size * factor))


@contextmanager
def open_members(path: Path, advance: Advance | None = None) -> Iterator[Iterator[tuple[str, Stream]]]:
    """The name and content of each file in a zip, tar or 7z, or of the file itself. Read them in turn."""
    try:
        with closing(_members(path, advance)) as members:  # type: ignore[type-var]
            yield members
    except DAMAGE as error:
        raise _damaged(path, error) from error


@contextmanager
def open_part(path: Path, part: range, advance: Advance) -> Iterator[Iterator[tuple[str, Stream]]]:
    """Like `open_members`, for some of the bytes of a plain file."""
    with io.FileIO(path) as file:
        file.seek(part.start)
        watched = _Watched(NextBytes(file, len(part)), path.name, advance)
        yield iter([(path.name, io.BufferedReader(watched, BUFFER_BYTES))])


@contextmanager
def open_input(
    path: Path, advance: Advance | None = None, left_out: Callable[[str], object] = lambda name: None
) -> Iterator[Stream]:
    """The content of one file: plain, compressed, or the only data in an archive or a workbook."""

    def is_data(name: str) -> bool:
        if name == path.name or not is_paperwork(name):
            return True
        left_out(name)
        return False

    with open_members(path, advance) as members:
        data = (member for member in members if is_data(member[0]))
        name, stream = next(data, ("", None))
        if stream is None or not stream.peek():
            raise NoRows(f"{path} is empty. Give a file with events in it.")
        if stream.peek().startswith((ZIP, SEVEN_ZIP, OLD_EXCEL)):
            raise TgnError(f"{path} holds a workbook or another archive ({name}). Unpack it first.")
        yield stream
        if other := next(data, None):
            raise TgnError(
                f"{path} holds several tables ({name}, {other[0]}). Unpack it, or save yours alone."
            )


class Block(NamedTuple):
    data: bytes  # whole lines, each with its line break
    first_line: int  # counted from 1
    lines: int


def parse_blocks[Parsed](parse: Callable[[Block], Parsed], blocks: Iterator[Block]) -> Iterator[Parsed]:
    """On threads, but only after the first, which is all that a look at the file wants."""
    yield from map(parse, islice(blocks, 1))
    yield from map_on_threads(parse, blocks)


def read_line(stream: Stream, begun: int = 0) -> bytes:
    """The rest of a line, of which `begun` bytes are read. A bare carriage return ends it too."""
    line = bytearray()
    while ahead := stream.peek():
        end = LINE_END.search(ahead)
        line += stream.read(end.end() if end else len(ahead))
        _check_length(begun + len(line), stream)
        if end:
            break
    if line.endswith(b"\r") and stream.peek().startswith(b"\n"):
        line += stream.read(1)
    return bytes(line)


def _check_length(size: int, stream: Stream) -> None:
    if size > MAX_RECORD_BYTES:
        raise TgnError(f"{stream.name} has a line {OVER_THE_LIMIT}. Save it with one record on each line.")


def line_blocks(stream: Stream, size: int = BLOCK_BYTES) -> Iterator[Block]:
    """Cut a stream after a line break about every `size` bytes."""
    # Once glibc has freed a block this large, it reuses smaller ones instead of mapping fresh pages.
    # It takes no notice of one over 32 MB.
    np.empty(min(7 * size, 2**25 - 2**20), np.uint8)
    line = 1
    while data := stream.read(size):
        if (end := data.rfind(b"\n")) >= 0:
            begun = len(data) - end - 1
            data += (rest := stream.readline(MAX_RECORD_BYTES + 1 - begun))
            _check_length(begun + len(rest), stream)
        else:  # one long line, or the bare carriage returns that a Mac's spreadsheet writes
            data += read_line(stream, begun=len(data) - data.rfind(b"\r") - 1)
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if line == 1:
            data = data.removeprefix(codecs.BOM_UTF8)
        if not data.endswith(b"\n"):
            data += b"\n"
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield Block(data, line, count)
        line += count
