"""Accuracy on the labelled messages, and an alarm for when it drops."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from xxhash import xxh3_64_intdigest

from consumers.monitoring.counters import Counters
from stream_nb.inputs.messages import written_out
from stream_nb.settings import Label, Message

log = logging.getLogger(__name__)

WINDOW = 1000
# The alarm compares this many of the latest outcomes with the rest of the window.
_LATEST = 200
# It is tested after every label, and mistakes come in bursts, so it needs far more than the usual 2 sigmas.
_ALARM_SIGMAS, _CLEAR_SIGMAS, _LEAST_DROP = 5.0, 2.0, 0.05
# Labels scored in one burst, and in a second. A faster stream is sampled.
_BURST, _RATE = 500, 200

# From the hash of a text and its label to (label, predicted), oldest first.
Outcomes = dict[int, tuple[Label, Label]]


class AccuracyAlarm:
    """Keeps the last `WINDOW` outcomes, and publishes them in `counters.drift`."""

    def __init__(self, counters: Counters, clock: Callable[[], float] = time.monotonic) -> None:
        self._counters, self._clock = counters, clock
        self._outcomes: Outcomes = {}
        self._right: deque[bool] = deque(maxlen=WINDOW)
        self._allowance, self._allowed_at = float(_BURST), clock()

    def allow(self, wanted: int) -> int:
        """Return how many of `wanted` labels may be scored now."""
        now = self._clock()
        self._allowance = min(self._allowance + _RATE * (now - self._allowed_at), _BURST)
        allowed = min(wanted, int(self._allowance))
        self._allowance, self._allowed_at = self._allowance - allowed, now
        return allowed

    def add(self, text: Message, label: Label, predicted: Label) -> None:
        """A text that is already in the window under this label is a repeat, even with no id."""
        whole = written_out(text)
        data = whole.encode(errors="surrogatepass") if isinstance(whole, str) else whole
        if (key := xxh3_64_intdigest(data, xxh3_64_intdigest(ascii(label).encode()))) not in self._outcomes:
            self._outcomes[key] = label, predicted
            self._right.append(label == predicted)
            if len(self._outcomes) > WINDOW:
                del self._outcomes[next(iter(self._outcomes))]

    def state(self) -> Outcomes:
        return self._outcomes.copy()

    def resume(self, outcomes: Outcomes) -> None:
        """Go on from an earlier `state`. An empty one starts the alarm again."""
        self._outcomes = outcomes
        self._right = deque((label == predicted for label, predicted in outcomes.values()), WINDOW)
        self.publish()

    def publish(self) -> None:
        size = len(self._right)
        self._counters.drift = replace(
            self._counters.drift,
            messages=size,
            accuracy=sum(self._right) / size if size else None,
            confusion=Counter(self._outcomes.values()),
            dropped=size >= 2 * _LATEST and self._has_dropped(),
        )

    def _has_dropped(self) -> bool:
        """A one-sided test of two proportions."""
        right, earlier = sum(self._right), len(self._right) - _LATEST
        right_earlier, pooled = sum(islice(self._right, earlier)), right / len(self._right)
        before, now = right_earlier / earlier, (right - right_earlier) / _LATEST
        sigma = math.sqrt(pooled * (1 - pooled) * (1 / earlier + 1 / _LATEST))
        was = self._counters.drift.dropped
        dropped = before - now > (_CLEAR_SIGMAS * sigma if was else max(_ALARM_SIGMAS * sigma, _LEAST_DROP))
        if dropped and not was:
            log.warning(
                "accuracy on the labelled messages has dropped from %.1f%% to %.1f%% over the last %d: "
                "the messages have changed, or some labels are wrong",
                *(100 * before, 100 * now, _LATEST),
            )
        elif was and not dropped:
            log.info("accuracy on the labelled messages has stopped falling, at %.1f%%", 100 * now)
        return dropped
