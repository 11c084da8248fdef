"""One page at a time from the X API v2: tweepy, plus the time-outs, retries and secrecy that it lacks."""

import logging
import os
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pipeline.support.extras import require
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log

type Page = dict[str, Any]

TOKEN_VARIABLE = "X_BEARER_TOKEN"
URL_VARIABLE = "X_API_URL"
DEFAULT_URL = "https://api.x.com"
TWEEPY_URL = "https://api.twitter.com"  # hard-coded there

TIMEOUT = 60  # seconds
ATTEMPTS = 8
RATE_LIMIT_WINDOW = 15 * 60  # seconds
RESUME = "What was read is saved; run the same command to resume."
CHECK_ACCESS = f"Check {TOKEN_VARIABLE} and its access."

# These mean protected, suspended, deleted or withheld. Any other error inside a 200 may pass.
LASTING_PROBLEMS = (
    "not-authorized-for-resource",
    "not-authorized-for-field",
    "disallowed-resource",
    "resource-unavailable",
    "resource-not-found",
)
# A 403 has three meanings: the money has run out, the app has no access, or one account or tweet is closed.
QUOTA = re.compile(r"usage-capped|spend.?cap|problems/credits", re.IGNORECASE)
NO_ACCESS = re.compile(r"client-forbidden|unsupported-authentication|enrolled", re.IGNORECASE)

USER_FIELDS = {"user_fields": "protected,public_metrics,verified,verified_type"}
# No users are expanded: they would be billed, and the tweets already name every account id.
TWEET_FIELDS = {
    "tweet_fields": "author_id,created_at,entities,in_reply_to_user_id,note_tweet,referenced_tweets",
    "expansions": "referenced_tweets.id",
}


@dataclass(frozen=True)
class Request:
    """What identifies a page. Its size does not, so a saved page also serves a changed plan."""

    endpoint: str  # account, retweeters or timeline
    subject: str  # a handle, a tweet id or an account id
    since: str | None = None
    until: str | None = None
    cursor: str | None = None


class PassingError(Exception):
    """A failure that is worth another attempt, after `wait` seconds if the service names a time."""

    def __init__(self, reason: str, wait: float | None = None, partial: Page | None = None) -> None:
        super().__init__(reason)
        self.wait, self.partial = wait, partial


class Refused(Exception):
    """A 403 or 404 that is not known to be about the app. `page` says so as a 200 would."""

    def __init__(self, reason: str, is_about_subject: bool) -> None:
        super().__init__(reason)
        self.page: Page = {"errors": [{"detail": f"{reason.rstrip('.')}."}]}
        self.is_about_subject = is_about_subject  # if not, it does not say what it is about


class XApi:
    """A client that takes its token from the environment."""

    def __init__(self) -> None:
        self._tweepy, self._requests = require("tweepy", "twitter"), require("requests", "twitter")
        self._token = _token_from_environment()
        url = _url_from_environment()
        logging.getLogger("tweepy.client").addFilter(_has_no_token)
        self._client = self._tweepy.Client(self._token, return_type=dict)
        self._client.session.trust_env = url.startswith("https")  # or a proxy could read the token
        send = self._client.session.request
        self._client.session.request = lambda method, address, **options: send(
            method, url + address.removeprefix(TWEEPY_URL), timeout=TIMEOUT, allow_redirects=False, **options
        )

    def fetch(self, request: Request, size: int) -> Page:
        """The raw page, which may have no `data`. Waits out rate limits and passing failures."""
        attempt, partial = 1, None
        while True:
            try:
                return self._attempt(request, size)
            except PassingError as error:
                partial = error.partial or partial
                if attempt == ATTEMPTS and partial:  # it is paid for, and would block every resume
                    log.warning(f"X API: kept a page of {request.subject} that stays incomplete ({error}).")
                    return partial
                if attempt == ATTEMPTS:
                    raise TgnError(f"The X API failed {ATTEMPTS} times ({error}). {RESUME}") from None
                wait = error.wait or 2**attempt
                log.warning(f"X API: {error}. Trying again in {wait:.0f} s.")
                time.sleep(wait)
                attempt += 1

    def _attempt(self, request: Request, size: int) -> Page:
        try:
            page = self._call(request, size)
        except self._tweepy.HTTPException as error:
            raise self._explain(error) from None
        except self._requests.RequestException as error:  # includes a body that is not JSON
            raise PassingError(type(error).__name__) from None
        problems = page.get("errors", [])
        if passing := [each for each in problems if not each.get("type", "").endswith(LASTING_PROBLEMS)]:
            reason = self._printable(first_problem({"errors": passing}) or "an error without a name")
            raise PassingError(reason, partial=page if page.get("data") else None)
        if not (page.get("data") or problems or "meta" in page):
            raise PassingError("a blank reply")
        return page

    def _call(self, request: Request, size: int) -> Page:
        if request.endpoint == "account":
            return self._client.get_users(usernames=[request.subject], **USER_FIELDS)
        paging = {"max_results": size, "pagination_token": request.cursor}
        if request.endpoint == "retweeters":
            return self._client.get_retweeters(request.subject, **paging, **USER_FIELDS)
        return self._client.get_users_tweets(
            request.subject, start_time=request.since, end_time=request.until, **paging, **TWEET_FIELDS
        )

    def _explain(self, error: Any) -> Exception:
        status, reason = error.response.status_code, self._printable(str(error))
        body = error.response.text
        if status == 402 or QUOTA.search(body):
            fix = "Add credit, raise your spending cap or wait."
            return TgnError(f"Your X API quota is used up ({reason}). {fix} {RESUME}")
        if status == 429:
            until_reset = (error.reset_time or 0) - time.time()
            # A missing or past reset time gets waits that add up to one window.
            blind_wait = RATE_LIMIT_WINDOW / (ATTEMPTS - 1)
            wait = (min(until_reset, RATE_LIMIT_WINDOW) if until_reset > 0 else blind_wait) + 1
            return PassingError("rate limit reached", wait)
        if status >= 500:
            return PassingError(reason)
        if status == 401 or (status == 403 and NO_ACCESS.search(body)):
            return TgnError(f"The X API refused the token ({reason}). {CHECK_ACCESS} {RESUME}")
        if status in (403, 404):
            return Refused(reason, any(problem in body for problem in LASTING_PROBLEMS))
        return TgnError(f"The X API refused a request ({reason}). Check the options. {RESUME}")

    def _printable(self, message: str) -> str:
        return " ".join(message.replace(self._token, "[token]").split())


def first_problem(page: Page) -> str:
    """What the first error inside a page says, if there is one."""
    problem = (page.get("errors") or [{}])[0]
    return problem.get("detail") or problem.get("title") or ""


def _token_from_environment() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    # requests would quote a malformed header, token and all, in its error.
    if not re.fullmatch(r"[!-~]+", token):
        raise TgnError(f"Set {TOKEN_VARIABLE} to the bearer token of your X developer app, and nothing else.")
    return token


def _url_from_environment() -> str:
    url = os.environ.get(URL_VARIABLE, DEFAULT_URL).rstrip("/")
    parts = urlsplit(url)
    if parts.scheme != "https" and (parts.scheme, parts.hostname) != ("http", "127.0.0.1"):
        raise TgnError(f"{URL_VARIABLE} must start with https:// or http://127.0.0.1, to protect the token.")
    return url


def _has_no_token(record: logging.LogRecord) -> bool:
    """At the debug level tweepy logs each request with its headers."""
    return record.levelno > logging.DEBUG
