"""What the dashboard draws: the model now, and the last minutes of the stream."""

import asyncio
import time
from collections import Counter, deque
from typing import TYPE_CHECKING

from consumers.adaptive_cache import AdaptiveCache
from consumers.transports.selection import lag_unit
from consumers.web.metrics import Metrics
from consumers.web.schemas import (
    ClassSize,
    HistorySample,
    Model,
    Overview,
    RecentAccuracy,
    SnapshotSummary,
    TellingTokens,
)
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


def describe_model(model: StreamNB) -> Model:
    # The learner can add a class between the two reads, so repeat until they agree.
    while len(labels := model.classes_.tolist()) != len(counts := model.class_count_.tolist()):
        pass
    missing, settings, usage = model.missing(), model.settings, model.usage()
    return Model(
        version=model.version,
        ready=missing is None,
        missing=missing,
        kind=settings.kind,
        scoring=settings.scoring,
        min_examples=settings.min_examples,
        max_memory=settings.max_memory,
        classes=list(map(ClassSize, labels, counts, strict=True)),
        wrong_label_share=model.wrong_label_share,
        tokens=usage.tokens,
        evicted_tokens=usage.evicted_tokens,
        ledger_messages=usage.ledger_messages,
        memory=usage.memory,
        table_memory=usage.table_memory,
    )


class Dashboard:
    def __init__(self, worker: Worker, metrics: Metrics, snapshots: SnapshotList) -> None:
        self._worker, self._metrics, self._snapshots = worker, metrics, snapshots
        self._started = time.time()
        self._history: deque[HistorySample] = deque(maxlen=_SAMPLES)
        self._telling: tuple[str | None, list[TellingTokens]] = (None, [])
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
                HistorySample(time.time(), by_label, unsure, counters.labels, *lags, counters.drift.accuracy)
            )
            await asyncio.sleep(_SAMPLE_SECONDS)

    def overview(self, since: float) -> Overview:
        """With the samples that are later than `since`. Blocks while the model learns a batch."""
        worker = self._worker
        model, counters, settings = worker.model, worker.counters, worker.settings
        return Overview(
            time=time.time(),
            started=self._started,
            model=None if model is None else describe_model(model),
            waiting_for=worker.unready_reason if model is None else None,
            labels=worker.submitter.destination,
            inputs=settings.inputs,
            allowed_labels=settings.allowed_labels,
            lag_unit=lag_unit(settings),
            history=[sample for sample in self._history.copy() if sample.time > since],
            recent=self._recent_accuracy(),
            snapshots=[SnapshotSummary(*entry) for entry in self._snapshots.entries()[:_SNAPSHOTS_SHOWN]],
            snapshot_failures=counters.snapshot_failures,
            dead_letters=counters.dead_letters.total(),
            recent_dead_letters=counters.recent_dead_letters,
        )

    def _recent_accuracy(self) -> RecentAccuracy:
        drift, sizes = self._worker.counters.drift, Counter[Label]()
        for (label, predicted), count in drift.confusion.items():
            sizes.update({label: count, predicted: count})
        labels = sorted((label for label, _ in sizes.most_common(_CLASSES_SHOWN)), key=str)
        confusion = [[drift.confusion[label, predicted] for predicted in labels] for label in labels]
        return RecentAccuracy(
            drift.messages, drift.accuracy, drift.dropped, drift.labels_stopped, labels, confusion
        )

    def _find_telling_tokens(self) -> list[TellingTokens]:
        from stream_nb.telling import telling_tokens

        model = self._worker.model
        if model is not None and (version := model.version) != self._telling[0]:
            sizes = dict(zip(model.classes_.tolist(), model.class_count_.tolist(), strict=False))
            found = telling_tokens(model)
            largest = sorted(found, key=lambda label: -sizes.get(label, 0))[:_CLASSES_SHOWN]
            self._telling = version, [TellingTokens(label, found[label]) for label in sorted(largest)]
        return self._telling[1]
