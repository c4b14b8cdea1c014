"""What was learned under each (id, content), so that a repeat changes nothing and a new label moves it."""

import os
import time
from typing import NamedTuple

import numpy as np

from stream_nb.arrays import Flags, Floats, Integers, NamedArrays
from stream_nb.kernels import ledger
from stream_nb.kernels.ledger import AGES_FROM, CLASS, CONTENT, ID, NOWHERE, PERSON, RETRACTED, TIME, WEIGHT

# Three keys, five fields and two slots of the index.
_ROW_BYTES = 8 * 3 + 8 * 5 + 4 * 2
# How far a sender's clock may be ahead of this machine's and still be right.
_CLOCK_ERROR_SECONDS = 60


class Row(NamedTuple):
    number: int
    has_id: bool
    time: float
    ages_from: float
    weight: float


def anonymous_ids(count: int) -> Integers:
    """Ids that give rows to messages that have none. They are even, so no caller's id is among them."""
    return np.frombuffer(os.urandom(8 * count), np.int64) << 2 | 2


def is_anonymous(event_keys: Integers) -> Flags:
    """Which rows have one of the `anonymous_ids`."""
    even: Flags = event_keys[:, ID] & 1 == 0
    return even


def _without_oldest(event_keys: Integers, count: int) -> Flags | slice:
    """Select all rows but `count`. The anonymous ones go first."""
    anonymous = np.flatnonzero(is_anonymous(event_keys))[: max(count, 0)]
    if not len(anonymous):
        return slice(max(count, 0), None)
    kept = np.ones(len(event_keys), np.bool_)
    kept[anonymous] = False
    kept[np.flatnonzero(kept)[: count - len(anonymous)]] = False
    return kept


