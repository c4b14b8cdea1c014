"""What a worker has done since it started."""

import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from stream_nb.settings import Label

# By (label, status).
PredictionCounts = Counter[tuple[Label | None, str]]


@dataclass(frozen=True)
class DriftStatus:
    """Accuracy on the latest labelled messages, each predicted just before it was learned, and the alarms."""

    messages: int = 0
    accuracy: float | None = None
    # By (label, predicted).
    confusion: Counter[tuple[Label, Label]] = field(default_factory=Counter)
    dropped: bool = False
    labels_stopped: bool = False


class DeadLetterSummary(msgspec.Struct, frozen=True):
    """Why and when a record was set aside. It holds nothing of the record itself."""

    time: float
    stream: str
    source: str
    cause: str
    reason: str


class RequestCounts:
    """Predictions given in answer to requests, by the protocol that asked. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[str, PredictionCounts] = {}

    def add(self, via: str, outcomes: Iterable[tuple[Label | None, str]]) -> None:
        with self._lock:
            self._counts.setdefault(via, Counter()).update(outcomes)

    def totals(self) -> dict[str, PredictionCounts]:
        with self._lock:
            return {via: counts.copy() for via, counts in self._counts.items()}


@dataclass
class Counters:
    """Safe to read from any thread, because the loop replaces a mapping instead of changing it."""

    labels: int = 0
    # Those committed to the output.
    predictions: PredictionCounts = field(default_factory=Counter)
    requests: RequestCounts = field(default_factory=RequestCounts)
    # By ("labels" or "input", cause).
    dead_letters: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Newest first.
    recent_dead_letters: tuple[DeadLetterSummary, ...] = ()
    snapshots: int = 0
    snapshot_failures: int = 0
    export_failures: int = 0
    # Records on Kafka and bytes on files; None where it is not known.
    label_lag: int | None = None
    input_lag: int | None = None
    # Seconds since the epoch: the last turn of the loop, label learned and snapshot written.
    looped_at: float | None = None
    labelled_at: float | None = None
    snapshot_at: float | None = None
    drift: DriftStatus = field(default_factory=DriftStatus)
