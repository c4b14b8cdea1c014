"""Read the `timestamp` and `automatic` of files' messages as the service would."""

from typing import Any

import msgspec

from consumers.events.decoding import LabelDecoder
from consumers.settings import ServiceSettings
from consumers.transport import FileSource, Record
from stream_nb.errors import InputError
from stream_nb.readers.batch import Batch

_DETAILS = ("timestamp", "automatic")


def event_details(batch: Batch) -> dict[str, list[Any]]:
    """Return keyword arguments for `partial_fit`: none if the batch has neither field."""
    if not any(extras and not extras.keys().isdisjoint(_DETAILS) for extras in batch.extras):
        return {}
    records = []
    for index, extras in enumerate(batch.extras):
        details = {name: (extras or {}).get(name) for name in _DETAILS}
        records.append(
            Record(msgspec.json.encode(details | {"text": "", "label": "-"}), FileSource("", index))
        )
    events, _, rejections = LabelDecoder(ServiceSettings()).decode(records)
    if rejections:
        raise InputError(f"{batch.place(rejections[0].record.source.offset)}: {rejections[0].reason}")
    return {
        "timestamps": [event.timestamp for event in events],
        "automatic": [bool(event.automatic) for event in events],
    }
