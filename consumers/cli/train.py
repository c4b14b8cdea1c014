"""`stream-nb train`: learn from files."""

import logging
from collections import Counter
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from consumers.cli.overlapping import overlapped
from consumers.cli.reading import Categorical, Config, Files, Model, Numeric, reader_flags, reading
from consumers.cli.terminal import harmless
from stream_nb.display.wrong_labels import about_wrong_labels
from stream_nb.errors import InputError
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.readers.options import ReadOptions
from stream_nb.settings import Kind, check_settings

if TYPE_CHECKING:
    from consumers.settings import WorkerSettings
    from stream_nb import StreamNB
    from stream_nb.readers.file_batch import FileBatch

log = logging.getLogger(__name__)

_SHOWN_CLASSES = 20
_NOTABLE_WRONG_SHARE = 0.02


@reader_flags
def train(
    files: Files,
    model: Model,
    options: ReadOptions,
    kind: Annotated[
        Kind | None, Option(help="For a new model. Found from the first file if not given.")
    ] = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    config: Config = None,
) -> None:
    """Add labelled files to a model.

    What was learned before is not counted again, and a message given a new label moves to it.
    If a file cannot be read, the model stays as it was.
    """
    from consumers.checkpoints.label_log import LabelLog, newest_model
    from consumers.checkpoints.learned_files import TrainingFiles
    from consumers.configuration import load_settings
    from stream_nb import StreamNB
    from stream_nb.snapshots import SnapshotFolder

    settings = load_settings(config, model=model, kind=kind, categorical=categorical, numeric=numeric)
    folder = SnapshotFolder(model)
    with folder.new_generation() as write:
        classifier = newest_model(folder, **settings.classifier)
        before = _examples(classifier)
        kind = classifier.settings.kind if classifier else settings.classifier.get("kind")
        known = classifier.settings if classifier else check_settings(settings.classifier)
        with reading(
            files,
            options,
            labels="required_or_retracted",
            kind=kind,
            settings=known,
            fields=settings.event_fields,
        ) as batches:
            first = next(batches, None)
            if first is None:
                raise InputError(f"no messages in {', '.join(files[:3])}: nothing was learned")
            classifier = classifier or StreamNB(kind=first.kind).set_params(**settings.classifier)
            if first.kind == "mail" != classifier.settings.kind:
                log.warning("the model's kind is %s, so mail is read with no MIME decoding", kind)
            sources = TrainingFiles(classifier.progress)
            named = sources.new_messages(chain([first], batches), known)
            own = labels_by_folded_name(classifier.classes_.tolist())
            learned = overlapped(partial(_learn, classifier, settings, own), named, threads=1)
            read = retractions = 0
            for batch, _ in learned:
                read += len(batch)
                retractions += batch.labels.count(None)
        classifier.progress = sources.added_to(classifier.progress)
        after = _examples(classifier)
        # What workers have learned meanwhile.
        LabelLog(folder).replay(classifier)
        snapshot = write(classifier.state())
    LabelLog(folder).trim_after_command()
    _summarise(classifier, read + sources.known, retractions, before, after)
    print(f"Saved {harmless(str(snapshot))}")


def _learn(classifier: StreamNB, settings: WorkerSettings, own: dict[Any, Any], batch: FileBatch) -> None:
    from consumers.cli.event_details import check_allowed, event_details

    check_allowed(batch, settings.allowed_labels)
    details = event_details(batch, settings.event_fields, ages=classifier.settings.half_life is not None)
    labels = [own.get(label, label) for label in batch.labels] if own else batch.labels
    try:
        classifier.partial_fit(batch.texts, labels, ids=batch.ids, **details)
    except InputError as error:
        raise InputError(f"{batch.place(0)} or after: {error}. Nothing was saved") from None


def _examples(classifier: StreamNB | None) -> Counter[Any]:
    if classifier is None:
        return Counter()
    header = classifier.state().header
    return Counter(dict(zip(header.labels, header.examples, strict=True)))


def _summarise(
    classifier: StreamNB, read: int, retractions: int, before: Counter[Any], after: Counter[Any]
) -> None:
    print(f"Read {read:,} message{'s' * (read != 1)}. The {classifier.settings.kind} model now holds:")
    changed_first = sorted(after | before, key=lambda label: (after[label] == before[label], str(label)))
    for label in changed_first[:_SHOWN_CLASSES]:
        print(f"  {after[label]:>11,}  {harmless(str(label))} ({after[label] - before[label]:+,})")
    if len(changed_first) > _SHOWN_CLASSES:
        print(f"  and {len(changed_first) - _SHOWN_CLASSES:,} more classes")
    if retractions:
        print(f"{retractions:,} {'was a retraction' if retractions == 1 else 'were retractions'}.")
    # A retraction is no label, and may have taken one away.
    if (known := read - 2 * retractions - (after.total() - before.total())) > 0:
        least = "At least " * bool(retractions)
        print(f"{least}{known:,} had been learned before: each counts once, under its latest label.")
    if missing := classifier.missing():
        print(f"Not ready to classify yet: {harmless(missing)}")
    if (share := classifier.wrong_label_share or 0) >= _NOTABLE_WRONG_SHARE and after.total():
        print(about_wrong_labels(share, after.values()))
