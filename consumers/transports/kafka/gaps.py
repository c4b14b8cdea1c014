"""Decide where a partition is read from, and refuse to skip lost records unless the user accepts that."""

import logging

from consumers.transports.interface import TransportError
from consumers.transports.kafka.client import Partition
from stream_nb.state import Position

log = logging.getLogger(__name__)


def resume_offset(
    partition: Partition, saved: Position, identity: str, span: range, *, flag: str, accepted: bool
) -> int:
    """Return the offset of `saved` if it still means the same in the partition, which now holds `span`.

    Otherwise raise an error that names the gap and `flag` or, if that was `accepted`, say what was lost.
    """
    name = f"topic {partition[0]!r} partition {partition[1]}"
    if saved.identity not in ("", identity):
        gap = f"{name} was recreated, or is on another cluster, since offset {saved.offset} was reached in it"
        offset = span.start
    elif saved.offset < span.start:
        gap = (
            f"{name} starts at offset {span.start}: offsets {saved.offset} to {span.start - 1} expired unread"
        )
        offset = span.start
    elif saved.offset > span.stop:
        gap = f"{name} ends at offset {span.stop}, but was read up to {saved.offset}: it has lost records"
        offset = span.stop
    else:
        return saved.offset
    if not accepted:
        raise TransportError(f"{gap}. Pass {flag} to go on from offset {offset}")
    log.warning("%s. Going on from offset %d", gap, offset)
    return offset
