"""Tell a few bad records, which are dead-lettered, from a stream that is being read wrongly."""

import logging
import time
from collections import Counter, deque
from collections.abc import Sequence

from consumers.events.dead_letters import Rejection, dead_letter
from consumers.monitoring.counters import Counters, DeadLetterSummary
from consumers.settings import WorkerSettings
from consumers.transports.interface import Outgoing
from stream_nb.errors import InputError

log = logging.getLogger(__name__)

# The worker stops if `_BAD_SHARE` of the last `_WINDOW` records are bad, once it has seen `_FEWEST`.
_WINDOW = 1000
_FEWEST = 20
_BAD_SHARE = 0.95
_WARNING_SECONDS = 10
_REMEMBERED = 8


class BadStreamError(InputError):
    """Nearly every record is bad, which points to a setting rather than to the records."""


class BadRecords:
    """Watches one stream: "labels" or "input". `sound` records of it were read before this start."""

    def __init__(self, stream: str, settings: WorkerSettings, counters: Counters, sound: int = 0) -> None:
        self._stream, self._settings, self._counters = stream, settings, counters
        self._batches: deque[tuple[int, int]] = deque()
        self._seen = self._bad = 0
        self._next_warning = 0.0
        self._remember(min(sound, _WINDOW), 0)

    def dead_letters(self, good: int, rejections: Sequence[Rejection]) -> list[Outgoing]:
        """Return a batch's dead letters. If nearly all are bad, raise, so that the batch is not committed."""
        # Tombstones are a normal part of a compacted topic.
        bad = [rejection for rejection in rejections if rejection.cause != "tombstone"]
        self._remember(good + len(bad), len(bad))
        mostly_bad = self._seen >= _FEWEST and self._bad >= _BAD_SHARE * self._seen
        if bad and mostly_bad and not self._settings.accept_bad_records:
            reason = Counter(rejection.reason for rejection in bad).most_common(1)[0][0]
            source = next(rejection.record.source for rejection in bad if rejection.reason == reason)
            raise BadStreamError(
                f"{self._bad} of the last {self._seen} records of the {self._stream} are bad, such as "
                f"{source}: {reason}. Correct that and start again, or give --accept-bad-records to send "
                "them all to dead letters"
            )
        return [dead_letter(rejection, self._stream) for rejection in rejections]

    def count_written(self, rejections: Sequence[Rejection]) -> None:
        """Count dead letters that are durable."""
        if not rejections:
            return
        self._counters.dead_letters = self._counters.dead_letters + Counter(
            (self._stream, rejection.cause) for rejection in rejections
        )
        newest = [
            DeadLetterSummary(time.time(), self._stream, str(record.source), cause, reason)
            for record, cause, reason in reversed(rejections[-_REMEMBERED:])
        ]
        self._counters.recent_dead_letters = (*newest, *self._counters.recent_dead_letters)[:_REMEMBERED]
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_SECONDS
            first, name = rejections[0], self._settings.dead_letter_name
            log.warning(
                "%d sent to %s, first %s: %s", len(rejections), name, first.record.source, first.reason
            )

    def _remember(self, seen: int, bad: int) -> None:
        if seen:
            self._batches.append((seen, bad))
            self._seen += seen
            self._bad += bad
            while self._seen - self._batches[0][0] >= _WINDOW:
                seen, bad = self._batches.popleft()
                self._seen -= seen
                self._bad -= bad
