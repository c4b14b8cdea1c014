"""JSON Lines: an object to a line."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from stream_nb.errors import InputError
from stream_nb.inputs.messages import Unseen, descend
from stream_nb.readers.batch import Batch
from stream_nb.readers.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, VAGUE_NAMES, find_name, fold_name
from stream_nb.readers.rows import Row, gather
from stream_nb.readers.source import Source

log = logging.getLogger(__name__)

_decode = msgspec.json.Decoder(dict[str, Any]).decode
# How an event carries a message that is not UTF-8.
_BYTES = "text_base64"


class _Fields(NamedTuple):
    texts: list[str]
    label: str
    id: str


def read_jsonl(source: Source) -> Iterator[Batch]:
    return gather(source, "text", _rows(source))


def _rows(source: Source) -> Iterator[Row]:
    fields, names = None, source.options.attributes
    unseen = Unseen(names.all, source.name)
    for number, line in source.lines():
        if line.isspace():
            continue
        try:
            record = _decode(line)
            fields, attributes = fields or _choose_fields(source, record), None
            if names.all:
                unseen.note(attributes := names.values(partial(descend, record)))
            row = _row(number, record, fields, attributes)
        except (msgspec.DecodeError, RecursionError) as error:
            if fields is None and (line.strip() in ("[", "{") or line.startswith("[{")):
                raise InputError(
                    f"{source.name} is one JSON document, and JSON Lines has an object to a line: "
                    "convert a list with jq -c '.[]'"
                ) from None
            source.reject(number, f"not a JSON object ({error})")
        except InputError as error:
            source.reject(number, error)
        else:
            row.size = len(line)
            yield row
    unseen.report()


def _choose_fields(source: Source, record: dict[str, Any]) -> _Fields:
    """The first record decides, so that a field missing later is reported and not replaced by another."""
    options = source.options
    # An attribute called "type", or under "log", is not taken for the label or the text.
    taken = {*options.attributes.all, *(name.partition(".")[0] for name in options.attributes.all)}
    keys = [key for key in record if key not in taken]

    def spelling(wanted: Sequence[str]) -> str:
        found = find_name(keys, wanted)
        return wanted[0] if found is None else keys[found]

    texts = [spelling([name]) for name in options.text_columns or ()] or [spelling(TEXT_NAMES)]
    label = spelling([options.label_column] if options.label_column else LABEL_NAMES)
    if not (taken or any(_has(record, name) for name in (*texts, _BYTES))):
        raise InputError(f"no field {texts[0]!r} among {', '.join(keys[:20])} (--text-column names another)")
    if source.needs_labels and not _has(record, label):
        raise InputError(
            f"no field {label!r} among {', '.join(keys[:20])} (give --label-column, or --label for all)"
        )
    for name, role, given in (texts[0], "text", options.text_columns), (label, "label", options.label_column):
        if fold_name(name) in VAGUE_NAMES and not given and (role == "text" or source.reads_labels):
            log.warning("%s: taking the field %r as the %s", source.name, name, role)
    return _Fields(texts, label, spelling(ID_NAMES))


def _has(record: dict[str, Any], name: str) -> bool:
    return name in record or descend(record, name) is not None


def _take(record: dict[str, Any], name: str) -> Any:
    """A field at the top leaves the record. One that a dotted path names stays in its place."""
    return descend(record, name) if "." in name and name not in record else record.pop(name, None)


def _row(number: int, record: dict[str, Any], fields: _Fields, attributes: dict[str, Any] | None) -> Row:
    text = _take_text(record, fields.texts, needed=not attributes)
    label, identifier = _take(record, fields.label), record.pop(fields.id, None)
    identifier = None if identifier in (None, "") else str(identifier)
    return Row(number, text, label, identifier, record or None, attributes)


def _take_text(record: dict[str, Any], names: list[str], *, needed: bool) -> str | bytes:
    parts = [part for name in names if (part := _take(record, name)) is not None]
    if not (parts or _BYTES in record):
        if not needed:
            return ""
        raise InputError(f"the field {names[0]!r} is missing")
    try:
        return "\n".join(parts) if parts else msgspec.convert(record.pop(_BYTES), bytes)
    except (TypeError, msgspec.ValidationError):
        raise InputError(f"the field {' or '.join(map(repr, names))} does not hold a text") from None
