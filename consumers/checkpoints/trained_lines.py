"""Find from the ledger how much of a label file `train` has learned, where the model does not list the file.

That is so for a model of release 0.1.0, and for one that was trained on a pipe or on a table of the labels.
"""

import logging
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from consumers.events.submitted_labels import LabelStreamDecoder
from consumers.settings import WorkerSettings
from consumers.transports.file_positions import FilePosition, file_position, file_positions
from consumers.transports.interface import FileSource, Record
from stream_nb.inputs.labels import folded_or_same
from stream_nb.readers.file_batch import BATCH_BYTES, FileBatch
from stream_nb.readers.ids import with_ids
from stream_nb.state import LearnedFile, Progress

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

# Another file may start with a few of the same texts by chance, but not with this many different ones.
_CONVINCING = 20


def with_trained_lines(model: StreamNB, name: str, settings: WorkerSettings) -> Progress:
    """Return the model's progress, which lists the start of the file `name` if that is all in the ledger."""
    progress, path, in_ledger = model.progress, Path(name).absolute(), model.usage().ledger_messages
    if not in_ledger or str(path) in progress.positions:
        return progress
    with path.open("rb") as file:
        listed = [
            *file_positions(progress.positions).values(),
            *(file_position(f.position) for f in progress.files),
        ]
        if any(at.offset and at.is_in(file) for at in listed):
            return progress
        count, last, texts = 0, 0, set[str]()
        for number, (offset, text, same_label) in enumerate(_known_lines(model, file, settings), 1):
            # Another label is no evidence: this line may be a correction, or may have been corrected.
            if same_label:
                count, last = number, offset
                if len(texts) < _CONVINCING:
                    texts.add(repr(text))
        if len(texts) < _CONVINCING and count < in_ledger:
            return progress
        file.seek(last)
        end = FilePosition.read_from(file, last + len(file.readline()))
    log.info("%d labels at the start of %s were learned by train, and are left out", count, name)
    return progress.with_files([LearnedFile(str(path), end.stored(), max(progress.generation, 1))], [])


def _known_lines(
    model: StreamNB, file: BufferedIOBase, settings: WorkerSettings
) -> Iterator[tuple[int, object, bool]]:
    """Yield each label with no id, up to the first message that the ledger lacks.

    That is its offset, its message, and whether the ledger has the same label.
    """
    from stream_nb.inputs.label_events import id_hashes
    from stream_nb.kernels.ledger import CLASS, ID, RETRACTED

    state = model.state()
    order = np.argsort(state.arrays["ledger.marks"][:, ID])
    ids, classes = state.arrays["ledger.marks"][order, ID], state.arrays["ledger.facts"][order, CLASS]
    labels = {RETRACTED: None} | dict(enumerate(map(folded_or_same, state.header.labels)))
    del state
    for batch in with_ids(_without_ids(file, settings), model.settings):
        wanted = id_hashes(batch.ids)
        for index, row in enumerate(np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)):
            if ids[row] != wanted[index]:
                return
            yield batch.lines[index], batch.texts[index], batch.labels[index] == labels[int(classes[row])]


def _without_ids(file: BufferedIOBase, settings: WorkerSettings) -> Iterator[FileBatch]:
    """Here `lines` are offsets. The batches end at a stretch of the file where every label has an id."""
    decoder = LabelStreamDecoder(settings)
    file.seek(0)
    while True:
        records, start = [], file.tell()
        while (offset := file.tell()) < start + BATCH_BYTES and (
            line := file.readline(settings.max_line_bytes)
        ):
            records.append(Record(line, FileSource("", offset)))
        events, kept, _ = decoder.decode(records)
        found = [(event, record) for event, record in zip(events, kept, strict=True) if event.id is None]
        if not found:
            return
        yield FileBatch(
            texts=[event.text for event, _ in found],
            labels=[None if event.label is None else str(event.label) for event, _ in found],
            ids=[None] * len(found),
            lines=[record.source.offset for _, record in found],
        )
