"""Age counts by event time without touching them: each new message weighs more than the last.

Weights double every half-life. Once in an epoch of a few half-lives, all counts are halved to make room.
"""

import math
import time

import numpy as np

from stream_nb.arrays import Floats
from stream_nb.kernels import ageing
from stream_nb.kernels.ageing import NOW, WINDOW

# Half-lives in an epoch. Epochs start at fixed times, so any two models can be merged.
EPOCH = 4
# Event times further ahead of this machine's clock are not believed.
_SKEW_SECONDS = 86_400
# The clock jumps only once three messages agree. Until then a message counts as at most this many half-lives
# ahead of it. So a pause this long ages exactly, and one wrong timestamp weighs at most as eight messages do.
_LEAD = 3


class Clock:
    def __init__(self, half_life: float, state: Floats | None = None) -> None:
        self.half_life = half_life
        self.state: Floats = np.full(1 + WINDOW, np.nan) if state is None else state.copy()

    @property
    def has_started(self) -> bool:
        return not math.isnan(self.state[NOW])

    def epochs(self, nows: Floats) -> Floats:
        """The half-life, counted from 1970, at which a message weighs 1 while the clock shows each time."""
        return nows / self.half_life // EPOCH * EPOCH

    def epoch(self) -> float:
        return float(self.epochs(self.state[NOW]))

    def current_weight(self) -> float:
        """What a message from this moment weighs."""
        return float(self.weights(self.state[NOW]))

    def weights(self, ages_from: Floats) -> Floats:
        return np.exp2(np.nan_to_num(ages_from / self.half_life - self.epoch()))

    def halvings_to(self, later: Clock) -> int:
        """How often counts kept by this clock are halved to be kept by one that is no earlier."""
        return int(min(np.nan_to_num(later.epoch() - self.epoch()), 63))

    def peek(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the time that each event would count from, and the clock after it."""
        return self._tick(self.state.copy(), times)

    def after(self, times: Floats) -> Clock:
        later = Clock(self.half_life, self.state)
        self._tick(later.state, times)
        return later

    def is_behind(self, other: Clock) -> bool:
        return not self.has_started or bool(self.state[NOW] < other.state[NOW])

    def _tick(self, state: Floats, times: Floats) -> tuple[Floats, Floats]:
        return ageing.tick(state, times, time.time() + _SKEW_SECONDS, _LEAD * self.half_life)
