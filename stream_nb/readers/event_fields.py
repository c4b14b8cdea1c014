"""What an event's fields mean. A record is read by these rules wherever it comes from."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from stream_nb.errors import InputError

# Gives the value that a path names in one record, or None.
Find = Callable[[str], object]

WHOLE_VALUE, KEY, HEADER = "@value", "@key", "@header:"
# A label that was submitted to a worker starts so. It has the default field names, whatever the settings.
SUBMITTED = '{"via":"stream-nb"'
SUBMITTED_ATTRIBUTES = "attributes."


class EventFields(NamedTuple):
    """The paths that the settings give."""

    text: tuple[str, ...] = ("text",)
    id: str = "id"
    label: str = "label"
    timestamp: str = "timestamp"
    carry: tuple[str, ...] = ()
    # Whether an input is the message itself, even if it is JSON.
    raw: bool = False

    def outside_kafka(self) -> EventFields:
        """A file has no key or headers, so there those fields have their default names."""
        text = tuple(path for path in self.text if not is_key_or_header(path)) or DEFAULT_FIELDS.text
        paths = zip(self[1:4], DEFAULT_FIELDS[1:4], strict=True)
        id, label, timestamp = (default if is_key_or_header(path) else path for path, default in paths)
        return self._replace(text=text, id=id, label=label, timestamp=timestamp)

    @property
    def names_text(self) -> bool:
        return self.text != DEFAULT_FIELDS.text


DEFAULT_FIELDS = EventFields()


def is_key_or_header(path: str) -> bool:
    return path == KEY or path.startswith(HEADER)


def mentions(json: str, path: str) -> bool:
    """Whether each name in `path` is a key, or part of a dotted one, somewhere in the unparsed `json`."""
    names = (re.escape(name) for name in path.split(".") if not name.isdecimal())
    return all(re.search(rf'[".]{name}(?:_base64)?(?:\.[^"\s]*+)?"\s*:', json) for name in names)


def read_text(paths: Sequence[str], find: Find) -> str | bytes | None:
    r"""Return the message: one field, or those present of several. A field may come as PATH_base64.

    >>> read_text(["subject", "cc", "size"], {"subject": "hi", "size": 7}.get)
    'hi\n7'
    """
    if len(paths) == 1:
        text = _text_part(paths[0], find)
        if text is None or isinstance(text, str | bytes):
            return text
        raise InputError(f"the field {paths[0]!r} is not a string")
    parts = [_written_out(part) for path in paths if (part := _text_part(path, find)) is not None]
    if len(texts := [part for part in parts if isinstance(part, str)]) == len(parts):
        return "\n".join(texts) if texts else None
    return b"\n".join(part.encode() if isinstance(part, str) else part for part in parts)


def _text_part(path: str, find: Find) -> object:
    if (value := find(path)) is not None:
        return value
    try:
        return msgspec.convert(find(f"{path}_base64"), bytes | None)
    except msgspec.ValidationError:
        raise InputError(f"the field '{path}_base64' is not base64") from None


def _written_out(value: object) -> str | bytes:
    return value if isinstance(value, str | bytes) else msgspec.json.encode(value).decode()


def read_carried(paths: Sequence[str], find: Find) -> msgspec.Raw:
    """Encoded at once, so that a value that cannot be is its record's fault and not the batch's."""
    return msgspec.Raw(msgspec.json.encode({path: find(path) for path in paths}))


def read_flag(name: str, value: object) -> bool:
    """Headers and spreadsheets spell true as "true" or 1."""
    try:
        return bool(msgspec.convert(value, bool | None, strict=False))
    except msgspec.ValidationError:
        raise InputError(f"the field {name!r} is neither true nor false") from None
