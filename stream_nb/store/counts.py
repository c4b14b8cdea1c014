"""How often each token came in each class, as of the clock that ages the counts."""

from typing import Any

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.errors import InputError
from stream_nb.kernels.cells import DAMPED_ONE, EXAMPLES, MASS, ONE
from stream_nb.results import TokenCounts
from stream_nb.settings import Label
from stream_nb.store.ageing import Clock
from stream_nb.store.classes import Classes
from stream_nb.store.table import CountTable, Tallies
from stream_nb.tokenisers.kinds import TokenScheme
from stream_nb.tokenisers.tokens import Tokens, readable

# Decoding holds the GIL, so other threads get their turn between so many texts.
_TEXTS_AT_ONCE = 1 << 13


class Counts:
    """Keeps the classes, the table and the clock in step. Others may read those, and change them only here.

    If `damped`, a message of n tokens adds 1 / sqrt(n) to each. Otherwise it adds 1.
    """

    def __init__(self, scheme: TokenScheme, table: CountTable, half_life: float | None, damped: bool) -> None:
        self.scheme, self.classes, self.table, self.damped = scheme, Classes(), table, damped
        self.clock = Clock(half_life) if half_life else None
        # Of the batches learned: a count matrix's width, minus an array of numbers' width, or 0 for text.
        self.columns = 0
        # Rises whenever a class may have gained its first example or lost its last.
        self.class_changes = 0

    def current_weight(self) -> float:
        """What a message from this moment weighs. Counts divided by this are as of now."""
        return self.clock.current_weight() if self.clock else 1.0

    def check_form(self, scheme: TokenScheme, columns: int) -> None:
        """Refuse text for a model of matrices, a matrix of another width, and so on."""
        if scheme is not self.scheme and scheme != self.scheme:
            raise InputError("another thread changed how the model reads messages during this call")
        if columns != self.columns and self.classes.labels:
            reason = f"this model learned from {_form(self.columns)}, and cannot take {_form(columns)}"
            if columns * self.columns > 0:
                # In scikit-learn's words too, which its users will search for.
                reason += f" (X has {abs(columns)} features, but StreamNB is expecting "
                reason += f"{abs(self.columns)} features as input)"
            raise InputError(reason)

    def add_classes(self, labels: list[Label], columns: int) -> None:
        self.classes.add(labels)
        self.table.add_classes(len(labels))
        self.columns = columns

    def add(self, tokens: Tokens, class_ids: Integers, weights: Floats) -> Flags:
        """As `CountTable.add`."""
        return self.table.add(tokens, class_ids, weights, self.damped)

    def note_class_change(self) -> None:
        self.class_changes += 1

    def set_clock(self, later: Clock) -> int:
        """Return how many times the counts were halved to suit the new time."""
        if halvings := self.clock.halvings_to(later) if self.clock else 0:
            self.table.halve(halvings)
        self.clock = later
        return halvings

    def arrays(self) -> NamedArrays:
        totals = np.array([self.columns, *self.table.tallies()], np.int64)
        clock = {"clock": self.clock.state.copy()} if self.clock else {}
        return {**self.table.arrays(), "totals": totals, **clock}

    @staticmethod
    def columns_in(arrays: NamedArrays) -> int:
        return int(arrays["totals"][0])

    def clock_in(self, arrays: NamedArrays) -> Clock | None:
        return self.clock and Clock(self.clock.half_life, arrays["clock"])

    def absorb(self, arrays: NamedArrays, class_ids: Integers, halvings: int) -> None:
        """Add another model's `arrays`, halved so many times. Its class `i` is our `class_ids[i]`."""
        self.table.absorb(arrays, Tallies(*arrays["totals"][1:].tolist()), class_ids, halvings)
        self.note_class_change()

    def examples(self) -> list[int]:
        """How many messages each class has learned, whatever their weight and age."""
        return list(self.table.class_totals[:, EXAMPLES].tolist())

    def messages(self, class_ids: Integers) -> Floats:
        """How many each of these classes has learned, by weight and after ageing."""
        mass: Integers = self.table.class_totals[class_ids, MASS]
        return mass / (ONE * self.current_weight())

    def token_counts(self, class_ids: Integers, rare: bool) -> TokenCounts:
        """The frequent tokens, or with `rare` all, in a column for each of these classes."""
        table, labels = self.table, [self.classes.labels[class_id] for class_id in class_ids]
        frequent, text = table.frequent_text()
        keys = np.sort(table.read_all()[0] if rare else frequent)
        names: Any = np.full(len(keys), None, object)
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        rows = np.searchsorted(keys, frequent)
        for first in range(0, len(frequent), _TEXTS_AT_ONCE):
            part = slice(first, first + _TEXTS_AT_ONCE)
            names[rows[part]] = readable(text[ends[first - 1] if first else 0 : ends[part][-1]])
        unit = (DAMPED_ONE if self.damped else ONE) * self.current_weight()
        matrix = table.read(keys).matrix(len(table.class_totals))[:, class_ids] / unit
        return TokenCounts(keys, names.tolist(), labels, matrix.sorted_indices())


def _form(columns: int) -> str:
    return f"{'a matrix' if columns > 0 else 'an array'} of {abs(columns)} columns" if columns else "text"
