"""Append submitted labels to the label file."""

from collections.abc import Sequence

from consumers.transports.files.appending import OWNER_ONLY, append, join_lines
from consumers.transports.interface import Outgoing, SizeLimit


class FileLabelWriter:
    """A `LabelWriter`."""

    def __init__(self, name: str, max_line_bytes: int) -> None:
        self._name, self._max_line_bytes = name, max_line_bytes

    def size_limit(self) -> SizeLimit:
        return SizeLimit(self._max_line_bytes, "max_line_bytes")

    def write(self, events: Sequence[Outgoing]) -> None:
        append(self._name, join_lines(events), OWNER_ONLY)

    def close(self) -> None:
        """Nothing stays open: each write opens the file again, so that it can be rotated."""
