"""The real tweepy client against a loopback server."""

import json
import logging
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from pipeline import collect_twitter
from pipeline.acquire import x_api
from pipeline.acquire.snowball import SnowballPlan
from tests.twitter.fake_x import CHATTERBOX, PROBLEMS, PROTECTED, STAR, SUSPENDED, TOKEN, FakeX, problem
from tgn_core.support.errors import TgnError

SMALL = {"account": "star", "since": "2024-01-05", "seed_tweets": 3, "retweeters": 4}
SMALL |= {"min_timeline": 90, "max_timeline": 130}
SPEND_CAP = {"title": "SpendCapReached", "detail": "Your enrolled account is capped.", "type": "about:blank"}
COMMAND = ["collect", "twitter", *(f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items())]


@pytest.fixture(autouse=True)
def waits(x_server, monkeypatch, tmp_path):
    """The seconds that the collector would have slept."""
    monkeypatch.chdir(tmp_path)
    seconds = []
    monkeypatch.setattr(x_api, "time", SimpleNamespace(sleep=seconds.append, time=time.time))
    return seconds


def collect(output="raw/twitter", **options):
    return collect_twitter(output, yes=True, **SMALL | options)


def saved_tweets(folder="raw/twitter"):
    pages = map(json.loads, Path(folder, "pages.jsonl").read_text().splitlines())
    return [item["id"] for page in pages for item in page.get("data", []) if "text" in item]


def bill(server):
    items = [
        i for *_, p in server.served for i in p.get("data", []) + p.get("includes", {}).get("tweets", [])
    ]
    return sum(5 if "text" in item else 10 for item in items) / 1000


def interfere(server, replies, after=0):
    queue = [None] * after + list(replies)
    server.interfere = lambda: queue.pop(0) if queue else None


def test_the_snowball_matches_one_worked_out_from_the_population(x_server):
    result = collect(seed_tweets=5, retweeters=6)

    own = [tweet["id"] for tweet in x_server.timelines[STAR] if tweet["created_at"] >= "2024-01-05"]
    verified = [[u["id"] for u in x_server.retweeters(seed) if int(u["id"]) % 2 == 0] for seed in own[-5:]]
    users = {user for found in verified for user in found[:6]}
    assert {PROTECTED, SUSPENDED} < users
    expected = own + [
        tweet["id"]
        for user in users - {PROTECTED, SUSPENDED}
        for tweet in x_server.timelines[user][: SnowballPlan(**SMALL).timeline_length(user)]
    ]
    assert sorted(saved_tweets()) == sorted(expected)
    assert (result["tweets"], result["cost"]) == (len(expected), bill(x_server))
    assert (result["protected"], result["unavailable"], result["stopped_by"]) == (1, 1, None)
    assert result["cost"] <= SnowballPlan(**SMALL | {"seed_tweets": 5, "retweeters": 6}).ceiling().cost


def test_counts_are_seeded_and_span_their_range():
    def draw(seed):
        return [SnowballPlan(**SMALL, seed=seed).timeline_length(str(user)) for user in range(500)]

    assert draw(1) == draw(1) != draw(2)
    assert set(draw(1)) == set(range(90, 131))


@pytest.mark.parametrize("length", [5, 100, 101, 104, 105, 203])
def test_given_seeds_and_exact_lengths(x_server, length):
    options = {"retweeters": 1, "verified": False, "min_timeline": length, "max_timeline": length}
    result = collect_twitter(yes=True, tweet_id=["1000", 1000, "77"], **options)
    first = x_server.retweeters("1000")[0]["id"]
    assert saved_tweets() == [tweet["id"] for tweet in x_server.timelines[first][:length]]
    assert (result["seeds"], result["users"], result["unavailable"]) == (2, 1, 1)


def test_it_shows_the_ceiling_and_asks(tgn, x_server, capsys, monkeypatch):
    assert "Nothing was read" in tgn(*COMMAND, input="n\n", fails=True)
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda prompt: "")
    with pytest.raises(TgnError, match="Nothing was read"):
        collect_twitter(account="star", since="2020-05-15")
    assert "1,000,000 tweets, 2,000,000 tweets that they refer to, and 100,001 users: $16,000.01" in (
        capsys.readouterr().err
    )
    assert not x_server.served
    assert f"holds {collect('other')['tweets']} tweets" in tgn(*COMMAND, input="y\n")


@pytest.mark.parametrize("cap", [5, 27, 131, 400])
def test_the_tweet_cap_is_hard(cap):
    assert collect(max_tweets=cap)["stopped_by"] == "--max-tweets"
    assert cap - 5 < len(saved_tweets()) <= cap


@pytest.mark.parametrize("cap", [0, 0.05, 0.5, 3])
def test_the_cost_cap_is_hard_across_runs_and_can_be_raised(x_server, cap):
    for _ in range(2):
        assert collect(max_cost=cap)["stopped_by"] == "--max-cost"
        assert cap - 0.08 <= bill(x_server) <= cap
    assert collect()["stopped_by"] is None
    collect("unbroken")
    assert set(saved_tweets()) <= set(saved_tweets("unbroken"))
    assert len(saved_tweets()) > 0.98 * len(saved_tweets("unbroken"))


