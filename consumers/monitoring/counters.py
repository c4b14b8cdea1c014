"""What a worker has done since it started."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.settings import Label


@dataclass(frozen=True)
class DriftStatus:
    """Accuracy on the labelled messages: the latest new ones, each predicted just before it was learned."""

    messages: int = 0
    accuracy: float | None = None
    # By (label, predicted).
    confusion: Counter[tuple[Label, Label]] = field(default_factory=Counter)
    # The two alarms.
    dropped: bool = False
    labels_stopped: bool = False


class DeadLetterSummary(NamedTuple):
    """Why and when a record was set aside. It holds nothing of the record itself."""

    time: float
    stream: str
    source: str
    cause: str
    reason: str


@dataclass
class Counters:
    """Written by the loop, and safe to read from any thread: the mappings are replaced, never changed."""

    labels: int = 0
    # Committed predictions, by (label, status).
    predictions: Counter[tuple[Label | None, str]] = field(default_factory=Counter)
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
    # If set, the scorer calls it with each batch, on the loop's thread.
    scored: Callable[..., None] | None = None
