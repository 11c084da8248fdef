"""One shape for a tweet, from those of API v1.1, API v2, twarc-csv and the personal archive."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pipeline.readers.escapes import unescape

type Record = dict[str, Any]

RETWEET_PREFIX = re.compile(r"RT (@\w+): ?")
TWEET_LINK = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/(\w+)/status/(\d+)(?:\?.*)?")
GAPS = ("", "NA", "nan", "NaN", "None", "NULL", "null")  # as R and pandas save an empty cell
CSV_REFERENCES = {
    "retweeted": "retweeted_user_id",
    "replied_to": "in_reply_to_user_id",
    "quoted": "quoted_user_id",
}


class Reference(NamedTuple):
    """Another tweet, as far as a record tells. The id is given only if there is more to look up."""

    id: str | None = None
    author: str | None = None


NO_REFERENCE = Reference()


class Tweet(NamedTuple):
    """A target is an account id or, where the record gives nothing better, a lower-case @handle."""

    tweet_id: str
    first_id: str  # that of its first version, since each edit gets a new id
    src: str
    created_at: str
    text: str
    retweet_id: str | None
    retweet: str | None
    reply_id: str | None
    reply: str | None
    quote_id: str | None
    quote: str | None
    mentions: list[str]


class BadTweet(ValueError):
    """The message says what is wrong with it."""


class TweetParser:
    """Turns records into tweets, and notes what other records may need: accounts, and enclosed tweets."""

    def __init__(self) -> None:
        self.handles: dict[tuple[str, str], float] = {}  # each with its account's id, and how new it is
        self._undated: list[tuple[str, str]] = []
        self.enclosed: set[tuple[str, str | None, str]] = set()  # id, author and text

    def from_v1(self, tweet: Record, archive_owner: Record | None = None) -> Tweet:
        entities = (tweet.get("extended_tweet") or tweet).get("entities") or {}
        mentions = [self.account(user) for user in entities.get("user_mentions") or ()]
        head, text = (tweet, self.account(archive_owner or tweet["user"])), _v1_text(tweet)
        if original := tweet.get("retweeted_status"):
            return _retweet(*head, text, mentions, self._enclosed_v1(original), _v1_text(original))
        if archive_owner and RETWEET_PREFIX.match(text):
            return _retweet(*head, text, mentions, NO_REFERENCE, None)
        reply = quote = NO_REFERENCE
        user = _v1_id(tweet, "in_reply_to_user_id")
        if answered := self.account({"id": user, "username": tweet.get("in_reply_to_screen_name")}):
            reply = Reference(None, answered)
        elif parent := _v1_id(tweet, "in_reply_to_status_id"):
            reply = Reference(parent)
        if quoted := tweet.get("quoted_status"):
            quote = self._enclosed_v1(quoted)
        elif quoted := _v1_id(tweet, "quoted_status_id"):
            quote = Reference(quoted)
        elif archive_owner:
            quote = _last_linked_tweet(entities.get("urls") or ())
        return _tweet(*head, text, NO_REFERENCE, reply, quote, mentions)

    def from_v2(self, tweet: Record, includes: "Includes") -> Tweet:
        """A flattened tweet carries within it what a page keeps in `includes`."""
        note = tweet.get("note_tweet") or tweet.get("note_post") or {}
        mentions = [
            self.account(user if "id" in user else includes.users.get(user["username"].lower(), user))
            for body in (tweet, note)
            for user in (body.get("entities") or {}).get("mentions") or ()
        ]
        others = {
            other["type"]: includes.tweets.get(other.get("id"), other)
            for other in tweet.get("referenced_tweets") or tweet.get("referenced_posts") or ()
        }
        head = tweet, self._author(tweet), _v2_text(tweet)
        if original := others.get("retweeted") or others.get("reposted"):
            return _retweet(*head, mentions, self._enclosed_v2(original), _v2_text(original))
        reply = self._enclosed_v2(others["replied_to"]) if "replied_to" in others else NO_REFERENCE
        quote = self._enclosed_v2(others["quoted"]) if "quoted" in others else NO_REFERENCE
        if answered := _id(tweet.get("in_reply_to_user_id")):
            reply = Reference(None, answered)
        return _tweet(*head, NO_REFERENCE, reply, quote, mentions)

    def from_csv(self, row: Mapping[str, str | None]) -> Tweet:
        """twarc-csv flattens a v2 tweet further, and has already given a retweet its original's text."""
        cells = {name: cell for name, value in row.items() if value and (cell := value.strip()) not in GAPS}
        cells["text"] = row["text"] or ""
        if cells.get("id", "").startswith('"'):  # written with --json-encode-text
            cells = {name: json.loads(value) if value[:1] == '"' else value for name, value in cells.items()}
        else:
            cells["text"] = cells["text"].replace("\\n", "\n")
        others = [
            {"type": kind, "id": cells.get(f"referenced_tweets.{kind}.id"), "author_id": cells.get(column)}
            for kind, column in CSV_REFERENCES.items()
            if column in cells or f"referenced_tweets.{kind}.id" in cells
        ]
        mentions = json.loads(cells.get("entities.mentions", "[]"))
        for name in ("in_reply_to", "retweeted", "quoted"):
            self.account({"id": cells.get(f"{name}_user_id"), "username": cells.get(f"{name}_username")})
        nested = {
            "author": {"id": cells.get("author_id"), "username": cells.get("author.username")},
            "referenced_tweets": json.loads(cells.get("referenced_tweets", "[]")) + others,
            "edit_history_tweet_ids": re.findall(r"\d+", cells.get("edit_history_tweet_ids", "")),
            "entities": {"mentions": [{"username": m[1:]} if isinstance(m, str) else m for m in mentions]},
        }
        return self.from_v2(cells | nested, NOTHING_INCLUDED)

    def includes(self, page: Record) -> "Includes":
        included = page.get("includes") or {}
        users = {user["username"].lower(): user for user in included.get("users", ()) if "username" in user}
        for user in users.values():
            self.account(user)
        tweets = included.get("tweets") or included.get("posts") or ()
        for tweet in tweets:
            self._enclosed_v2(tweet)
        return Includes({tweet["id"]: tweet for tweet in tweets}, users)

    def account(self, user: Record | None) -> str | None:
        if not user:
            return None
        key, handle = (
            _id(user.get("id_str") or user.get("id")),
            user.get("username") or user.get("screen_name"),
        )
        if not handle:
            return key
        if key:
            self._undated.append(("@" + handle, key))
        return key or "@" + handle.lower()

    def date_handles(self, as_of: float) -> None:
        """Those that were seen since the last call."""
        for pair in self._undated:
            self.handles[pair] = max(as_of, self.handles.get(pair, 0))
        self._undated.clear()

    def _enclosed_v1(self, tweet: Record) -> Reference:
        return self._note(_v1_id(tweet, "id"), self.account(tweet.get("user")), _v1_text(tweet))

    def _enclosed_v2(self, tweet: Record) -> Reference:
        return self._note(_id(tweet.get("id")), self._author(tweet), _v2_text(tweet))

    def _note(self, tweet_id: str | None, author: str | None, text: str) -> Reference:
        if not (tweet_id and author):
            return Reference(tweet_id, author)
        self.enclosed.add((tweet_id, author, text))
        return Reference(None if text else tweet_id, author)

    def _author(self, tweet: Record) -> str | None:
        inlined, key = self.account(tweet.get("author")), tweet.get("author_id")
        return inlined if key == inlined else _id(key) or inlined


