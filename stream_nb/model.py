"""The classifier that users hold."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Integers
from stream_nb.batches import as_batch
from stream_nb.counts import Counts
from stream_nb.events import column, ledger_events, times_of, weights_of
from stream_nb.judge import Judge
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE
from stream_nb.locking import read_write_lock
from stream_nb.results import Explanation, Prediction, Usage, Verdicts
from stream_nb.settings import Label, check_settings, require_same, settings_from_header, settings_to_header
from stream_nb.state import Header, ModelState, Progress, joined_progress
from stream_nb.token_counts import TokenCounts, token_counts
from stream_nb.tokenisers.kinds import tokeniser_for
from stream_nb.tokenisers.tokens import readable

Message = str | bytes


class StreamNB:
    """An incremental Naive Bayes classifier. Every method may be called from any thread.

    The keyword arguments are the fields of `stream_nb.settings.Settings`.

    >>> model = StreamNB().partial_fit(["win cash now", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict_one("cash to win")
    'spam'
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = check_settings(settings)
        # Where the label stream has been read to. The service sets it, and snapshots keep it.
        self.progress = Progress()
        self._tokeniser = tokeniser_for(self.settings)
        self._counts = Counts(self.settings)
        self._judge = Judge(self._counts)
        self._reading, self._writing = read_write_lock()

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
        one, then the later of `timestamps` (seconds since the epoch), then the later of `places` (partition,
        offset), then the later call. Its label may be None, to retract it. `classes` is not needed.
        """
        batch = as_batch(texts, self._tokeniser)
        labels, weights = column(labels, "labels", len(batch)), weights_of(sample_weight, len(batch))
        if ids is None and self.settings.half_life is None:
            with self._writing:
                self._counts.learn(batch, labels, weights)
        elif len(batch):
            marks, facts = ledger_events(batch, weights, ids, timestamps, automatic, places)
            with self._writing:
                self._counts.learn_events(batch, labels, marks, facts)
        return self

    def learn_one(self, text: Message, label: Label) -> None:
        self.partial_fit([text], [label])

    def unlearn(self, texts: Any, labels: Any, sample_weight: Any = None, *, timestamps: Any = None) -> Self:
        """Take back what `partial_fit` added. If it is not all there, raise `InputError` and do nothing."""
        batch = as_batch(texts, self._tokeniser)
        labels, weights = column(labels, "labels", len(batch)), weights_of(sample_weight, len(batch))
        with self._writing:
            self._counts.unlearn(batch, labels, weights, times_of(timestamps, len(batch)))
        return self

    def merge(self, other: "StreamNB") -> Self:
        """Add all that `other` has learned. Refuses other fixed settings, and labels that both have read."""
        require_same(self.settings, other.settings, "the other model")
        theirs = other.state()
        with self._writing:
            progress = joined_progress(self.progress, theirs.header.progress)
            self._counts.absorb(theirs.header.labels, theirs.arrays)
            self.progress = progress
        return self

    def verdicts(self, texts: Any) -> Verdicts:
        """What `classify` says, as arrays."""
        batch = as_batch(texts, self._tokeniser)
        with self._reading:
            return self._judge.verdicts(batch)

    def classify(self, texts: Any) -> list[Prediction]:
        return self.verdicts(texts).predictions()

    def predict_proba(self, texts: Any) -> Floats:
        """Return an array of shape (messages, classes), whose columns follow `classes_`."""
        return self.verdicts(texts).probabilities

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
        batch = as_batch([text], self._tokeniser)
        with self._reading:
            return self._judge.explain(batch, top)

    def tokens(self, text: Message) -> list[str]:
        """Return the tokens that this model reads in a message, as `explain` writes them."""
        (tokens,) = as_batch([text], self._tokeniser).tokens()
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
    def version(self) -> str:
        """The generation, and how many times a message was added or taken away."""
        return f"{self.progress.generation}.{self._counts.changes}"

    def token_counts(self, rare: bool = False) -> TokenCounts:
        """Return the counts of the tokens seen in five messages or more, or with `rare` of all."""
        with self._reading:
            columns = self._judge.columns()
            return token_counts(self._counts, columns.labels, columns.order, rare)

    def usage(self) -> Usage:
        with self._reading:
            table, ledger = self._counts.table, self._counts.ledger
            memory = table.nbytes + table.names.nbytes + ledger.nbytes + self._counts.calibration.nbytes
            return Usage(table.tokens, table.evicted, len(ledger), memory, table.nbytes)

    def state(self) -> ModelState:
        """Return a copy of the model as plain data. Learning waits while it is made."""
        with self._reading:
            counts = self._counts
            labels, examples = list(counts.classes.labels), counts.table.classes[:, EXAMPLES].tolist()
            header = Header(
                settings_to_header(self.settings), labels, examples, counts.table.tokens, self.progress
            )
            return ModelState(header, counts.arrays())

    @classmethod
    def from_state(cls, state: ModelState, **settings: Any) -> Self:
        """`settings` replace the stored ones. Raises `SettingsError` if one of those is fixed."""
        stored = settings_from_header(state.header.settings)
        model = cls(**stored | settings)
        require_same(model.settings, check_settings(stored), "the snapshot")
        model._counts.absorb(state.header.labels, state.arrays)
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
        return type(self).from_state, (self.state(),)
