"""Reddit's comments and submissions, as Pushshift and Arctic Shift publish them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from types import MappingProxyType

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.escapes import unescape_all
from pipeline.readers.files import open_members
from pipeline.readers.ids import PLACEHOLDERS, SPREADSHEET_ERRORS
from pipeline.readers.reading import Reading
from pipeline.readers.records import KEY, TEXT, TIME, Records, lacking
from pipeline.sources.base import Plan, Source
from pipeline.sources.jodie import Jodie, is_jodie
from pipeline.support.sql import Database
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import setting

POST = {"created_utc": TIME} | dict.fromkeys(("id", "author"), KEY)
POST |= dict.fromkeys(("body", "title", "selftext"), TEXT)
DELETED = "[deleted]"
# What Reddit leaves in place of a text or a name, such as `[removed]` or `[ Removed by moderator ]`.
GONE = re.compile(r"(?is)\[\s*(deleted|removed|unavailable)( by (reddit|moderator|user)\b.*)?\s*\]\s*$")

# A parent is spelt t1_ID for a comment and t3_ID for a submission. Some dumps have ID alone or, as it is in
# base 36, the number that it stands for. A short run of digits could be either, and the other rows tell.
PARENTS = f"""
SET VARIABLE has_bare_ids = (
    SELECT count(*) > 0 FROM events WHERE NOT contains(dst, '_') AND regexp_matches(dst, '[a-z]')
);
CREATE TABLE answers AS SELECT event, link_id, CASE
    WHEN contains(dst, '_') THEN dst
    WHEN regexp_matches(dst, '[a-z]') OR (getvariable('has_bare_ids') AND length(dst) < 8) THEN dst
    ELSE lower(try(to_base(split_part(dst, '.', 1)::BIGINT, 36)))  -- pandas adds .0
END AS parent FROM events;
CREATE OR REPLACE TABLE answers AS SELECT event, CASE
    WHEN contains(parent, '_') THEN parent
    WHEN 't3_' || parent = link_id THEN link_id
    ELSE 't1_' || parent
END AS id FROM answers;
CREATE TABLE posts AS
SELECT id, coalesce(min(nullif(author, '{DELETED}')), '{DELETED}') AS author FROM authors GROUP BY id;
CREATE TABLE parents AS SELECT event, author FROM answers LEFT JOIN posts USING (id);
DROP TABLE posts; DROP TABLE answers
"""
# Joined by position, so that the texts stream past and are never sorted.
TO_PARENT_AUTHORS = f"""
SELECT src, author AS dst, t, text, post_id, CASE
    WHEN author IS NULL THEN 'parent not in the files'
    WHEN author = '{DELETED}' THEN 'deleted parent author'
