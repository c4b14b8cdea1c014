"""The form in which labels from HTTP are written, whatever the label stream's own format and fields.

They are JSON with the default field names, and are marked so that the learner knows them.
"""

from collections.abc import Sequence
from itertools import groupby

import msgspec

from consumers.events.dead_letters import Rejection
from consumers.events.decoding import LabelDecoder, LabelEvent, encode_event
from consumers.settings import WorkerSettings
from consumers.transports.interface import FileSource, Outgoing, Record
from stream_nb.inputs.messages import attributes_of

_MARK, _KEY_MARK = b'{"via":"stream-nb"', b"stream-nb:"
_FORM = ("label_format", "text_field", "id_field", "label_field", "timestamp_field")


def posted_label(event: LabelEvent) -> Outgoing:
    extras = {
        "timestamp": event.timestamp,
        "automatic": event.automatic,
        "retract": event.retract,
        "attributes": attributes_of(event.text) or None,
    }
    parts = [
        _MARK,
        msgspec.json.encode({name: value for name, value in extras.items() if value is not None})[1:-1],
        encode_event(event.text, event.id, event.label)[1:],
    ]
    return Outgoing(b",".join(filter(None, parts)), _KEY_MARK + str(event.id).encode())


def _is_posted(record: Record) -> bool:
    # A raw label's value is a stranger's message, which could imitate the mark. Its key cannot.
    trusted = isinstance(record.source, FileSource) or (record.key or b"").startswith(_KEY_MARK)
    return trusted and (record.value or b"").startswith(_MARK)


class PostedLabelDecoder(LabelDecoder):
    """Reads a label stream as it is configured, and also the labels that were posted to it."""

    def __init__(self, settings: WorkerSettings) -> None:
        super().__init__(settings)
        plain = settings.model_copy(
            update={name: WorkerSettings.model_fields[name].default for name in _FORM}
        )
        self._posted = (
            None if plain == settings and not settings.attributes.all else LabelDecoder(plain, "attributes.")
        )

    def decode(self, records: Sequence[Record]) -> tuple[list[LabelEvent], list[Record], list[Rejection]]:
        if self._posted is None:
            return super().decode(records)
        events: list[LabelEvent] = []
        kept: list[Record] = []
        rejections: list[Rejection] = []
        for posted, run in groupby(records, _is_posted):
            decoded = (self._posted.decode if posted else super().decode)(list(run))
            events += decoded[0]
            kept += decoded[1]
            rejections += decoded[2]
        return events, kept, rejections
