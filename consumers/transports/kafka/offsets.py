"""Decide where the input is read from, given the group's committed offsets."""

from collections.abc import Mapping, Sequence

from consumers.transports.kafka.client import Partition, Topic
from consumers.transports.kafka.cluster import Cluster
from consumers.transports.kafka.gaps import resume_offset
from stream_nb.state import Position

_PREFIX = "stream-nb topic "


def input_offsets(
    cluster: Cluster,
    topics: Mapping[str, Topic],
    partitions: Sequence[Partition],
    committed: Mapping[Partition, Position],
    *,
    accepted: bool,
) -> dict[Partition, range]:
    """What is left to read of each partition after `committed`. Raises for a gap that is not `accepted`."""
    left = {}
    for partition, span in cluster.spans(partitions).items():
        saved, identity = committed.get(partition, Position(span.start)), topics[partition[0]].identity
        start = resume_offset(partition, saved, identity, span, flag="--accept-input-loss", accepted=accepted)
        left[partition] = range(start, span.stop)
    return left


def to_commit(offset: int, topic: Topic) -> Position:
    """Name the topic in the offset's metadata, so that a commit that outlived its topic is recognised."""
    return Position(offset, f"{_PREFIX}{topic.identity}")


def from_commit(stored: Position) -> Position:
    """An offset that another program committed names no topic."""
    return Position(stored.offset, stored.identity.partition(_PREFIX)[2])
