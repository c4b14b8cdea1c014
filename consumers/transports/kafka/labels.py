"""Read every partition of the label topic, from the offsets in the model's snapshot."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from msgspec.structs import replace

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, Record, TopicSource, TransportError, partition_name
from consumers.transports.kafka.client import Interrupted, Partition, Topic
from consumers.transports.kafka.cluster import REFRESH_SECONDS, Cluster, is_compacted, partitions_of
from consumers.transports.kafka.gaps import resume_offset
from consumers.transports.kafka.outbox import Outbox
from stream_nb.state import Position, Progress

log = logging.getLogger(__name__)

# Bad labels hold up the loop until their dead letters are written, so an outage is only waited out so long.
_OUTAGE_SECONDS = 300


def label_offsets(
    cluster: Cluster, name: str, topic: Topic, positions: Mapping[str, Position], *, accepted: bool
) -> dict[Partition, range]:
    """What is left to read of each partition after `positions`. Raises for a gap that is not `accepted`."""
    left = {}
    for partition, span in cluster.spans(partitions_of({name: topic})).items():
        saved = positions.get(partition_name(*partition), Position(0))
        start = resume_offset(
            partition, saved, topic.identity, span, flag="--accept-label-loss", accepted=accepted
        )
        left[partition] = range(start, span.stop)
    return left


def retention_warnings(cluster: Cluster, name: str) -> Iterator[str]:
    """Why the label topic `name` may not keep every label."""
    if not (configuration := cluster.configuration(name)):
        yield f"{name}: its retention is unknown, because this user lacks DESCRIBE_CONFIGS"
        return
    limits = [
        f"{key}={value}"
        for key in ("retention.ms", "retention.bytes")
        if (value := configuration.get(key, "-1")) != "-1"
    ]
    if is_compacted(configuration):
        yield f"{name}: it is compacted, so a worker that starts later may learn fewer labels"
    if "delete" in configuration.get("cleanup.policy", "delete") and limits:
        advice = "so the model cannot be rebuilt without a snapshot: set -1 with kafka-configs.sh --alter"
        yield f"{name}: labels expire ({', '.join(limits)}), {advice}"


class KafkaLabels:
    """A `LabelStream`. It joins no group and commits nothing."""

    def __init__(self, cluster: Cluster, outbox: Outbox, settings: WorkerSettings, name: str) -> None:
        self._cluster, self._outbox, self._settings, self._name = cluster, outbox, settings, name
        self._topic = cluster.require(name)
        for warning in retention_warnings(cluster, name):
            log.warning("%s", warning)
        self._reader = cluster.retry(lambda: cluster.client.Reader(cluster.options), "read labels")
        self._positions: dict[str, Position] = {}
        self._offsets: dict[Partition, int] = {}
        self._ends: dict[Partition, int] = {}
        self._goal: dict[Partition, int] | None = None
        self._placed = False
        self._refresh_due = 0.0

    @property
    def name(self) -> str:
        return f"the topic {self._name!r}"

    def identities(self) -> frozenset[str]:
        # One cluster has many addresses, but a topic has one id.
        return frozenset([f"topic:{self._name}:{self._topic.identity}"])

    def can_resume(self, positions: Mapping[str, Position]) -> bool:
        try:
            label_offsets(self._cluster, self._name, self._topic, positions, accepted=False)
        except Interrupted:
            # `seek` looks again, and raises for a gap.
            return True
        except TransportError:
            return False
        return True

    def seek(self, positions: Mapping[str, Position]) -> None:
        self._positions, self._goal, self._placed = dict(positions), None, False
        try:
            self._place()
        except Interrupted as error:
            self._cluster.back_off(error)

    def poll(self, timeout: float) -> list[Record]:
        try:
            if not self._placed:
                self._place()
            records = self._reader.poll(self._settings.batch_size, timeout)
            refreshing = time.monotonic() > self._refresh_due
            # A recreated topic reuses offsets, so check its identity before returning any record.
            if (records or refreshing) and self._cluster.current(self._name) != self._topic:
                self._place()
                return []
            if refreshing:
                self._ends = self._cluster.admin.offsets(list(self._offsets), end=True)
                self._refresh_due = time.monotonic() + REFRESH_SECONDS
        except Interrupted as error:
            self._placed = False
            self._cluster.back_off(error)
            return []
        self._store_offsets(self._reader.positions())
        return records

    def positions(self) -> dict[str, Position]:
        return dict(self._positions)

    def advance(self, progress: Progress, records: Sequence[Record]) -> Progress:
        # Transaction markers and accepted gaps move offsets too. Left unsaved, they would look like a loss.
        consumed = progress.consumed + _offsets_passed(progress.positions, self._positions)
        return replace(progress, consumed=consumed, positions=self.positions())

    def trained_until(self, progress: Progress) -> int:
        return 0

    def places(self, progress: Progress, records: Sequence[Record]) -> list[tuple[int, int]]:
        sources = cast(list[TopicSource], [record.source for record in records])
        return [(source.partition, source.offset) for source in sources]

    def ended(self) -> bool:
        return False

    def caught_up(self) -> bool:
        return self._goal is not None and all(
            self._offsets.get(p, end) >= end for p, end in self._goal.items()
        )

    def lag(self) -> int | None:
        if self._goal is None:
            return None
        return sum(max(0, end - self._offsets[partition]) for partition, end in self._ends.items())

    def reject(self, dead_letters: Sequence[Outgoing]) -> None:
        outgoing = self._outbox.by_topic([], dead_letters)
        self._cluster.retry(lambda: self._outbox.write(outgoing), "write dead letters", _OUTAGE_SECONDS)

    def close(self) -> None:
        self._reader.close()

    def _place(self) -> None:
        """Point the reader just past what `poll` has returned."""
        topic = self._cluster.current(self._name)
        accepted = self._settings.accept_label_loss
        left = label_offsets(self._cluster, self._name, topic, self._positions, accepted=accepted)
        starts = {partition: span.start for partition, span in left.items()}
        self._reader.place(starts)
        self._ends = {partition: span.stop for partition, span in left.items()}
        # A recreated topic may have fewer partitions, so drop the positions of the old one.
        self._positions = {
            name: position
            for name, position in self._positions.items()
            if name.rpartition("/")[0] != self._name or position.identity == topic.identity
        }
        if self._goal is None or topic.identity != self._topic.identity:
            self._goal = self._ends
        self._topic, self._offsets, self._placed = topic, {}, True
        self._store_offsets(starts)

    def _store_offsets(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items() - self._offsets.items():
            self._offsets[partition] = offset
            self._positions[partition_name(*partition)] = Position(offset, self._topic.identity)


def _offsets_passed(before: Mapping[str, Position], after: Mapping[str, Position]) -> int:
    """A partition that is new, or was recreated, counts from 0."""
    total = 0
    for name, position in after.items():
        old = before.get(name)
        continued = old is not None and old.identity == position.identity and old.offset <= position.offset
        total += position.offset - (old.offset if old and continued else 0)
    return total
