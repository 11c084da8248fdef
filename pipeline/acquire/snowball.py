"""Snowball sampling: seed tweets, their verified retweeters, and those accounts' timelines."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import click

from pipeline.acquire.journal import Journal, Reads
from pipeline.acquire.x_api import CHECK_ACCESS, RESUME, Page, Refused, Request, XApi, first_problem
from pipeline.stages.ingest import Window
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log, progress
from tgn_core.support.settings import Settings, flag, setting
from tgn_core.support.storage import StrPath, claim_folder

type Item = dict[str, Any]  # a tweet or a user

TIMELINE_REACH = 3_200  # the API serves only an account's newest tweets
LARGEST_PAGE = 100
REFUSALS_IN_A_ROW = 20  # so many that give no cause are about the app, not about the accounts
NAMED_SEEDS = 5
SMALLEST_PAGE = {"account": 1, "retweeters": 1, "timeline": 5}
EARLIEST_TIME = "2010-11-06T00:00:01Z"  # the API refuses a window before this


@dataclass(frozen=True)
class SnowballPlan(Settings):
    """What to collect. The numbers default to the paper's."""

    account: str | None = setting(None, "Take the seed tweets from this handle.")
    tweet_id: tuple[str, ...] = setting((), "Take this tweet as a seed instead; may be repeated.")
    since: str | None = setting(None, "Collect from this date on; the seeds are the account's first tweets.")
    until: str | None = setting(None, "Collect only tweets before this date.")
    seed_tweets: int = setting(100, "Seed tweets from the account.", minimum=1, maximum=TIMELINE_REACH)
    retweeters: int = setting(100, "Retweeters to take from each seed.", minimum=1)
    verified: bool = setting(True, "Take only verified retweeters.")
    max_candidates: int = setting(1_000, "Retweeters of a seed to read in search of those.", minimum=1)
    min_timeline: int = setting(
        100, "Fewest tweets to ask of a retweeter.", minimum=5, maximum=TIMELINE_REACH
    )
    max_timeline: int = setting(
        1_000, "Most tweets to ask of a retweeter.", minimum=5, maximum=TIMELINE_REACH
    )
    seed: int = setting(0, "Seed of the random counts between those two.")
    max_tweets: int = setting(1_000_000, "Hard cap on the tweets in the folder.", minimum=5)
    max_cost: float | None = setting(None, "Hard cap on the folder's cost, in US dollars.", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.account) == bool(self.tweet_id):
            raise TgnError("Name the seeds with either --account HANDLE or --tweet-id ID.")
        if self.account and not re.fullmatch(r"@?\w{1,15}", self.account, re.ASCII):
            raise TgnError(f"--account takes a handle such as NASA, not {self.account!r}.")
        for tweet_id in self.seed_ids:
            if not re.fullmatch(r"[0-9]{1,19}", tweet_id):
                raise TgnError(f"--tweet-id takes the number that ends a tweet's address, not {tweet_id!r}.")
        if self.min_timeline > self.max_timeline:
            raise TgnError(f"--min-timeline is {self.min_timeline}: lower it, or raise --max-timeline.")
        Window(self.since, self.until).bounds("unix")

    @property
    def seed_ids(self) -> list[str]:
        given = [self.tweet_id] if isinstance(self.tweet_id, str | int) else self.tweet_id
        return list(dict.fromkeys(map(str, given)))

    @property
    def window(self) -> tuple[str | None, str | None]:
        start, end = Window(self.since, self.until).bounds("unix")
        return _api_time(start), _api_time(end)

    @property
    def candidates(self) -> int:
        """The most retweeters read for one seed."""
        return max(self.max_candidates, self.retweeters) if self.verified else self.retweeters

    def ceiling(self) -> Reads:
        """The most that this plan can read."""
        seeds, tweets, users = len(self.seed_ids), 0, 0
        if self.account:
            # Timelines run newest first, so the first tweets after a date come last.
            seed_search = TIMELINE_REACH if self.since else self.seed_tweets
            seeds, tweets, users = self.seed_tweets, seed_search + SMALLEST_PAGE["timeline"], 1
        tweets += seeds * self.retweeters * self.max_timeline
        return Reads.at_most(min(tweets, self.max_tweets), users + seeds * self.candidates)

    def timeline_length(self, user_id: str) -> int:
        """Drawn for each account apart, so that it does not depend on who came before."""
        return random.Random(f"{self.seed}:{user_id}").randint(self.min_timeline, self.max_timeline)


