"""Read a model's counts: verdicts, explanations, and what is still missing. Changes no count."""

from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.batches import Batch
from stream_nb.kernels import deciding, scoring
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE
from stream_nb.results import Evidence, Explanation, Verdicts
from stream_nb.scoring.numeric.gaussians import numbers_of
from stream_nb.scoring.priors import Rules
from stream_nb.scoring.textbook import Textbook
from stream_nb.settings import Label
from stream_nb.store.counts import Counts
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
        self._counts, self._textbook, self._rules = counts, Textbook(counts), Rules(counts.settings)
        self._columns: tuple[int, Columns | None] = (-1, None)

    def columns(self) -> Columns:
        counts = self._counts
        changes, columns = self._columns
        if columns is None or changes != counts.class_changes:
            order = np.flatnonzero(counts.table.classes[:, EXAMPLES]).tolist()
            order.sort(key=counts.classes.labels.__getitem__)
            labels = [counts.classes.labels[number] for number in order]
            columns = Columns(labels, np.array(order, np.int64), self._rules.for_labels(labels))
            self._columns = (counts.class_changes, columns)
        return columns

    def verdicts(self, batch: Batch) -> Verdicts:
        self._counts.check_form(batch.columns)
        columns = self.columns()
        parts = [self._decide(*weighed, columns) for weighed in map(self._weigh, batch.tokens())]
        if len(parts) == 1:
            return Verdicts(parts[0][0], columns.labels, *parts[0][1:])
        ready, *arrays = zip(*parts, strict=True)
        return Verdicts(ready[0], columns.labels, *map(np.concatenate, arrays))

    def log_probabilities(self, batch: Batch) -> Floats:
        from scipy.special import log_softmax

        self._counts.check_form(batch.columns)
        columns, parts = self.columns(), []
        for scores, known in map(self._weigh, batch.tokens()):
            self._decide(scores, known, columns)
            parts.append(scores[:, columns.order])
        logs: Floats = np.concatenate(parts)
        return log_softmax(logs, axis=1) if logs.size else logs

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
        pair = columns.order[best], columns.order[second]
        weights, numbers = self._leads(tokens, *pair), self._number_leads(tokens, *pair)
        if numbers and self._counts.gaussians:
            weights *= self._counts.gaussians.token_slope
        weights, size = np.append(weights, list(numbers.values())), len(weights)
        strongest = np.argsort(-np.abs(weights), kind="stable")[: min(max(top, 0), np.count_nonzero(weights))]
        words, fields = iter(readable(tokens.spell(strongest[strongest < size]))), list(numbers)
        shown = [
            Evidence(next(words) if at < size else fields[at - size], float(weights[at])) for at in strongest
        ]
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
            weighed = counts.weigh(tokens.keys, tokens.bounds, _WHOLE, counts.calibration.fitted)
        else:
            weighed = self._textbook.weigh(tokens)
        if counts.gaussians:
            counts.gaussians.join(numbers_of(tokens), *weighed)
        return weighed

    def _decide(self, scores: Floats, known: Flags, columns: Columns) -> tuple[bool, Floats, Integers, Flags]:
        counts = self._counts
        classes, least = counts.table.classes, counts.settings.min_examples
        # Ageing keeps a class's examples, but one with half a message's weight left is as good as unknown.
        if counts.clock and np.count_nonzero(classes[:, MASS] >= ONE * counts.growth() / 2) < 2:
            known = np.zeros_like(known)
        return deciding.decide(scores, known, classes, columns.order, columns.rules, least, counts.calibrated)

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

    def _number_leads(self, tokens: Tokens, first: int, second: int) -> dict[str, float]:
        """Return what each number that one message has adds to the log odds of two classes."""
        if not (gaussians := self._counts.gaussians):
            return {}
        names, numbers, leads = self._counts.settings.numeric, numbers_of(tokens), {}
        for field in np.flatnonzero(~np.isnan(numbers[0])).tolist():
            (evidence,), name = (
                gaussians.evidence(numbers, field),
                names[field] if names else f"column {field}",
            )
            leads[f"{name}={numbers[0, field]:g}"] = float(evidence[first] - evidence[second])
        return leads
