"""Event times, read alike from Python, files and topics."""

import math
from datetime import UTC, date, datetime
from typing import Any

# In seconds this is the year 5138, and in milliseconds 1973.
LATEST_SECONDS = 1e11


def seconds_of(timestamp: Any) -> float:
    """Return seconds since the epoch, taking UTC where no zone is given. Raises `ValueError` or `TypeError`.

    >>> seconds_of(1_600_000_000_500), seconds_of("1970-01-02T00:00"), seconds_of(date(1970, 1, 2))
    (1600000000.5, 86400.0, 86400.0)
    """
    try:
        seconds = float(str(timestamp) if isinstance(timestamp, date) else timestamp)
    except ValueError:
        moment = datetime.fromisoformat(str(timestamp))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not math.isfinite(seconds):
        raise ValueError(f"{seconds} is no time")
    while abs(seconds) > LATEST_SECONDS:
        seconds /= 1000
    return seconds
