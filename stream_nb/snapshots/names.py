"""A snapshot's file name, which says where it ranks without the file being opened."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from stream_nb.state import Progress

LOCK = ".stream-nb-lock"
# Each claim's name starts with this.
CLAIM = ".stream-nb-claim-"

_TIME = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"snapshot-g(\d+)-p(\d+)-(\d{8}T\d{6}\.\d{6}Z)\.safetensors")


class Entry(NamedTuple):
    """A snapshot in a folder. The greater is the newer; the clock only breaks ties."""

    generation: int
    consumed: int
    written: datetime
    name: str


def name_for(progress: Progress, now: float) -> str:
    written = datetime.fromtimestamp(now, UTC).strftime(_TIME)
    return f"snapshot-g{progress.generation:06d}-p{progress.consumed:015d}-{written}.safetensors"


def parse_name(name: str) -> Entry | None:
    """Return None for a file that is not ours."""
    match = _NAME.fullmatch(name)
    if match is None:
        return None
    try:
        return Entry(int(match[1]), int(match[2]), datetime.fromisoformat(match[3]), name)
    except ValueError:
        return None
