"""The form in which submitted labels are written, whatever the label stream's own format and fields.

They are JSON with the default field names, and start with a marker by which the learner recognises them.
"""

from collections.abc import Sequence
from itertools import groupby

import msgspec

from consumers.events.dead_letters import Rejection
from consumers.events.decoding import LabelDecoder, LabelEvent, encode_event
from consumers.settings import WorkerSettings
from consumers.transports.interface import FileSource, Outgoing, Record
from stream_nb.inputs.messages import attributes_of
from stream_nb.readers.event_fields import SUBMITTED, SUBMITTED_ATTRIBUTES

_MARKER, _KEY_MARKER = SUBMITTED.encode(), b"stream-nb:"
_FORM = ("label_format", "text_field", "id_field", "label_field", "timestamp_field")


def encode_submitted(event: LabelEvent) -> Outgoing:
    extras = {
        "timestamp": event.timestamp,
        "automatic": event.automatic,
        "retract": event.retract,
        "attributes": attributes_of(event.text) or None,
    }
    parts = [
        _MARKER,
        msgspec.json.encode({name: value for name, value in extras.items() if value is not None})[1:-1],
        encode_event(event.text, event.id, event.label)[1:],
    ]
    return Outgoing(b",".join(filter(None, parts)), _KEY_MARKER + str(event.id).encode())


def _is_submitted(record: Record) -> bool:
    # A raw label's value is an untrusted message, which could imitate the marker. Its key cannot.
    trusted = isinstance(record.source, FileSource) or (record.key or b"").startswith(_KEY_MARKER)
    return trusted and (record.value or b"").startswith(_MARKER)


class LabelStreamDecoder(LabelDecoder):
    """Reads a label stream as it is configured, and also the labels that were submitted to a worker."""

    def __init__(self, settings: WorkerSettings) -> None:
        super().__init__(settings)
        plain = settings.model_copy(
            update={name: WorkerSettings.model_fields[name].default for name in _FORM}
        )
        self._submitted = (
            None
            if plain == settings and not settings.attributes.all
            else LabelDecoder(plain, SUBMITTED_ATTRIBUTES)
        )

    def decode(self, records: Sequence[Record]) -> tuple[list[LabelEvent], list[Record], list[Rejection]]:
        if self._submitted is None:
            return super().decode(records)
        events: list[LabelEvent] = []
        kept: list[Record] = []
        rejections: list[Rejection] = []
        for submitted, run in groupby(records, _is_submitted):
            decoded = (self._submitted.decode if submitted else super().decode)(list(run))
            events += decoded[0]
            kept += decoded[1]
            rejections += decoded[2]
        return events, kept, rejections
