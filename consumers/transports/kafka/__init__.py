"""The Kafka transport. `Transport`, in `consumers.transports.interface`, describes these functions."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from consumers.settings import WorkerSettings
from consumers.transports.interface import (
    InputSampler,
    LabelWriter,
    LagUnit,
    Outgoing,
    Record,
    Source,
    Streams,
    TopicSource,
    TransportError,
)
from consumers.transports.kafka.cluster import Cluster
from consumers.transports.kafka.inputs import KafkaInput
from consumers.transports.kafka.label_writer import KafkaLabelWriter
from consumers.transports.kafka.labels import KafkaLabels
from consumers.transports.kafka.options import FETCH_BYTES
from consumers.transports.kafka.outbox import Outbox
from consumers.transports.kafka.sampler import KafkaSampler

lag_unit: LagUnit = "records"

_PUBLISH_RECORDS = 20_000


@contextmanager
def open_transport(settings: WorkerSettings) -> Iterator[Streams]:
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(settings)))
        # Before anything is created, so that a mistyped name leaves no topic behind.
        read = [name for name in (settings.labels, *settings.inputs) if name]
        for name in read:
            cluster.require(name)
        written = [*settings.output_names, settings.dead_letter_name] if read else []
        outbox = stack.enter_context(closing(Outbox(cluster, settings, written)))
        labels = inputs = None
        if settings.labels:
            labels = stack.enter_context(closing(KafkaLabels(cluster, outbox, settings, settings.labels)))
        if settings.inputs:
            inputs = stack.enter_context(closing(KafkaInput(cluster, outbox, settings)))
            inputs.open()
        yield Streams(labels, inputs)


def publish(settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int:
    written = 0
    with closing(Cluster(settings)) as cluster, closing(Outbox(cluster, settings, [name])) as outbox:
        try:
            for batch in _batches(events, outbox.destinations[name].size):
                outbox.write({name: batch})
                written += len(batch)
        except TransportError as error:
            raise TransportError(f"publishing to {name!r} stopped after {written} events: {error}") from None
    return written


def _batches(events: Iterable[Outgoing], limit: int) -> Iterator[list[Outgoing]]:
    """Bound what is in flight: neither client holds a fast sender back."""
    batch: list[Outgoing] = []
    filled = 0
    for event in events:
        if (size := event.size) > limit:
            yield batch
            raise TransportError(
                f"the next has {size} bytes, and the topic's max.message.bytes allows {limit}"
            )
        batch.append(event)
        filled += size
        if filled > FETCH_BYTES or len(batch) == _PUBLISH_RECORDS:
            yield batch
            batch, filled = [], 0
    yield batch


def fetch(settings: WorkerSettings, source: Source) -> Record:
    with closing(Cluster(settings)) as cluster:
        if (
            isinstance(source, TopicSource)
            and 0 <= source.partition < cluster.require(source.topic).partitions
        ):
            partition = (source.topic, source.partition)
            if source.offset in cluster.spans([partition])[partition]:
                for record in cluster.sample(partition, range(source.offset, source.offset + 1)):
                    if record.source == source:
                        return record
    raise TransportError(f"there is no record at {source}: it has expired, or never was")


def label_writer(settings: WorkerSettings) -> LabelWriter | None:
    return KafkaLabelWriter(settings, settings.labels) if settings.labels else None


def input_sampler(settings: WorkerSettings) -> InputSampler | None:
    return KafkaSampler(settings) if settings.inputs else None
