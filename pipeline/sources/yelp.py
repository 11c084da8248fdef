"""The Yelp Open Dataset as a graph of users and businesses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import pyarrow as pa

from pipeline.readers.files import open_members
from pipeline.readers.node_roles import CATEGORIES, CATEGORY, NAME
from pipeline.readers.reading import Reading
from pipeline.readers.records import ITEMS, KEY, NUMBER, TEXT, TIME, Records, lacking
from pipeline.sources.base import Plan, Source
from pipeline.sources.yelp_areas import Place, choose_area
from pipeline.support.sql import Database
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import setting

REVIEW_NEEDS = ("user_id", "business_id", "date")
REVIEW = {"review_id": KEY, "user_id": KEY, "business_id": KEY, "date": TIME, "stars": NUMBER, "text": TEXT}
BUSINESS = {"business_id": KEY, "state": KEY, "city": KEY, "name": TEXT, "categories": ITEMS}
# Not its stars, review count or whether it is open, which tell of the reviews to come.
BUSINESS_ROLES = {"name": NAME, "categories": CATEGORIES, "city": CATEGORY}
EVENT_NAMES = {"user_id": "src", "business_id": "dst", "date": "t", "stars": "label"}

PLACES = """
CREATE TABLE places AS
SELECT key AS dst, min({'state': coalesce(state, ''), 'city': coalesce(city, '')}) AS place
FROM nodes GROUP BY dst
"""
ACTIVITY = """
SELECT place, count(DISTINCT review_id) + count(*) - count(review_id)
FROM events JOIN places USING (dst) GROUP BY place
"""
AREA = "CREATE TABLE area AS SELECT {'state': unnest(?), 'city': unnest(?)} AS place, true AS inside"
# Joined by position, so that the texts stream past and are never sorted.
IN_AREA = """
FROM events POSITIONAL JOIN (
    SELECT CASE
        WHEN dst IS NULL OR inside THEN NULL
        WHEN place IS NULL THEN 'unknown business'
        ELSE 'outside --area'
    END AS dropped
    FROM events LEFT JOIN (places LEFT JOIN area USING (place)) USING (dst) ORDER BY event
)
"""


@dataclass(frozen=True)
class Yelp(Source):
    """The Yelp Open Dataset: its zip, its tar, a folder, or the review and business files.

    Each review is an edge from a user to a business, labelled with its stars. By default these are the
    reviews from 2020 on, in the most active country, between nodes with at least two of them.
    """

    recipe = MappingProxyType({"since": "2020-01-01", "min_degree": 2, "features": "sentiment"})

    area: str = setting(
        "country",
        "The most active `country`, `state` or `city`, or one by name (Canada, AZ, 'CITY, STATE'), or `all`.",
    )

    @property
    def _everywhere(self) -> bool:
        return self.area.lower() == "all"

    def files_in(self, folder: Path) -> list[Path]:
        """The unpacked files if they are all there, else the archives too."""
        firsts = {path: _first(path) for path in super().files_in(folder)}
        loose = {path: role for path, first in firsts.items() if (role := _role(first))}
        if "review" in loose.values() and (self._everywhere or "business" in loose.values()):
            return list(loose)
        return [path for path, first in firsts.items() if path in loose or first is None] or list(firsts)

    def plan(self, files: Sequence[Path]) -> Plan:
        firsts = {path: first for path in files if (first := _first(path))}
        if len(firsts) == len(files):  # an archive's content shows only in the reading
            causes = (_cause(path, first) for path, first in firsts.items() if not _role(first))
            self._check(set(map(_role, firsts.values())), next(filter(None, causes), ""))
        return Plan(
            bipartite=True,
            kinds=("user", "business"),
            recipe=self.recipe,
            combine=not self._everywhere,
            unique="review_id",
            node_roles=BUSINESS_ROLES,
        )

    def _check(self, roles: set[str | None], cause: str = "") -> None:
        if "review" not in roles:
            raise TgnError(
                "None of the files has reviews, with a user_id, a business_id and a date. "
                f"Give Yelp's zip or tar, or yelp_academic_dataset_review.json.{cause}"
            )
        if "business" not in roles and not self._everywhere:
            raise TgnError(
                f"--area {self.area} needs the businesses' addresses. "
                f"Add yelp_academic_dataset_business.json to the inputs, or pass --area all.{cause}"
            )

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        with reading.open_members(path) as members:
            for name, stream in members:
                reading.file = f"{path}:{name}" if name != path.name else str(path)
                records = Records(path, stream)
                if _role(records) == "review":
                    for rows in records.read(reading, **REVIEW):
                        yield rows.rename_columns(EVENT_NAMES)
                elif _role(records) == "business":
                    for rows in records.read(reading, **BUSINESS):
                        reading.set_aside("nodes", rows.rename_columns({"business_id": "key"}))
                        reading.count(-len(rows))  # they are no events
                else:
                    reading.leave_out(path, name)

    def combine(self, db: Database) -> str:
        self._check({"review", "business" if ("nodes",) in db.sql("SHOW TABLES").fetchall() else None})
        db.execute(PLACES)
        activity = Counter({Place(**place): count for place, count in db.sql(ACTIVITY).fetchall()})
        if not activity:
            raise TgnError(
                f"--area {self.area} leaves nothing: no review in the time window is of a business in the "
                "business file. Give both files from the same release, or pass --area all."
            )
        name, places = choose_area(self.area, activity)
        log.info(f"Area: {name}")
        db.execute(AREA, [[place.state for place in places], [place.city for place in places]])
        return IN_AREA


def _first(path: Path) -> Records | None:
    """None for an archive, whose members have names of their own."""
    with open_members(path) as members:
        name, stream = next(members, ("", None))
        return Records(path, stream) if stream and name == path.name else None


def _cause(path: Path, records: Records) -> str:
    """Why a file is of neither reviews nor businesses, as the end of a message."""
    if records.refusal:
        return f" {records.refusal}"
    fields = lacking(records.fields, ("business_id", "state") if "city" in records.fields else REVIEW_NEEDS)
    return fields and f" {path} lacks {fields}."


def _role(records: Records | None) -> str | None:
    """By content, since people rename files. Tips resemble reviews, but have likes or compliments."""
    fields = set(records.fields if records else ())
    if fields >= set(REVIEW_NEEDS):
        return "review" if "stars" in fields or fields.isdisjoint({"compliment_count", "likes"}) else None
    return "business" if fields >= {"business_id", "state"} else None
