"""Work out which learned copies of a message an `unlearn` takes away, and at what weights they were learned.

A copy goes whole, exactly as it was added. If only part of its weight was asked for, the rest is added again.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers
from stream_nb.inputs.label_events import fill_missing_times
from stream_nb.kernels.cells import EXAMPLES, MASS, ONE
from stream_nb.store.counts import Counts
from stream_nb.store.ledger import Ledger, Row

# What is left of a weight after parts of it were subtracted is rounding if it is below this.
_ROUNDING = 1e-9
# Each copy takes the memory of its tokens, so a larger weight goes as one copy.
_MOST_COPIES = 1000


class Copy(NamedTuple):
    # Which of the caller's messages it is a copy of.
    message: int
    # Its row in the ledger, if it has one.
    row: int | None
    weight: float
    rest: float
    ages_from: float


class RemovalPlanner:
    """Changes nothing. Each object makes one plan."""

    def __init__(
        self, ledger: Ledger, counts: Counts, contents: Integers, class_ids: Integers, times: Floats
    ) -> None:
        self._ledger, self._counts, self._class_ids = ledger, counts, class_ids
        known, clock = ledger.rows_by_message(contents), counts.clock
        # Equal messages share one list, from which rows are taken as they are used up.
        self._rows = [known.get(each, []) for each in zip(contents.tolist(), class_ids.tolist(), strict=True)]
        self._times = (times if clock else np.full(len(times), np.nan)).tolist()
        self._ages_from = (clock.peek(fill_missing_times(times))[0] if clock else times).tolist()
        self._with_row: dict[int, Copy] = {}
        self._without_row: list[Copy] = []

    def plan(self, weights: Floats | None) -> list[Copy]:
        """Return the copies in the order of the messages. With no `weights`, one with an id goes whole."""
        wanted = [1.0] * len(self._rows) if weights is None else weights.tolist()
        # Exact matches first, so that no part is taken from a copy that another message names whole.
        unmatched = [
            (message, weight)
            for message, weight in enumerate(wanted)
            if weight and not self._take_exact(message, weight, any_with_id=weights is None)
        ]
        for message, weight in unmatched:
            if left := self._take_from_rows(message, weight):
                self._take_without_row(message, left)
        return sorted([*self._with_row.values(), *self._without_row], key=lambda copy: copy.message)

    def _take_exact(self, message: int, weight: float, any_with_id: bool) -> bool:
        rows = self._rows[message]
        for at in reversed(range(len(rows))):
            row = rows[at]
            if (row.weight == weight or (any_with_id and row.has_id)) and self._is_on_time(message, row):
                self._take(message, at, row.weight)
                return True
        return False

    def _take_from_rows(self, message: int, weight: float) -> float:
        """Return the weight that the rows lack."""
        rows = self._rows[message]
        # A copy of weight 1 has no row, and is likelier than one made up of lighter copies.
        least = 1 - _ROUNDING if weight == 1 else 0
        for at in reversed(range(len(rows))):
            if rows[at].weight > least and self._is_on_time(message, rows[at]):
                weight -= self._take(message, at, weight)
                if weight <= _ROUNDING:
                    return 0
        return weight

    def _take(self, message: int, at: int, most: float) -> float:
        """Take up to `most` from a row, and return how much that was."""
        rows = self._rows[message]
        row = rows[at]
        if rest := row.weight - most if row.weight - most > _ROUNDING else 0:
            rows[at] = row._replace(weight=rest)
        else:
            del rows[at]
        whole = Copy(message, row.number, row.weight, 0, row.ages_from)
        self._with_row[row.number] = self._with_row.get(row.number, whole)._replace(rest=rest)
        return row.weight - rest

    def _take_without_row(self, message: int, weight: float) -> None:
        copy = Copy(message, None, weight, 0, self._ages_from[message])
        if weight == 1 or weight > _MOST_COPIES or not self._rowless_weigh_one[self._class_ids[message]]:
            self._without_row.append(copy)
            return
        copies = math.ceil(weight * (1 - _ROUNDING))
        rest = copies - weight if copies - weight > _ROUNDING else 0
        self._without_row += [copy._replace(weight=1)] * (copies - 1) + [copy._replace(weight=1, rest=rest)]

    def _is_on_time(self, message: int, row: Row) -> bool:
        return row.has_id or not abs(row.time - self._times[message]) > 0

    @cached_property
    def _rowless_weigh_one(self) -> Flags:
        """By class. It is not so once the ledger has forgotten a weight, and cannot be told under ageing."""
        totals = self._counts.table.class_totals
        class_ids, weights = self._ledger.counted()
        excess = np.bincount(class_ids, np.round(weights * ONE) - ONE, len(totals))
        agrees: Flags = totals[:, MASS] - ONE * totals[:, EXAMPLES] == excess
        return agrees & (self._counts.clock is None)
