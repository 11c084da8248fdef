"""Reading a user's table with a row for each node."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.files import open_input
from pipeline.readers.headers import data_columns, find_columns
from pipeline.readers.ids import PLACEHOLDERS, SPREADSHEET_ERRORS, IdColumn
from pipeline.readers.names import PEOPLE, THINGS, simple
from pipeline.readers.node_roles import (
    DATE,
    ID,
    NAME,
    NO_NUMBER,
    NUMBER,
    ROLES,
    SKIP,
    find_name,
    guess_role,
    is_snapshot,
)
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import JsonFile, TableFile, open_table
from pipeline.readers.times import TimeFormat
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_text
from tgn_core.support.progress import log

IDS = rf"(node|account)?(id|key)|node|account|screenname|handle|{PEOPLE}|{THINGS}"  # as `simple` names
SECONDS_PER_YEAR = 365.2425 * 86_400

# MovieLens names its columns in a README, and saves its files as Latin-1.
GENRES = (
    "unknown,Action,Adventure,Animation,Children's,Comedy,Crime,Documentary,Drama,Fantasy,Film-Noir,Horror,"
    "Musical,Mystery,Romance,Sci-Fi,Thriller,War,Western"
)
MOVIELENS = {
    "u.item": f"id,title,released:date,,,{GENRES}",
    "u.user": "id,age,gender,occupation,",
    "movies.dat": "id,title,genres:categories",
    "users.dat": "id,gender,age,occupation:category,",
}

type Columns = str | Sequence[str] | Mapping[str, str]  # "id,age,zip:skip", a list of those, or roles by name


@dataclass(frozen=True)
class NodeTable:
    rows: pa.Table  # `key`, each once, then a column for each role: float64 for numbers and dates, else text
    roles: dict[str, str]  # by the column's name
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows by reason

    def columns(self) -> Iterator[tuple[str, str, pa.Array]]:
        """The name, the role and the values of each."""
        for (name, role), values in zip(self.roles.items(), self.rows.columns[1:], strict=True):
            yield name, role, values.combine_chunks()


def column_list(columns: Columns) -> str:
    if isinstance(columns, Mapping):
        return ",".join(f"{name}:{role}" for name, role in columns.items())
    return columns if isinstance(columns, str) else ",".join(map(str, columns))


@dataclass(frozen=True)
class NodeFile:
    path: Path
    columns: str | None
    encoding: str | None
    option: str  # the one that gives `columns`, for messages

    def check(self) -> None:
        """Refuse what can be refused before the events are read."""
        with self._opened() as file:
            if file.has_header and not file.separator:
                self._given(file)

    def read(self, keys: pa.Array) -> NodeTable:
        """`keys` are those of the nodes with events."""
        with self._opened() as file:
            rows = _all_rows(file, keys, reading := Reading(file=str(self.path)))
            names, roles = self._given(file)
            id_column, ids = self._find_ids(file, rows, names, roles, keys)
            is_id = pc.invert(pc.is_in(ids, pa.array([*PLACEHOLDERS, *SPREADSHEET_ERRORS, None])))
            rows = reading.keep(rows.append_column("key", ids), is_id, "no id")
            others = [
                i for i in sorted({*_own_columns(file), *roles}) if i != id_column and roles.get(i) != SKIP
            ]
            positions = {names[i]: i for i in others}
            if len(positions) < len(others):
                raise TgnError(f"{self.path} has several columns of one name. Rename or remove all but one.")
            cells = {name: _as_text(rows[str(i)]) for name, i in positions.items()}
            given = {name: roles[i] for name, i in positions.items() if i in roles}
            for name, i in list(positions.items()):
                if given.get(name, "") in ("", NUMBER) and (items := _vector(name, rows[str(i)])):
                    del cells[name]
                    cells |= items
                    positions |= dict.fromkeys(items, i)
                    given |= dict.fromkeys(items if name in given else (), NUMBER)
            used = self._roles(cells, given, file.has_header)
            _tell_roles(self.path, {names[id_column]: ID} | used)
            used = {name: role for name, role in used.items() if role != SKIP}
            values = [
                _numbers(file, positions[name], name, role, cells[name], rows)
                if role in (NUMBER, DATE)
                else cells[name]
                for name, role in used.items()
            ]
        table = pa.table([rows["key"], *values], ["key", *map(str, range(len(values)))])
        return NodeTable(self._once_each(table, reading), used, reading.dropped)

    @contextmanager
    def _opened(self) -> Iterator[TableFile]:
        path, encoding = self.path, self.encoding or ("latin-1" if self.path.name in MOVIELENS else None)
        is_dat = path.name in MOVIELENS and path.suffix == ".dat"
        with tempfile.TemporaryDirectory() as folder:
            if encoding and path.suffix != ".parquet":
                with open_input(self.path) as stream:
                    try:
                        (path := Path(folder, path.name)).write_bytes(stream.read().decode(encoding).encode())
                    except (UnicodeError, LookupError) as error:
                        raise TgnError(
                            f"--node-encoding {encoding} cannot read {self.path}: {error}."
                        ) from error
            try:
                file = open_table(path, min_columns=2, separator="::" if is_dat else None)
                yield JsonFile(path, with_word_lists=True) if isinstance(file, JsonFile) else file
            except TgnError as error:
                message = str(error).replace(str(path), str(self.path))
                message = re.sub(
                    r"Each row needs a source.*", "Each row needs an id and an attribute.", message
                )
                fix = " Or name its encoding, as in --node-encoding latin-1." * ("not UTF-8" in message)
                raise TgnError(message.replace("with events", "with nodes") + fix) from error

    def _given(self, file: TableFile) -> tuple[list[str], dict[int, str]]:
        """Each column's name, and the roles of those that the user listed; "" where it is to be guessed."""
        names = [name if file.has_header else f"column_{name}" for name in file.names]
        listed, usual = self.columns, MOVIELENS.get(self.path.name, "")
        if listed is None and not file.has_header and usual.count(",") + 1 == len(names):
            listed = usual
        items = [item.strip() for item in listed.split(",")] if listed else []
        if not file.has_header and len(items) > len(names):
            raise TgnError(f"{self.option} names {len(items)} columns, but {self.path} has {len(names)}.")
        roles: dict[int, str] = {}
        for place, item in enumerate(items):
            name, colon, role = item.rpartition(":") if ":" in item and item not in names else (item, "", "")
            if colon and role not in ROLES:
                raise TgnError(f"{self.option} has the role {role!r}; choose from {', '.join(ROLES)}.")
            if not file.has_header:
                names[place] = name or names[place]
                roles |= {place: role or SKIP} if role or not name else {}
            elif found := find_columns(file, name):
                roles |= dict.fromkeys(found, role)
            else:
                raise TgnError(f"{self.path} has no column {name!r} for {self.option}; {file.listing()}.")
        for role in (ID, NAME):
            if list(roles.values()).count(role) > 1:
                raise TgnError(f"{self.option} may give the role {role!r} to only one column.")
        return names, roles

    def _find_ids(
        self, file: TableFile, rows: pa.Table, names: list[str], roles: dict[int, str], keys: pa.Array
    ) -> tuple[int, pa.Array]:
        """Of the columns named like ids, the one with the most nodes; or else the first with any."""
        own = [i for i in _own_columns(file) if not pa.types.is_nested(rows[str(i)].type)]
        given = [i for i, role in roles.items() if role == ID]
        usual = [i for i in own if re.fullmatch(IDS, simple(names[i]))]
        words = [[i] for i in own[1:] if guess_role("", _as_text(rows[str(i)])) != NUMBER]
        for candidates in [given] if given else [usual, own[:1], *words]:
            ids = {i: IdColumn(file, i, i).keys(rows) for i in candidates}
            shared = {i: pc.sum(pc.is_in(keys, ids[i].combine_chunks())).as_py() for i in ids}
            if any(shared.values()):
                return (best := max(shared, key=shared.__getitem__)), ids[best]
        raise TgnError(
            f"{self.path} has none of the ids of these nodes, such as {keys[0].as_py()!r}; {file.listing()}. "
            f"Check that it is the table for this side, and mark its ids as in {self.option} NAME:id."
        )

    def _roles(self, cells: dict[str, pa.Array], given: dict[str, str], has_header: bool) -> dict[str, str]:
        """Listing any column for features, under a header, leaves out the others."""
        is_selection = has_header and bool(set(given.values()) - {NAME})
        if NAME not in given.values() and (
            name := find_name({n: cells[n] for n in cells if not given.get(n)})
        ):
            given = given | {name: NAME}
        free = [] if is_selection else [name for name in cells if name not in given]
        later = list(filter(is_snapshot, free))
        roles = {
            name: given.get(name) or guess_role(name, cells[name])
            for name in cells
            if name in given or (name in free and name not in later)
        }
        if later:
            log.warning(
                f"Left out {_some(later)}, which may date from after the events. If they do not, give them "
                f"a role, as in {self.option} {later[0]}:number."
            )
        return roles

    def _once_each(self, table: pa.Table, reading: Reading) -> pa.Table:
        distinct = table.group_by(table.column_names, use_threads=False).aggregate([]).sort_by("key")
        reading.drop("duplicate", len(table) - len(distinct))
        keys = distinct["key"]
        if (row := pc.index(pc.equal(keys[1:], keys[:-1]), True).as_py()) >= 0:
            raise TgnError(f"{self.path} has different rows for the node {keys[row].as_py()!r}. Keep one.")
        return distinct