def test_a_killed_collection_resumes_without_paying_twice(x_server):
    reached = threading.Event()

    def kill_at_the_eighth_page():
        if len(x_server.served) == 7 and not reached.is_set():
            process.kill()
            reached.set()
            return 500, {}, {}

    x_server.interfere = kill_at_the_eighth_page
    process = subprocess.Popen([sys.executable, "-m", "pipeline", *COMMAND, "--yes"])
    assert process.wait() != 0 and reached.wait(5)
    with Path("raw/twitter/pages.jsonl").open("a") as file:
        file.write('{"data": [{"id": "half a li')

    resumed = collect()
    requests = Counter((path, query.get("pagination_token")) for path, query, _ in x_server.served)
    assert set(requests.values()) == {1}
    assert collect() == resumed and len(x_server.served) == len(requests)
    assert collect("unbroken") == resumed | {"output": "unbroken"}
    assert saved_tweets() == saved_tweets("unbroken")


def test_passing_failures_change_nothing(x_server, waits, monkeypatch):
    collect("unbroken")
    replies = [
        (429, {"title": "Too Many Requests"}, {"x-rate-limit-reset": int(time.time()) + 600}),
        (429, {"title": "Too Many Requests"}, {"x-rate-limit-reset": 1}),
        (429, b"", {}),
        (503, b"<html>Over capacity</html>", {}),
        (200, b"<html>", {}),
        (200, problem("internal-error", "Internal Server Error"), {}),
        (200, b'{"data": [', {"Content-Length": 99}),
        None,
        (200, {}, {}),
    ]
    interfere(x_server, replies, after=3)
    collect()
    assert saved_tweets() == saved_tweets("unbroken")
    assert 590 < waits[0] <= 601 and min(waits[1:3]) > 60 and waits[3:] == [16, 32, 64, 128, 2]


def test_a_time_out_is_retried(x_server, waits, monkeypatch):
    def stall_until_the_client_gives_up():
        while not waits:
            time.sleep(0.01)

    monkeypatch.setattr(x_api, "TIMEOUT", 0.3)
    x_server.interfere = stall_until_the_client_gives_up
    assert collect(seed_tweets=1)["timelines"] and waits[0] == 2


def test_short_and_empty_pages_do_not_end_a_timeline(x_server):
    options = {"tweet_id": "1000", "retweeters": 1, "verified": False, "min_timeline": 60, "max_timeline": 60}
    x_server.page_limit = 20
    interfere(x_server, [(200, {"meta": {"result_count": 0, "next_token": "again20"}}, {})], after=2)
    assert collect_twitter(yes=True, **options)["tweets"] == len(set(saved_tweets())) == 60


@pytest.mark.parametrize(
    ("reply", "message", "attempts"),
    [
        ((429, {"title": "UsageCapExceeded", "type": PROBLEMS + "usage-capped"}, {}), "quota is used up", 1),
        ((402, {"title": "CreditsDepleted"}, {}), "quota is used up", 1),
        ((403, SPEND_CAP, {}), "raise your spending cap or wait. What was read is saved", 1),
        ((403, {"type": PROBLEMS + "client-forbidden"}, {}), "refused the token", 1),
        ((403, {"detail": "Not\nenrolled"}, {}), "refused the token (403 Forbidden Not enrolled)", 1),
        ((302, b"", {"Location": "/elsewhere"}), "refused a request (302", 1),
        ((500, {}, {}), "failed 8 times", 8),
    ],
)
def test_lasting_failures_stop_and_keep_the_pages(tgn, x_server, waits, reply, message, attempts):
    interfere(x_server, [reply] * attempts, after=5)
    assert message in tgn(*COMMAND, "--yes", fails=True)
    assert len(waits) == attempts - 1 and saved_tweets()
    collect(), collect("unbroken")
    assert saved_tweets() == saved_tweets("unbroken")


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("body", [{"title": "No"}, b"", {"type": PROBLEMS + "resource-not-found"}])
@pytest.mark.parametrize("position", [0, -1])
def test_one_refused_account_or_seed_is_journalled_and_skipped(x_server, status, body, position):
    unbroken = collect("unbroken")
    paths = [path for path, _, page in x_server.served[2:] if page.get("data")]
    for ending in ("retweeted_by", "tweets"):
        closed, refused = [path for path in paths if path.endswith(ending)][position], []
        x_server.refuse = lambda path: (refused.append(path) or (status, body)) if path == closed else None  # noqa: B023
        result = collect(ending)
        assert collect(ending) == result and refused == [closed]
        assert result["seeds"] == 3 and result["unavailable"] >= 1
    lost = {tweet["id"] for tweet in x_server.timelines[closed.split("/")[3]]}
    assert saved_tweets("tweets") == [key for key in saved_tweets("unbroken") if key not in lost]
    assert result["unavailable"] == unbroken["unavailable"] + 1


