"""An invented dump in Yelp's format, for trying the pipeline without a download."""

import json
import string
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.acquire.synthetic_text import compose, invent_names, sentences
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress
from tgn_core.support.storage import StrPath, atomic_file, claim_folder

FIRST, RECENT, LAST = np.array(["2016", "2020", "2022"], "datetime64[s]").astype(int)
SEASONS = 36  # over which a business's fame rises and fades
CITY_STATES = ("PA", "FL", "AB", "PA", "AZ")  # the third city is in Canada
CITY_SHARES = (0.35, 0.25, 0.1, 0.15, 0.15)
CUISINES = ("Bakeries", "Diners", "Noodles", "Pizza", "Seafood", "Tacos")
NEIGHBOURHOOD_SIZE = 96  # businesses
REACH_SHARES = (0.55, 0.35, 0.1)  # of visits: own cuisine nearby, anything nearby, anything in the city
REPEAT_SHARE = 0.06
BATCH_REVIEWS = 2**15
ID_CHARACTERS = np.frombuffer(f"{string.ascii_letters}{string.digits}-_".encode(), np.uint8)
ID_LENGTH = 22


def write_yelp_dump(
    folder: StrPath,
    *,
    reviews: int = 30_000,
    users: int = 4_000,
    businesses: int = 1_440,
    recent_share: float = 0.77,
    seed: int = 0,
) -> list[Path]:
    """Write a review file and a business file as Yelp publishes them, and return their paths.

    Users keep to a neighbourhood and a cuisine, follow fashions and return to a favourite, so links can be
    predicted. The texts follow the stars. `recent_share` of the reviews date from 2020 on; in Yelp's
    own dump that is 0.15. The same arguments give the same bytes.
    """
    if min(reviews, users, businesses) < 1 or not 0 <= recent_share <= 1:
        raise TgnError("A dump needs a review, a user and a business, and a recent_share from 0 to 1.")
    world = _World(users, businesses, np.random.default_rng(seed))
    review_file, business_file = (
        Path(folder, f"yelp_academic_dataset_{name}.json") for name in ("review", "business")
    )
    with claim_folder(Path(folder), "synthetic dump"):
        with atomic_file(business_file) as partial, partial.open("wb") as file:
            file.writelines(world.business_lines())
        with atomic_file(review_file) as partial, partial.open("wb") as file:
            for done in progress("Writing reviews", range(0, reviews, BATCH_REVIEWS), unit="batch"):
                file.write(world.review_lines(min(BATCH_REVIEWS, reviews - done), recent_share))
    return [review_file, business_file]


class _World:
    """Businesses are numbered by city, neighbourhood and cuisine, so each of those is a range of numbers."""

    def __init__(self, users: int, businesses: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.sentences = pa.array(json.dumps(text, ensure_ascii=False)[1:-1] for text in sentences())
        self.user_ids, self.business_ids = random_ids(users, rng), random_ids(businesses, rng)

        number = np.arange(businesses)
        neighbourhood = number // NEIGHBOURHOOD_SIZE
        niche = number * len(CUISINES) // NEIGHBOURHOOD_SIZE
        self.cuisine = niche % len(CUISINES)
        self.city = np.searchsorted(np.cumsum(CITY_SHARES), (neighbourhood + 0.5) / (neighbourhood[-1] + 1))
        self.reach = np.array(  # [reach, start or end, business]
            [
                [np.searchsorted(group, group, "left"), np.searchsorted(group, group, "right")]
                for group in (niche, neighbourhood, self.city)
            ]
        )
        self.quality = rng.normal(3.8, 0.7, businesses)
        from_peak = np.arange(SEASONS)[:, None] - rng.uniform(0, SEASONS, businesses)
        fame = rng.lognormal(0, 1.1, businesses) * (0.1 + np.exp(-((from_peak / 3) ** 2)))
        self.fame_below = np.r_[0, fame.cumsum()]  # [season * businesses + business]

        self.favourite = rng.integers(businesses, size=users)
        self.activity_up_to = rng.lognormal(0, 1.1, users).cumsum()
        self.busiest_at = rng.random(users)

    def business_lines(self) -> Iterator[bytes]:
        cities = invent_names(len(CITY_STATES), self.rng)
        names = invent_names(len(self.city), self.rng)
        for i, (key, name, city) in enumerate(zip(self.business_ids, names, self.city, strict=True)):
            business = {
                "business_id": key.as_py(),
                "name": f"{name} {CUISINES[self.cuisine[i]]}",
                "address": f"{i % NEIGHBOURHOOD_SIZE + 1} {names[i // NEIGHBOURHOOD_SIZE]} St",
                "city": cities[city],
                "state": CITY_STATES[city],
                "postal_code": "00000",
                "latitude": 0.0,
                "longitude": 0.0,
                "stars": min(5.0, round(2 * self.quality[i]) / 2),
                "review_count": 0,
                "is_open": 1,
                "attributes": None,
                "categories": f"Restaurants, {CUISINES[self.cuisine[i]]}",
                "hours": None,
            }
            yield json.dumps(business, separators=(",", ":")).encode() + b"\n"

    def review_lines(self, count: int, recent_share: float) -> pa.Buffer:
        rng = self.rng
        user = np.searchsorted(self.activity_up_to, rng.uniform(0, self.activity_up_to[-1], count))
        moment = (self.busiest_at[user] + 0.03 * rng.standard_cauchy(count)) % 1
        seconds = np.interp(moment, [0, 1 - recent_share, 1], [FIRST, RECENT, LAST - 1]).astype(int)
        business = self._visit(user, season=(seconds - FIRST) * SEASONS // (LAST - FIRST))
        stars = rng.normal(self.quality[business], 1.3).round().clip(1, 5).astype(int)
        useful, funny, cool = (
            pa.array(votes).cast(pa.string()) for votes in rng.geometric(0.6, (3, count)) - 1
        )
        return joined_bytes(
            *('{"review_id":"', random_ids(count, rng)),
            *('","user_id":"', self.user_ids.take(user)),
            *('","business_id":"', self.business_ids.take(business)),
            *('","stars":', pa.array(stars).cast(pa.string())),
            *('.0,"useful":', useful, ',"funny":', funny, ',"cool":', cool),
            *(',"text":"', compose(stars, self.sentences, rng)),
            *('","date":"', pa.array(seconds, pa.timestamp("s")).cast(pa.string())),
            '"}\n',
        )

    def _visit(self, user: np.ndarray, season: np.ndarray) -> np.ndarray:
        """A business within each user's reach, drawn by its fame in that season."""
        favourite, offset = self.favourite[user], season * len(self.city)
        reach = self.rng.choice(len(REACH_SHARES), len(user), p=REACH_SHARES)
        low, high = self.fame_below[offset + self.reach[reach, :, favourite].T]
        drawn = np.searchsorted(self.fame_below, self.rng.uniform(low, high), "right") - 1 - offset
        return np.where(self.rng.random(len(user)) < REPEAT_SHARE, favourite, drawn)


def random_ids(count: int, rng: np.random.Generator) -> pa.Array:
    characters = rng.choice(ID_CHARACTERS, (count, ID_LENGTH))
    return pa.array(characters.view(f"S{ID_LENGTH}").ravel(), pa.binary(ID_LENGTH)).cast(pa.string())


def joined_bytes(*parts: pa.Array | str) -> pa.Buffer:
    """The parts of each row side by side, and the rows one after the other."""
    rows = pc.binary_join_element_wise(*parts, "")
    return rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()]
