"""Collect parsed messages into batches, and check their labels."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from stream_nb.errors import InputError
from stream_nb.inputs.labels import fold_label
from stream_nb.readers.event_fields import read_flag
from stream_nb.readers.file_batch import BATCH_BYTES, BATCH_MESSAGES, FileBatch
from stream_nb.readers.open_file import OpenFile
from stream_nb.settings import TEXT, Kind

log = logging.getLogger(__name__)

_FEW_LABELS = 5


class ParsedMessage(msgspec.Struct, gc=False):
    """One message, before its label is checked."""

    line: int
    text: str | bytes
    # Any JSON value, or the text of a cell.
    label: Any = None
    id: Any = None
    extras: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    # The length of a JSON record or a row, which may hold much more than the text. 0 means the text's.
    size: int = 0
    carried: msgspec.Raw | None = None


def batch_messages(file: OpenFile, kind: Kind, messages: Iterable[ParsedMessage]) -> Iterator[FileBatch]:
    batch, count, has_text = FileBatch(kind), 0, False
    for message in messages:
        count += 1
        has_text = has_text or bool(message.text.strip() or message.attributes)
        try:
            batch.labels.append(_label(file, message))
        except InputError as error:
            file.reject(message.line, error)
            continue
        batch.texts.append({TEXT: message.text} | message.attributes if message.attributes else message.text)
        batch.ids.append(id if (id := message.id) is None or (id and type(id) is str) else _id(file, id))
        batch.carried.append(message.carried)
        batch.files.append(file.name)
        batch.lines.append(message.line)
        batch.extras.append(message.extras)
        batch.size += message.size or len(message.text)
        if batch.size >= BATCH_BYTES or len(batch.texts) >= BATCH_MESSAGES:
            yield _refuse_swapped_columns(file, batch)
            batch = FileBatch(kind)
    if count > 1 and not has_text:
        _report_no_text(file, count)
    yield _refuse_swapped_columns(file, batch)


def _report_no_text(file: OpenFile, count: int) -> None:
    """A model would learn classes from nothing, and give every message the same answer."""
    problem = (
        f"{file.name}: the text of all {count:,} messages is empty. Give --text-column if it is elsewhere"
    )
    if file.label_policy.startswith("required"):
        raise InputError(problem)
    log.warning("%s", problem)


def _refuse_swapped_columns(file: OpenFile, batch: FileBatch) -> FileBatch:
    """Texts read as labels make a class each. In a short file, `max_classes` would not catch that."""
    labels = set(filter(None, batch.labels))
    if len(labels) > max(_FEW_LABELS, len(batch) / 2) and not file.options.attributes.all:
        longest_text = max(map(len, batch.texts))
        if sum(len(label) > longest_text for label in labels) > len(labels) / 2:
            raise InputError(
                f"{file.name}: {len(batch):,} messages have {len(labels):,} labels, which are longer than "
                "their texts. Are the two swapped? Give --text-column and --label-column"
            )
    return batch


def _id(file: OpenFile, id: object) -> object:
    if file.label_policy == "ignored" and type(id) in (str, int, float):
        return id
    return str(id) or None


def _label(file: OpenFile, message: ParsedMessage) -> str | None:
    extras = message.extras
    if extras and "retract" in extras and file.reads_labels and read_flag("retract", extras["retract"]):
        if file.label_policy == "required" or message.id in (None, ""):
            raise InputError("a retraction needs an id, and is only for train and publish")
        return None
    if message.label not in (None, "") and file.reads_labels:
        if isinstance(message.label, list | dict):
            raise InputError("the label is not a single value")
        return fold_label(message.label)
    if file.needs_labels:
        raise InputError("the label is missing")
    return file.label