class Ledger:
    """Rows in order of arrival, laid out as `kernels.ledger` says. When full, a quarter goes."""

    def __init__(self, budget: int) -> None:
        self._most = min(budget // _ROW_BYTES, 2**30)
        self._keys: Integers = np.empty((0, 3), np.int64)
        self._fields: Floats = np.empty((0, 5))
        self._index, self._used = np.empty(0, np.int32), 0

    def __len__(self) -> int:
        return self._used

    @property
    def nbytes(self) -> int:
        return len(self._keys) * _ROW_BYTES

    def growth(self, events: int) -> int:
        """The most bytes that `apply` may allocate for its rows."""
        if self._used + events < len(self._keys):
            return 0
        return _ROW_BYTES * min(2 * (self._used + events), self._most)

    def apply(self, event_keys: Integers, event_fields: Floats) -> Floats:
        """Record events. Return the changes to the counts, as `kernels.ledger.apply_events` does."""
        parts, done, now = [], 0, time.time() + _CLOCK_ERROR_SECONDS
        while done < len(event_keys):
            if self._used == len(self._keys):
                kept = self._after_eviction() if self._used == self._most else slice(None)
                room = max(2 * self._used, self._used + len(event_keys), 256)
                self._fill(self._keys[kept], self._fields[kept], room)
            end = done + len(self._keys) - self._used
            rows = (self._index, self._keys, self._fields, self._used)
            self._used, changes = ledger.apply_events(
                *rows, event_keys[done:end], event_fields[done:end], now
            )
            changes[:, 0] += done
            parts.append(changes)
            done = end
        return np.concatenate(parts)

    def rows_by_message(self, contents: Integers) -> dict[tuple[int, int], list[Row]]:
        """Return the rows that have any of these contents, whatever their ids, by content and class."""
        found = np.flatnonzero(np.isin(self._keys[: self._used, CONTENT], contents))
        rows: dict[tuple[int, int], list[Row]] = {}
        keys = self._keys[found]
        columns = (found, ~is_anonymous(keys), keys[:, CONTENT], self._fields[found])
        for number, has_id, content, fields in zip(*(each.tolist() for each in columns), strict=True):
            row = Row(number, has_id, fields[TIME], fields[AGES_FROM], fields[WEIGHT])
            rows.setdefault((content, int(fields[CLASS])), []).append(row)
        return rows

    def class_of(self, id_hash: int, content_hash: int) -> int:
        """Return the class that the message with this id and content is counted in, or `RETRACTED`."""
        event_keys = self._keys[: self._used]
        rows = np.flatnonzero((event_keys[:, ID] == id_hash) & (event_keys[:, CONTENT] == content_hash))
        return int(self._fields[rows[0], CLASS]) if len(rows) else RETRACTED

    def reduce(self, row: int, weight: float) -> None:
        """Leave a row this weight. With none it is not learned, and has a rank that any event beats."""
        if weight:
            self._fields[row, WEIGHT] = weight
        else:
            self._fields[row, [CLASS, PERSON, AGES_FROM]] = RETRACTED, -1, np.inf

    def record_weights(self, contents: Integers, class_ids: Integers, weights: Floats) -> None:
        """Give rows to messages that have no id and no time."""
        event_keys, event_fields = np.full((len(contents), 3), NOWHERE), np.full((len(contents), 5), np.nan)
        event_keys[:, ID], event_keys[:, CONTENT] = anonymous_ids(len(contents)), contents
        event_fields[:, CLASS], event_fields[:, PERSON], event_fields[:, WEIGHT] = class_ids, 1, weights
        self.apply(event_keys, event_fields)

    def counted(self) -> tuple[Integers, Floats]:
        """Return the class and weight of each row that is in the counts."""
        fields = self._fields[: self._used]
        fields = fields[(fields[:, CLASS] != RETRACTED) & (fields[:, WEIGHT] > 0)]
        return fields[:, CLASS].astype(np.int64), fields[:, WEIGHT]

    def fill_missing_ages(self, time: float) -> None:
        ages_from = self._fields[: self._used, AGES_FROM]
        ages_from[np.isnan(ages_from)] = time

    def arrays(self) -> NamedArrays:
        return {
            "ledger.marks": self._keys[: self._used].copy(),
            "ledger.facts": self._fields[: self._used].copy(),
        }

    def absorb(self, arrays: NamedArrays, class_ids: Integers) -> None:
        """Append another ledger's rows. Its class `i` is our `class_ids[i]`."""
        event_keys = np.concatenate([self._keys[: self._used], arrays["ledger.marks"]])
        event_fields = np.concatenate([self._fields[: self._used], arrays["ledger.facts"]])
        theirs = event_fields[self._used :, CLASS]
        theirs[:] = np.append(class_ids, RETRACTED)[theirs.astype(np.int64)]
        if self._used:
            # A message in both keeps a row that is counted, or it could never be taken back.
            order = np.argsort(event_fields[:, CLASS] == RETRACTED, kind="stable")
            first = np.sort(order[ledger.reindex(np.zeros(2 * len(event_keys), np.int32), event_keys[order])])
            event_keys, event_fields = event_keys[first], event_fields[first]
        kept = _without_oldest(event_keys, len(event_keys) - self._most)
        self._fill(event_keys[kept], event_fields[kept], len(event_keys) + len(event_keys) // 8)

    def _after_eviction(self) -> Flags | slice:
        """Anonymous rows must not push out ids. A few go with the oldest ids, so that eviction stays rare."""
        anonymous, quarter = int(np.count_nonzero(is_anonymous(self._keys))), self._used // 4
        return _without_oldest(self._keys, min(anonymous, quarter) if 4 * anonymous > quarter else quarter)

    def _fill(self, event_keys: Integers, event_fields: Floats, room: int) -> None:
        room = min(room, self._most)
        index = np.zeros(2 * room, np.int32)
        if room != len(self._keys):
            self._keys, self._fields = np.empty((room, 3), np.int64), np.empty((room, 5))
        self._index, self._used = index, len(event_keys)
        self._keys[: self._used], self._fields[: self._used] = event_keys, event_fields
        if self._used:
            ledger.reindex(self._index, self._keys[: self._used])
