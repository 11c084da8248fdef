"""One shape for a tweet, from those of API v1.1, API v2, twarc-csv and the personal archive."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pipeline.readers.escapes import unescape

Record = dict[str, Any]

RETWEET_PREFIX = re.compile(r"RT (@\w+): ?")
CSV_REFERENCES = {
    "retweeted": "retweeted_user_id",
    "replied_to": "in_reply_to_user_id",
    "quoted": "quoted_user_id",
}


class Tweet(NamedTuple):
    """A target is an account id or, where the record gives nothing better, a lower-case @handle."""

    tweet_id: str
    src: str
    created_at: str
    text: str
    retweet: str | None
    reply: str | None
    quote: str | None
    mentions: list[str]


class BadTweet(ValueError):
    """The message says what is wrong with it."""


class TweetParser:
    """Turns records into tweets, and notes which account each handle that it meets belongs to."""

    def __init__(self) -> None:
        self.handles: set[tuple[str, str]] = set()

    def from_v1(self, tweet: Record, archive_owner: Record | None = None) -> Tweet:
        body = tweet.get("extended_tweet") or tweet
        mentions = [self.account(user) for user in (body.get("entities") or {}).get("user_mentions") or ()]
        head = tweet, self.account(archive_owner or tweet["user"])
        if original := tweet.get("retweeted_status"):
            return _retweet(
                *head, _v1_text(tweet), mentions, self.account(original.get("user")), _v1_text(original)
            )
        if archive_owner and RETWEET_PREFIX.match(_v1_text(tweet)):
            return _retweet(*head, _v1_text(tweet), mentions, None, None)
        reply = self.account(
            {
                "id": tweet.get("in_reply_to_user_id_str") or tweet.get("in_reply_to_user_id"),
                "username": tweet.get("in_reply_to_screen_name"),
            }
        )
        quote = self.account((tweet.get("quoted_status") or {}).get("user"))
        return _tweet(*head, _v1_text(tweet), None, reply, quote, mentions)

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
        head = tweet, self._author(tweet)
        if original := others.get("retweeted") or others.get("reposted"):
            return _retweet(*head, _v2_text(tweet), mentions, self._author(original), _v2_text(original))
        reply = _id(tweet.get("in_reply_to_user_id")) or self._author(others.get("replied_to"))
        return _tweet(*head, _v2_text(tweet), None, reply, self._author(others.get("quoted")), mentions)

    def from_csv(self, row: Mapping[str, str | None]) -> Tweet:
        """twarc-csv flattens a v2 tweet further, and has already given a retweet its original's text."""
        cells = {name: value for name, value in row.items() if value}
        if cells.get("id", "").startswith('"'):  # written with --json-encode-text
            cells = {name: json.loads(value) if value[0] == '"' else value for name, value in cells.items()}
        else:
            cells["text"] = cells.get("text", "").replace("\\n", "\n")
        others = [
            {"type": kind, "author_id": cells.get(column)}
            for kind, column in CSV_REFERENCES.items()
            if column in cells or f"referenced_tweets.{kind}.id" in cells
        ]
        mentions = json.loads(cells.get("entities.mentions", "[]"))
        for name in ("in_reply_to", "retweeted", "quoted"):
            self.account({"id": cells.get(f"{name}_user_id"), "username": cells.get(f"{name}_username")})
        nested = {
            "author": {"id": cells.get("author_id"), "username": cells.get("author.username")},
            "referenced_tweets": json.loads(cells.get("referenced_tweets", "[]")) + others,
            "entities": {"mentions": [{"username": m[1:]} if isinstance(m, str) else m for m in mentions]},
        }
        return self.from_v2(cells | nested, NOTHING_INCLUDED)

    def includes(self, page: Record) -> "Includes":
        included = page.get("includes") or {}
        users = {user["username"].lower(): user for user in included.get("users", ()) if "username" in user}
        for user in users.values():
            self.account(user)
        tweets = included.get("tweets") or included.get("posts") or ()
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
        handle = "@" + handle.lower()
        if key:
            self.handles.add((handle, key))
        return key or handle

    def _author(self, tweet: Record | None) -> str | None:
        if not tweet:
            return None
        inlined = self.account(tweet.get("author"))
        return _id(tweet.get("author_id")) or inlined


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
    target: str | None,
    original: str | None,
) -> Tweet:
    """Its mentions and quotes are the original's, so they are no edges of the retweeter."""
    if not original and (prefix := RETWEET_PREFIX.match(text)):
        original = text[prefix.end() :]
    if not target and (prefix := RETWEET_PREFIX.match(text)):
        target = mentions[0] if mentions else prefix[1].lower()
    return _tweet(tweet, author, original or text, target, None, None, [])


def _tweet(
    tweet: Record,
    author: str | None,
    text: str,
    retweet: str | None,
    reply: str | None,
    quote: str | None,
    mentions: list[str | None],
) -> Tweet:
    tweet_id, created_at = _id(tweet.get("id_str") or tweet.get("id")), tweet.get("created_at")
    if not (tweet_id and created_at and author and author[0] != "@"):
        raise BadTweet("a tweet needs its id, author_id and created_at")
    text = unescape(text)
    return Tweet(tweet_id, author, str(created_at), text, retweet, reply, quote, [*filter(None, mentions)])


def _v1_text(tweet: Record) -> str:
    return (tweet.get("extended_tweet") or tweet).get("full_text") or tweet.get("text") or ""


def _v2_text(tweet: Record) -> str:
    return (tweet.get("note_tweet") or tweet.get("note_post") or tweet).get("text") or ""


def _id(value: object) -> str | None:
    if isinstance(value, str) and value.isdecimal():
        return value
    text = str(value).strip().removesuffix(".0")  # pandas makes floats of a column with gaps
    if value is None or text in ("", "-1"):  # an archive's mark for a deleted account
        return None
    if not text.isdecimal():
        raise BadTweet(f"{text[:30]!r} is not an id (spreadsheets round long ones; use the original file)")
    return text
