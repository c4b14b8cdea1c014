"""Find a configured field in a record."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from consumers.events.dead_letters import BadRecordError
from consumers.transports.interface import Record
from stream_nb.errors import InputError
from stream_nb.inputs.messages import AttributeNames, descend

_HEADER = "@header:"
_PLAIN_NAME = re.compile(r"[\w@.-]{1,40}", re.ASCII)


def is_top_level(path: str) -> bool:
    """Whether `path` is a plain key of the event itself."""
    return re.fullmatch(r"[\w-]+|@timestamp", path) is not None


def pick(path: str, document: object, record: Record) -> object:
    """Return what `path` names, or None if there is nothing.

    >>> pick("log.tags.1", {"log": {"tags": ["a", "b"]}}, None)
    'b'
    >>> pick("log.level", {"log.level": "warn"}, None)
    'warn'
    """
    if path[0] == "@":
        if path == "@key":
            return as_text(record.key)
        if path == "@value":
            return as_text(record.value)
        if path.startswith(_HEADER):
            return as_text(headers_of(record).get(path.removeprefix(_HEADER)))
    return descend(document, path)


def headers_of(record: Record) -> dict[str, bytes | None]:
    if record.headers is None:
        raise BadRecordError("malformed", "the headers cannot be read, because the name of one is not UTF-8")
    return dict(record.headers)


def as_text(data: bytes | None) -> str | None:
    # Escapes keep two binary keys apart, where a replacement character would not.
    return None if data is None else data.decode(errors="backslashreplace")


def plain(value: object) -> object:
    """Turn Avro's richer types into JSON's."""
    if value is None or isinstance(value, str | int | float | dict | list):
        return value
    return as_text(value) if isinstance(value, bytes) else str(value)


def pick_attributes(names: AttributeNames, prefix: str, document: object, record: Record) -> dict[str, Any]:
    """`prefix` goes before each name to make its path."""
    try:
        return names.values(lambda name: plain(pick(prefix + name, document, record)))
    except InputError as error:
        raise BadRecordError("bad_field", str(error)) from None


def pick_text(paths: Sequence[str], document: object, record: Record, *, needed: bool) -> str | bytes:
    """Return the message: one field, or several joined by line ends. A field may come as PATH_base64."""
    parts = [part for path in paths if (part := _text_part(path, document, record)) is not None]
    if not parts:
        if not needed:
            return ""
        raise missing(" or ".join(map(repr, paths)), "text_field", document)
    if len(paths) > 1:
        return b"\n".join(map(_as_bytes, parts))
    if not isinstance(parts[0], str | bytes):
        raise BadRecordError("bad_field", f"the field {paths[0]!r} is not a string: check text_field")
    return parts[0]


def _text_part(path: str, document: object, record: Record) -> object:
    if (value := pick(path, document, record)) is not None:
        return value
    try:
        return msgspec.convert(descend(document, f"{path}_base64"), bytes | None)
    except msgspec.ValidationError:
        raise BadRecordError("bad_field", f"the field '{path}_base64' is not base64") from None


def _as_bytes(value: object) -> bytes:
    if isinstance(value, str):
        return value.encode()
    return value if isinstance(value, bytes) else msgspec.json.encode(value)


def missing(wanted: str, setting: str, document: object) -> BadRecordError:
    names = [name for name in document if _PLAIN_NAME.fullmatch(name)] if isinstance(document, dict) else []
    present = f" (the record has {', '.join(names[:12])})" if names else ""
    return BadRecordError("missing_field", f"no value for {wanted}{present}: check {setting}")
