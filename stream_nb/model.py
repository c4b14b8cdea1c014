"""The classifier that users hold."""

import inspect
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats
from stream_nb.errors import InputError, SettingsError
from stream_nb.inputs.batches import TokenisedBatch
from stream_nb.inputs.columns import column
from stream_nb.inputs.label_events import LabelEvents, id_hashes, label_events, times_of, weights_of
from stream_nb.inputs.tokenising import BatchTokeniser
from stream_nb.locking import ReadWriteLock
from stream_nb.results import Explanation, Prediction, TokenCounts, Usage, Verdicts
from stream_nb.scoring.predictor import Predictor, joined
from stream_nb.settings import (
    DEFAULTS,
    Kind,
    Label,
    Message,
    Scoring,
    Settings,
    check_settings,
    require_same,
    settings_from_header,
)
from stream_nb.state import ModelState, Progress, joined_progress
from stream_nb.tokenisers.tokens import is_gram, readable
from stream_nb.training.trainer import Trainer

_NAMES = Settings.__struct_fields__


class StreamNB:
    """An incremental Naive Bayes classifier. Every method may be called from any thread.

    A message is a text or, with the settings `categorical` and `numeric`, a mapping of fields.

    >>> model = StreamNB().partial_fit(["win cash now", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict_one("cash to win")
    'spam'
    """

    # Where the label stream has been read to. A worker sets it, and snapshots keep it.
    progress = Progress()

    def __init__(
        self,
        *,
        kind: Kind = DEFAULTS.kind,
        scoring: Scoring = DEFAULTS.scoring,
        alpha: float | None = DEFAULTS.alpha,
        priors: Literal["learned", "uniform"] | Mapping[Any, float] = DEFAULTS.priors,
        threshold: float | Mapping[Any, float] = DEFAULTS.threshold,
        min_examples: int = DEFAULTS.min_examples,
        max_classes: int = DEFAULTS.max_classes,
        max_memory: int | str = DEFAULTS.max_memory,
        half_life: float | str | timedelta | None = DEFAULTS.half_life,
        categorical: Sequence[str] = DEFAULTS.categorical,
        numeric: Sequence[str] = DEFAULTS.numeric,
        **unknown: Any,
    ) -> None:
        self.kind, self.scoring, self.alpha, self.half_life = kind, scoring, alpha, half_life
        self.priors, self.threshold, self.min_examples = priors, threshold, min_examples
        self.max_classes, self.max_memory = max_classes, max_memory
        self.categorical, self.numeric = categorical, numeric
        settings = check_settings(self.get_params() | unknown)
        self._lock = ReadWriteLock()
        self._use(Trainer(settings))

    def _use(self, trainer: Trainer) -> None:
        """A call tokenises with no lock, then trains under the write lock or predicts under the read lock."""
        self._tokeniser = BatchTokeniser(trainer.counts.scheme)
        self._trainer, self._predictor = (
            trainer,
            Predictor(trainer.counts, trainer.likelihood, trainer.settings),
        )
        # Why no message is taken: a fixed setting was changed after learning.
        self._refusal: str | None = None

    # Tokenising

    def tokeniser(self) -> Callable[[Any], TokenisedBatch]:
        """Return a function that tokenises messages. Every method that takes many messages takes its result.

        The function and its result can be pickled, so other processes can do that part of the work.
        """
        return partial(self._tokeniser.tokenise, arrays_are_counts=self._arrays_are_counts())

    def tokens(self, text: Message) -> list[str]:
        """Return the tokens that this model scores in a message, as `explain` writes them: no 4-grams."""
        (tokens,) = self._as_scored(text).pieces
        return readable(tokens.spell(np.flatnonzero(~is_gram(tokens.keys))))

    def _as_scored(self, text: Message) -> TokenisedBatch:
        tokeniser = self._tokeniser
        (batch,) = tokeniser.to_score(tokeniser.check([text], self._arrays_are_counts()), spellable=True)
        return batch

    def _arrays_are_counts(self) -> bool:
        """Every call that takes messages starts here, so this is also where the model refuses them all."""
        if self._refusal:
            raise SettingsError(self._refusal)
        return self._trainer.likelihood.rule.arrays_are_counts or self._trainer.counts.columns > 0

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything and learn these messages, or on any exception stay as before."""
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        try:
            fresh = type(self)(**self.get_params()).partial_fit(X, y, sample_weight=sample_weight)
        except BaseException as error:
            # Its note of how far it came is not about this model.
            vars(error).pop("__notes__", None)
            raise
        if not any(fresh._trainer.counts.examples()):
            raise InputError("there is nothing to fit: no messages, or each has the weight zero")
        with self._lock:
            self._use(fresh._trainer)
            vars(self).pop("progress", None)
        return self

    def partial_fit(
        self,
        texts: Any,
        labels: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        ids: Any = None,
        timestamps: Any = None,
        automatic: Any = None,
        places: Any = None,
    ) -> Self:
        """Learn messages, or the rows of a sparse count matrix: all of them, or on `InputError` none.

        A message with an id is counted once, under the label of highest rank: a person's over an `automatic`
        one, then the later of `timestamps` (datetimes, or since 1970), then the later of `places` (partition,
        offset), then the later call. A time or place counts only where both labels have one. A label may be
        None, to retract the message. `classes` is not needed.

        Megabytes of text are learned in portions. Other threads may use the model between two, and Ctrl-C
        takes effect there, with a note of how many messages were learned.
        """
        tokeniser, ageing = self._tokeniser, self._trainer.counts.clock is not None
        messages = tokeniser.check(texts, self._arrays_are_counts())
        size, events, done = len(messages), None, 0
        labels, weights = column(labels, "labels", size), weights_of(sample_weight, size)
        if ids is not None or ageing or sample_weight is not None:
            if not size:
                return self
            events = label_events(messages, weights, ids, timestamps, automatic, places, ageing)
        try:
            for batch in tokeniser.to_learn(messages):
                span = slice(done, done + batch.size)
                with self._lock:
                    if done == 0 and batch.size < size:
                        self._trainer.add_classes(batch, labels, events)
                    if events is None:
                        self._trainer.learn(batch, labels[span], weights[span])
                    else:
                        self._trainer.learn_events(
                            batch, labels[span], LabelEvents(events.keys[span], events.fields[span])
                        )
                    done = span.stop
        except BaseException as error:
            if done:
                error.add_note(f"partial_fit had learned the first {done} of its {size} messages")
            raise
        return self

    def learn_one(self, text: Message, label: Label) -> None:
        self.partial_fit([text], [label])

    def unlearn(self, texts: Any, labels: Any, sample_weight: Any = None, *, timestamps: Any = None) -> Self:
        """Take back what `partial_fit` added. If it is not all there, raise `InputError` and do nothing.

        With no `sample_weight`, a message that had an id goes whole, and any other loses the weight 1.
        """
        batch = self.tokeniser()(texts)
        labels, times = column(labels, "labels", len(batch)), times_of(timestamps, len(batch))
        weights = None if sample_weight is None else weights_of(sample_weight, len(batch))
        with self._lock:
            self._trainer.unlearn(batch, labels, weights, times)
        return self

    def label_of(self, text: Message, id: object) -> Label | None:
        """Return the label that this message is counted under, if it was learned with this id."""
        (content_hash,) = self._tokeniser.check([text], self._arrays_are_counts()).content_hashes()
        return self._lock.read(lambda: self._trainer.label_of(id_hashes([id])[0], content_hash))

    def merge(self, other: StreamNB) -> Self:
        """Add all that `other` has learned. Refuses other fixed settings, and shared labels or ids."""
        if other is self or not isinstance(other, StreamNB):
            raise InputError("merge takes another model. To merge a snapshot, open it with StreamNB.load")
        require_same(self.settings, other.settings, "the other model")
        theirs = other.state()
        with self._lock:
            progress = joined_progress(self.progress, theirs.header.progress)
            if not (self._trainer.counts.classes.labels or self._trainer.usage().ledger_messages):
                # With nothing learned yet, it can read whichever tokens the other does.
                self._use(Trainer(self.settings, theirs.header.channels))
            self._trainer.merge(theirs)
            self.progress = progress
        return self

    # Predicting

    def verdicts(self, texts: Any, *, brief: bool = False) -> Verdicts:
        """What `classify` says, as arrays. Past 200 classes, `brief` keeps only the ten likeliest of each."""
        return self._verdicts(texts, as_logs=False, brief=brief)

    def _verdicts(self, texts: Any, as_logs: bool, brief: bool = False) -> Verdicts:
        tokeniser, parts = self._tokeniser, []
        messages = tokeniser.check(texts, self._arrays_are_counts())
        for batch in tokeniser.to_score(messages):
            parts += self._score([batch], as_logs, brief)
        if len(parts) == 1:
            return parts[0]
        if len({(part.ready, *part.labels) for part in parts}) > 1:
            # Another thread changed the classes between two portions. Under one lock it cannot.
            parts = self._score(list(tokeniser.to_score(messages)), as_logs, brief)
        return joined(parts)

    def _score(self, batches: list[TokenisedBatch], as_logs: bool, brief: bool) -> list[Verdicts]:
        return self._lock.read(
            lambda: [part for batch in batches for part in self._predictor.verdicts(batch, as_logs, brief)]
        )

    def classify(self, texts: Any) -> list[Prediction]:
        return self.verdicts(texts).predictions()

    def predict_proba(self, texts: Any) -> Floats:
        """Return an array of shape (messages, classes), whose columns follow `classes_`."""
        return self.verdicts(texts).probabilities

    def predict_log_proba(self, texts: Any) -> Floats:
        """Return the logarithms of `predict_proba`, also where those are too small for a float."""
        return self._verdicts(texts, as_logs=True).probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        guesses = self.predict(X).tolist()
        right = list(map(operator.eq, guesses, column(y, "labels", len(guesses)), strict=True))
        if not (weights := weights_of(sample_weight, len(right))).any():
            raise InputError("there is nothing to score: no messages, or each has the weight zero")
        return float(np.average(right, weights=weights))

    def predict(self, texts: Any) -> NDArray[Any]:
        """Return the most probable labels. With nothing to choose between, each is None."""
        return self._predictor.best_labels(self.verdicts(texts, brief=True))

    def predict_proba_one(self, text: Message) -> dict[Label, float]:
        verdicts = self.verdicts([text])
        return dict(zip(verdicts.labels, verdicts.probabilities.tolist()[0], strict=True))

    def predict_one(self, text: Message) -> Label | None:
        label: Label | None = self.predict([text]).item()
        return label

    def explain(self, text: Message, top: int = 10) -> Explanation:
        """Show the `top` tokens that decided between the best label and the next."""
        batch = self._as_scored(text)
        return self._lock.read(lambda: self._predictor.explain(batch, top))

    # What the model holds

    def missing(self) -> str | None:
        """Say why the model is not ready, or return None if it is."""
        return self._lock.read(lambda: self._predictor.missing())

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels that have an example, sorted."""
        return self._lock.read(lambda: np.array(self._predictor.classes().labels))

    @property
    def class_count_(self) -> Floats:
        """Messages learned for each of `classes_`, by weight and after ageing."""
        return self._lock.read(lambda: self._trainer.counts.messages(self._predictor.classes().class_ids))

    @property
    def wrong_label_share(self) -> float | None:
        """The estimated share of the labels learned that are wrong. None if the model cannot tell."""
        return self._trainer.likelihood.rule.wrong_label_share

    @property
    def changes(self) -> int:
        """How many times a message was added or taken away. A correction does both."""
        return self._trainer.changes

    @property
    def version(self) -> str:
        """The generation and `changes`, for people and for records of predictions."""
        return f"{self.progress.generation}.{self.changes}"

    def token_counts(self, rare: bool = False) -> TokenCounts:
        """Return the counts of the tokens seen in five messages or more, or with `rare` of all."""
        return self._lock.read(
            lambda: self._trainer.counts.token_counts(self._predictor.classes().class_ids, rare)
        )

    def usage(self) -> Usage:
        return self._lock.read(lambda: self._trainer.usage())

    # Saving and loading

    def state(self) -> ModelState:
        """Return a copy of the model as plain data. Learning waits while it is made."""
        return self._lock.read(lambda: self._trainer.state(self.progress))

    @classmethod
    def from_state(cls, state: ModelState, **settings: Any) -> Self:
        """`settings` replace the stored ones. Raises `SettingsError` if one of those is fixed."""
        model = cls(**settings_from_header(state.header.settings) | settings)
        model._use(Trainer.from_state(state, model.settings))
        model.progress = state.header.progress
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot file, or a new generation if `path` is a folder or ends in a slash."""
        from stream_nb.snapshots import save_state

        save_state(self.state(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """Open a snapshot, or a folder's newest sound one."""
        from stream_nb.snapshots import load_state

        return cls.from_state(load_state(path), **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_state, (self.state(),), self.get_params()

    def __setstate__(self, params: dict[str, Any]) -> None:
        self.set_params(**params)

    # Settings, as scikit-learn wants them: kept as given, and open to change

    @property
    def settings(self) -> Settings:
        """The settings in force, checked."""
        return self._trainer.settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _NAMES}

    def set_params(self, **changes: Any) -> Self:
        """Change settings, as assigning to them does: all, or on `SettingsError` none.

        If a fixed one changes after learning, the model refuses messages until `fit` or until it is set back.
        """
        with self._lock:
            settings = check_settings(self.get_params() | changes)
            try:
                require_same(settings, self.settings, "what this model learned")
            except SettingsError as error:
                if self._trainer.counts.classes.labels:
                    self._refusal = f"{error} with fit"
                else:
                    self._use(Trainer(settings))
            else:
                self._use(self._trainer.with_settings(settings))
            for name, value in changes.items():
                super().__setattr__(name, value)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _NAMES and hasattr(self, "_trainer"):
            self.set_params(**{name: value})
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        given = (
            item for item in self.get_params().items() if repr(item[1]) != repr(getattr(DEFAULTS, item[0]))
        )
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in given)})"

    @property
    def n_features_in_(self) -> int:
        """How many columns the matrices or arrays had that the model learned from."""
        if not self._trainer.counts.columns:
            raise AttributeError("n_features_in_ is set by learning from a matrix or an array")
        return abs(self._trainer.counts.columns)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._trainer.counts.classes.labels)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        plain = not self.settings.attributes
        counted = plain and self._trainer.likelihood.rule.arrays_are_counts
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            # As for MultinomialNB: the checks' blobs of points are no counts.
            classifier_tags=ClassifierTags(poor_score=counted),
            input_tags=InputTags(
                string=True, dict=not plain, sparse=plain, positive_only=counted, allow_nan=not counted
            ),
        )


# `unknown` is there only to answer a misspelt setting with advice.
_signature = inspect.signature(StreamNB.__init__)
StreamNB.__init__.__signature__ = _signature.replace(  # type: ignore[attr-defined]
    parameters=list(_signature.parameters.values())[:-1]
)
