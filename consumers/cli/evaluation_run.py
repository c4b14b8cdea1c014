"""Score the messages of labelled files, and record the outcomes in a scorecard."""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from consumers.cli.event_details import check_allowed, event_details
from consumers.cli.reading import reading
from consumers.settings import WorkerSettings
from stream_nb.errors import InputError
from stream_nb.evaluation import Example, Outcome, Scorecard, predict_only, predict_then_learn
from stream_nb.evaluation.mistakes import Mistake, keep_if_worst
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.model import StreamNB
from stream_nb.readers.options import ReadOptions
from stream_nb.settings import Kind, Label, check_settings

log = logging.getLogger(__name__)


class EvaluationRun:
    """`holdout` and `progressive` fill the scorecard, and return a sentence that says how."""

    def __init__(
        self, options: ReadOptions, saved: str | None, given: WorkerSettings, *, explain: bool
    ) -> None:
        settings, self._fields, self._allowed = given.classifier, given.event_fields, given.allowed_labels
        self.scorecard = Scorecard()
        self.mistakes: list[Mistake] = []
        self._options, self._settings, self._explain = options, settings, explain
        self._kind: Kind | None = settings.get("kind")
        # Files' labels are folded, but a model trained from Python may spell them otherwise.
        self._spellings: dict[Label | None, Label] = {}
        self._start = "a saved model" if saved else "an empty model"
        self._known = check_settings(settings)
        if saved:
            self._model = StreamNB.load(saved, **settings)
            self._kind, self._known = self._model.settings.kind, self._model.settings
            self._spellings = labels_by_folded_name(self._model.classes_.tolist())

    @cached_property
    def _model(self) -> StreamNB:
        """Made once the first file has shown its kind."""
        return StreamNB().set_params(**self._settings | {"kind": self._kind})

    def holdout(self, training: Sequence[str], test: Sequence[str]) -> str:
        """Learn all of `training`, then score `test`."""
        learned = 0
        for examples in self._read(training) if training else ():
            texts, labels, _, timestamps = zip(*examples, strict=True)
            self._model.partial_fit(texts, labels, timestamps=timestamps)
            learned += len(examples)
        unknown_labels: set[Label] = set()
        for examples in self._read(test):
            if missing := self._model.missing():
                raise InputError(f"the model is not ready to be tested: {missing}")
            unknown_labels |= {example.label for example in examples}.difference(
                self._model.classes_.tolist()
            )
            if len(unknown_labels) > self._known.max_classes:
                raise InputError(
                    "the test has more labels than max_classes: is its text taken for the label?"
                )
            self._record(predict_only(self._model, examples))
        if unknown_labels:
            names = ", ".join(sorted(map(repr, unknown_labels))[:5])
            log.warning(
                "the model has never learned these labels of the test, so they are all errors: %s", names
            )
        if not training:
            return "A saved model scored the test."
        return f"Starting from {self._start}, {learned:,} messages were learned and then the test was scored."

    def progressive(
        self, files: Sequence[str], delay: int, mistakes_only_after: int | None, shuffle: bool
    ) -> str:
        """Score each message, then learn it."""
        batches = self._read(files)
        examples: Iterable[Example] = chain(next(batches), chain.from_iterable(batches))
        if shuffle:
            examples = list(examples)
            random.Random(0).shuffle(examples)
        examples = _warn_if_sorted(examples)
        self._record(
            predict_then_learn(self._model, examples, delay=delay, mistakes_only_after=mistakes_only_after)
        )
        method = f"Starting from {self._start}, each message was scored and then learned"
        method += f", {delay:,} messages later" if delay else ""
        method += ", in shuffled order." if shuffle else "."
        if mistakes_only_after is not None:
            method += f" After the first {mistakes_only_after:,}, only mistakes were learned."
        return method

    def _read(self, files: Sequence[str]) -> Iterator[list[Example]]:
        empty = True
        with reading(
            files,
            self._options,
            labels="required",
            kind=self._kind,
            settings=self._known,
            fields=self._fields,
        ) as batches:
            for batch in batches:
                self._kind, empty = self._kind or batch.kind, False
                check_allowed(batch, self._allowed)
                details = event_details(batch, self._fields, ages=True) if self._known.half_life else {}
                times = details.get("timestamps", [None] * len(batch))
                yield [
                    Example(text, self._spellings.get(label, str(label)), batch.place(index), times[index])
                    for index, (text, label) in enumerate(zip(batch.texts, batch.labels, strict=True))
                ]
        if empty:
            raise InputError(f"there is no labelled message in {', '.join(files)}")

    def _record(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.scorecard.add(outcome)
            if self._explain:
                keep_if_worst(self.mistakes, outcome, self._model)


def _warn_if_sorted(examples: Iterable[Example]) -> Iterator[Example]:
    messages, runs, previous, labels = 0, 0, None, set()
    for example in examples:
        messages += 1
        runs += example.label != previous
        previous = example.label
        labels.add(previous)
        yield example
    if 1 < runs == len(labels) < messages:
        log.warning("the messages are sorted by label, which no real stream is: add --shuffle")
