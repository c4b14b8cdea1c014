"""Where a snapshot or a folder of them lies: on this machine, or behind an fsspec URL."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from stream_nb.errors import SnapshotError

# A scheme has two letters or more: `C://models` is a path on Windows.
_URL = re.compile(r"[A-Za-z][\w+.:-]+://")
# A password before the host, or a query, which is where signed URLs carry their token.
_SECRET = re.compile(r"://[^/]*:.*@|\?", re.DOTALL)


@dataclass(frozen=True)
class Url:
    """A URL that is safe to print, with the few operations of `Path` that snapshots need."""

    text: str

    def __post_init__(self) -> None:
        if _SECRET.search(self.text):
            scheme = self.text.partition(":")[0]
            raise SnapshotError(
                f"the model's {scheme}:// URL holds a password or a query, which would show in logs and "
                "process lists: give credentials in the environment or in fsspec's configuration files"
            )

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, name: str) -> Url:
        return Url(f"{self.text}/{name}")

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def parent(self) -> Url:
        return Url(self.text.rpartition("/")[0])


Location = Path | Url
Place = str | os.PathLike[str] | Url


def locate(place: Place) -> Location:
    """Raise `SnapshotError`, without repeating it, for a URL that holds credentials."""
    if isinstance(place, Url):
        return place
    if isinstance(place, str):
        place = place.removeprefix("file://")
        if _URL.match(place):
            return Url(place.removesuffix("/"))
    return Path(place).expanduser()
