"""What was learned under each (id, content), so that a repeat changes nothing and a new label moves it."""

import numpy as np

from stream_nb.arrays import Floats, Integers, NamedArrays
from stream_nb.kernels import ledger
from stream_nb.kernels.ledger import AGES_FROM, CLASS, CONTENT, ID, PERSON, RETRACTED, WEIGHT

# Three keys, five fields and two slots of the index.
_ROW_BYTES = 8 * 3 + 8 * 5 + 4 * 2


class Ledger:
    """Rows in order of arrival, laid out as `kernels.ledger` says. When full, the oldest quarter goes."""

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

    def apply(self, event_keys: Integers, event_fields: Floats) -> Floats:
        """Record events. Return the changes to the counts, as `kernels.ledger.apply_events` does."""
        parts, done = [], 0
        while done < len(event_keys):
            if self._used == len(self._keys):
                first = self._used // 4 if self._used == self._most else 0
                room = max(2 * self._used, self._used + len(event_keys), 256)
                self._fill(self._keys[first:], self._fields[first:], room)
            end = done + len(self._keys) - self._used
            rows = (self._index, self._keys, self._fields, self._used)
            self._used, changes = ledger.apply_events(*rows, event_keys[done:end], event_fields[done:end])
            changes[:, 0] += done
            parts.append(changes)
            done = end
        return np.concatenate(parts)

    def rows_of(self, contents: Integers, class_ids: Integers) -> Integers:
        """Find for each message, whatever its id, a row of its own that has it in that class, or -1."""
        rows: dict[tuple[int, int], list[int]] = {}
        for row in np.flatnonzero(np.isin(self._keys[: self._used, CONTENT], contents)).tolist():
            rows.setdefault((int(self._keys[row, CONTENT]), int(self._fields[row, CLASS])), []).append(row)
        wanted = zip(contents.tolist(), class_ids.tolist(), strict=True)
        return np.array([(rows.get(message) or [-1]).pop() for message in wanted], np.int64)

    def class_of(self, id_hash: int, content_hash: int) -> int:
        """Return the class that the message with this id and content is counted in, or `RETRACTED`."""
        event_keys = self._keys[: self._used]
        rows = np.flatnonzero((event_keys[:, ID] == id_hash) & (event_keys[:, CONTENT] == content_hash))
        return int(self._fields[rows[0], CLASS]) if len(rows) else RETRACTED

    def learned_as(self, rows: Integers) -> tuple[Floats, Floats]:
        """Return the weights and times with which these rows were counted."""
        return self._fields[rows, WEIGHT], self._fields[rows, AGES_FROM]

    def release(self, rows: Integers) -> None:
        """Mark rows as not learned, with a rank that any event beats."""
        self._fields[rows, CLASS], self._fields[rows, PERSON], self._fields[rows, AGES_FROM] = (
            RETRACTED,
            -1,
            np.inf,
        )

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
        self._fill(
            event_keys[-self._most :], event_fields[-self._most :], len(event_keys) + len(event_keys) // 8
        )

    def _fill(self, event_keys: Integers, event_fields: Floats, room: int) -> None:
        room, self._used = min(room, self._most), len(event_keys)
        if room != len(self._keys):
            self._keys, self._fields = np.empty((room, 3), np.int64), np.empty((room, 5))
        self._keys[: self._used], self._fields[: self._used] = event_keys, event_fields
        self._index = np.zeros(2 * room, np.int32)
        if self._used:
            ledger.reindex(self._index, self._keys[: self._used])
