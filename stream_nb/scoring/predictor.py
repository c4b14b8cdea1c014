"""Turn likelihoods into verdicts and explanations. Changes no count."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from stream_nb.arrays import Bytes, Flags, Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.batches import TokenisedBatch
from stream_nb.kernels import deciding
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE
from stream_nb.kernels.scoring import OPPOSED, UNFAMILIAR
from stream_nb.results import LIKELIEST, MANY_CLASSES, Evidence, Explanation, Verdicts
from stream_nb.scoring.likelihood import Likelihood
from stream_nb.scoring.numeric.gaussians import numbers_of
from stream_nb.scoring.priors import PriorsAndThresholds
from stream_nb.settings import Label, Settings
from stream_nb.store.counts import Counts
from stream_nb.tokenisers.tokens import Tokens, readable

# Messages times classes that are scored at once. Each takes about 32 bytes.
_MAX_SCORES = 1 << 20
_NOTHING_KNOWN = "the model knows nothing in this message"
_FADED = "the examples of all labels but one have aged away"
_DOUBTS = {
    UNFAMILIAR: "too little of this message is like the examples of its label",
    OPPOSED: "a part of this message speaks strongly for another label",
}


class ActiveClasses(NamedTuple):
    """The classes that have an example, sorted by label. They are the columns of every answer."""

    labels: list[Label]
    class_ids: Integers
    priors_and_thresholds: Floats


class Predictor:
    def __init__(self, counts: Counts, likelihood: Likelihood, settings: Settings) -> None:
        self._counts, self._likelihood, self._settings = counts, likelihood, settings
        self._priors = PriorsAndThresholds(settings, likelihood.rule.learns_priors)
        self._needs_calibration = likelihood.rule.needs_calibration
        # With the `Counts.class_changes` that they were found at.
        self._classes: tuple[int, ActiveClasses | None] = (-1, None)

    def classes(self) -> ActiveClasses:
        counts = self._counts
        changes, classes = self._classes
        if classes is None or changes != counts.class_changes:
            class_ids = np.flatnonzero(counts.table.class_totals[:, EXAMPLES]).tolist()
            class_ids.sort(key=counts.classes.labels.__getitem__)
            labels = [counts.classes.labels[class_id] for class_id in class_ids]
            classes = ActiveClasses(labels, np.array(class_ids, np.int64), self._priors.for_labels(labels))
            self._classes = (counts.class_changes, classes)
        return classes

    def verdicts(self, batch: TokenisedBatch, as_logs: bool = False, brief: bool = False) -> list[Verdicts]:
        """At least one for each piece. With `as_logs` they hold the logarithms of the probabilities."""
        self._counts.check_form(batch.scheme, batch.columns)
        classes, parts = self.classes(), []
        most = _MAX_SCORES // (len(self._counts.classes.labels) + 1)
        for tokens in batch.pieces if batch.size <= most else _cut(batch.pieces, most):
            scores, known, doubts = self._likelihood.score(tokens)
            ready, probabilities, best, sure, eligible = self._decide(scores, known, doubts, classes)
            likeliest = None
            if as_logs:
                probabilities = _logs(scores[:, classes.class_ids])
            elif brief and len(classes.labels) > MANY_CLASSES:
                likeliest = _likeliest(probabilities, best)
                probabilities = np.take_along_axis(probabilities, likeliest, axis=1)
            parts.append(Verdicts(ready, classes.labels, probabilities, best, sure, likeliest, eligible))
        return parts

    def best_labels(self, verdicts: Verdicts) -> NDArray[Any]:
        """With nothing to choose between, each is None."""
        if len(verdicts.labels) < (2 if self._needs_calibration else 1):
            return np.full(len(verdicts.best), None)
        return np.array(verdicts.labels)[verdicts.best]

    def explain(self, batch: TokenisedBatch, top: int) -> Explanation:
        self._counts.check_form(batch.scheme, batch.columns)
        classes = self.classes()
        if len(classes.labels) < 2:
            raise InputError(f"there is nothing to explain yet: {self.missing()}")
        (tokens,) = batch.pieces
        scores, known, doubts = self._likelihood.score(tokens)
        has_evidence = known[0]
        _, probabilities, (best,), _, _ = self._decide(scores, known, doubts, classes)
        logs = scores[0, classes.class_ids]
        second = next(column for column in np.argsort(-logs, kind="stable") if column != best)
        first_id, second_id = classes.class_ids[[best, second]]
        by_token, by_trait, by_field = self._likelihood.log_odds(tokens, first_id, second_id)
        # A 4-gram is spelled as its word, and so adds to that word's weight.
        by_text: defaultdict[str, float] = defaultdict(float)
        for text, weight in zip(readable(tokens.spell(np.arange(len(by_token)))), by_token, strict=True):
            by_text[text] += weight
        fields = [f"{self._field_name(field)}={numbers_of(tokens)[0, field]:g}" for field in by_field]
        names, weights = [*by_text, *fields], np.array([*by_text.values(), *by_field.values()])
        traits = [Evidence(name, float(weight)) for name, weight in by_trait.items() if weight]
        of_traits = sum(each.weight for each in traits)
        strongest = np.argsort(-np.abs(weights), kind="stable")[: min(max(top, 0), np.count_nonzero(weights))]
        doubt = _DOUBTS.get(doubts[0, first_id]) if len(doubts) else None
        score = float(logs[best] - logs[second])
        return Explanation(
            label=classes.labels[best],
            against=classes.labels[second],
            probability=float(probabilities[0, best]),
            score=score,
            prior=score - float(weights.sum()) - of_traits,
            tokens=[Evidence(names[at], float(weights[at])) for at in strongest],
            rest=float(np.delete(weights, strongest).sum()) + of_traits,
            traits=traits,
            doubt=_FADED if self._has_faded() else doubt if has_evidence else _NOTHING_KNOWN,
        )

    def missing(self) -> str | None:
        classes, wanted = self.classes(), self._settings.min_examples
        examples = self._counts.table.class_totals[classes.class_ids, EXAMPLES].tolist()
        if sum(count >= wanted for count in examples) >= 2:
            return None
        largest = sorted(zip(examples, classes.labels, strict=True), reverse=True)[:3]
        has = ", ".join(f"{count} of {label!r}" for count, label in largest) or "none"
        return f"the model needs {wanted} examples each of two labels, and has {has}"

    def _field_name(self, field: int) -> str:
        return self._settings.numeric[field] if self._settings.numeric else f"column {field}"

    def _has_faded(self) -> bool:
        """Ageing keeps a class's examples, but one with half a message's weight is as good as unknown."""
        counts = self._counts
        if not counts.clock:
            return False
        left = counts.table.class_totals[:, MASS] >= ONE * counts.current_weight() / 2
        return bool(np.count_nonzero(left) < 2)

    def _decide(
        self, scores: Floats, known: Flags, doubts: Bytes, classes: ActiveClasses
    ) -> tuple[bool, Floats, Integers, Flags, Flags]:
        totals, least = self._counts.table.class_totals, self._settings.min_examples
        if self._has_faded():
            known = np.zeros_like(known)
        size, order = len(known), classes.class_ids
        probabilities, best, sure = (
            np.empty((size, len(order))),
            np.zeros(size, np.int64),
            np.zeros(size, np.bool_),
        )
        rules = (classes.priors_and_thresholds, least, self._needs_calibration)
        as_read = self._likelihood.rule.totals_as_read()
        ready = deciding.decide(
            scores, known, doubts, totals, as_read, order, *rules, probabilities, best, sure
        )
        return ready, probabilities, best, sure, known


def joined(parts: list[Verdicts]) -> Verdicts:
    """The parts have the same labels."""
    first = parts[0]
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in first.__struct_fields__
        if isinstance(getattr(first, name), np.ndarray)
    }
    return replace(first, **arrays)


def _cut(pieces: list[Tokens], most: int) -> list[Tokens]:
    return [tokens.part(first, first + most) for tokens in pieces for first in range(0, len(tokens), most)]


def _likeliest(probabilities: Floats, best: Integers) -> Integers:
    """The columns of each row's highest probabilities, in falling order. `best` is first even in a tie."""
    rank = -probabilities
    rank[np.arange(len(best)), best] = -np.inf
    columns = np.sort(np.argpartition(rank, LIKELIEST, axis=1)[:, :LIKELIEST], axis=1)
    order = np.argsort(np.take_along_axis(rank, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def _logs(scores: Floats) -> Floats:
    from scipy.special import log_softmax

    return log_softmax(scores, axis=1) if scores.size else scores
