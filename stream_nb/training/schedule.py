"""Count a model's changes, and say when its rule is due to be refitted."""

import numpy as np

from stream_nb.arrays import Floats, Integers, NamedArrays
from stream_nb.kernels import sampling


class RefitSchedule:
    def __init__(self) -> None:
        self._state: Floats = np.zeros(3)

    @property
    def changes(self) -> int:
        return int(self._state[sampling.CHANGES])

    def advance(
        self, class_totals: Integers, class_ids: Integers, weights: Floats, min_examples: int
    ) -> tuple[int, Integers, bool]:
        """Call it before the messages are added. `kernels.sampling.advance` describes the results."""
        serials = np.zeros(len(class_ids), np.int64)
        due, turnover = sampling.advance(self._state, class_totals, class_ids, weights, min_examples, serials)
        return due, serials, turnover

    def arrays(self) -> NamedArrays:
        return {"pace": self._state.copy()}

    def absorb(self, arrays: NamedArrays) -> None:
        self._state += arrays["pace"]
