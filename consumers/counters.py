"""What a worker has done since it started."""

from collections import Counter
from dataclasses import dataclass, field

from stream_nb.settings import Label


@dataclass
class Counters:
    """Written by the loop, and safe to read from any thread: the mappings are replaced, never changed."""

    labels: int = 0
    # Committed predictions, by (label, status).
    predictions: Counter[tuple[Label | None, str]] = field(default_factory=Counter)
    # By ("labels" or "input", cause).
    dead_letters: Counter[tuple[str, str]] = field(default_factory=Counter)
    snapshots: int = 0
    snapshot_failures: int = 0
    # Records on Kafka and bytes on files; None where it is not known.
    label_lag: int | None = None
    input_lag: int | None = None
    # Seconds since the epoch: the last turn of the loop, label learned and snapshot written.
    looped_at: float | None = None
    labelled_at: float | None = None
    snapshot_at: float | None = None
