"""Choose the transport: Kafka when there is a `bootstrap` address, files otherwise."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Protocol, cast

from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing, Record, Source, TopicSource, Transport, TransportError


class _Package(Protocol):
    def open_transport(self, settings: WorkerSettings) -> AbstractContextManager[Transport]: ...

    def publish(self, settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int: ...

    def fetch(self, settings: WorkerSettings, source: Source) -> Record: ...


def _package(settings: WorkerSettings) -> _Package:
    # Imported late, so that a run on files does not pay for loading the Kafka client.
    return cast(
        _Package,
        import_module("consumers.transports.kafka" if settings.bootstrap else "consumers.transports.files"),
    )


def open_transport(settings: WorkerSettings) -> AbstractContextManager[Transport]:
    """Open the labels, input and outputs that `settings` name. Raises `TransportError`."""
    return _package(settings).open_transport(settings)


def publish(settings: WorkerSettings, name: str, events: Iterable[Outgoing]) -> int:
    """Append `events` to the topic or file `name`, and return their number once all are durable."""
    return _package(settings).publish(settings, name, events)


def fetch(settings: WorkerSettings, source: Source) -> Record:
    """Read back the record at `source`. Raises `TransportError` if it is gone or not from an input."""
    on_kafka = isinstance(source, TopicSource)
    name = source.topic if isinstance(source, TopicSource) else source.file
    if name not in settings.inputs or on_kafka != bool(settings.bootstrap):
        raise TransportError(f"{name!r} is not one of this service's inputs")
    return _package(settings).fetch(settings, source)
