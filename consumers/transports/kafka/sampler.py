"""Read the newest records of the input topics, outside the consumer group."""

from collections.abc import Iterator
from contextlib import closing

from consumers.settings import WorkerSettings
from consumers.transports.interface import Record
from consumers.transports.kafka.client import Partition
from consumers.transports.kafka.cluster import Cluster, partitions_of

# Each partition costs a connection, so only the fullest few are read.
_MAX_PARTITIONS = 4


class KafkaSampler:
    """An `InputSampler`."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings
        self._sampled_to: dict[Partition, int] = {}

    def sample(self, count: int) -> Iterator[list[Record]]:
        with closing(Cluster(self._settings)) as cluster:
            topics = {name: cluster.require(name) for name in self._settings.inputs}
            unread = {
                partition: range(max(span.start, self._sampled_to.get(partition, 0)), span.stop)
                for partition, span in cluster.spans(partitions_of(topics)).items()
            }
            fullest = sorted(filter(unread.get, unread), key=lambda each: -len(unread[each]))[
                :_MAX_PARTITIONS
            ]
            for partition in fullest:
                span = unread[partition][-max(count // len(fullest), 1) :]
                yield cluster.sample(partition, span)
                self._sampled_to[partition] = span.stop
