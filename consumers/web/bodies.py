"""From a request's body to input events and labels, within the limits."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from consumers.events.decoding import INPUT_ADVICE, InputDecoder, InputEvent
from consumers.settings import WorkerSettings
from consumers.transports.interface import REQUEST_SOURCE, FileSource, Record, Source, TopicSource
from consumers.web.schemas import LabelFields, SourceFields
from consumers.web.uploads import UploadBudgets
from consumers.worker.labelling import Submission, first_id
from stream_nb.inputs.messages import descend
from stream_nb.readers.json_text import JSON_ERRORS, parse

# Room for a mail with 25 MB of attachments, in base64 inside JSON.
MAX_BODY_BYTES = 64 << 20
# A body up to this size never waits for memory, and is decoded on the event loop.
SMALL_BODY_BYTES = 64 << 10
MAX_EVENTS = 10_000
# Events times classes, when all are listed. It is what the longest list gets from 200 classes.
MAX_PROBABILITIES = 2_000_000
# Each source is read back on its own, which on Kafka takes a connection.
MAX_SOURCES = 100

RAW_MESSAGE = "message/rfc822"

_FORMS = "send one JSON event, a JSON list of them, or a raw message as message/rfc822"
_TOO_MANY = f"the list has more than {MAX_EVENTS:,} events: send it in parts"
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_label = msgspec.json.Decoder(LabelFields).decode


class Body(NamedTuple):
    data: bytes
    # Whether it is the message itself. Any other type is read as JSON, because curl's default type is a form.
    raw: bool

    @property
    def is_list(self) -> bool:
        return not self.raw and self.data.lstrip()[:1] == b"["

    def documents(self) -> list[bytes]:
        """Each event of a list, or the only one."""
        if not self.is_list:
            return [self.data]
        if self.data.count(b",") >= MAX_EVENTS:
            with suppress(*JSON_ERRORS):
                _overlong_list().decode(self.data)
                raise HTTPException(413, _TOO_MANY)
        try:
            documents = parse(self.data, _split)
        except JSON_ERRORS as error:
            raise HTTPException(400, f"the body is not JSON: {error}") from None
        if len(documents) > MAX_EVENTS:
            raise HTTPException(413, _TOO_MANY)
        return list(map(bytes, documents))

    def error_prefix(self, index: int | None) -> str:
        return f"event {index}: " if self.is_list and index is not None else ""


@cache
def _overlong_list() -> msgspec.json.Decoder[object]:
    """Decodes only a list past the limit, and skips its tail: millions of items would fill the memory."""
    fields = [(f"item{number}", msgspec.Raw) for number in range(MAX_EVENTS + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Overlong", fields, array_like=True))


async def read_body(request: Request, budgets: UploadBudgets) -> Body:
    # Starlette's `headers` and `stream` are not used: they would be a quarter of a short request's cost.
    headers, parts, size, more = dict(request.scope["headers"]), [], 0, True
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise HTTPException(415, "the body must not be compressed: leave out Content-Encoding")
    _check_size(declared := int(headers.get(b"content-length", 0)))
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "the connection closed before the body's end")
        parts.append(message["body"])
        _check_size(size := size + len(parts[-1]))
        more = message["more_body"]
        if size > SMALL_BODY_BYTES:
            await budgets.for_length(declared).hold(size)
    # The parser drops the body of an upgrade request, which Java's HttpClient sends by default.
    if not size and b"upgrade" in headers:
        raise HTTPException(400, "the connection cannot be upgraded: set the client to HTTP/1.1")
    if headers.get(b"content-type", b"").lower().startswith(RAW_MESSAGE.encode()):
        return Body(b"".join(parts), raw=True)
    return Body(b"".join(parts).removeprefix(b"\xef\xbb\xbf"), raw=False)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


class EventReader:
    """Reads events with the fields of the worker's input, or else with `text` and `id`."""

    def __init__(self, settings: WorkerSettings) -> None:
        configured: dict[str, object] = {"input_format": "json"}
        if settings.id_field.startswith(("@key", "@header:")):
            configured["id_field"] = "id"
        plain = configured | {"text_field": ("text",), "id_field": "id"}
        self._configured, self._plain = (
            InputDecoder(settings.model_copy(update=each)) for each in (configured, plain)
        )
        paths = {
            "id": settings.id_field,
            "label": settings.label_field,
            "timestamp": settings.timestamp_field,
        }
        self._renamed = {name: path for name, path in paths.items() if path != name}

    def events(self, body: Body) -> list[InputEvent]:
        if body.raw:
            return [InputEvent(body.data)]  # type: ignore[arg-type]
        documents = body.documents()
        events, _, rejections = self._configured.decode([Record(each, REQUEST_SOURCE) for each in documents])
        if rejections:
            return [
                self._event(document, body.error_prefix(index)) for index, document in enumerate(documents)
            ]
        return events

    def submissions(self, body: Body) -> Iterator[Submission]:
        if body.raw:
            raise HTTPException(415, 'a raw message has no label: send {"text_base64": ..., "label": ...}')
        documents = body.documents()
        prefixes = list(map(body.error_prefix, range(len(documents))))
        labels = list(map(self._label_fields, documents, prefixes, strict=True))
        if sum(fields.source is not None for fields in labels) > MAX_SOURCES:
            raise HTTPException(
                413, f"more than {MAX_SOURCES} of the labels name a source: send them in parts"
            )
        return map(self._submission, labels, documents, prefixes, strict=True)

    def _label_fields(self, document: bytes, prefix: str) -> LabelFields:
        if self._renamed:
            with suppress(*JSON_ERRORS):
                record: object = parse(document)
                if isinstance(record, dict):
                    found = {name: descend(record, path) for name, path in self._renamed.items()}
                    named = {name: value for name, value in found.items() if value is not None}
                    document = msgspec.json.encode(record | named)
        return read_label_fields(document, prefix)

    def _submission(self, fields: LabelFields, document: bytes, prefix: str) -> Submission:
        message: str | Source
        if fields.source is None:
            event = self._event(document, prefix)
            message, id = event.text, first_id(fields.id, event.id)
        else:
            message, id = _source(fields.source, prefix), fields.id
        return Submission(message, fields.label, id, fields.timestamp, fields.automatic, fields.retract)

    def _event(self, document: bytes, prefix: str) -> InputEvent:
        records = [Record(document, REQUEST_SOURCE)]
        events, _, rejections = self._configured.decode(records)
        if events := events or self._plain.decode(records)[0]:
            return events[0]
        _, cause, reason = rejections[0]
        if cause == "malformed":
            reason = reason.replace(INPUT_ADVICE, _FORMS)
        raise HTTPException(400 if cause == "malformed" else 422, prefix + reason)


def read_label_fields(document: bytes, prefix: str = "") -> LabelFields:
    try:
        return parse(document, _decode_label)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"{prefix}{error}") from None
    except JSON_ERRORS as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None


def _source(given: SourceFields, prefix: str) -> Source:
    if given.topic is not None and given.partition is not None:
        return TopicSource(given.topic, given.partition, given.offset)
    if given.file is not None:
        return FileSource(given.file, given.offset)
    raise HTTPException(422, f"{prefix}a source needs a topic and a partition, or a file")
