"""Records that cannot be used, kept with their bytes, their position and the reason."""

from typing import Literal, NamedTuple

import msgspec

from consumers.events.tracing import tracing_headers
from consumers.transports.interface import Outgoing, OversizedRecord, Record, TopicSource

Cause = Literal["tombstone", "too_large", "malformed", "missing_field", "bad_field", "bad_label", "refused"]

# Under a broker's default limit of 1 MB for a record.
_MAX_KAFKA_BYTES = 900_000
_CUT_BYTES = 256 << 10


class BadRecordError(Exception):
    """`reason` is logged, so it never quotes the record's values."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Rejection(NamedTuple):
    record: Record
    cause: Cause
    reason: str


def dead_letter(rejection: Rejection, stream: str) -> Outgoing:
    """Describe a record of the "labels" or "input" stream. Its position is the key, to show repeats."""
    record, cause, reason = rejection
    about = {"stream": stream, "source": record.source, "cause": cause, "reason": reason}
    if isinstance(record, OversizedRecord):
        letter = msgspec.json.encode(about | _cut(record.head, record.size))
    else:
        letter = msgspec.json.encode(about | _original(record))
        if isinstance(record.source, TopicSource) and len(letter) > _MAX_KAFKA_BYTES:
            value = record.value or b""
            letter = msgspec.json.encode(about | _cut(value, len(value)))
    key = str(record.source).encode(errors="replace")
    return Outgoing(letter, key, headers=tracing_headers(record.headers or ()))


def _original(record: Record) -> dict[str, object]:
    parts = text_or_base64("value", record.value)
    if record.key is not None:
        parts |= text_or_base64("key", record.key)
    if record.headers:
        parts["headers"] = [{"name": name} | text_or_base64("value", value) for name, value in record.headers]
    return parts


def _cut(head: bytes, size: int) -> dict[str, object]:
    return {"value_base64": head[:_CUT_BYTES], "truncated": True, "size": size}


def text_or_base64(name: str, data: bytes | None) -> dict[str, object]:
    """Put any bytes into JSON without loss: readable under `name` if they are UTF-8."""
    try:
        return {name: None if data is None else data.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": data}