class CapReached(Exception):
    """The next page could pass the cap that this names."""


class Snowball:
    """Always walks the plan from its start: pages in the journal are free, so that is also how it resumes."""

    def __init__(self, plan: SnowballPlan, api: XApi, journal: Journal) -> None:
        self.plan, self.api, self.journal = plan, api, journal
        self.counts = Counter(seeds=0, timelines=0, empty_timelines=0, protected=0, unavailable=0)
        self.short_seeds: list[str] = []  # those that gave fewer retweeters than the plan asks for
        self._refusals: dict[str, dict[Request, Page]] = defaultdict(dict)  # by endpoint; not yet journalled

    def run(self) -> None:
        seeds = self.plan.seed_ids or self._seeds_of_account()
        visited: set[str] = set()
        with progress("Collecting", total=self.plan.ceiling().tweets, unit=" tweets") as bar:
            for tweet_id in seeds:
                self.counts["seeds"] += 1
                found = 0
                for user in self._retweeters(tweet_id):
                    found += 1
                    if user["id"] not in visited:
                        visited.add(user["id"])
                        self._read_timeline(user)
                        bar.update(self.journal.reads.tweets - bar.n)
                if found < self.plan.retweeters:
                    self.short_seeds.append(tweet_id)
        for endpoint in self.journal.served & self._refusals.keys():
            self._journal_refusals(endpoint)

    def _seeds_of_account(self) -> list[str]:
        handle, wanted = str(self.plan.account).removeprefix("@"), self.plan.seed_tweets
        page = self._page(Request("account", handle.lower()), 1)
        if not page.get("data"):
            raise TgnError(f"Cannot read @{handle}: {first_problem(page)} Check --account.")
        account, (since, until) = page["data"][0], self.plan.window
        if account.get("protected"):
            raise TgnError(f"@{handle} is protected. Choose a public --account.")
        timeline = Request("timeline", account["id"], since, until)
        if since:
            self._check_reach(account, since)
            tweets = list(self._items(timeline, TIMELINE_REACH))[::-1]
        else:
            tweets = list(self._items(timeline, max(wanted, SMALLEST_PAGE["timeline"])))
        if not tweets:
            raise TgnError(f"The API has no tweets of @{handle} for those dates. Change --since or --until.")
        return [tweet["id"] for tweet in tweets[:wanted]]

    def _check_reach(self, account: Item, since: str) -> None:
        """One tweet from before the date proves that none after it is out of reach, for a few cents."""
        metrics = account.get("public_metrics", {})
        if metrics.get("tweet_count", metrics.get("post_count", math.inf)) <= TIMELINE_REACH:
            return
        earlier = self._items(Request("timeline", account["id"], until=since), SMALLEST_PAGE["timeline"])
        if next(earlier, None) is None:
            raise TgnError(
                f"The timeline of @{account['username']} does not reach back to {self.plan.since}: the API "
                f"serves only its newest {TIMELINE_REACH:,} tweets. Give a later --since, or use --tweet-id."
            )

    def _retweeters(self, tweet_id: str) -> Iterator[Item]:
        users = self._items(Request("retweeters", tweet_id), self.plan.candidates)
        return islice(filter(_is_verified, users) if self.plan.verified else users, self.plan.retweeters)

    def _read_timeline(self, user: Item) -> None:
        if user.get("protected"):
            self.counts["protected"] += 1
            return
        timeline = Request("timeline", user["id"], *self.plan.window)
        self.counts["timelines"] += 1
        if not list(self._items(timeline, self.plan.timeline_length(user["id"]))):
            self.counts["empty_timelines"] += 1

    def _items(self, request: Request, wanted: int) -> Iterator[Item]:
        """Up to `wanted` tweets or users. A page is bought only when its first item is asked for."""
        smallest = SMALLEST_PAGE[request.endpoint]
        while wanted >= smallest:
            # Leave no remainder that is too small to ask for.
            size = wanted if wanted <= LARGEST_PAGE else min(LARGEST_PAGE, wanted - smallest)
            page = self._page(request, size)
            items = page.get("data", [])[:wanted]
            if not items and page.get("errors"):
                self.counts["unavailable"] += 1
            yield from items
            wanted -= len(items)
            if not (cursor := page.get("meta", {}).get("next_token")):
                return
            request = replace(request, cursor=cursor)

    def _page(self, request: Request, size: int) -> Page:
        if (page := self.journal.get(request)) is not None:
            return page
        try:
            page = self.api.fetch(request, self._within_caps(request.endpoint, size))
        except Refused as refusal:
            page = refusal.page
            if not refusal.is_about_subject:
                return self._hold_back(request, refusal)
        self.journal.add(request, page)
        self._journal_refusals(request.endpoint)
        return page

    def _hold_back(self, request: Request, refusal: Refused) -> Page:
        """Were the app itself barred, journalling its refusals would lose those accounts for good."""
        held = self._refusals[request.endpoint]
        held[request] = refusal.page
        if len(held) == REFUSALS_IN_A_ROW:
            raise TgnError(
                f"The X API refused {len(held)} requests in a row ({refusal}). {CHECK_ACCESS} {RESUME}"
            )
        return refusal.page

    def _journal_refusals(self, endpoint: str) -> None:
        for request, page in self._refusals.pop(endpoint, {}).items():
            self.journal.add(request, page)

    def _within_caps(self, endpoint: str, size: int) -> int:
        """The largest page, up to `size`, that cannot pass a cap whatever it holds."""
        spent, budget = self.journal.reads, math.inf if self.plan.max_cost is None else self.plan.max_cost
        room = self.plan.max_tweets - spent.tweets
        if room < SMALLEST_PAGE["timeline"]:  # nor is it worth finding more retweeters
            raise CapReached("max_tweets")
        for count in range(size, SMALLEST_PAGE[endpoint] - 1, -1):
            worst = Reads.at_most(tweets=count) if endpoint == "timeline" else Reads(users=count)
            if worst.tweets <= room and (spent + worst).cost <= budget:
                return count
        raise CapReached("max_cost")


