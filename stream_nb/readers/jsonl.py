"""JSON Lines: an object to a line."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from stream_nb.errors import InputError
from stream_nb.inputs.messages import Unseen, descend
from stream_nb.readers.batching import ParsedMessage, batch_messages
from stream_nb.readers.field_names import (
    AMBIGUOUS_NAMES,
    ID_NAMES,
    LABEL_NAMES,
    TEXT_NAMES,
    find_name,
    fold_name,
)
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.open_file import OpenFile

log = logging.getLogger(__name__)

_decode = msgspec.json.Decoder(dict[str, Any]).decode
# The field in which an event carries a message that is not UTF-8.
_BASE64_FIELD = "text_base64"


class _FieldRoles(NamedTuple):
    texts: list[str]
    label: str
    id: str


def read_jsonl(file: OpenFile) -> Iterator[FileBatch]:
    return batch_messages(file, "text", _messages(file))


def _messages(file: OpenFile) -> Iterator[ParsedMessage]:
    fields, names = None, file.options.attributes
    unseen = Unseen(names.all, file.name)
    for number, line in file.lines():
        if line.isspace():
            continue
        try:
            record = _decode(line)
            fields, attributes = fields or _choose_fields(file, record), None
            if names.all:
                unseen.note(attributes := names.values(partial(descend, record)))
            message = _message(number, record, fields, attributes)
        except (msgspec.DecodeError, RecursionError) as error:
            if fields is None and (line.strip() in ("[", "{") or line.startswith("[{")):
                raise InputError(
                    f"{file.name} is one JSON document, and JSON Lines has an object to a line: "
                    "convert a list with jq -c '.[]'"
                ) from None
            file.reject(number, f"not a JSON object ({error})")
        except InputError as error:
            file.reject(number, error)
        else:
            message.size = len(line)
            yield message
    unseen.report()


def _choose_fields(file: OpenFile, record: dict[str, Any]) -> _FieldRoles:
    """The first record decides, so that a field missing later is reported and not replaced by another."""
    options = file.options
    # An attribute called "type", or under "log", is not taken for the label or the text.
    taken = {*options.attributes.all, *(name.partition(".")[0] for name in options.attributes.all)}
    keys = [key for key in record if key not in taken]

    def key_for(wanted: Sequence[str]) -> str:
        found = find_name(keys, wanted)
        return wanted[0] if found is None else keys[found]

    texts = [key_for([name]) for name in options.text_columns or ()] or [key_for(TEXT_NAMES)]
    label = key_for([options.label_column] if options.label_column else LABEL_NAMES)
    if not (taken or any(_has(record, name) for name in (*texts, _BASE64_FIELD))):
        raise InputError(f"no field {texts[0]!r} among {', '.join(keys[:20])} (--text-column names another)")
    if file.needs_labels and not _has(record, label):
        raise InputError(
            f"no field {label!r} among {', '.join(keys[:20])} (give --label-column, or --label for all)"
        )
    for name, role, given in (texts[0], "text", options.text_columns), (label, "label", options.label_column):
        if fold_name(name) in AMBIGUOUS_NAMES and not given and (role == "text" or file.reads_labels):
            log.warning("%s: taking the field %r as the %s", file.name, name, role)
    return _FieldRoles(texts, label, key_for(ID_NAMES))


def _has(record: dict[str, Any], name: str) -> bool:
    return name in record or descend(record, name) is not None


def _take(record: dict[str, Any], name: str) -> Any:
    """Return a field's value. A top-level field is removed from the record, and a nested one is not."""
    return descend(record, name) if "." in name and name not in record else record.pop(name, None)


def _message(
    number: int, record: dict[str, Any], fields: _FieldRoles, attributes: dict[str, Any] | None
) -> ParsedMessage:
    text = _take_text(record, fields.texts, needed=not attributes)
    label, identifier = _take(record, fields.label), record.pop(fields.id, None)
    identifier = None if identifier in (None, "") else str(identifier)
    return ParsedMessage(number, text, label, identifier, record or None, attributes)


def _take_text(record: dict[str, Any], names: list[str], *, needed: bool) -> str | bytes:
    parts = [part for name in names if (part := _take(record, name)) is not None]
    if not (parts or _BASE64_FIELD in record):
        if not needed:
            return ""
        raise InputError(f"the field {names[0]!r} is missing")
    try:
        return "\n".join(parts) if parts else msgspec.convert(record.pop(_BASE64_FIELD), bytes)
    except TypeError, msgspec.ValidationError:
        raise InputError(f"the field {' or '.join(map(repr, names))} does not hold a text") from None
