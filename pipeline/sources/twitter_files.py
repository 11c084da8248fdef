"""Telling files of tweets apart by their content, and walking through their records."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.readers.delimited import read_delimited
from pipeline.readers.escapes import unescape
from pipeline.readers.files import BLOCK_BYTES, Stream, open_members
from pipeline.readers.json_documents import DOCUMENT, document_blocks
from pipeline.readers.jsonlines import find_json, json_blocks, read_json_objects
from pipeline.readers.reading import Reading
from pipeline.readers.records import csv_layout, field_name, lacking
from pipeline.sources.twitter_tweets import (
    CSV_REFERENCES,
    NOTHING_INCLUDED,
    BadTweet,
    Record,
    Tweet,
    TweetParser,
)
from tgn_core.support.errors import TgnError

type Found = Iterator[tuple[int | None, Tweet]]  # each with its line, where the file has a record on each

NOT_A_TWEET = "not a tweet"
FORMATS = "API v1.1 or v2 JSON, twarc-csv, or a personal archive"

V1_TIME = "%a %b %d %H:%M:%S %z %Y"
ARCHIVE_COMPANIONS = {"account": "account.js", "note_tweet": "note-tweet.js"}  # what tweets.js leaves out
CUT_SHORT = "…"
SHARED_START = 30  # characters that tell which long post a tweet is the start of

ARCHIVE_PART = re.compile(rb"(?:\xef\xbb\xbf)?\s*window\.(?:YTD\.(\w+)\.part\d+|\w+)\s*=")
CSV_HEADER = re.compile(rb'^[^{\n]*\bauthor[ _]id\b(?!"\s*:)', re.MULTILINE | re.IGNORECASE)
CSV_NEEDS = ("id", "author_id", "created_at", "text")
CSV_COLUMNS = {
    *CSV_NEEDS,
    *CSV_REFERENCES.values(),
    *(f"referenced_tweets.{kind}.id" for kind in CSV_REFERENCES),
    *(column.replace("user_id", "username") for column in CSV_REFERENCES.values()),
    *("referenced_tweets", "entities.mentions", "author.username", "edit_history_tweet_ids"),
}
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class TweetFile:
    """A file of tweets, or a zip or tar of several."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading, self.parser = path, reading, TweetParser()

    def __iter__(self) -> Found:
        unknown, known, is_archive = [], False, False
        with self.reading.open_members(self.path) as members:
            for name, stream in members:
                if (section := _archive_section(stream)) is not None:
                    is_archive = True
                    if section == "tweet":
                        yield from self._archive(stream)
                elif name.startswith("assets/") or "/assets/" in name:
                    continue  # the archive's own viewer
                elif found := self._records(stream, name):
                    known = True
                    yield from found
                elif stream.peek().strip():
                    unknown.append(name)
        if not (known or is_archive):
            raise TgnError(f"{self.path} holds no tweets. Give {FORMATS}, as UTF-8 text.")
        for name in [] if is_archive else unknown:
            self.reading.leave_out(self.path, name)

    def _records(self, stream: Stream, name: str) -> Found | None:
        header, first = CSV_HEADER.search(stream.peek()), find_json(stream)
        if header and not (first and first.start() <= header.start()):
            return self._csv(stream, name)
        if not first:
            return None
        has_lines = not DOCUMENT.match(stream.peek())
        records = read_json_objects(json_blocks(stream), self.reading)
        return (
            found for line, record in records for found in self._json(line if has_lines else None, record)
        )

    def _json(self, line: int | None, record: Record) -> Found:
        try:
            page = record.get("data") or record.get("statuses") or record
            includes = self.parser.includes(record) if "includes" in record else NOTHING_INCLUDED
            tweets = [item for item in (page if isinstance(page, list) else [page]) if _is_tweet(item)]
        except MALFORMED:
            self.reading.unreadable(line, "neither a tweet nor a page of tweets")
            return
        if not tweets:
            self.reading.drop(NOT_A_TWEET)
        self.reading.count(len(tweets[1:]))  # a page was counted as one row
        for tweet in tweets:
            if isinstance(tweet.get("user"), dict):
                yield from self._parse(line, self.parser.from_v1, tweet)
            else:
                yield from self._parse(line, self.parser.from_v2, tweet, includes)

    def _csv(self, stream: Stream, name: str) -> Found:
        layout = csv_layout(stream.peek(), name)
        wanted = {
            i: column for i, column in enumerate(map(field_name, layout.names)) if column in CSV_COLUMNS
        }
        if missing := lacking(wanted.values(), CSV_NEEDS):
            raise TgnError(f"{self.path} has no column {missing}. Give the file as twarc-csv wrote it.")
        for rows in read_delimited(stream, layout, list(wanted), self.reading):
            for row in rows.rename_columns([*wanted.values(), "line"]).to_pylist():
                yield from self._parse(row.pop("line"), self.parser.from_csv, row)

    def _archive(self, stream: Stream) -> Found:
        for _, entry in read_json_objects(document_blocks(stream, BLOCK_BYTES), self.reading):
            yield from self._parse(None, self._from_archive, entry.get("tweet", entry))

    def _from_archive(self, record: Record) -> Tweet:
        tweet = self.parser.from_v1(record, self._owner)
        if CUT_SHORT in tweet.text and not tweet.retweet:
            second = int(datetime.strptime(tweet.created_at, V1_TIME).timestamp())
            for text in (text for near in (0, -1, 1) for text in self._long_posts.get(second + near, ())):
                before, start, _ = tweet.text.partition(text[:SHARED_START])
                if start:
                    return tweet._replace(text=before + text)  # a reply starts with handles that this lacks
        return tweet

    @cached_property
    def _long_posts(self) -> dict[int, list[str]]:
        """Their whole texts, by the second in which they were posted: no id ties them to their tweets."""
        texts: dict[int, list[str]] = {}
        for entry in self._archive_entries("note_tweet"):
            with suppress(*MALFORMED):
                note = entry["noteTweet"]
                second = int(datetime.fromisoformat(note["createdAt"]).timestamp())
                if text := unescape(note["core"]["text"]):
                    texts.setdefault(second, []).append(text)
        return texts

    @cached_property
    def _owner(self) -> Record:
        for entry in self._archive_entries("account"):
            with suppress(*MALFORMED):
                return {"id": entry["account"]["accountId"], "username": entry["account"]["username"]}
        raise TgnError(f"{self.path} does not name its author. Put the archive's account.js beside it.")

    def _archive_entries(self, section: str) -> Iterator[Record]:
        """Of another part of an archive, wherever that stands in the file, or else beside it."""
        for path in filter(Path.is_file, (self.path, self.path.with_name(ARCHIVE_COMPANIONS[section]))):
            with open_members(path) as members:
                for _, stream in members:
                    if _archive_section(stream) == section:
                        for _, entry in read_json_objects(document_blocks(stream, BLOCK_BYTES), Reading()):
                            yield entry
                        return

    def _parse(self, line: int | None, parse: Callable[..., Tweet], *arguments: Any) -> Found:
        try:
            tweet = parse(*arguments)
        except MALFORMED as error:
            self.reading.unreadable(line, str(error) if isinstance(error, BadTweet) else "a malformed tweet")
        else:
            yield line, tweet


def _is_tweet(item: Record) -> bool:
    """Unlike a user, a count or a stream's notice."""
    return ("text" in item or "full_text" in item) and ("id" in item or "id_str" in item)


def _archive_section(stream: Stream) -> str | None:
    """What a part of a personal archive holds. This reads past the JavaScript that stands before its JSON."""
    if not (part := ARCHIVE_PART.match(stream.peek())):
        return None
    stream.read(part.end())
    return (part[1] or b"").decode().removesuffix("s")  # tweets.js was once tweet.js
