"""Read a model's counts: verdicts, explanations, and what is still missing. Changes no count."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.batches import Batch
from stream_nb.counts import Counts
from stream_nb.errors import InputError, SettingsError
from stream_nb.kernels import scoring
from stream_nb.kernels.cells import EXAMPLES
from stream_nb.results import Evidence, Explanation, Verdicts
from stream_nb.settings import DEFAULT_THRESHOLD, Label
from stream_nb.textbook import Textbook
from stream_nb.tokenisers.tokens import Tokens, readable

_WHOLE: Integers = np.empty((0, 3), np.int64)
# Tokens are explained this many at a time, since each takes a row of all the classes.
_EXPLAINED = 1024


class Columns(NamedTuple):
    """The classes that have an example, sorted: their labels, their numbers, and `rules` for `decide`."""

    labels: list[Label]
    order: Integers
    rules: Floats


class Judge:
    def __init__(self, counts: Counts) -> None:
        self._counts, self._textbook = counts, Textbook(counts)
        self._columns: tuple[int, Columns | None] = (-1, None)

    def columns(self) -> Columns:
        counts = self._counts
        changes, columns = self._columns
        if columns is None or changes != counts.class_changes:
            order = np.flatnonzero(counts.table.classes[:, EXAMPLES]).tolist()
            order.sort(key=counts.classes.labels.__getitem__)
            labels = [counts.classes.labels[number] for number in order]
            columns = Columns(labels, np.array(order, np.int64), self._rules(labels))
            self._columns = (counts.class_changes, columns)
        return columns

    def verdicts(self, batch: Batch) -> Verdicts:
        self._counts.check_form(batch.columns)
        columns = self.columns()
        parts = [self._decide(*self._weigh(tokens), columns) for tokens in batch.tokens()]
        if len(parts) == 1:
            return Verdicts(parts[0][0], columns.labels, *parts[0][1:])
        ready, *arrays = zip(*parts, strict=True)
        return Verdicts(ready[0], columns.labels, *map(np.concatenate, arrays))

    def explain(self, batch: Batch, top: int) -> Explanation:
        self._counts.check_form(batch.columns)
        columns = self.columns()
        if len(columns.labels) < 2:
            raise InputError(f"there is nothing to explain yet: {self.missing()}")
        (tokens,) = batch.tokens()
        scores, known = self._weigh(tokens)
        _, probabilities, (best,), _ = self._decide(scores, known, columns)
        logs = scores[0, columns.order]
        second = next(column for column in np.argsort(-logs, kind="stable") if column != best)
        weights = self._leads(tokens, columns.order[best], columns.order[second])
        strongest = np.argsort(-np.abs(weights), kind="stable")[: min(max(top, 0), np.count_nonzero(weights))]
        shown = list(map(Evidence, readable(tokens.spell(strongest)), weights[strongest].tolist()))
        score = float(logs[best] - logs[second])
        return Explanation(
            label=columns.labels[best],
            against=columns.labels[second],
            probability=float(probabilities[0, best]),
            score=score,
            prior=score - float(weights.sum()),
            tokens=shown,
            rest=float(np.delete(weights, strongest).sum()),
        )

    def missing(self) -> str | None:
        columns, wanted = self.columns(), self._counts.settings.min_examples
        examples = self._counts.table.classes[columns.order, EXAMPLES].tolist()
        if sum(count >= wanted for count in examples) >= 2:
            return None
        largest = sorted(zip(examples, columns.labels, strict=True), reverse=True)[:3]
        has = ", ".join(f"{count} of {label!r}" for count, label in largest) or "none"
        return f"the model needs {wanted} examples each of two labels, and has {has}"

    def _weigh(self, tokens: Tokens) -> tuple[Floats, Flags]:
        counts = self._counts
        if counts.calibrated:
            return counts.weigh(tokens.keys, tokens.bounds, _WHOLE, counts.calibration.fitted)
        return self._textbook.weigh(tokens)

    def _decide(self, scores: Floats, known: Flags, columns: Columns) -> tuple[bool, Floats, Integers, Flags]:
        counts = self._counts
        return scoring.decide(
            *(scores, known, counts.table.classes, columns.order, columns.rules),
            *(counts.settings.min_examples, counts.calibrated),
        )

    def _leads(self, tokens: Tokens, first: int, second: int) -> Floats:
        """Return what each token adds to the log odds of two classes, by scoring it on its own."""
        counts, leads = self._counts, [np.empty(0)]
        for start in range(0, len(tokens.keys), _EXPLAINED):
            keys, repeats = tokens.keys[start:][:_EXPLAINED], tokens.repeats[start:][:_EXPLAINED]
            # The first message is empty, and shows what a rule gives to no token at all.
            bounds = np.maximum(np.arange(-1, len(keys) + 1), 0)
            if counts.calibrated:
                scores = counts.weigh(keys, bounds, _WHOLE, counts.calibration.fitted[:1])[0]
            else:
                scores = self._textbook.weigh(Tokens(keys, bounds, repeats))[0]
            lead = scores[:, first] - scores[:, second]
            leads.append(lead[1:] - lead[0])
        return np.concatenate(leads) * (scoring.token_shares(tokens.keys) if counts.calibrated else 1)

    def _rules(self, labels: list[Label]) -> Floats:
        settings = self._counts.settings
        priors, thresholds = settings.priors, settings.threshold
        rules = np.zeros((len(labels), 2))
        if isinstance(priors, Mapping):
            if len(labels) > 1 and not any(label in priors for label in labels):
                raise SettingsError(f"priors names {list(priors)}, but the model's labels are {labels[:10]}")
            # A label can appear at any time. One that is not named is as likely as the rarest that is.
            rules[:, 0] = [priors.get(label, min(priors.values(), default=1)) for label in labels]
        else:
            # The complement rule has no prior.
            rules[:, 0] = priors == "uniform" or settings.scoring == "complement"
        if isinstance(thresholds, Mapping):
            rules[:, 1] = [thresholds.get(label, DEFAULT_THRESHOLD) for label in labels]
        else:
            rules[:, 1] = thresholds
        return rules
