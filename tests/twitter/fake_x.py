"""A loopback server that answers as the X API's documentation says, over an invented population."""

import json
import random
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "AAAA%3Dinvented-secret"
PROBLEMS = "https://api.twitter.com/2/problems/"
START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
WORDS = ["graph", "time", "link", "node", "edge", "memory", "rain", "coffee", "launch", "paper"]

STAR, CHATTERBOX, PROTECTED, SUSPENDED = "1", "2", "12", "14"


def problem(kind, title="Problem"):
    return {"errors": [{"type": PROBLEMS + kind, "title": title, "detail": f"{title}."}]}


class FakeX(HTTPServer):
    """From 2024, @star tweets daily and @chatterbox hourly. Of retweeters 10 to 39, the even are verified."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.served = []  # (path, query, page) of each page that would be billed
        self.interfere = lambda: None  # may return (status, body, headers) to send instead
        self.refuse = lambda path: None  # may return (status, body) likewise
        self.page_limit = 100  # the real service may also send short pages
        self.users = {str(n): self._user(n) for n in [1, 2, *range(10, 40)]}
        self.tweets, self.timelines, chance = {}, {}, random.Random(0)
        for user in self.users:
            count, gap = {STAR: (30, 86_400), CHATTERBOX: (3_300, 3_600)}.get(user, (230, 10_000))
            posts = [self._post(user, START + gap * n + int(user), chance) for n in range(count)]
            self.timelines[user] = posts[::-1][:3_200]
            self.users[user]["public_metrics"] = {"tweet_count": count}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def _user(self, n):
        return {
            "id": str(n),
            "username": {1: "star", 2: "chatterbox"}.get(n, f"user{n}"),
            "protected": str(n) == PROTECTED,
            "verified": n % 4 == 0,
            "verified_type": "blue" if n % 4 == 2 else "none",
        }

    def _post(self, author, seconds, chance):
        tweet = {
            "id": str(1_000 + len(self.tweets)),
            "author_id": author,
            "created_at": f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.000Z",
            "text": " ".join(chance.choices(WORDS, k=4)),
        }
        if int(author) >= 10 and (kinds := chance.choice([[], ["retweeted"], ["replied_to", "quoted"]])):
            earlier = [str(1_000 + chance.randrange(len(self.tweets))) for _ in kinds]
            tweet["referenced_tweets"] = [{"type": k, "id": i} for k, i in zip(kinds, earlier, strict=True)]
        self.tweets[tweet["id"]] = tweet
        return tweet

    def retweeters(self, tweet_id):
        return random.Random(tweet_id).sample([u for u in self.users.values() if int(u["id"]) >= 10], 20)

    def answer(self, path, query):
        match path.split("/")[2:]:
            case ["users", "by"]:
                found = [u for u in self.users.values() if u["username"] == query["usernames"].lower()]
                missing = problem("resource-not-found", "Could not find user")
                return {"data": _select(found, query, "user")} if found else missing
            case ["tweets", tweet_id, "retweeted_by"] if tweet_id in self.tweets:
                return self._paginate(_select(self.retweeters(tweet_id), query, "user"), query, 1)
            case ["users", user, "tweets"] if user not in (PROTECTED, SUSPENDED):
                return self._timeline(user, query)
            case ["users", user, "tweets"]:
                return problem("not-authorized-for-resource" if user == PROTECTED else "resource-unavailable")
        return problem("resource-not-found")

    def _timeline(self, user, query):
        since, until = query.get("start_time", "0")[:19], query.get("end_time", "9")[:19]
        tweets = [tweet for tweet in self.timelines[user] if since <= tweet["created_at"][:19] < until]
        page = self._paginate(_select(tweets, query, "tweet"), query, 5)
        ids = {other["id"] for tweet in page.get("data", []) for other in tweet.get("referenced_tweets", [])}
        if ids and "referenced_tweets.id" in query.get("expansions", "").split(","):
            page["includes"] = {"tweets": _select([self.tweets[i] for i in sorted(ids)], query, "tweet")}
        return page

    def _paginate(self, items, query, smallest):
        size, start = int(query["max_results"]), int(query.get("pagination_token", "0").removeprefix("again"))
        if not smallest <= size <= 100:
            raise ValueError(f"max_results is not between {smallest} and 100")
        data = items[start : start + min(size, self.page_limit)]
        meta = {"result_count": len(data)}
        if start + len(data) < len(items):
            meta["next_token"] = str(start + len(data))
        return {"data": data, "meta": meta} if data else {"meta": meta}


def _select(items, query, kind):
    """Only the default fields come unasked."""
    fields = {"id", "text", "username", *query.get(f"{kind}.fields", "").split(",")}
    return [{name: value for name, value in item.items() if name in fields} for item in items]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, headers = self.server.interfere() or self._respond()
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:
            pass  # the client timed out or was killed

    def _respond(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"title": "Unauthorized", "detail": f"Bad {self.headers['Authorization']}"}, {}
        address = urlsplit(self.path)
        if refusal := self.server.refuse(address.path):
            return *refusal, {}
        query = dict(parse_qsl(address.query))
        try:
            page = self.server.answer(address.path, query)
        except ValueError as error:
            return 400, {"errors": [{"message": str(error)}]}, {}
        self.server.served.append((address.path, query, page))
        return 200, page, {}

    def log_message(self, *arguments):
        pass
