"""From one message at a time to batches, settling each message's label on the way."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from stream_nb.errors import InputError
from stream_nb.inputs.labels import fold_label
from stream_nb.readers.batch import BATCH_BYTES, BATCH_MESSAGES, Batch
from stream_nb.readers.source import Source
from stream_nb.settings import TEXT, Kind

_FEW_LABELS = 5


class Row(msgspec.Struct, gc=False):
    line: int
    text: str | bytes
    # As the file has it.
    label: Any = None
    id: str | None = None
    extras: dict[str, Any] | None = None
    attributes: dict[str, Any] | None = None
    # Of the whole record, where that holds more than the text.
    size: int = 0


def gather(source: Source, kind: Kind, rows: Iterable[Row]) -> Iterator[Batch]:
    batch = Batch(kind)
    for row in rows:
        try:
            batch.labels.append(_label(source, row))
        except InputError as error:
            source.reject(row.line, error)
            continue
        batch.texts.append({TEXT: row.text} | row.attributes if row.attributes else row.text)
        batch.ids.append(row.id)
        batch.files.append(source.name)
        batch.lines.append(row.line)
        batch.extras.append(row.extras)
        batch.size += row.size or len(row.text)
        if batch.size >= BATCH_BYTES or len(batch.texts) >= BATCH_MESSAGES:
            yield _checked(source, batch)
            batch = Batch(kind)
    yield _checked(source, batch)


def _checked(source: Source, batch: Batch) -> Batch:
    """A short file would stay under the limit on classes, and leave the model with a class for each text."""
    labels = set(filter(None, batch.labels))
    if len(labels) > max(_FEW_LABELS, len(batch) / 2) and not source.options.attributes.all:
        longest_text = max(map(len, batch.texts))
        if sum(len(label) > longest_text for label in labels) > len(labels) / 2:
            raise InputError(
                f"{source.name}: {len(batch):,} messages have {len(labels):,} labels, which are longer than "
                "their texts. Are the two swapped? Give --text-column and --label-column"
            )
    return batch


def _label(source: Source, row: Row) -> str | None:
    if row.extras and row.extras.get("retract") is True and source.reads_labels:
        if source.labels == "required" or row.id is None:
            raise InputError("a retraction needs an id, and is only for train and publish")
        return None
    if row.label not in (None, "") and source.reads_labels:
        if isinstance(row.label, list | dict):
            raise InputError("the label is not a single value")
        return fold_label(row.label)
    if source.needs_labels:
        raise InputError("the label is missing")
    return source.label
