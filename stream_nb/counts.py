"""Everything that a model has learned, and each way in which that changes. Not safe for threads by itself."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.ageing import Clock
from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.batches import Batch
from stream_nb.calibration import Calibration
from stream_nb.classes import Classes
from stream_nb.errors import InputError
from stream_nb.kernels import sampling, scoring
from stream_nb.kernels.cells import EVICTED, EXAMPLES, MASS, TOTAL
from stream_nb.kernels.settling import BORN, CLASS, ID, TIME
from stream_nb.ledger import Ledger
from stream_nb.settings import Label, Settings
from stream_nb.table import Cells, CountTable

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
        self.calibration = Calibration(int(memory * _SAMPLE))
        self.clock = Clock(settings.half_life) if settings.half_life else None
        # The width of the matrices learned; 0 for text.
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
            ours, theirs = (f"a matrix of {n} columns" if n else "text" for n in (self.columns, columns))
            raise InputError(f"this model learned from {ours}, and cannot take {theirs}")

    def learn(self, batch: Batch, labels: list[Any], weights: Floats) -> None:
        """Learn messages that have no id, in a model that does not age."""
        self._count(batch, self._number(labels, batch.columns), weights)

    def learn_events(self, batch: Batch, labels: list[Any], marks: Integers, facts: Floats) -> None:
        facts[:, CLASS] = self._number(labels, batch.columns, marks[:, ID] != 0)
        cuts = []
        if self.clock:
            facts[:, BORN], nows = self.clock.peek(facts[:, TIME].copy())
            cuts = (np.flatnonzero(np.diff(self.clock.epochs(nows))) + 1).tolist()
        for first, end in pairwise([0, *cuts, len(batch)]):
            if self.clock:
                self._set_clock(self.clock.after(facts[first:end, TIME].copy()))
            events, numbers, weights, born = self.ledger.settle(marks[first:end], facts[first:end]).T
            changed = batch.take(events.astype(np.int64) + first)
            self._count(changed, numbers.astype(np.int64), self._aged(weights, born))

    def unlearn(self, batch: Batch, labels: list[Any], weights: Floats, times: Floats) -> None:
        self.check_form(batch.columns)
        numbers, new = self.classes.number(labels, len(labels) + len(self.classes.labels))
        if new:
            raise InputError(f"cannot unlearn: nothing was learned as {new[0]!r}")
        rows = self.ledger.rows_of(batch.contents(), numbers)
        born = self.clock.peek(times)[0] if self.clock else times
        weights[rows >= 0], born[rows >= 0] = self.ledger.learned_as(rows[rows >= 0])
        weights = self._aged(weights, born)
        self._check_learned(batch, numbers, weights)
        self.ledger.release(rows[rows >= 0])
        self._count(batch, numbers, -weights)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """A copy of it all, which does not depend on how the table is laid out."""
        keys, cells = self.table.read_all()
        named, spelling = self.table.current_names()
        return {
            "keys": keys,
            **cells._asdict(),
            "classes": self.table.classes.copy(),
            "totals": np.array([self.columns, self.table.evicted], np.int64),
            "names.keys": named,
            "names.text": np.frombuffer(spelling, np.uint8),
            **({"clock": self.clock.state.copy()} if self.clock else {}),
            **self.ledger.arrays(),
            **self.calibration.arrays(),
        }

    def absorb(self, labels: list[Label], arrays: Mapping[str, NDArray[Any]]) -> None:
        """Add what `arrays` gave in another model. An empty model becomes that model."""
        if not labels:
            self.ledger.absorb(arrays, np.empty(0, np.int64))
            return
        was_empty, (columns, evicted) = not self.classes.labels, arrays["totals"].tolist()
        numbers, halvings, table = self._number(labels, columns), 0, self.table
        if self.clock:
            theirs = Clock(self.clock.half_life, arrays["clock"])
            if self.clock.is_behind(theirs):
                self._set_clock(theirs)
            halvings = theirs.halvings_to(self.clock)
        table.classes[numbers] += arrays["classes"] >> np.array([0, halvings, halvings])
        table.absorb(arrays["keys"], Cells(*(arrays[name] for name in Cells._fields)), numbers, halvings)
        table.add_names(arrays["names.keys"], arrays["names.text"].tobytes())
        table.tally[EVICTED] += evicted
        self.ledger.absorb(arrays, numbers)
        self.calibration.absorb(arrays, numbers, table.classes, halvings)
        self.calibration.pace += arrays["pace"]
        if was_empty:
            self.calibration.fitted = arrays["fitted"].copy()
        else:
            self._refit()
        self.class_changes += 1

    def weigh(
        self, keys: Integers, bounds: Integers, left_out: Integers, fitted: Floats
    ) -> tuple[Floats, Flags]:
        table, smoothing = self.table, self.alpha * self.growth()
        return scoring.weigh(
            *(table.slots, table.pool, table.tally, table.classes, keys, bounds, left_out),
            *(self.settings.min_examples, smoothing, fitted),
        )

    def _number(self, labels: list[Any], columns: int, may_retract: Flags | None = None) -> Integers:
        """The last step that can refuse a batch."""
        self.check_form(columns)
        numbers, new = self.classes.number(labels, self.settings.max_classes, may_retract)
        if new:
            self.classes.add(new)
            self.table.add_classes(len(new))
            self.calibration.add_classes(len(new))
            self.columns = columns
        return numbers

    def _aged(self, weights: Floats, born: Floats) -> Floats:
        return weights * self.clock.weights(born) if self.clock else weights.copy()

    def _set_clock(self, later: Clock) -> None:
        if self.clock and (halvings := self.clock.halvings_to(later)):
            self.table.halve(halvings)
            self.calibration.halve(halvings)
        self.clock = later

    def _count(self, batch: Batch, numbers: Integers, weights: Floats) -> None:
        """Add the messages, refitting where the last refit falls due: nobody could see the earlier ones."""
        table, calibration, done = self.table, self.calibration, 0
        due, shares, turnover = sampling.advance(
            calibration.pace, table.classes, numbers, weights, self.settings.min_examples
        )
        parts = [batch]
        if self.calibrated and 0 < due < len(batch):
            parts = [batch.take(rows) for rows in np.split(np.arange(len(batch)), [due])]
        for part in parts:
            for tokens in part.tokens():
                span = slice(done, done := done + len(tokens))
                familiar = table.add(tokens, numbers[span], weights[span], self.calibrated)
                if self.calibrated:
                    # A message of all new tokens has no score, and a flood of them would fill the sample.
                    calibration.offer(tokens, numbers[span], weights[span], shares[span] * familiar)
            if due and done == due:
                self._refit()
        self.class_changes += turnover

    def _refit(self) -> None:
        if self.calibrated:
            self.calibration.refit(self.weigh, self.table.classes, self.settings.min_examples)

    def _check_learned(self, batch: Batch, numbers: Integers, weights: Floats) -> None:
        """Count the messages on their own, and refuse them unless the table has at least that much."""
        alone, done = CountTable(2**60, 2**60), 0
        alone.add_classes(len(self.classes.labels))
        for tokens in batch.tokens():
            span = slice(done, done := done + len(tokens))
            alone.add(tokens, numbers[span], weights[span], self.calibrated)
        # Ageing rounds counts down, and eviction removes them: then less can be known.
        tallies = [EXAMPLES] if self.clock else [EXAMPLES, MASS, TOTAL]
        lacking = np.flatnonzero((alone.classes > self.table.classes)[:, tallies].any(axis=1)).tolist()
        if not self.table.evicted:
            keys, cells = alone.read_all()
            excess = cells.matrix(len(alone.classes)) - self.table.read(keys).matrix(len(alone.classes))
            lacking += excess.indices[excess.data > (len(batch) + 1 if self.clock else 0)].tolist()
        if lacking:
            hint = ", at those times" if self.clock else ""
            label = self.classes.labels[lacking[0]]
            raise InputError(f"cannot unlearn: these messages were not all learned as {label!r}{hint}")
