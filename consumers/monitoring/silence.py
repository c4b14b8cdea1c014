"""An alarm for labels that have stopped arriving."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from consumers.monitoring.counters import Counters

log = logging.getLogger(__name__)

_HOUR, _DAY = 3600, 86_400
# The limit is this many times the longest recent pause. Five nights' pauses are longer than a weekend.
_PAUSE_FACTOR = 5
# The limit until labels have been seen over a whole day. It is also longer than a weekend.
_FIRST_LIMIT = 4 * _DAY
_REMEMBERED_DAYS = 30


class SilenceState(NamedTuple):
    """What a `SilenceAlarm` keeps across restarts. Snapshots store the fields in this order."""

    started_at: float
    last_label_at: float
    pauses: dict[int, float]


class SilenceAlarm:
    """Sets `counters.drift.labels_stopped` after `limit` seconds or, with None, an unusually long pause."""

    def __init__(
        self, counters: Counters, limit: float | None, clock: Callable[[], float] = time.time
    ) -> None:
        self._counters, self._limit, self._clock = counters, limit, clock
        self._started_at = self._last_label_at = clock()
        # The longest pause that ended on each recent day with labels.
        self._pauses: dict[int, float] = {}
        self._resumed = False

    def state(self) -> SilenceState:
        return SilenceState(self._started_at, self._last_label_at, self._pauses.copy())

    def resume(self, state: SilenceState) -> None:
        self._started_at, self._last_label_at, self._pauses = state
        self._resumed = True

    def label_arrived(self) -> None:
        now = self._clock()
        day, pause = int(now // _DAY), now - self._last_label_at
        if self._resumed:
            # The first pause after a restart may be downtime, so it is not taken for a usual pause.
            self._started_at, pause, self._resumed = self._started_at + pause, 0, False
        self._pauses[day] = max(self._pauses.get(day, 0), pause)
        if len(self._pauses) > _REMEMBERED_DAYS:
            del self._pauses[min(self._pauses)]
        self._last_label_at = now
        if self._counters.drift.labels_stopped:
            self._counters.drift = replace(self._counters.drift, labels_stopped=False)
            log.info("labels are arriving again")

    def check(self) -> None:
        silence = self._clock() - self._last_label_at
        if not self._counters.drift.labels_stopped and silence > (self._limit or self._usual_limit()):
            self._counters.drift = replace(self._counters.drift, labels_stopped=True)
            log.warning("labels have stopped arriving: there has been none for %.0f seconds", silence)

    def _usual_limit(self) -> float:
        if self._last_label_at - self._started_at < _DAY:
            return _FIRST_LIMIT
        return max(_PAUSE_FACTOR * max(self._pauses.values()), _HOUR)
