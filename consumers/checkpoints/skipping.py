"""Leave out the ranges of bad labels that `snapshot restore --skip` named."""

import logging
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from consumers.transports.interface import Record
from consumers.transports.skips import covers, offset_reached
from stream_nb.state import Position, Skip

log = logging.getLogger(__name__)


def drop_skipped(
    skipped: Sequence[Skip], records: list[Record], positions: Mapping[str, Position]
) -> tuple[list[Record], tuple[Skip, ...]]:
    """Return the records to learn, and `skipped` brought up to date. `positions` are just past `records`."""
    after = []
    for skip in skipped:
        if (
            not skip.passed
            and (offset := offset_reached(skip, positions)) is not None
            and offset > skip.first
        ):
            records = [record for record in records if not covers(skip, record.source)]
            if offset > skip.last:
                log.info("skipped the labels at offsets %d to %d of %s", skip.first, skip.last, skip.stream)
                skip = replace(skip, passed=True)
        after.append(skip)
    return records, tuple(after)
