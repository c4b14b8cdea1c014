"""The classifier that users hold."""

import operator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.label_events import column, ledger_events, times_of, weights_of
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE
from stream_nb.results import Explanation, Prediction, Usage, Verdicts
from stream_nb.settings import Label, Message, require_same
from stream_nb.state import joined_progress
from stream_nb.store.overlap import refuse_shared_messages
from stream_nb.store.token_counts import TokenCounts, token_counts
from stream_nb.store.transfer import absorb
from stream_nb.stored import Stored
from stream_nb.tokenisers.tokens import readable


class StreamNB(Stored):
    """An incremental Naive Bayes classifier. Every method may be called from any thread.

    A message is a text or, with the settings `categorical` and `numeric`, a mapping of fields.

    >>> model = StreamNB().partial_fit(["win cash now", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict_one("cash to win")
    'spam'
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything and learn these messages, or on `InputError` stay as before."""
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        fresh = type(self)(**self.get_params()).partial_fit(X, y, sample_weight=sample_weight)
        if not fresh._counts.table.classes[:, EXAMPLES].any():
            raise InputError("there is nothing to fit: no messages, or each has the weight zero")
        with self._writing:
            self._use(fresh._counts)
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
        """
        batch = self._batch(texts)
        labels, weights = column(labels, "labels", len(batch)), weights_of(sample_weight, len(batch))
        if ids is None and self._counts.clock is None:
            with self._writing:
                self._counts.learn(batch, labels, weights, sample_weight is not None)
        elif len(batch):
            marks, facts = ledger_events(batch, weights, ids, timestamps, automatic, places)
            with self._writing:
                self._counts.learn_events(batch, labels, marks, facts)
        return self

    def learn_one(self, text: Message, label: Label) -> None:
        self.partial_fit([text], [label])

    def unlearn(self, texts: Any, labels: Any, sample_weight: Any = None, *, timestamps: Any = None) -> Self:
        """Take back what `partial_fit` added. If it is not all there, raise `InputError` and do nothing."""
        batch = self._batch(texts)
        labels, weights = column(labels, "labels", len(batch)), weights_of(sample_weight, len(batch))
        with self._writing:
            self._counts.unlearn(batch, labels, weights, times_of(timestamps, len(batch)))
        return self

    def label_of(self, text: Message, id: object) -> Label | None:
        """Return the label that this message is counted under, if it was learned with this id."""
        marks, _ = ledger_events(self._batch([text]), weights_of(None, 1), [id], None, None, None)
        with self._reading:
            number = self._counts.ledger.class_of(marks[0])
            return self._counts.classes.labels[number] if number >= 0 else None

    def merge(self, other: "StreamNB") -> Self:
        """Add all that `other` has learned. Refuses other fixed settings, and labels that both have read."""
        if other is self or not isinstance(other, StreamNB):
            raise InputError("merge takes another model. To merge a snapshot, open it with StreamNB.load")
        require_same(self.settings, other.settings, "the other model")
        theirs = other.state()
        with self._writing:
            progress = joined_progress(self.progress, theirs.header.progress)
            refuse_shared_messages(self._counts.ledger.arrays(), theirs.arrays)
            absorb(self._counts, theirs.header.labels, theirs.arrays)
            self.progress = progress
        return self

    def verdicts(self, texts: Any) -> Verdicts:
        """What `classify` says, as arrays."""
        batch = self._batch(texts)
        with self._reading:
            return self._judge.verdicts(batch)

    def classify(self, texts: Any) -> list[Prediction]:
        return self.verdicts(texts).predictions()

    def predict_proba(self, texts: Any) -> Floats:
        """Return an array of shape (messages, classes), whose columns follow `classes_`."""
        return self.verdicts(texts).probabilities

    def predict_log_proba(self, texts: Any) -> Floats:
        """Return the logarithms of `predict_proba`, also where those are too small for a float."""
        batch = self._batch(texts)
        with self._reading:
            return self._judge.log_probabilities(batch)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        guesses = self.predict(X).tolist()
        right = list(map(operator.eq, guesses, column(y, "labels", len(guesses))))
        if not (weights := weights_of(sample_weight, len(right))).any():
            raise InputError("there is nothing to score: no messages, or each has the weight zero")
        return float(np.average(right, weights=weights))

    def predict(self, texts: Any) -> NDArray[Any]:
        """Return the most probable labels. With nothing to choose between, each is None."""
        verdicts = self.verdicts(texts)
        if len(verdicts.labels) < 1 + self._counts.calibrated:
            return np.full(len(verdicts.best), None)
        return np.array(verdicts.labels)[verdicts.best]

    def predict_proba_one(self, text: Message) -> dict[Label, float]:
        verdicts = self.verdicts([text])
        return dict(zip(verdicts.labels, verdicts.probabilities.tolist()[0], strict=True))

    def predict_one(self, text: Message) -> Label | None:
        label: Label | None = self.predict([text]).item()
        return label

    def explain(self, text: Message, top: int = 10) -> Explanation:
        """Show the `top` tokens that decided between the best label and the next."""
        batch = self._batch([text])
        with self._reading:
            return self._judge.explain(batch, top)

    def tokens(self, text: Message) -> list[str]:
        """Return the tokens that this model reads in a message, as `explain` writes them."""
        (tokens,) = self._batch([text]).tokens()
        return readable(tokens.spell(np.arange(len(tokens.keys))))

    def missing(self) -> str | None:
        """Say why the model is not ready, or return None if it is."""
        with self._reading:
            return self._judge.missing()

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels that have an example, sorted."""
        with self._reading:
            return np.array(self._judge.columns().labels)

    @property
    def class_count_(self) -> Floats:
        """Messages learned for each of `classes_`, by weight and after ageing."""
        with self._reading:
            mass: Integers = self._counts.table.classes[self._judge.columns().order, MASS]
            return mass / (ONE * self._counts.growth())

    @property
    def changes(self) -> int:
        """How many times a message was added or taken away. A correction does both."""
        return self._counts.changes

    @property
    def version(self) -> str:
        """The generation and `changes`, for people and for records of predictions."""
        return f"{self.progress.generation}.{self.changes}"

    def token_counts(self, rare: bool = False) -> TokenCounts:
        """Return the counts of the tokens seen in five messages or more, or with `rare` of all."""
        with self._reading:
            columns = self._judge.columns()
            return token_counts(self._counts, columns.labels, columns.order, rare)

    def usage(self) -> Usage:
        with self._reading:
            table, ledger = self._counts.table, self._counts.ledger
            memory = table.nbytes + table.names.nbytes + ledger.nbytes + self._counts.calibration.nbytes
            memory += self._counts.gaussians.nbytes if self._counts.gaussians else 0
            return Usage(table.tokens, table.evicted, len(ledger), memory, table.nbytes)
