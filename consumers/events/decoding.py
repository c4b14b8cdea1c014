"""From records to events. A bad record becomes a rejection, and the rest of its batch is still used."""

from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from consumers.events.dead_letters import BadRecordError, Rejection, text_or_base64
from consumers.events.fields import (
    as_text,
    headers_of,
    is_top_level,
    missing,
    pick,
    pick_attributes,
    pick_text,
    plain,
)
from consumers.settings import Format, WorkerSettings
from consumers.transports.interface import REQUEST_SOURCE, OversizedRecord, Record
from stream_nb.errors import InputError
from stream_nb.inputs.labels import fold_label
from stream_nb.inputs.messages import MissingFieldCheck, text_of
from stream_nb.inputs.timestamps import seconds_of
from stream_nb.readers.event_fields import read_carried
from stream_nb.readers.json_text import JSON_ERRORS, MAX_OBJECTS, parse, split_objects
from stream_nb.settings import TEXT, Label, Message

EventId = str | int | float | None

INPUT_ADVICE = "for plain text or mail, pass --input-format raw"
_LABEL_ADVICE = "turn a table into events with `stream-nb publish`, or set label_format"


class InputEvent(msgspec.Struct, gc=False):
    # Any `Message`, which msgspec cannot declare: also bytes, or a mapping with attributes.
    text: str
    id: EventId = None
    fields: Any = None


class LabelEvent(msgspec.Struct, gc=False):
    """Once decoded, `label` is folded or None for a retraction, `id` a string and `timestamp` in seconds."""

    text: str
    id: EventId = None
    label: Label | None = None
    timestamp: float | str | None = None
    automatic: bool | None = None
    retract: bool | None = None


def encode_event(message: Message, id: object = None, label: Label | None = None) -> bytes:
    """Write a message's text as an event with the default field names. If not UTF-8, it is `text_base64`."""
    text = text_of(message)
    event = {"id": id, "label": label} | (
        {"text": text} if isinstance(text, str) else text_or_base64("text", text)
    )
    return msgspec.json.encode({name: value for name, value in event.items() if value is not None})


class _Decoder[Event: (InputEvent, LabelEvent)]:
    def __init__(
        self,
        kind: type[Event],
        paths: dict[str, str],
        form: Format,
        settings: WorkerSettings,
        attribute_prefix: str = "",
    ) -> None:
        self._kind: type[Event] = kind
        self._paths, self._form, self._settings = paths, form, settings
        self._attributes, self._attribute_prefix = settings.attributes, attribute_prefix
        self._missing_fields = MissingFieldCheck(
            self._attributes.all, "input" if kind is InputEvent else "labels"
        )
        if form == "registry":
            from consumers.events.registry import Registry

            self._registry = Registry(settings.schema_registry or "", settings.connect_seconds)
        # With plain top-level fields, msgspec goes from bytes to an event in one step.
        self._direct: Callable[[Any], Event] | None = None
        every = [*settings.text_field, *paths.values()]
        if (
            form == "json"
            and not self._attributes.all
            and len(set(every)) == len(every) == len(paths) + 1
            and all(map(is_top_level, every))
        ):
            names = paths | {"text": settings.text_field[0]}
            fields: list[Any] = [
                (field.name, field.type) if field.required else (field.name, field.type, None)
                for field in msgspec.structs.fields(kind)
                if field.name in names
            ]
            direct: Any = msgspec.defstruct("Event", fields, rename=names, gc=False)
            self._direct = msgspec.json.Decoder(direct).decode

    def decode(self, records: Sequence[Record]) -> tuple[list[Event], list[Record], list[Rejection]]:
        """Return the events, the record that each came from, and the rest.

        An array of objects counts as one record for each, all with the same source.
        """
        return self._decode(records, split=self._form != "raw")

    def _decode(
        self, records: Sequence[Record], *, split: bool
    ) -> tuple[list[Event], list[Record], list[Rejection]]:
        events, kept, rejections = [], [], []
        direct, read = self._direct, self._read
        for record in records:
            try:
                try:
                    event = direct(record.value) if direct else read(record)
                except (*JSON_ERRORS, TypeError):
                    event = read(record)
            except BadRecordError as error:
                parts = _parts(record) if split else []
                if len(parts) > MAX_OBJECTS:
                    reason = f"the array has over {MAX_OBJECTS:,} events: stream-nb publish splits it"
                    rejections.append(Rejection(record, "too_large", reason))
                elif parts:
                    found = self._decode(parts, split=False)
                    events += found[0]
                    kept += found[1]
                    rejections += found[2]
                else:
                    rejections.append(Rejection(record, error.cause, str(error)))
            except RecursionError:
                rejections.append(Rejection(record, "malformed", "the record is nested too deeply"))
            else:
                events.append(event)
                kept.append(record)
        return events, kept, rejections

    def _read(self, record: Record) -> Event:
        document = self._document(record)
        message = self._message(document, record)
        values = {name: plain(pick(path, document, record)) for name, path in self._paths.items()}
        try:
            # Not strict, because headers and keys are always strings.
            event = msgspec.convert(values | {"text": ""}, self._kind, strict=False)
        except msgspec.ValidationError as error:
            raise BadRecordError("bad_field", f"a field has the wrong type: {error}") from None
        event.text = message  # type: ignore[assignment]
        if isinstance(event, InputEvent) and self._settings.carry:
            event.fields = read_carried(self._settings.carry, lambda path: pick(path, document, record))
        return event

    def _message(self, document: object, record: Record) -> object:
        found = {}
        if self._attributes.all:
            self._missing_fields.note(
                found := pick_attributes(self._attributes, self._attribute_prefix, document, record)
            )
        text: object
        if self._form == "raw":
            text = record.value
        elif self._form == "registry" and isinstance(document, str | bytes):
            text = document
        else:
            text = pick_text(self._settings.text_field, document, record, needed=not found)
        return {TEXT: text} | found if found else text

    def _document(self, record: Record) -> object:
        if isinstance(record, OversizedRecord):
            raise BadRecordError("too_large", "the line is longer than max_line_bytes")
        if (value := record.value) is None:
            raise BadRecordError("tombstone", "the record is a tombstone: it has no value")
        if self._form == "raw":
            return {name: as_text(header) for name, header in headers_of(record).items()}
        if self._form == "registry":
            return self._registry.decode(value, record.headers)
        try:
            return parse(value[_prefix_size(value) :])
        except UnicodeDecodeError:
            raise BadRecordError("malformed", "the JSON is not UTF-8") from None
        except JSON_ERRORS as error:
            advice = INPUT_ADVICE if self._kind is InputEvent else _LABEL_ADVICE
            raise BadRecordError("malformed", f"not JSON ({error}): {advice}") from None