END AS dropped
FROM events POSITIONAL JOIN (SELECT author FROM parents ORDER BY event)
"""


@dataclass(frozen=True)
class Reddit(Source):
    """Comments and submissions from Pushshift or Arctic Shift, or JODIE's reddit.csv.

    Each post is an edge from its author to its subreddit. By default these are the posts of the 10,000
    busiest users in the 1,000 busiest subreddits or, with --replies, to the 10,000 most answered users.
    JODIE's file is not filtered and keeps its own features.
    """

    recipe = MappingProxyType({"top_destinations": 1_000, "top_sources": 10_000, "features": "empath"})

    replies: bool = setting(False, "Link each comment's author to the author whom it answers instead.")

    def plan(self, files: Sequence[Path]) -> Plan:
        refusals = [refusal for path in files if (refusal := self._refusal(path))]
        if len(refusals) == len(files) and not self.replies and all(map(is_jodie, files)):
            return Jodie().plan(files)
        if refusals:
            raise refusals[0]
        if self.replies:
            recipe = self.recipe | {"top_destinations": self.recipe["top_sources"]}
            return Plan(kinds=("user", "user"), recipe=recipe, combine=True, unique="post_id")
        return Plan(bipartite=True, kinds=("user", "subreddit"), recipe=self.recipe, unique="post_id")

    def _lacking(self, records: Records) -> str:
        fields = records.fields.keys()
        if self.replies:  # a null parent is the submission, so comments must not simply go without the field
            targets = ["id"] if fields.isdisjoint({"body", "link_id"}) else ["id", "parent_id"]
        else:  # a submission may have none, or have it after a text too long to look past
            targets = [] if "selftext" in fields else ["subreddit"]
        return lacking(fields, ["author", *targets, "created_utc"])

    def _refusal(self, path: Path) -> TgnError | None:
        """Why a file has no posts, if it has none."""
        causes = []
        with open_members(path) as members:
            for _, stream in members:
                if not (fields := self._lacking(records := Records(path, stream))):
                    return None
                causes.append((len(fields), str(records.refusal or f"It lacks {fields}.")))
        return TgnError(
            f"{path} has no Reddit posts. {min(causes, default=(0, 'It is empty.'))[1]} "
            "Give dumps such as RC_2024-01.zst, or read other tables with the `table` or `jodie` source."
        )

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        if self._refusal(path):
            yield from Jodie().read(path, reading)
            return
        targets = ("parent_id", "link_id") if self.replies else ("subreddit",)
        with reading.open_members(path) as members:
            for name, stream in members:
                if self._lacking(records := Records(path, stream)):
                    reading.leave_out(path, name)
                    continue
                for posts in records.read(reading, **POST, **dict.fromkeys(targets, KEY)):
                    yield self._events(posts, reading)

    def _events(self, posts: pa.Table, reading: Reading) -> pa.Table:
        posts = reading.keep_readable(posts, posts["created_utc"].is_valid(), "no time in `created_utc`")
        is_comment = pc.equal(posts["title"], "").fill_null(True)
        author = _unless_gone(_without_prefix(posts["author"], "u"))
        if self.replies:
            link = _full_names("t3_", posts["link_id"])
            targets = {"dst": pc.coalesce(_unless_gone(posts["parent_id"]), link), "link_id": link}
        else:
            targets = {"dst": _unless_gone(_without_prefix(posts["subreddit"], "r"))}
        events = pa.table(
            {
                "post_id": _full_names(pc.if_else(is_comment, "t1_", "t3_"), posts["id"]),
                "src": author.fill_null(DELETED),
                **targets,
                "t": posts["created_utc"],
                "text": unescape_all(_text(posts)),
                "line": posts["line"],
            }
        )
        if self.replies:  # before any filter, since a parent may lie outside the time window
            reading.set_aside("authors", events.select(["post_id", "src"]).rename_columns(["id", "author"]))
        events = reading.keep(events, pc.not_equal(events["src"], DELETED), "deleted author")
        return reading.keep(
            events, events["dst"].is_valid(), "not a reply" if self.replies else "no subreddit"
        )

    def combine(self, db: Database) -> str:
        db.execute(PARENTS)
        return TO_PARENT_AUTHORS


def _text(posts: pa.Table) -> pa.Array:
    """A comment's body, or a submission's title and text."""
    body = _unless_gone(posts["body"])
    if posts["title"].null_count == len(posts):
        return body
    title, selftext = _unless_gone(posts["title"]), _unless_gone(posts["selftext"])
    return pc.coalesce(body, pc.binary_join_element_wise(title, selftext, "\n\n"), title, selftext)


def _unless_gone(texts: pa.Array) -> pa.Array:
    bracketed = pc.unique(texts.filter(pc.starts_with(texts, "[")))  # few are, so the search is short
    notices = ["", *filter(GONE.match, bracketed.to_pylist())]
    gone = reduce(pc.or_, (pc.equal(texts, notice) for notice in notices))  # quicker than hashing each text
    return pc.if_else(gone, None, texts) if pc.any(gone).as_py() else texts


def _without_prefix(names: pa.Array, letter: str) -> pa.Array:
    """Scrapers write names as the site shows them: u/ann and r/tea."""
    if not pc.any(pc.or_(pc.starts_with(names, f"{letter}/"), pc.starts_with(names, "/"))).as_py():
        return names
    return pc.replace_substring_regex(names, f"^/?{letter}/", "")


def _full_names(kinds: pa.Array | str, ids: pa.Array) -> pa.Array:
    """Ids with their kind in front, as in t1_abc, where they have none yet. A placeholder becomes null."""
    full = pc.binary_join_element_wise(kinds, ids, "")
    if pc.all(pc.ascii_is_alnum(ids)).as_py():
        return full
    full = pc.if_else(pc.or_(pc.starts_with(ids, "t1_"), pc.starts_with(ids, "t3_")), ids, full)
    return pc.if_else(pc.is_in(ids, pa.array([*SPREADSHEET_ERRORS, *PLACEHOLDERS])), None, full)
