"""Progress on standard error, so that standard output holds only results."""

import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger("tgn")

LOG_FILE_INTERVAL = 30  # seconds between updates where nobody watches a terminal


def progress(description: str, items: Iterable[Any] | None = None, **options: Any) -> "tqdm":
    """A tqdm bar with the time left. In a log file it shows only for long jobs, and updates rarely."""
    from tqdm import tqdm

    if not sys.stderr.isatty():
        options |= dict.fromkeys(("delay", "mininterval", "maxinterval"), LOG_FILE_INTERVAL)
    return tqdm(items, desc=description, leave=False, **options)
