"""From one message at a time to batches, settling each message's label on the way."""

from collections.abc import Iterable, Iterator
from typing import Any

from stream_nb.errors import InputError
from stream_nb.labels import fold_label
from stream_nb.readers.batch import BATCH_BYTES, BATCH_MESSAGES, Batch
from stream_nb.readers.source import Source
from stream_nb.settings import Kind

# The line number, the text, the label as the file has it, and the id.
Row = tuple[int, str | bytes, Any, str | None]


def gather(source: Source, kind: Kind, rows: Iterable[Row]) -> Iterator[Batch]:
    batch, size, reads_labels = Batch(kind), 0, source.reads_labels
    for line, text, own_label, identifier in rows:
        label = source.label
        if reads_labels and own_label not in (None, ""):
            if isinstance(own_label, (list, dict)):
                source.reject(line, "the label is not a single value")
                continue
            try:
                label = fold_label(own_label)
            except InputError as error:
                source.reject(line, error)
                continue
        if label is None and source.needs_labels:
            source.reject(line, "the label is missing")
            continue
        batch.texts.append(text)
        batch.labels.append(label)
        batch.ids.append(identifier)
        batch.files.append(source.name)
        batch.lines.append(line)
        size += len(text)
        if size >= BATCH_BYTES or len(batch.texts) >= BATCH_MESSAGES:
            yield batch
            batch, size = Batch(kind), 0
    yield batch
