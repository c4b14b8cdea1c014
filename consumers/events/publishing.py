"""Write messages from files as the records that a worker with the same settings reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from consumers.events.dead_letters import text_or_base64
from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing
from stream_nb.errors import InputError, SettingsError
from stream_nb.inputs.messages import descend, text_of
from stream_nb.readers.event_fields import DEFAULT_FIELDS, HEADER, KEY, WHOLE_VALUE, is_key_or_header
from stream_nb.readers.file_batch import FileBatch


class EventWriter:
    """`name` is the topic or file. If it is not one of the settings' streams, a label makes it the labels."""

    def __init__(self, settings: WorkerSettings, name: str) -> None:
        self._settings, self._name = settings, name
        self._fields = settings.event_fields if settings.bootstrap else settings.event_fields.outside_kafka()
        paths = (*self._fields.text, self._fields.id, self._fields.label, self._fields.timestamp)
        self._kafka_parts = [path for path in (*paths, *settings.attributes.all) if is_key_or_header(path)]
        self._details = (self._fields.timestamp, "automatic", "retract", *settings.attributes.all)

    def events(self, batch: FileBatch) -> Iterator[Outgoing]:
        """Every message of `batch` needs an id."""
        settings, fields = self._settings, self._fields
        rows = zip(batch.texts, batch.ids, batch.labels, batch.extras, strict=True)
        for index, (message, id, label, extras) in enumerate(rows):
            values: dict[str, Any] = (
                {fields.id: id} if label is None else {fields.id: id, fields.label: label}
            )
            if extras and "timestamp" in extras and is_key_or_header(fields.timestamp):
                values[fields.timestamp] = extras["timestamp"]
            is_label = self._name == settings.labels or (
                self._name not in settings.inputs and (label is not None or "retract" in (extras or ()))
            )
            form = settings.label_format if is_label else settings.input_format
            if form == "registry":
                raise SettingsError(
                    f'cannot publish to {self._name} in the format "registry": use json or raw'
                )
            if form == "json" and fields.text != (WHOLE_VALUE,):
                yield self._as_json(text_of(message), values, extras or {}, fields.text)
                continue
            text = text_of(message)
            value = text.encode() if isinstance(text, str) else text
            if form == "json" and not value.lstrip().startswith((b"{", b"[")):
                # The whole record is the message, but a worker reads only JSON, and finds the label in it.
                yield self._as_json(text, values, extras or {}, DEFAULT_FIELDS.text)
                continue
            if not settings.bootstrap and b"\n" in value and batch.kind != "log":
                raise InputError(
                    f"{batch.place(index)}: the message has several lines, and a raw file holds "
                    'one message to a line. Set input_format = "json"'
                )
            details = {path: descend(extras, path) for path in self._details}
            yield _with_kafka_parts(value, details | values, id)

    def _as_json(
        self, text: str | bytes, values: dict[str, Any], extras: dict[str, Any], paths: Sequence[str]
    ) -> Outgoing:
        id = values[self._fields.id]
        first, *others = paths
        event = extras | values if extras else values
        if not (extras and not others and descend(extras, first) == text):
            event |= {first: text} if isinstance(text, str) else text_or_base64(first, text)
        # The text is joined already. A flat key hides the nested field of its name.
        event |= {path: None for path in others if descend(extras, path) is not None}
        if not self._kafka_parts:
            return Outgoing(msgspec.json.encode(event), id.encode())
        parts = {path: event.pop(path, None) for path in self._kafka_parts}
        return _with_kafka_parts(msgspec.json.encode(event), parts, id)


def _with_kafka_parts(value: bytes, parts: dict[str, Any], id: str) -> Outgoing:
    """Put each part in the key or a header, as its path says. The key is otherwise the id."""
    encoded = {
        path: part.encode() if isinstance(part, str) else msgspec.json.encode(part)
        for path, part in parts.items()
        if part is not None and path != WHOLE_VALUE
    }
    key = encoded.pop(KEY, id.encode())
    return Outgoing(value, key, headers=[(path.removeprefix(HEADER), part) for path, part in encoded.items()])
