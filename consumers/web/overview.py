"""What the dashboard draws: the model now, and the last minutes of the stream."""

import asyncio
import time
from collections import Counter, deque
from typing import TYPE_CHECKING

import msgspec

from consumers.adaptive_cache import AdaptiveCache
from consumers.web.metrics import Metrics
from consumers.web.scoring import waiting_for_model
from consumers.web.snapshot_list import SnapshotList
from consumers.worker.worker import Worker
from stream_nb.settings import Label

if TYPE_CHECKING:
    from stream_nb import StreamNB

# Of the largest classes, for the matrix and the telling tokens.
_CLASSES_SHOWN = 12
_SNAPSHOTS_SHOWN = 6
_SAMPLE_SECONDS, _SAMPLES = 1, 300
_TOKENS_SECONDS = 3


class Sample(msgspec.Struct, gc=False):
    """The counts are totals since the start."""

    time: float
    predictions: dict[str, int]
    unsure: int
    labels: int
    input_lag: int | None
    label_lag: int | None
    accuracy: float | None


def describe_model(model: "StreamNB") -> dict[str, object]:
    # Read twice, a class can appear in between.
    while len(labels := model.classes_.tolist()) != len(counts := model.class_count_.tolist()):
        pass
    missing, settings = model.missing(), model.settings
    return {
        "version": model.version,
        "ready": missing is None,
        "missing": missing,
        "kind": settings.kind,
        "scoring": settings.scoring,
        "min_examples": settings.min_examples,
        "max_memory": settings.max_memory,
        "classes": [{"label": label, "messages": count} for label, count in zip(labels, counts, strict=True)],
        **msgspec.structs.asdict(model.usage()),
    }


class Overview:
    def __init__(self, worker: Worker, metrics: Metrics, snapshots: SnapshotList, labels: str | None) -> None:
        self._worker, self._metrics, self._snapshots, self._labels = worker, metrics, snapshots, labels
        self._started = time.time()
        self._history: deque[Sample] = deque(maxlen=_SAMPLES)
        self._telling: tuple[str | None, list[dict[str, object]]] = (None, [])
        self.telling_tokens = AdaptiveCache(self._find_telling_tokens, self._telling[1], _TOKENS_SECONDS).get

    async def record(self) -> None:
        """Runs for ever, so that a dashboard has its charts as soon as it is opened."""
        while True:
            counters, by_label, unsure = self._worker.counters, Counter[str](), 0
            for (label, status, _), count in self._metrics.predictions().items():
                by_label[label] += count
                unsure += count * (status == "unsure")
            lags = counters.input_lag, counters.label_lag
            self._history.append(
                Sample(time.time(), by_label, unsure, counters.labels, *lags, counters.drift.accuracy)
            )
            await asyncio.sleep(_SAMPLE_SECONDS)

    def now(self, since: float) -> dict[str, object]:
        """With the samples that are later than `since`. Blocks while the model learns a batch."""
        worker = self._worker
        model, counters, settings = worker.model, worker.counters, worker.settings
        return {
            "time": time.time(),
            "started": self._started,
            "model": None if model is None else describe_model(model),
            "waiting_for": waiting_for_model(worker) if model is None else None,
            "labels": self._labels,
            "inputs": settings.inputs,
            "allowed_labels": settings.allowed_labels,
            "lag_unit": "records" if settings.bootstrap else "bytes",
            "history": [sample for sample in self._history.copy() if sample.time > since],
            "recent": self._recent(),
            "snapshots": [entry._asdict() for entry in self._snapshots.entries()[:_SNAPSHOTS_SHOWN]],
            "snapshot_failures": counters.snapshot_failures,
            "dead_letters": counters.dead_letters.total(),
            "recent_dead_letters": [letter._asdict() for letter in counters.recent_dead_letters],
        }

    def _recent(self) -> dict[str, object]:
        recent, sizes = self._worker.counters.drift, Counter[Label]()
        for (label, predicted), count in recent.confusion.items():
            sizes.update({label: count, predicted: count})
        labels = sorted((label for label, _ in sizes.most_common(_CLASSES_SHOWN)), key=str)
        return {
            "messages": recent.messages,
            "accuracy": recent.accuracy,
            "dropped": recent.dropped,
            "labels_stopped": recent.labels_stopped,
            "labels": labels,
            "confusion": [[recent.confusion[label, predicted] for predicted in labels] for label in labels],
        }

    def _find_telling_tokens(self) -> list[dict[str, object]]:
        from stream_nb.telling import telling_tokens

        model = self._worker.model
        if model is not None and (version := model.version) != self._telling[0]:
            sizes = dict(zip(model.classes_.tolist(), model.class_count_.tolist(), strict=False))
            found = telling_tokens(model)
            largest = sorted(found, key=lambda label: -sizes.get(label, 0))[:_CLASSES_SHOWN]
            self._telling = version, [{"label": label, "tokens": found[label]} for label in sorted(largest)]
        return self._telling[1]