def _prefix_size(value: bytes) -> int:
    """JSON behind the schema registry's prefix needs no schema to be read."""
    return 5 if value[:1] == b"\0" else 3 if value.startswith(BOM_UTF8) else 0


def _parts(record: Record) -> list[Record]:
    """The records in one that holds several objects. A request's list has been split already."""
    if not record.value or record.source is REQUEST_SOURCE:
        return []
    size = _prefix_size(record.value)
    prefix, text = record.value[:size], record.value[size:].decode(errors="surrogateescape")
    return [
        replace(record, value=prefix + each.encode(errors="surrogateescape")) for each in split_objects(text)
    ]


class InputDecoder(_Decoder[InputEvent]):
    """An event's `fields` is there only if the settings carry any."""

    def __init__(self, settings: WorkerSettings) -> None:
        super().__init__(InputEvent, {"id": settings.id_field}, settings.input_format, settings)
        if settings.carry:
            self._direct = None
        elif settings.input_format == "raw" and not settings.bootstrap and settings.id_field != "@value":
            # A line has no key or header to hold an id. Like msgspec, `bytes` raises TypeError for None.
            self._direct = lambda value: InputEvent(bytes(value))  # type: ignore[arg-type]


class LabelDecoder(_Decoder[LabelEvent]):
    """`attribute_prefix` goes before each attribute's name to make its path."""

    def __init__(self, settings: WorkerSettings, attribute_prefix: str = "") -> None:
        paths = {
            "id": settings.id_field,
            "label": settings.label_field,
            "timestamp": settings.timestamp_field,
        }
        paths |= {"automatic": "automatic", "retract": "retract"}
        super().__init__(LabelEvent, paths, settings.label_format, settings, attribute_prefix)
        self._allowed = frozenset(settings.allowed_labels or ())

    def decode(self, records: Sequence[Record]) -> tuple[list[LabelEvent], list[Record], list[Rejection]]:
        decoded, sources, rejections = super().decode(records)
        events, kept = [], []
        for event, record in zip(decoded, sources, strict=True):
            try:
                self._complete(event, record)
            except BadRecordError as error:
                rejections.append(Rejection(record, error.cause, str(error)))
            else:
                events.append(event)
                kept.append(record)
        return events, kept, rejections

    def _complete(self, event: LabelEvent, record: Record) -> None:
        event.id = None if event.id in (None, "") else str(event.id)
        if event.timestamp is not None:
            event.timestamp = _seconds(event.timestamp)
        elif record.timestamp is not None and record.timestamp >= 0:
            event.timestamp = record.timestamp / 1000
        if event.retract:
            if event.id is None:
                raise BadRecordError(
                    "missing_field", "a retraction needs the id of the label: check id_field"
                )
            event.label = None
            return
        if event.label is None:
            raise missing(repr(self._settings.label_field), "label_field", self._document(record))
        try:
            event.label = fold_label(event.label)
        except InputError as error:
            raise BadRecordError("bad_label", str(error)) from None
        if self._allowed and event.label not in self._allowed:
            raise BadRecordError("bad_label", "the label is not one of allowed_labels")


def _seconds(timestamp: float | str) -> float:
    try:
        return seconds_of(timestamp)
    except ValueError:
        reason = "the timestamp is neither a number nor ISO 8601: check timestamp_field"
        raise BadRecordError("bad_field", reason) from None
