"""Turn requests into label events, and check them as the learner will."""

import uuid
from collections.abc import Sequence
from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException

from consumers.events.decoding import InputDecoder, InputEvent, LabelEvent
from consumers.events.posted_labels import PostedLabelDecoder, posted_label
from consumers.settings import WorkerSettings
from consumers.transports.interface import FileSource, Record, Source, TopicSource, TransportError
from consumers.transports.kafka.client import Interrupted
from consumers.transports.selection import fetch
from consumers.web.bodies import JSON_ERRORS, REQUEST, Body, EventReader
from consumers.web.label_writer import LabelWriter
from consumers.web.replies import unavailable
from stream_nb.settings import Label

# Each is read back on its own, which on Kafka takes a connection.
MAX_SOURCES = 100

_Number = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]


class _Place(msgspec.Struct):
    offset: _Number
    topic: str | None = None
    partition: _Number | None = None
    file: str | None = None


class LabelRequest(msgspec.Struct):
    """All of a posted label but its message."""

    label: Label | None = None
    id: str | int | float | None = None
    source: _Place | None = None
    timestamp: float | str | None = None
    automatic: bool | None = None
    retract: bool | None = None


class Written(msgspec.Struct):
    id: object
    label: Label | None


def read_request(document: bytes, place: str = "") -> LabelRequest:
    try:
        return msgspec.json.decode(document, type=LabelRequest)
    except msgspec.ValidationError as error:
        raise HTTPException(422, f"{place}{error}") from None
    except JSON_ERRORS as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None


def label_event(request: LabelRequest, message: InputEvent, source: Source | str | None) -> LabelEvent:
    """Every label gets an id, so that it can be taken back. A source makes a repeated one count once."""
    known = (request.id, message.id, str(source or ""))
    id = next((each for each in known if each not in (None, "")), None)
    if id is None and not request.retract:
        id = str(uuid.uuid4())
    return LabelEvent(message.text, id, request.label, request.timestamp, request.automatic, request.retract)


class Labeller:
    """Its methods block, and raise `HTTPException`."""

    def __init__(self, settings: WorkerSettings, reader: EventReader, writer: LabelWriter) -> None:
        self._settings, self._reader, self._writer = settings, reader, writer
        self._inputs, self._labels = InputDecoder(settings), PostedLabelDecoder(settings)

    def post(self, body: Body) -> list[Written]:
        """Write every label of the body, or none if one is bad."""
        self._writer.require_name()
        if body.raw:
            raise HTTPException(415, 'a raw message has no label: send {"text_base64": ..., "label": ...}')
        documents = body.documents()
        places = list(map(body.place, range(len(documents))))
        requests = list(map(read_request, documents, places))
        if sum(request.source is not None for request in requests) > MAX_SOURCES:
            raise HTTPException(
                413, f"more than {MAX_SOURCES} of the labels name a source: send them in parts"
            )
        return self.write(list(map(self._event, requests, documents, places)), places)

    def write(self, events: Sequence[LabelEvent], places: Sequence[str]) -> list[Written]:
        outgoing, written = list(map(posted_label, events)), []
        for each, event, place in zip(outgoing, events, places, strict=True):
            if event.label is None and not event.retract:
                raise HTTPException(422, f"{place}no value for 'label'")
            checked, _, rejections = self._labels.decode([Record(each.value, REQUEST)])
            if rejections:
                raise HTTPException(422, place + rejections[0].reason.partition(": check ")[0])
            written.append(Written(event.id, checked[0].label))
        self._writer.write(outgoing)
        return written

    def _event(self, request: LabelRequest, document: bytes, place: str) -> LabelEvent:
        if request.source is None:
            return label_event(request, self._reader.event(document, place), None)
        source = _source(request.source, place)
        message = self._read_back(source, place)
        if request.id is not None and message.id is not None and str(request.id) != str(message.id):
            raise HTTPException(409, f"{place}the message at {source} has another id: was the input rotated?")
        return label_event(request, message, source)

    def _read_back(self, source: Source, place: str) -> InputEvent:
        try:
            events, _, rejections = self._inputs.decode([fetch(self._settings, source)])
        except TransportError as error:
            if isinstance(error, Interrupted) or isinstance(error.__context__, Interrupted):
                raise unavailable(f"{place}{error}") from None
            raise HTTPException(404, f"{place}{error}") from None
        if rejections:
            raise HTTPException(422, f"{place}the record at {source} is no message: {rejections[0].reason}")
        return events[0]


def _source(given: _Place, place: str) -> Source:
    if given.topic is not None and given.partition is not None:
        return TopicSource(given.topic, given.partition, given.offset)
    if given.file is not None:
        return FileSource(given.file, given.offset)
    raise HTTPException(422, f"{place}a source needs a topic and a partition, or a file")
