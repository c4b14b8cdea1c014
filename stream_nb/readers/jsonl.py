"""JSON: an object for each message."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from stream_nb.errors import InputError
from stream_nb.inputs.messages import MissingFieldCheck, descend
from stream_nb.readers.batching import ParsedMessage, batch_messages
from stream_nb.readers.event_fields import (
    DEFAULT_FIELDS,
    SUBMITTED,
    SUBMITTED_ATTRIBUTES,
    WHOLE_VALUE,
    EventFields,
    mentions,
    read_carried,
    read_text,
)
from stream_nb.readers.field_names import (
    AMBIGUOUS_NAMES,
    ID_NAMES,
    LABEL_NAMES,
    TEXT_NAMES,
    find_name,
    fold_name,
)
from stream_nb.readers.file_batch import FileBatch
from stream_nb.readers.json_objects import json_objects
from stream_nb.readers.json_text import JSON_ERRORS, MAX_OBJECTS, parse, split_objects
from stream_nb.readers.open_file import OpenFile

log = logging.getLogger(__name__)


class _FieldRoles(NamedTuple):
    texts: Sequence[str]
    label: str
    id: str
    timestamp: str
    attribute_prefix: str = ""


_SUBMITTED_ROLES = _FieldRoles(("text",), "label", "id", "timestamp", SUBMITTED_ATTRIBUTES)


def read_jsonl(file: OpenFile) -> Iterator[FileBatch]:
    return batch_messages(file, "text", _RecordReader(file).messages())


class _RecordReader:
    def __init__(self, file: OpenFile) -> None:
        self._file, self._fields, self._attributes = file, file.options.fields, file.options.attributes
        self._roles: _FieldRoles | None = None
        self._missing_fields = MissingFieldCheck(self._attributes.all, file.name)
        self._carry = self._fields.carry
        self._has_attributes = bool(self._attributes.all)
        self._array_is_record = file.options.array_is_record

    def messages(self) -> Iterator[ParsedMessage]:
        file = self._file
        for number, source in file.lines() if self._array_is_record else json_objects(file):
            if source.isspace():
                continue
            try:
                message = self._message(number, source)
            except InputError as error:
                yield from self._several(number, source, error)
            else:
                yield message
        self._missing_fields.report()

    def _several(self, number: int, line: str, error: InputError) -> Iterator[ParsedMessage]:
        """A line that is no message may hold an array of them."""
        if not (objects := split_objects(line)):
            # An unpaired quote or brace takes in the objects after it.
            last = number + line.rstrip().count("\n")
            self._file.reject(number, f"{error}, from here to line {last}" if last > number else error)
        elif len(objects) > MAX_OBJECTS:
            self._file.reject(number, f"the line holds over {MAX_OBJECTS:,} objects")
            return
        for source in objects:
            try:
                yield self._message(number, source)
            except InputError as own_error:
                self._file.reject(number, own_error)

    def _message(self, number: int, source: str) -> ParsedMessage:
        try:
            record: Any = parse(source)
        except JSON_ERRORS as error:
            raise InputError(f"not a JSON object ({error})") from None
        if type(record) is not dict:
            if not (self._array_is_record and isinstance(record, list)):
                raise InputError("not a JSON object")
            record = {str(index): value for index, value in enumerate(record)}
        if source.startswith(SUBMITTED):
            roles = _SUBMITTED_ROLES
        else:
            roles = self._roles = self._roles or _choose_fields(self._file, record)
        if roles.timestamp != self._fields.timestamp and roles.timestamp in record:
            record[self._fields.timestamp] = record.pop(roles.timestamp)
        attributes = carried = None
        if self._has_attributes:
            attributes = self._attributes.values(lambda name: descend(record, roles.attribute_prefix + name))
            self._missing_fields.note(attributes)
        if self._carry:
            carried = read_carried(self._carry, partial(_find, record, source))
        # Nearly every record has one plain string, and this is the quickest way to it.
        text: Any = record.get(roles.texts[0])
        if len(roles.texts) == 1 and type(text) is str:
            del record[roles.texts[0]]
        else:
            text = _take_text(record, source, roles.texts, needed=not attributes)
        if (label := record.pop(roles.label, None)) is None and "." in roles.label:
            label = descend(record, roles.label)
        if (identifier := record.pop(roles.id, None)) is None and "." in roles.id:
            identifier = descend(record, roles.id)
        return ParsedMessage(
            number, text, label, identifier, record or None, attributes, len(source), carried
        )


def _choose_fields(file: OpenFile, record: dict[str, Any]) -> _FieldRoles:
    """A flag outranks a setting, and with neither the name is guessed.

    The first record decides, so that a field missing later is reported and not replaced by another.
    """
    options, fields = file.options, _fields_in_use(file, record)
    # An attribute called "type", or under "log", is not taken for the label or the text.
    taken = {*options.attributes.all, *(name.partition(".")[0] for name in options.attributes.all)}
    keys = [key for key in record if key not in taken]

    def key_for(wanted: Sequence[str]) -> str:
        found = find_name(keys, wanted)
        return wanted[0] if found is None else keys[found]

    def guess(role: str, wanted: Sequence[str], *, used: bool = True) -> str:
        name = key_for(wanted)
        if used and fold_name(name) in AMBIGUOUS_NAMES:
            log.warning("%s: taking the field %r as the %s", file.name, name, role)
        elif role == "text" and name != "text" and taken:
            # A worker would take such a record to have attributes and no text, and report nothing.
            log.warning("%s: taking the field %r as the text. For run, set text_field to it", file.name, name)
        return name

    texts: Sequence[str] = fields.text
    if options.text_columns:
        texts = [key_for([name]) for name in options.text_columns]
    elif not (fields.names_text or "text_base64" in record):
        texts = [guess("text", TEXT_NAMES)]
    label = key_for([options.label_column]) if options.label_column else fields.label
    if not options.label_column and label == DEFAULT_FIELDS.label:
        label = guess("label", LABEL_NAMES, used=file.reads_labels)
    if not (taken or any(_has(record, name) or _has(record, f"{name}_base64") for name in texts)):
        advice = "text_field or --text-column" if fields.names_text else "--text-column"
        raise InputError(f"no field {texts[0]!r} among {', '.join(keys[:20])} ({advice} names another)")
    if file.needs_labels and not (_has(record, label) or record.get("retract")):
        raise InputError(
            f"no field {label!r} among {', '.join(keys[:20])} (give --label-column, or --label for all)"
        )
    id = key_for(ID_NAMES) if fields.id == DEFAULT_FIELDS.id else fields.id
    return _FieldRoles(texts, label, id, fields.timestamp)


def _fields_in_use(file: OpenFile, record: dict[str, Any]) -> EventFields:
    """The settings often describe only a topic. A file that lacks their text or label has the usual names.

    One that lacks only their id is read without ids, as `run` reads it, so that both count a label once.
    """
    options, fields = file.options, file.options.fields

    def lacks(paths: Sequence[str], usual: Sequence[str]) -> bool:
        if find_name(list(record), usual) is None or any(_has(record, path) for path in paths):
            return False
        return not any(mentions("".join(file.sample), path) for path in paths)

    no_text = fields.names_text and lacks(fields.text, TEXT_NAMES)
    no_label = (
        file.reads_labels and fields.label != DEFAULT_FIELDS.label and lacks([fields.label], LABEL_NAMES)
    )
    no_id = fields.id != DEFAULT_FIELDS.id and lacks([fields.id], ID_NAMES)
    if not (no_text or no_label):
        if no_id:
            log.warning(
                "%s has no field %r, which id_field names: its ids are not read", file.name, fields.id
            )
        return fields
    if not (options.text_columns if no_text else options.label_column):
        absent = fields.text[0] if no_text else fields.label
        log.warning("%s has no field %r: reading it by the usual names", file.name, absent)
    no_time = lacks([fields.timestamp], [DEFAULT_FIELDS.timestamp])
    missing = {"text": no_text, "label": no_label, "id": no_id, "timestamp": no_time}
    return fields._replace(**{role: getattr(DEFAULT_FIELDS, role) for role in missing if missing[role]})


def _has(record: dict[str, Any], name: str) -> bool:
    return name in record or name == WHOLE_VALUE or descend(record, name) is not None


def _find(record: dict[str, Any], source: str, path: str) -> object:
    return source.removesuffix("\n") if path == WHOLE_VALUE else descend(record, path)


def _take_text(record: dict[str, Any], source: str, names: Sequence[str], *, needed: bool) -> str | bytes:
    text = read_text(names, partial(_find, record, source))
    if text is None and needed:
        raise InputError(f"the field {names[0]!r} is missing")
    for name in names:
        record.pop(name, None)
        record.pop(f"{name}_base64", None)
    return "" if text is None else text
