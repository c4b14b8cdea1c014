"""Check submitted labels as the learner will, and append them to the label stream."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated

import msgspec

from consumers.events.decoding import EventId, InputDecoder, InputEvent, LabelEvent
from consumers.events.submitted_labels import LabelStreamDecoder, encode_submitted
from consumers.settings import WorkerSettings
from consumers.transports.interface import (
    REQUEST_SOURCE,
    LabelWriter,
    Outgoing,
    Record,
    Source,
    TransportError,
    TransportUnavailableError,
)
from consumers.transports.selection import fetch, label_writer
from consumers.worker.errors import (
    BadLabelError,
    ConflictError,
    NotFoundError,
    RequestError,
    TooLargeError,
    UnavailableError,
)
from stream_nb.settings import Label, Message


class Submission(msgspec.Struct, frozen=True):
    """A label for a message or, with `retract`, the withdrawal of one."""

    # The message itself, or where the worker read it, as in its prediction.
    message: Message | Source
    label: Label | None = None
    id: EventId = None
    # ISO 8601, or seconds since the epoch.
    timestamp: float | str | None = None
    automatic: bool | None = None
    retract: bool | None = None


class WrittenLabel(msgspec.Struct, frozen=True):
    """What was written to the label stream. The id is needed to correct or retract the label."""

    id: EventId
    label: Annotated[Label | None, msgspec.Meta(description="As learned. Null for a retraction or a skip.")]


def first_id(*ids: EventId) -> EventId:
    """The first that is given. An empty string counts as none, and 0 does not."""
    return next((id for id in ids if id not in (None, "")), None)


class LabelSubmitter:
    """Safe from any thread."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings, self._writer = settings, label_writer(settings)
        # The topic or file that takes the labels, if there is one.
        self.destination = settings.labels if self._writer else None

    def require_writer(self) -> LabelWriter:
        if self._writer is None:
            raise ConflictError("this worker has no label topic or file to write to: give it --labels")
        return self._writer

    def submit(self, submissions: Iterable[Submission]) -> list[WrittenLabel]:
        events, outgoing, written = [], [], []
        for index, submission in enumerate(submissions):
            with _blaming(index):
                events.append(self._event(submission))
        for index, event in enumerate(events):
            outgoing.append(encode_submitted(event))
            with _blaming(index):
                written.append(WrittenLabel(event.id, self._checked_label(event, outgoing[-1])))
        self._write(outgoing)
        return written

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    # Made on first use: a decoder may need an extra that a worker which takes no requests can do without.
    @cached_property
    def _input_decoder(self) -> InputDecoder:
        return InputDecoder(self._settings)

    @cached_property
    def _label_decoder(self) -> LabelStreamDecoder:
        return LabelStreamDecoder(self._settings)

    def _event(self, given: Submission) -> LabelEvent:
        """Every label gets an id, so it can be retracted. Using the source as id makes repeats count once."""
        message, id = given.message, first_id(given.id)
        if isinstance(source := message, Source):
            found = self._read_back(source, given.id)
            if given.id is not None and found.id is not None and str(given.id) != str(found.id):
                raise ConflictError(f"the message at {source} has another id: was the input rotated?")
            message, id = found.text, first_id(id, found.id, str(source))
        if id is None and not given.retract:
            id = str(uuid.uuid4())
        return LabelEvent(message, id, given.label, given.timestamp, given.automatic, given.retract)  # type: ignore[arg-type]

    def _read_back(self, source: Source, id: EventId) -> InputEvent:
        try:
            events, _, rejections = self._input_decoder.decode([fetch(self._settings, source)])
        except TransportUnavailableError as error:
            raise UnavailableError(str(error)) from None
        except TransportError as error:
            raise NotFoundError(str(error)) from None
        if not events:
            raise BadLabelError(f"the record at {source} is no message: {rejections[0].reason}")
        if len(events) > 1:
            events = [event for event in events if id is not None and str(event.id) == str(id)]
            if len(events) != 1:
                raise ConflictError(
                    f"the record at {source} holds several messages: give the id or text of one"
                )
        return events[0]

    def _checked_label(self, event: LabelEvent, encoded: Outgoing) -> Label | None:
        """Decode the label as the learner will, and return what it will learn."""
        if event.label is None and not event.retract:
            raise BadLabelError("no value for 'label'")
        decoded, _, rejections = self._label_decoder.decode([Record(encoded.value, REQUEST_SOURCE)])
        if rejections:
            # The advice names a setting of the label stream, which does not apply to a submitted label.
            raise BadLabelError(rejections[0].reason.partition(": check ")[0])
        return decoded[0].label

    def _write(self, events: Sequence[Outgoing]) -> None:
        writer = self.require_writer()
        try:
            limit, setting = writer.size_limit()
            for event in events:
                if event.size > limit:
                    raise TooLargeError(
                        f"a label and its message have {event.size} bytes, and {setting} allows {limit}"
                    )
            writer.write(events)
        except TransportError as error:
            raise UnavailableError(f"the write was not confirmed: {error}") from None


@contextmanager
def _blaming(index: int) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        error.index = index
        raise
