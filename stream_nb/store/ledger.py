"""What was learned under each (id, content), so that a repeat changes nothing and a new label moves it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.arrays import Floats, Integers
from stream_nb.kernels import ledger
from stream_nb.kernels.ledger import BORN, CLASS, CONTENT, ID, PERSON, RETRACTED, WEIGHT

# Three marks, five facts and two slots of the index.
_ROW_BYTES = 8 * 3 + 8 * 5 + 4 * 2


class Ledger:
    """Rows in order of arrival, laid out as `kernels.ledger` says. When full, the oldest quarter goes."""

    def __init__(self, budget: int) -> None:
        self._most = min(budget // _ROW_BYTES, 2**30)
        self._marks: Integers = np.empty((0, 3), np.int64)
        self._facts: Floats = np.empty((0, 5))
        self._index, self._used = np.empty(0, np.int32), 0

    def __len__(self) -> int:
        return self._used

    @property
    def nbytes(self) -> int:
        return len(self._marks) * _ROW_BYTES

    def settle(self, marks: Integers, facts: Floats) -> Floats:
        """Record events. Return rows of changes to the counts: event, class, signed weight, time."""
        parts, done = [], 0
        while done < len(marks):
            if self._used == len(self._marks):
                first = self._used // 4 if self._used == self._most else 0
                room = max(2 * self._used, self._used + len(marks), 256)
                self._fill(self._marks[first:], self._facts[first:], room)
            end = done + len(self._marks) - self._used
            rows = (self._index, self._marks, self._facts, self._used)
            self._used, changes = ledger.settle(*rows, marks[done:end], facts[done:end])
            changes[:, 0] += done
            parts.append(changes)
            done = end
        return np.concatenate(parts)

    def rows_of(self, contents: Integers, numbers: Integers) -> Integers:
        """Find for each message, whatever its id, a row of its own that has it in that class, or -1."""
        rows: dict[tuple[int, int], list[int]] = {}
        for row in np.flatnonzero(np.isin(self._marks[: self._used, CONTENT], contents)).tolist():
            rows.setdefault((int(self._marks[row, CONTENT]), int(self._facts[row, CLASS])), []).append(row)
        wanted = zip(contents.tolist(), numbers.tolist(), strict=True)
        return np.array([(rows.get(message) or [-1]).pop() for message in wanted], np.int64)

    def class_of(self, mark: Integers) -> int:
        """Return the class that the message with this id and content is counted in, or `RETRACTED`."""
        marks = self._marks[: self._used]
        rows = np.flatnonzero((marks[:, ID] == mark[ID]) & (marks[:, CONTENT] == mark[CONTENT]))
        return int(self._facts[rows[0], CLASS]) if len(rows) else RETRACTED

    def learned_as(self, rows: Integers) -> tuple[Floats, Floats]:
        """Return the weights and times with which these rows were counted."""
        return self._facts[rows, WEIGHT], self._facts[rows, BORN]

    def release(self, rows: Integers) -> None:
        """Mark rows as not learned, with a rank that any event beats."""
        self._facts[rows, CLASS], self._facts[rows, PERSON], self._facts[rows, BORN] = RETRACTED, -1, np.inf

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "ledger.marks": self._marks[: self._used].copy(),
            "ledger.facts": self._facts[: self._used].copy(),
        }

    def absorb(self, arrays: Mapping[str, NDArray[Any]], numbers: Integers) -> None:
        """Append another ledger's rows. Its class `i` is our `numbers[i]`."""
        marks = np.concatenate([self._marks[: self._used], arrays["ledger.marks"]])
        facts = np.concatenate([self._facts[: self._used], arrays["ledger.facts"]])
        theirs = facts[self._used :, CLASS]
        theirs[:] = np.append(numbers, RETRACTED)[theirs.astype(np.int64)]
        if self._used:
            # A message in both keeps a row that is counted, or it could never be taken back.
            order = np.argsort(facts[:, CLASS] == RETRACTED, kind="stable")
            first = np.sort(order[ledger.reindex(np.zeros(2 * len(marks), np.int32), marks[order])])
            marks, facts = marks[first], facts[first]
        self._fill(marks[-self._most :], facts[-self._most :], len(marks) + len(marks) // 8)

    def _fill(self, marks: Integers, facts: Floats, room: int) -> None:
        room, self._used = min(room, self._most), len(marks)
        if room != len(self._marks):
            self._marks, self._facts = np.empty((room, 3), np.int64), np.empty((room, 5))
        self._marks[: self._used], self._facts[: self._used] = marks, facts
        self._index = np.zeros(2 * room, np.int32)
        if self._used:
            ledger.reindex(self._index, self._marks[: self._used])
