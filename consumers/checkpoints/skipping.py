"""Pass over the ranges of bad labels that a restore has marked."""

import logging
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from consumers.transports.files.positions import file_positions
from consumers.transports.interface import Record, TopicSource
from consumers.transports.kafka.labels import partition_name
from stream_nb.state import Position, Skip

log = logging.getLogger(__name__)

FILE = "first line:"


def identity_of(position: Position) -> str:
    """What lasts of a position's identity: a topic's id, or a file's first line wherever it is moved."""
    mark = file_positions({"": position}).get("")
    return FILE + mark.first_line if mark else position.identity


def reached(skip: Skip, positions: Mapping[str, Position]) -> int | None:
    """The offset that `positions` have in the partition or file of `skip`. None if they are elsewhere."""
    offsets = [
        position.offset
        for stream, position in positions.items()
        if identity_of(position) == skip.identity
        and (stream == skip.stream or skip.identity.startswith(FILE))
    ]
    return max(offsets, default=None)


def pass_over(
    skipped: Sequence[Skip], records: list[Record], positions: Mapping[str, Position]
) -> tuple[list[Record], tuple[Skip, ...]]:
    """Return the records to learn, and `skipped` as it stands at `positions`, which lie just past them."""
    after = []
    for skip in skipped:
        if not skip.passed and (offset := reached(skip, positions)) is not None and offset > skip.first:
            records = [record for record in records if not _covers(skip, record)]
            if offset > skip.last:
                log.info("skipped the labels at offsets %d to %d of %s", skip.first, skip.last, skip.stream)
                skip = replace(skip, passed=True)
        after.append(skip)
    return records, tuple(after)


def _covers(skip: Skip, record: Record) -> bool:
    source = record.source
    if not skip.first <= source.offset <= skip.last:
        return False
    if isinstance(source, TopicSource):
        return partition_name((source.topic, source.partition)) == skip.stream
    return skip.identity.startswith(FILE)
