"""The pages that a collection has paid for. The one file is its output, its bill and its way to resume."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pipeline.acquire.x_api import Page, Request
from tgn_core.support.errors import TgnError

TWEET_PRICE, USER_PRICE = 0.005, 0.01  # US dollars for one read, August 2026


@dataclass(frozen=True)
class Reads:
    """A count of what the API bills."""

    tweets: int = 0
    originals: int = 0  # the tweets that those retweet, quote or reply to
    users: int = 0

    @classmethod
    def at_most(cls, tweets: int = 0, users: int = 0) -> Self:
        """The worst case: each tweet replies to one tweet and quotes another."""
        return cls(tweets, 2 * tweets, users)

    @classmethod
    def of(cls, request: Request, page: Page) -> Self:
        found, included = len(page.get("data", [])), page.get("includes", {})
        if request.endpoint != "timeline":
            return cls(users=found)
        return cls(found, len(included.get("tweets") or included.get("posts", [])))

    def __add__(self, other: "Reads") -> "Reads":
        return Reads(self.tweets + other.tweets, self.originals + other.originals, self.users + other.users)

    @property
    def cost(self) -> float:
        return round((self.tweets + self.originals) * TWEET_PRICE + self.users * USER_PRICE, 3)


class Journal:
    """Raw pages as JSON Lines, each with its request under `__tgn`. Only their positions stay in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reads = Reads()
        self.served: set[str] = set()  # the endpoints that have given data
        self._offsets: dict[Request, int] = {}
        with path.open("a+b") as file:
            file.seek(offset := 0)
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):  # the process died while writing it
                    file.truncate(offset)
                    break
                try:
                    page = json.loads(line)
                    self._note(Request(**page["__tgn"]["request"]), page, offset)
                except (ValueError, KeyError, TypeError):
                    raise TgnError(f"Line {number} of {path} is damaged. Delete it to resume.") from None
                offset += len(line)

    def get(self, request: Request) -> Page | None:
        if request not in self._offsets:
            return None
        with self.path.open("rb") as file:
            file.seek(self._offsets[request])
            return json.loads(file.readline())

    def add(self, request: Request, page: Page) -> None:
        source = {"request": asdict(request), "retrieved_at": datetime.now(UTC).isoformat(timespec="seconds")}
        with self.path.open("ab") as file:
            offset = file.tell()
            file.write(json.dumps(page | {"__tgn": source}).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._note(request, page, offset)

    def _note(self, request: Request, page: Page, offset: int) -> None:
        self._offsets[request] = offset
        self.reads += Reads.of(request, page)
        if page.get("data"):
            self.served.add(request.endpoint)
