"""Which of a table's columns are the parts of an event. They are guessed only where there is no doubt."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from pipeline.readers.columns import to_numbers
from pipeline.readers.names import PEOPLE, REQUIRED, ROW_NUMBERS, THINGS, USUAL_NAMES, USUAL_PAIRS, simple
from pipeline.readers.tabular import TableFile
from pipeline.readers.times import holds_dates, holds_times_of_day
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import flag

type Parts = dict[str, Any]  # the position of src, dst, time, and of any time_of_day, label and text


def matching(file: TableFile, pattern: str) -> list[int]:
    """Nested fields and the columns in folder names count only where no other matches."""
    found = [i for i, name in enumerate(file.names) if re.fullmatch(pattern, simple(name))]
    return [i for i in found if i not in file.derived] or found


def find_column(file: TableFile, given: str) -> int | None:
    """By its name, in any spelling, or by its position."""
    for spelling in (str, simple):
        found = [i for i, name in enumerate(file.names) if spelling(name) == spelling(given) != ""]
        if len(found) > 1:
            raise TgnError(f"{file.path} has several columns named {given!r}. Give the position of yours.")
        if found and not (given.startswith("-") and spelling is simple):
            return found[0]
    return int(given) if given.isdecimal() and int(given) < len(file.names) else None


def find_columns(file: TableFile, given: str) -> list[int] | None:
    """By a list with commas, a range or a pattern."""
    if given not in file.names:
        if "," in given:
            each = [find_columns(file, part.strip()) for part in given.split(",")]
            return [i for found in each for i in found or ()] if all(each) else None
        if span := re.fullmatch(r"(\d+)-(\d*)", given):
            first, last = int(span[1]), int(span[2] or len(file.names) - 1)
            if first <= last < len(file.names):
                return list(range(first, last + 1))
        elif found := [i for i, name in enumerate(file.names) if fnmatchcase(name.lower(), given.lower())]:
            return found
    return None if (position := find_column(file, given)) is None else [position]


def choose_columns(
    file: TableFile, given: Mapping[str, str], feature_specs: Sequence[str] = ()
) -> tuple[Parts, list[int]]:
    """The parts of an event and the features: as `given`, or else guessed. One message has all that lack."""
    parts, features, unknown = {}, [], []
    for part, name in given.items():
        position = find_column(file, name)
        if position is not None:
            parts[part] = position
        elif part == "time" and len(both := find_columns(file, name) or []) == 2:
            parts["time"], parts["time_of_day"] = both
        else:
            unknown.append(f"{name!r} for {flag(part)}")
    for spec in feature_specs:
        features += (found := find_columns(file, spec) or [])
        unknown += [] if found else [f"{spec!r} for --feature-columns"]
    parts = usual_columns(file, parts) if file.has_header else columns_by_content(file, parts, features)
    unsettled = [flag(part) for part in REQUIRED if part not in parts and part not in given]
    if unknown or unsettled:
        problems = [f"has no column {', '.join(unknown)}"] * bool(unknown)
        problems += [f"does not show which column is {' or '.join(unsettled)}"] * bool(unsettled)
        fix = f"Pass {' and '.join(unsettled)}" if unsettled else "Choose among those"
        raise TgnError(f"{file.path} {', and '.join(problems)}; {file.listing()}. {fix}.")
    if len({parts[part] for part in REQUIRED}) < len(REQUIRED):
        raise TgnError("--src, --dst and --time must be three different columns.")
    return parts, list(dict.fromkeys(features))


def usual_columns(file: TableFile, given: Parts) -> Parts:
    """The `given` parts, and those that the header leaves in no doubt."""
    parts = dict(given)

    def free(pattern: str) -> list[int]:
        return [i for i in matching(file, pattern) if i not in parts.values()]

    for pair in USUAL_PAIRS:
        ends = [matching(file, name) for name in pair]
        if not parts.keys() & {"src", "dst"} and list(map(len, ends)) == [1, 1]:
            parts.update(src=ends[0][0], dst=ends[1][0])
    if "time" not in parts:
        times = [i for i in free(r"time|hour|timeofday") if holds_times_of_day(file.sample.column(i))]
        dates = [i for i in free(r"date|day") if holds_dates(file.sample.column(i))] if times else []
        if len(dates) == len(times) == 1:
            parts.update(time=dates[0], time_of_day=times[0])
    for part in [part for part in USUAL_NAMES if part not in parts]:
        found = free(USUAL_NAMES[part]) or free({"src": PEOPLE, "dst": THINGS}.get(part, "$ "))
        if len(found) == 1:
            parts[part] = found[0]
    return parts


def columns_by_content(file: TableFile, given: Parts, features: Sequence[int] = ()) -> Parts:
    """Without a header, the time is the one column of dates, or the last of three. The ends come first."""
    parts = dict(given)
    free = [i for i in range(len(file.names)) if i not in [*parts.values(), *features]]
    ends = [end for end in ("src", "dst") if end not in parts]
    if "time" not in parts and free:
        dated = [i for i in free if holds_dates(file.sample.column(i))]
        if file.konect_shape and 3 in free:
            parts["time"] = 3
        elif len(dated) == 1 and dated != [1]:
            parts["time"] = dated[0]
            if dated[0] + 1 in free and holds_times_of_day(file.sample.column(dated[0] + 1)):
                parts["time_of_day"] = dated[0] + 1
        elif file.konect_shape:
            raise TgnError(
                f"{file.path} has no times: in KONECT's layout they come fourth, after the weights. "
                "Choose a network with timestamps."
            )
        elif len(free) == len(ends) + 1 and (free[-1] in dated or _ascends(file, free[-1])):
            parts["time"] = free[-1]
    return parts | dict(zip(ends, [i for i in free if i not in parts.values()], strict=False))


def _ascends(file: TableFile, position: int) -> bool:
    """Unlike a weight that is the same throughout."""
    steps = np.diff(numbers := to_numbers(file.sample.column(position)).drop_null().to_numpy())
    return len(numbers) == 1 or bool((steps >= 0).all() and steps.any())


def data_columns(file: TableFile) -> list[int]:
    """All but the row numbers that pandas adds, and the empty column after a trailing separator."""
    idle, last = [*matching(file, ROW_NUMBERS), *file.derived], len(file.names) - 1
    if not file.names[0]:
        idle.append(0)
    if file.names[last] in ("", str(last)) and file.sample.column(last).null_count == len(file.sample):
        idle.append(last)
    return [i for i in range(len(file.names)) if i not in idle]


def columns_in_order(file: TableFile, order: Sequence[str]) -> Parts:
    """The parts of an event in a format that gives them an `order`, unless the header says otherwise."""
    parts = dict(zip(order, data_columns(file), strict=False))
    named = {part: i for part, i in usual_columns(file, {}).items() if part in (*order, "time_of_day")}
    if not named.items() <= parts.items():
        parts = named
    if not parts.keys() >= set(REQUIRED):
        raise TgnError(
            f"{file.path} does not have the columns {', '.join(order)}; {file.listing()}. "
            "Read it with the `table` source, which takes --src, --dst and --time."
        )
    return parts