def _all_rows(file: TableFile, keys: pa.Array, reading: Reading) -> pa.Table:
    rows = pa.concat_tables([file.sample[:0], *file.read(range(len(file.names)), reading)])
    if reading.faults:
        raise TgnError(f"{reading.faults[0]}. Mend or remove that row.")
    if file.has_header and file.separator and pc.index(keys, file.names[0]).as_py() >= 0:
        # Only its id tells a first row of words from a header.
        first = pa.table([[name] for name in file.names] + [[1]], rows.column_names)
        rows = pa.concat_tables([first.cast(rows.schema), rows])
        file.names, file.has_header = list(map(str, range(len(file.names)))), False
    elif not file.has_header and file.separator and len(rows) > 1:
        # And a header such as `id,2019,2020` from a first row of numbers.
        names = [str(column[0].as_py() or "").strip() for column in rows.columns[:-1]]
        if re.fullmatch(IDS, simple(names[0])) and pc.index(keys, names[0]).as_py() < 0:
            file.names, file.has_header, rows = names, True, rows[1:]
    return rows


def _own_columns(file: TableFile) -> list[int]:
    """With the fields of nested records in place of the records."""
    columns = sorted({*data_columns(file), *file.derived})
    return [i for i in columns if not pa.types.is_struct(file.sample.column(i).type)]


