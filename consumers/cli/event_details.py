"""Read the `timestamp` and `automatic` of files' messages, and check their labels, as the service would."""

import logging
from functools import cache
from typing import Any

import msgspec

from consumers.events.dead_letters import Rejection
from consumers.events.decoding import LabelDecoder, LabelEvent
from consumers.settings import WorkerSettings
from consumers.transports.interface import FileSource, Record
from stream_nb.errors import InputError
from stream_nb.inputs.messages import descend
from stream_nb.readers.event_fields import EventFields
from stream_nb.readers.file_batch import FileBatch
from stream_nb.settings import Label

log = logging.getLogger(__name__)


def check_allowed(batch: FileBatch, allowed: list[Label] | None) -> None:
    if allowed and (unknown := set(batch.labels) - {None, *allowed}):
        index = min(map(batch.labels.index, unknown))
        raise InputError(f"{batch.place(index)}: the label {batch.labels[index]!r} is not in allowed_labels")


def event_details(batch: FileBatch, fields: EventFields, *, ages: bool) -> dict[str, list[Any]]:
    """Return keyword arguments for `partial_fit`: none if the batch has neither field.

    Only a model that `ages` needs every timestamp. For another, one in an unknown form is left out.
    """
    paths = {"timestamp": fields.outside_kafka().timestamp, "automatic": "automatic"}
    keys = {*paths.values(), paths["timestamp"].partition(".")[0]}
    if not any(extras and not keys.isdisjoint(extras) for extras in batch.extras):
        return {}
    details = [{name: descend(extras, path) for name, path in paths.items()} for extras in batch.extras]
    events, rejections = _decode(details)
    if rejections and not ages:
        for rejection in rejections:
            index = rejection.record.source.offset
            if details[index].pop("timestamp") is not None:
                _report_unread_times(batch.files[index])
        events, rejections = _decode(details)
    if rejections:
        raise InputError(f"{batch.place(rejections[0].record.source.offset)}: {rejections[0].reason}")
    return {
        "timestamps": [event.timestamp for event in events],
        "automatic": [bool(event.automatic) for event in events],
    }


def _decode(details: list[dict[str, Any]]) -> tuple[list[LabelEvent], list[Rejection]]:
    records = [
        Record(msgspec.json.encode(each | {"text": "", "label": "-"}), FileSource("", index))
        for index, each in enumerate(details)
    ]
    events, _, rejections = LabelDecoder(WorkerSettings()).decode(records)
    return events, rejections


@cache
def _report_unread_times(file: str) -> None:
    log.warning("%s: timestamps that are neither numbers nor ISO 8601 are ignored", file)
