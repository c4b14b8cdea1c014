"""Find a configured field in a record."""

import re
from collections.abc import Sequence
from typing import Any

from consumers.events.dead_letters import BadRecordError
from consumers.transports.interface import Record
from stream_nb.errors import InputError
from stream_nb.inputs.messages import AttributeNames, descend
from stream_nb.readers.event_fields import HEADER, KEY, WHOLE_VALUE, read_text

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
        if path == KEY:
            return as_text(record.key)
        if path == WHOLE_VALUE:
            return as_text(record.value)
        if path.startswith(HEADER):
            return as_text(headers_of(record).get(path.removeprefix(HEADER)))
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
    try:
        text = read_text(paths, lambda path: pick(path, document, record))
    except InputError as error:
        raise BadRecordError("bad_field", f"{error}: check text_field") from None
    if text is None and needed:
        raise missing(" or ".join(map(repr, paths)), "text_field", document)
    return "" if text is None else text


def missing(wanted: str, setting: str, document: object) -> BadRecordError:
    names = [name for name in document if _PLAIN_NAME.fullmatch(name)] if isinstance(document, dict) else []
    present = f" (the record has {', '.join(names[:12])})" if names else ""
    return BadRecordError("missing_field", f"no value for {wanted}{present}: check {setting}")
