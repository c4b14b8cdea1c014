"""Choose the transport: Kafka when there is a `bootstrap` address, files otherwise."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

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
    Transport,
    TransportError,
)


def _transport(settings: WorkerSettings) -> Transport:
    # Imported late, so that a command loads only the transport that it uses.
    if settings.bootstrap:
        from consumers.transports import kafka

        return kafka
    from consumers.transports import files

    return files


def open_transport(settings: WorkerSettings) -> AbstractContextManager[Streams]:
    """Open the labels, input and outputs that `settings` name. Raises `TransportError`."""
    return _transport(settings).open_transport(settings)


def publish(settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int:
    """Append `events` to the topic or file `name`, and return their number once all are durable."""
    return _transport(settings).publish(settings, name, events)


def fetch(settings: WorkerSettings, source: Source) -> Record:
    """Read back the record at `source`. Raises `TransportError` if it is gone or not from an input."""
    on_kafka = isinstance(source, TopicSource)
    name = source.topic if isinstance(source, TopicSource) else source.file
    if name not in settings.inputs or on_kafka != bool(settings.bootstrap):
        raise TransportError(f"{name!r} is not one of this service's inputs")
    return _transport(settings).fetch(settings, source)


def label_writer(settings: WorkerSettings) -> LabelWriter | None:
    """None if there is no label topic or file to append to."""
    return _transport(settings).label_writer(settings)


def input_sampler(settings: WorkerSettings) -> InputSampler | None:
    """None if no input ever waits for a model."""
    return _transport(settings).input_sampler(settings)


def lag_unit(settings: WorkerSettings) -> LagUnit:
    return _transport(settings).lag_unit