def collect_twitter(output: StrPath = "raw/twitter", *, yes: bool = False, **options: Any) -> dict[str, Any]:
    """Collect tweets through the X API into `output`, or resume there. `SnowballPlan` lists the options.

    Reads cost money, so this shows the most that the plan can read and asks first, unless `yes`.
    Returns the counts for the whole folder, with `stopped_by` naming the cap if one was reached, and
    `short_seeds` listing the seeds that gave fewer retweeters than were asked for.
    """
    plan, api = SnowballPlan.of(options), XApi()
    with claim_folder(Path(output), "collection") as folder:
        journal = Journal(folder / "pages.jsonl")
        click.echo(_estimate(plan, journal.reads), err=True)
        if not yes and not click.confirm("Start?", err=True):
            raise TgnError("Nothing was read. Answer y, or pass --yes, to start.")
        snowball, stopped_by = Snowball(plan, api, journal), None
        try:
            snowball.run()
        except CapReached as cap:
            stopped_by = flag(str(cap))
    if empty := snowball.counts["empty_timelines"]:
        log.warning(
            f"{empty:,} timelines gave no tweets: the accounts were silent or are gone, or the dates lie "
            f"beyond their newest {TIMELINE_REACH:,} tweets, which are all that the API serves."
        )
    if short := snowball.short_seeds:
        log.warning(
            f"{len(short):,} of {snowball.counts['seeds']:,} seeds gave fewer than {plan.retweeters:,} "
            f"{'verified ' * plan.verified}retweeters, such as {', '.join(short[:NAMED_SEEDS])}. "
            "X may serve only a tweet's latest 100 retweeters; more seeds make up for that."
        )
    totals = {**asdict(journal.reads), "cost": journal.reads.cost, **snowball.counts}
    return {"output": str(folder), **totals, "short_seeds": short, "stopped_by": stopped_by}


def _estimate(plan: SnowballPlan, spent: Reads) -> str:
    most = plan.ceiling()
    text = (
        f"This plan reads at most {most.tweets:,} tweets, {most.originals:,} tweets that they refer to, "
        f"and {most.users:,} users: ${most.cost:,.2f} at the prices of August 2026."
    )
    if plan.max_cost is not None:
        text += f" --max-cost stops it by ${plan.max_cost:,.2f}."
    if spent.cost:
        text += f" Pages worth ${spent.cost:,.2f} are saved and will not be read again."
    return text


def _is_verified(user: Item) -> bool:
    return bool(user.get("verified")) or user.get("verified_type") not in (None, "none")


def _api_time(seconds: float) -> str | None:
    if math.isinf(seconds):
        return None
    return max(f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}", EARLIEST_TIME)