def _as_text(cells: pa.ChunkedArray) -> pa.Array:
    """Null where a cell is empty. A list becomes its items between bars."""
    values = cells.combine_chunks()
    if pa.types.is_nested(values.type):
        lists = (isinstance(items, list) and "|".join(map(str, items)) for items in values.to_pylist())
        values = pa.array([text or None for text in lists], pa.string())
    text = pc.utf8_trim_whitespace(to_text(values))
    return pc.if_else(pc.is_in(text, pa.array([*PLACEHOLDERS, *SPREADSHEET_ERRORS])), None, text)


def _vector(name: str, cells: pa.ChunkedArray) -> dict[str, pa.Array]:
    """A column for each item of lists of floats that are all as long, such as embeddings; else none."""
    if not (hasattr(cells.type, "value_field") and pa.types.is_floating(cells.type.value_type)):
        return {}
    widths = pc.unique(pc.list_value_length(cells)).drop_null().to_pylist()
    return {
        f"{name}_{i}": _as_text(pc.list_element(cells, i))
        for i in range(widths[0] if len(widths) == 1 else 0)
    }


def _numbers(
    file: TableFile, position: int, name: str, role: str, cells: pa.Array, rows: pa.Table
) -> pa.Array:
    """A date becomes its year, with a fraction."""
    cells = pc.if_else(pc.match_substring_regex(cells, NO_NUMBER), None, cells)
    if role == DATE:
        try:
            seconds = TimeFormat(has_options=False).fitted(cells).seconds(cells)
        except TgnError as error:  # its advice is for the events' times
            cause = str(error).partition(". ")[0]
            raise TgnError(f"{cause}. Write {name!r} of {file.path} as in 2024-01-31, or skip it.") from error
        numbers = pc.add(pc.divide(seconds, SECONDS_PER_YEAR), 1970)
    else:
        numbers = file.number_format([position]).numbers(cells, rows["line"])
    fits = pc.less(pc.abs(numbers), float(np.finfo(np.float32).max)).fill_null(False)
    if (row := pc.index(pc.and_not(cells.is_valid(), fits), True).as_py()) >= 0:
        raise TgnError(
            f"{file.path} line {rows['line'][row]}: {cells[row].as_py()[:40]!r} is not a {role}, as {name!r} "
            "should be. Mend it, or leave it empty."
        )
    return numbers


def _tell_roles(path: Path, roles: Mapping[str, str]) -> None:
    by_role = {role: [name for name in roles if roles[name] == role] for role in ROLES}
    found = "; ".join(f"{role}: {_some(names)}" for role, names in by_role.items() if names)
    log.info(f"Node columns of {path.name}: {found}")


def _some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
