"""Score the messages of labelled files, and record the outcomes in a scorecard."""

import random
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from consumers.cli.evaluation_notices import muted
from consumers.cli.event_details import check_allowed, event_details
from consumers.cli.reading import reading
from consumers.settings import WorkerSettings
from stream_nb.errors import InputError
from stream_nb.evaluation import (
    Assessment,
    Example,
    Outcome,
    Scorecard,
    assess,
    flaws,
    predict_only,
    predict_then_learn,
)
from stream_nb.evaluation.flaws import Caution, LabelOrder
from stream_nb.evaluation.mistakes import Mistake, keep_if_worst
from stream_nb.evaluation.overlap import Overlap, copied_files
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.model import StreamNB
from stream_nb.readers.options import ReadOptions
from stream_nb.scoring import priors
from stream_nb.settings import Kind, Label, check_settings
from stream_nb.snapshots import load_state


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
        self._flaws: list[Caution | None] = []
        self._overlap = Overlap()
        self._saved, self._version = saved, None
        if saved:
            state = load_state(saved)
            self._overlap.learned_by(state)
            self._model = StreamNB.from_state(state, **settings)
            self._version = self._model.version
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
            batch = self._model.tokeniser()(texts)
            self._model.partial_fit(batch, labels, timestamps=timestamps)
            self._overlap.learned(batch.content_hashes())
            learned += len(examples)
        unknown_labels: set[Label] = set()
        for examples in self._checked_for_overlap(self._read(test)):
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
            self._flaws.append(flaws.unknown_labels(unknown_labels))
        self._flaws.append(copied_files(training, test, learns=False) or self._overlap.caution())
        if not training:
            return "A saved model scored the test."
        return f"Starting from {self._start}, {learned:,} messages were learned and then the test was scored."

    def progressive(
        self, files: Sequence[str], delay: int, mistakes_only_after: int | None, shuffle: bool
    ) -> str:
        """Score each message, then learn it."""
        batches = self._checked_for_overlap(self._read(files)) if self._saved else self._read(files)
        examples: Iterable[Example] = chain(next(batches), chain.from_iterable(batches))
        if shuffle:
            examples = list(examples)
            random.Random(0).shuffle(examples)
        order = LabelOrder()
        outcomes = predict_then_learn(
            self._model, order.watch(examples), delay=delay, mistakes_only_after=mistakes_only_after
        )
        # A label in `threshold` or `priors` that has not come yet is not misspelt. Only the end can tell.
        with muted(priors.log):
            self._record(outcomes)
        self._model.set_params().missing()
        self._flaws += [order.caution(), copied_files([], files, learns=True) or self._overlap.caution()]
        method = f"Starting from {self._start}, each message was scored and then learned"
        method += f", {delay:,} messages later" if delay else ""
        method += ", in shuffled order." if shuffle else "."
        if mistakes_only_after is not None:
            method += f" After the first {mistakes_only_after:,}, only mistakes were learned."
        return method

    def assessment(self, method: str, notices: list[Caution], max_false_alarms: float | None) -> Assessment:
        return assess(
            self.scorecard,
            self._model,
            method=method,
            path=self._saved,
            version=self._version,
            warnings=[*filter(None, self._flaws), *notices],
            max_false_alarms=max_false_alarms,
        )

    def _checked_for_overlap(self, batches: Iterator[list[Example]]) -> Iterator[list[Example]]:
        for examples in batches:
            self._overlap.tested(self._model.tokeniser()([each.text for each in examples]).content_hashes())
            yield examples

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