class Includes(NamedTuple):
    """What a v2 page holds beside its own tweets."""

    tweets: Mapping[str, Record]  # by id
    users: Mapping[str, Record]  # by lower-case handle


NOTHING_INCLUDED = Includes({}, {})


def _retweet(
    tweet: Record,
    author: str | None,
    text: str,
    mentions: list[str | None],
    original: Reference,
    original_text: str | None,
) -> Tweet:
    """Its mentions and quotes are the original's, so they are no edges of the retweeter."""
    if not (original_text and original.author) and (prefix := RETWEET_PREFIX.match(text)):
        text = text[prefix.end() :]
        original = Reference(original.id, original.author or (mentions[0] if mentions else prefix[1].lower()))
    return _tweet(tweet, author, original_text or text, original, NO_REFERENCE, NO_REFERENCE, [])


def _tweet(
    tweet: Record,
    author: str | None,
    text: str,
    retweet: Reference,
    reply: Reference,
    quote: Reference,
    mentions: list[str | None],
) -> Tweet:
    tweet_id, created_at = _id(tweet.get("id_str") or tweet.get("id")), tweet.get("created_at")
    if not (tweet_id and created_at and author and author[0] != "@"):
        raise BadTweet("a tweet needs its id, author_id and created_at")
    head = tweet_id, _first_version(tweet, tweet_id), author, str(created_at), unescape(text)
    return Tweet(*head, *retweet, *reply, *quote, [*filter(None, mentions)])


def _first_version(tweet: Record, tweet_id: str) -> str:
    """Only a list with the tweet's own id counts, or the retweets of one tweet could pass for versions."""
    versions = tweet.get("edit_history_tweet_ids") or tweet.get("edit_history_post_ids")
    if history := tweet.get("edit_history"):  # v1.1
        versions = history.get("edit_tweet_ids")
    elif "edit_info" in tweet and (edit := tweet["edit_info"].get("edit")):  # an archive
        versions = [edit.get("initialTweetId"), tweet_id]
    if versions and len(versions) > 1 and tweet_id in map(str, versions):
        return _id(versions[0]) or tweet_id
    return tweet_id


def _last_linked_tweet(urls: Sequence[Record]) -> Reference:
    """An archive has a quote only as a link."""
    for url in reversed(urls):
        if link := TWEET_LINK.fullmatch(url.get("expanded_url") or ""):
            return Reference(link[2], None if link[1] == "i" else "@" + link[1].lower())
    return NO_REFERENCE


def _v1_id(record: Record, field: str) -> str | None:
    return _id(record.get(field + "_str") or record.get(field))


def _v1_text(tweet: Record) -> str:
    return (tweet.get("extended_tweet") or tweet).get("full_text") or tweet.get("text") or ""


def _v2_text(tweet: Record) -> str:
    return (tweet.get("note_tweet") or tweet.get("note_post") or tweet).get("text") or ""


def _id(value: object) -> str | None:
    if value is None or (isinstance(value, str) and value.isdecimal()):
        return value
    text = str(value).strip().removesuffix(".0")  # pandas makes floats of a column with gaps
    if text in ("-1", *GAPS):  # -1 is an archive's mark for a deleted account
        return None
    if not text.isdecimal():
        raise BadTweet(f"{text[:30]!r} is not an id (spreadsheets round long ones; use the original file)")
    return text
