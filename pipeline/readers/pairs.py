"""A user's table of pairs to score."""

from pathlib import Path

import pyarrow as pa

from pipeline.readers.headers import usual_columns
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import open_table
from pipeline.readers.times import TimeFormat
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_keys


def read_pairs(path: Path, manifest: Manifest) -> pa.Table:
    """`src`, `dst` and, if the file has times, `t`. Each row wants a score, so none is skipped."""
    file = open_table(path, min_columns=2)
    found = (
        usual_columns(file, {}) if file.has_header else {"src": 0, "dst": 1} if len(file.names) == 2 else {}
    )
    if not found.keys() >= {"src", "dst"}:
        raise TgnError(f"Cannot tell which columns of {path} hold the pairs. Add a header with src and dst.")
    wanted = {part: found[part] for part in ("src", "dst", "time") if part in found}
    reading = Reading(file=str(path))
    blocks = list(file.read(list(wanted.values()), reading))
    rows = pa.concat_tables(blocks or [file.sample])  # the sample of a file without rows says what is wrong
    pairs = pa.table({end: to_keys(rows[str(wanted[end])]) for end in ("src", "dst")})
    if "time" in wanted:
        file.settle_decimal_mark([wanted["time"]])
        file.check_numbers(rows, [wanted["time"]])
        times = rows[str(wanted["time"])].combine_chunks()
        ingest = manifest.stages["ingest"].settings  # times are read as the dataset's input was
        unit, order = ingest.get("time_unit"), ingest.get("date_order")
        time_format = TimeFormat(unit=unit, date_order=order, decimal_comma=file.decimal_comma).fitted(times)
        if time_format.clock != manifest.clock:
            raise TgnError(
                f"The times in {path} are not on the dataset's clock. Write them as its input did."
            )
        pairs = pairs.append_column("t", time_format.seconds(times))
    for name in pairs.column_names:
        reading.keep_readable(rows, pairs[name].is_valid(), f"no readable {name}")
    if reading.faults:
        raise TgnError(f"{reading.faults[0]}. Mend or remove that row.")
    return pairs
