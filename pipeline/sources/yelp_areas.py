"""Choosing the country, state or city whose businesses are kept."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from tgn_core.support.errors import TgnError

LEVELS = ("country", "state", "city")
COUNTRY_STATES = {  # the data has no country field; CA is California
    "United States": "AK AL AR AZ CA CO CT DC DE FL GA HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND "
    "NE NH NJ NM NV NY OH OK OR PA PR RI SC SD TN TX UT VA VI VT WA WI WV WY",
    "Canada": "AB BC MB NB NL NS NT NU ON PE QC SK YT",
}
COUNTRIES = {state: country for country, states in COUNTRY_STATES.items() for state in states.split()}
SAME_NAMES = {"us": "unitedstates", "usa": "unitedstates"}
SUGGESTIONS = 3


class Place(NamedTuple):
    """As a business gives it."""

    state: str
    city: str

    def name(self, level: str) -> str:
        state = self.state.upper()
        if level == "city":
            return f"{self.city}, {state}" if self.city else ""
        return state if level == "state" else COUNTRIES.get(state, "")


def choose_area(area: str, reviews: Counter[Place]) -> tuple[str, list[Place]]:
    """The name and the places of the busiest area at a level, or of the busiest area with a given name."""
    ranked = {level: _ranked_areas(level, reviews) for level in LEVELS}
    if (wanted := _plain(area)) in LEVELS:
        matches = ranked[wanted]
    else:
        matches = [
            (name, places)
            for level in LEVELS
            for name, places in ranked[level]
            if wanted in (_plain(name), _plain(name.rpartition(",")[0]))
        ]
    if wanted and matches:
        return matches[0]
    busiest = "; ".join(name for level in LEVELS for name, _ in ranked[level][:SUGGESTIONS])
    raise TgnError(
        f"--area {area} leaves no reviews. Pass --area all"
        + (f", or one that has some in this time window, such as: {busiest}." if busiest else ".")
    )


def _ranked_areas(level: str, reviews: Counter[Place]) -> list[tuple[str, list[Place]]]:
    """Busiest first, each under its commonest spelling."""
    areas: dict[str, list[Place]] = {}
    for place in sorted(reviews, key=lambda place: (-reviews[place], place)):
        if key := _plain(place.name(level)):
            areas.setdefault(key, []).append(place)
    order = sorted(areas, key=lambda key: (-sum(reviews[place] for place in areas[key]), key))
    return [(areas[key][0].name(level), areas[key]) for key in order]


def _plain(name: str) -> str:
    """Without what spellings differ in: case, accents, spaces, punctuation and abbreviations."""
    name = re.sub(r"\bsaint\b", "st", unicodedata.normalize("NFKD", name).casefold())
    name = re.sub(r"\W", "", name)
    return SAME_NAMES.get(name, name)
