"""Everything that a model has learned, and each way in which that changes. Not safe for threads by itself."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.errors import InputError
from stream_nb.inputs.batches import Batch
from stream_nb.kernels import sampling, scoring
from stream_nb.kernels.cells import EXAMPLES, MASS
from stream_nb.kernels.ledger import BORN, CLASS, ID, TIME
from stream_nb.scoring.bernoulli import Absences
from stream_nb.scoring.calibration import Calibration
from stream_nb.scoring.numeric.calibrated import CalibratedGaussians
from stream_nb.scoring.numeric.gaussians import Gaussians
from stream_nb.settings import Settings
from stream_nb.store.ageing import Clock, filled
from stream_nb.store.classes import Classes
from stream_nb.store.ledger import Ledger
from stream_nb.store.table import CountTable
from stream_nb.store.unlearning import check_learned
from stream_nb.tokenisers.tokens import Tokens

# How `max_memory` is shared out.
_TABLE, _LEDGER, _SAMPLE, _NAMES = 0.62, 0.22, 0.1, 0.06


class Counts:
    def __init__(self, settings: Settings) -> None:
        memory = settings.max_memory
        self.settings = settings
        self.calibrated = settings.scoring == "calibrated"
        self.alpha = settings.smoothing
        self.classes = Classes()
        self.table = CountTable(int(memory * _TABLE), int(memory * _NAMES))
        self.ledger = Ledger(int(memory * _LEDGER))
        # Numeric fields have a sample too.
        self._sample_budget = int(memory * _SAMPLE) // (1 + bool(settings.numeric))
        self.calibration = Calibration(self._sample_budget)
        self.gaussians: Gaussians | None = None
        # Made when Bernoulli's rule first asks, and dropped by changes that pass over the table anyway.
        self.absences: Absences | None = None
        self.clock = Clock(settings.half_life) if settings.half_life else None
        # The `columns` of the batches learned.
        self.columns = 0
        # Rises whenever a class may have gained its first example or lost its last.
        self.class_changes = 0

    @property
    def changes(self) -> int:
        return int(self.calibration.pace[sampling.CHANGES])

    def growth(self) -> float:
        """Counts divided by this are as of now."""
        return self.clock.growth() if self.clock else 1.0

    def check_form(self, columns: int) -> None:
        if columns != self.columns and self.classes.labels:
            reason = f"this model learned from {_form(self.columns)}, and cannot take {_form(columns)}"
            if columns * self.columns > 0:
                # In scikit-learn's words too, which its users will search for.
                reason += f" (X has {abs(columns)} features, but StreamNB is expecting "
                reason += f"{abs(self.columns)} features as input)"
            raise InputError(reason)

    def learn(self, batch: Batch, labels: list[Any], weights: Floats, weighted: bool) -> None:
        """Learn messages that have no id, in a model that does not age."""
        numbers = self.number(labels, batch.columns)
        if weighted and len(rows := np.flatnonzero(weights)) < len(batch):
            batch, numbers, weights = batch.take(rows), numbers[rows], weights[rows]
        self._count(batch, numbers, weights)

    def learn_events(self, batch: Batch, labels: list[Any], marks: Integers, facts: Floats) -> None:
        facts[:, CLASS] = self.number(labels, batch.columns, marks[:, ID] != 0)
        cuts = []
        if self.clock:
            times = filled(facts[:, TIME])
            facts[:, BORN], nows = self.clock.peek(times)
            cuts = (np.flatnonzero(np.diff(self.clock.epochs(nows))) + 1).tolist()
        for first, end in pairwise([0, *cuts, len(batch)]):
            if self.clock:
                self.set_clock(self.clock.after(times[first:end]))
            changes = self.ledger.settle(marks[first:end], facts[first:end])
            # A message of no weight is no example.
            events, numbers, weights, born = changes[changes[:, 2] != 0].T
            changed = batch.take(events.astype(np.int64) + first)
            self._count(changed, numbers.astype(np.int64), self._aged(weights, born))

    def unlearn(self, batch: Batch, labels: list[Any], weights: Floats, times: Floats) -> None:
        self.check_form(batch.columns)
        numbers, new = self.classes.number(labels, len(labels) + len(self.classes.labels))
        if new:
            raise InputError(f"cannot unlearn: nothing was learned as {new[0]!r}")
        rows = self.ledger.rows_of(batch.contents(), numbers)
        born = self.clock.peek(filled(times))[0] if self.clock else times
        weights[rows >= 0], born[rows >= 0] = self.ledger.learned_as(rows[rows >= 0])
        kept = np.flatnonzero(weights)
        batch, numbers, weights = batch.take(kept), numbers[kept], self._aged(weights, born)[kept]
        check_learned(self, batch, numbers, weights)
        self.ledger.release(rows[rows >= 0])
        self._count(batch, numbers, -weights)

    def weigh(
        self, keys: Integers, bounds: Integers, left_out: Integers, fitted: Floats
    ) -> tuple[Floats, Flags]:
        table, smoothing = self.table, self.alpha * self.growth()
        slots, pool, least = table.slots, table.pool, self.settings.min_examples
        return scoring.weigh(
            slots, pool, table.tally, table.classes, keys, bounds, left_out, least, smoothing, fitted
        )

    def number(self, labels: list[Any], columns: int, may_retract: Flags | None = None) -> Integers:
        """The last step that can refuse a batch."""
        self.check_form(columns)
        numbers, new = self.classes.number(labels, self.settings.max_classes, may_retract)
        if new:
            self.classes.add(new)
            self.table.add_classes(len(new))
            self.calibration.add_classes(len(new))
            self.columns = columns
            if not self.gaussians and (fields := len(self.settings.numeric) or max(-columns, 0)):
                budget = self._sample_budget
                self.gaussians = CalibratedGaussians(fields, budget) if self.calibrated else Gaussians(fields)
            if self.gaussians:
                self.gaussians.add_classes(len(new))
        return numbers

    def _aged(self, weights: Floats, born: Floats) -> Floats:
        return weights * self.clock.weights(born) if self.clock else weights.copy()

    def set_clock(self, later: Clock) -> None:
        if self.clock and (halvings := self.clock.halvings_to(later)):
            self.table.halve(halvings)
            self.calibration.halve(halvings)
            self.absences = None
            if self.gaussians:
                self.gaussians.halve(halvings)
        self.clock = later

    def _count(self, batch: Batch, numbers: Integers, weights: Floats) -> None:
        """Add the messages, refitting where the last refit falls due: nobody could see the earlier ones."""
        table, calibration, done = self.table, self.calibration, 0
        due, shares, serials, turnover = sampling.advance(
            calibration.pace, table.classes, numbers, weights, self.settings.min_examples
        )
        parts = [batch]
        if self.calibrated and 0 < due < len(batch):
            parts = [batch.take(rows) for rows in np.split(np.arange(len(batch)), [due])]
        for part in parts:
            for tokens in part.tokens():
                span = slice(done, done := done + len(tokens))
                if self.absences:
                    self._add_with_absences(self.absences, tokens, numbers[span], weights[span])
                else:
                    familiar = table.add(tokens, numbers[span], weights[span], self.calibrated)
                if self.gaussians:
                    serial = self.changes - len(batch) + span.start
                    self.gaussians.add(tokens, numbers[span], weights[span], shares[span], serial)
                if self.calibrated:
                    # A message of all new tokens has no score, and a flood of them would fill the sample.
                    calibration.offer(tokens, numbers[span], weights[span], serials[span] * familiar)
                # Freed before the next piece is made, its memory is used again and costs no page faults.
                del tokens
            if due and done == due:
                self.refit()
        self.class_changes += turnover

    def _add_with_absences(
        self, absences: Absences, tokens: Tokens, numbers: Integers, weights: Floats
    ) -> None:
        table, keys = self.table, np.unique(tokens.keys)
        before, evicted = table.read(keys).cells, table.evicted
        table.add(tokens, numbers, weights, False)
        if table.evicted != evicted or not absences.update(
            before, table.read(keys).cells, table.classes[:, MASS]
        ):
            self.absences = None

    def refit(self) -> None:
        if self.calibrated:
            self.calibration.refit(self.weigh, self.table.classes, self.settings.min_examples)

        if isinstance(self.gaussians, CalibratedGaussians):
            classes, fitted = self.table.classes, self.calibration.fitted
            mass = np.maximum(classes[:, MASS], 0.5) * (classes[:, EXAMPLES] >= self.settings.min_examples)
            self.gaussians.refit(partial(self.weigh, fitted=fitted), mass, self.growth())


def _form(columns: int) -> str:
    return f"{'a matrix' if columns > 0 else 'an array'} of {abs(columns)} columns" if columns else "text"
