"""Match a `Skip`, a range of labels never to learn, with positions and records of either transport.

`snapshot restore` knows no broker, so the transport is told from the form of the stored position.
"""

from collections.abc import Mapping
from pathlib import Path

from consumers.transports.file_positions import FilePosition, file_positions
from consumers.transports.interface import Source, TopicSource, partition_name
from stream_nb.state import Position, Skip

_FILE_PREFIX = "first line:"


def identity_of(position: Position) -> str:
    """The part of a position's identity that never changes: a topic's id, or a file's first line."""
    in_file = file_positions({"": position}).get("")
    return _FILE_PREFIX + in_file.first_line if in_file else position.identity


def offset_reached(skip: Skip, positions: Mapping[str, Position]) -> int | None:
    """The offset that `positions` have in the partition or file of `skip`. None if they are elsewhere."""
    offsets = [
        position.offset
        for stream, position in positions.items()
        if identity_of(position) == skip.identity
        and (stream == skip.stream or skip.identity.startswith(_FILE_PREFIX))
    ]
    return max(offsets, default=None)


def covers(skip: Skip, source: Source) -> bool:
    if not skip.first <= source.offset <= skip.last:
        return False
    if isinstance(source, TopicSource):
        return partition_name(source.topic, source.partition) == skip.stream
    return skip.identity.startswith(_FILE_PREFIX)


def find_label_file(name: str, positions: Mapping[str, Position]) -> tuple[str, Position] | None:
    """If `name` is a label file of `positions`, or a rotated copy of one, return its key and its end."""
    path = Path(name)
    # A rotated file keeps the name's stem.
    if any(path.name.startswith(Path(key).stem) for key in file_positions(positions)) and path.is_file():
        return str(path.absolute()), FilePosition(path.stat().st_size, 0, "", "").seen_in(path).stored()
    return None