def test_an_app_that_is_refused_everything_loses_nothing(x_server):
    x_server.refuse = lambda path: (403, {"title": "Forbidden"}) if "retweeted" in path else None
    assert collect()["unavailable"] == 3
    with pytest.raises(TgnError, match=r"refused 20 requests in a row.*X_BEARER_TOKEN"):
        collect(seed_tweets=25)
    x_server.refuse = lambda path: None
    collect(), collect("unbroken")
    assert saved_tweets() == saved_tweets("unbroken")


@pytest.mark.parametrize(
    ("kinds", "replies", "retries", "tweets"),
    [
        (["internal-error"], 2, 2, 60),
        (["resource-not-found", "internal-error"], 1, 1, 60),
        (["resource-not-found", "not-authorized-for-field"], 1, 0, 1),
        (["never-heard-of"], 8, 7, 1),
    ],
)
def test_a_partial_page_is_retried_if_its_errors_may_pass(x_server, waits, kinds, replies, retries, tweets):
    partial = {"data": [x_server.tweets["1000"]], "errors": [problem(kind)["errors"][0] for kind in kinds]}
    interfere(x_server, [(200, partial, {})] * replies, after=1)
    options = {"tweet_id": "1000", "retweeters": 1, "verified": False, "min_timeline": 60, "max_timeline": 60}
    assert (collect_twitter(yes=True, **options)["tweets"], len(waits)) == (tweets, retries)


def test_seeds_that_fall_short_are_reported(x_server, caplog):
    verified = {
        str(n): sum(int(u["id"]) % 2 == 0 for u in x_server.retweeters(str(n))) for n in range(1000, 1006)
    }
    short = [seed for seed, count in verified.items() if count < 10]
    result = collect(account=None, tweet_id=list(verified), retweeters=10, min_timeline=5, max_timeline=5)
    assert result["short_seeds"] == short and 0 < len(short) < 6
    assert (
        f"{len(short)} of 6 seeds gave fewer than 10 verified retweeters, such as {short[0]}" in caplog.text
    )


def test_the_default_address_is_xs(monkeypatch):
    monkeypatch.delenv("X_API_URL")
    assert x_api._url_from_environment() == "https://api.x.com"


def test_a_timeline_that_cannot_reach_the_date_says_so_for_one_cent(x_server):
    with pytest.raises(TgnError, match=r"@chatterbox does not reach back to 2024-01-02.*--tweet-id"):
        collect(account="@Chatterbox", since="2024-01-02")
    assert bill(x_server) == 0.01
    collect(account="chatterbox", since="2024-05-10", seed_tweets=1)
    first = [tweet for tweet in x_server.timelines[CHATTERBOX] if tweet["created_at"] >= "2024-05-10"][-1]
    assert [path for path, *_ in x_server.served if "retweeted" in path] == [
        f"/2/tweets/{first['id']}/retweeted_by"
    ]


def test_the_token_reaches_no_file_log_or_message(tgn, caplog, monkeypatch, tmp_path):
    caplog.set_level(logging.DEBUG)
    seen = tgn(*COMMAND, "--yes", "--json")
    seen += "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    for token in ("another-invented-secret", "invented-secret\nwith a second line", ""):
        monkeypatch.setenv("X_BEARER_TOKEN", token)
        seen += (message := tgn(*COMMAND, "--yes", "-o", "other", fails=True))
        assert "X_BEARER_TOKEN" in message
    assert caplog.text and "invented-secret" in TOKEN and "invented-secret" not in seen + caplog.text


def test_the_token_is_not_sent_in_the_clear(monkeypatch):
    monkeypatch.setenv("X_API_URL", "http://proxy.invalid")
    with pytest.raises(TgnError, match="must start with https"):
        x_api.XApi()


def test_the_token_is_not_shown_to_a_proxy(x_server, monkeypatch):
    with FakeX() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setattr(proxy, "verify_request", lambda *request: proxy.served.append(request))
        collect(account="star", seed_tweets=1, retweeters=1)
        proxy.shutdown()
    assert x_server.served and not proxy.served


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"account": None}, "either --account"),
        ({"tweet_id": ["1"]}, "either --account"),
        ({"account": "x.com/star"}, "takes a handle"),
        ({"account": None, "tweet_id": ["1/../2"]}, "takes the number"),
        ({"account": "nobody"}, "Could not find user"),
        ({"account": "user12"}, "is protected"),
        ({"since": "2025-01-01"}, "no tweets of @star"),
        ({"since": "soon"}, "--since"),
        ({"until": "2023-01-01"}, "is not before"),
        ({"max_timeline": 50}, "raise --max-timeline"),
    ],
)
def test_bad_plans(options, message):
    with pytest.raises(TgnError, match=message):
        collect(**options)


def test_a_damaged_journal_is_left_as_it_is():
    collect(seed_tweets=1)
    path = Path("raw/twitter/pages.jsonl")
    path.write_bytes(content := b"oops\n" + path.read_bytes())
    with pytest.raises(TgnError, match="Line 1 of"):
        collect()
    assert path.read_bytes() == content


def test_a_missing_extra_gives_the_install_command(tgn, monkeypatch):
    monkeypatch.setitem(sys.modules, "tweepy", None)
    assert tgn(*COMMAND, fails=True).endswith('pip install ".[twitter]"')
