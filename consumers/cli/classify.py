"""`stream-nb classify`: a prediction for each message in files."""

import logging
import shutil
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from consumers.cli.models import load_model
from consumers.cli.overlapping import overlapped
from consumers.cli.reading import AllProbabilities, Config, Files, Model, reader_flags, reading
from consumers.cli.terminal import decimals, fitted, harmless, preview
from stream_nb.readers.options import ReadOptions

if TYPE_CHECKING:
    from stream_nb import StreamNB
    from stream_nb.readers.file_batch import FileBatch
    from stream_nb.results import Verdicts

log = logging.getLogger(__name__)

_Scored = Iterator[tuple["FileBatch", "Verdicts"]]
_SCORING_THREADS = 2
# In one batch, when every class is listed.
_MAX_PROBABILITIES = 400_000
_MAX_LABEL_WIDTH = 24
_PLACE_WIDTH = 20


class LineSource(msgspec.Struct, gc=False):
    """Where a message starts."""

    file: str
    line: int


@reader_flags
def classify(
    files: Files,
    model: Model,
    options: ReadOptions,
    config: Config = None,
    all_probabilities: AllProbabilities = False,
) -> None:
    """Predict a label for each message in files.

    Writes JSON Lines when piped, and a table on a terminal.
    """
    classifier, fields, all_configured = load_model(model, config)
    brief = not (all_probabilities or all_configured)
    if missing := classifier.missing():
        log.warning("the model is not ready: %s", missing)
    terminal, settings = sys.stdout.isatty(), classifier.settings
    with reading(
        files,
        options,
        labels="ignored",
        kind=settings.kind,
        settings=settings,
        fields=fields,
        bar=not terminal,
    ) as batches:
        most = _MAX_PROBABILITIES // (len(classifier.classes_) + 1)
        parts = batches if brief else (part for batch in batches for part in batch.split(most))
        scored = overlapped(
            lambda batch: classifier.verdicts(batch.texts, brief=brief), parts, _SCORING_THREADS
        )
        if terminal:
            _write_table(scored, classifier)
        else:
            _write_json(scored, classifier.version)


def _write_json(scored: _Scored, version: str) -> None:
    from consumers.events.predictions import encode_lines, prediction_events

    for batch, verdicts in scored:
        sources = map(LineSource, batch.files, batch.lines, strict=True)
        sys.stdout.buffer.write(
            encode_lines(prediction_events(verdicts, version, batch.ids, sources, batch.carried))
        )


def _write_table(scored: _Scored, classifier: StreamNB) -> None:
    label_width = min(_MAX_LABEL_WIDTH, max(len(str(label)) for label in ["label", *classifier.classes_]))
    columns = shutil.get_terminal_size().columns

    def write(label: str, status: str, probability: str, place: str, text: str) -> None:
        if len(place) > _PLACE_WIDTH:
            place = "…" + place[1 - _PLACE_WIDTH :]
        cells = fitted(label, label_width), f"{status:9}{probability:>7}", fitted(place, _PLACE_WIDTH), text
        print(fitted("  ".join(cells), columns).rstrip())

    write("label", "status", "p", "where", "message")
    for batch, verdicts in scored:
        for index, prediction in enumerate(verdicts.predictions()):
            write(
                "-" if prediction.label is None else harmless(str(prediction.label)),
                prediction.status,
                "" if prediction.probability is None else decimals(prediction.probability),
                harmless(_name(batch, index)),
                preview(batch.texts[index]),
            )


def _name(batch: FileBatch, index: int) -> str:
    id = batch.ids[index]
    return f"{batch.files[index]}:{batch.lines[index]}" if id in (None, "") else str(id)
