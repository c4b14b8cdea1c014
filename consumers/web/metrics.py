"""Every metric's name and meaning. Each Prometheus label has a bounded number of values."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import INF

from consumers.events.dead_letters import Cause
from consumers.transports.selection import lag_unit
from consumers.web.snapshot_list import SnapshotList
from consumers.worker.scorer import ScoredBatch
from consumers.worker.worker import Worker
from stream_nb.settings import Label

PREFIX = "stream_nb"
# Classes past this many share one series. Labels from events are folded, so none is in capitals.
MAX_LABEL_VALUES = 50
OTHER = "OTHER"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, INF)

_Series = Mapping[tuple[str, ...], float | None]


class Metrics(Collector):
    def __init__(self, worker: Worker, snapshots: SnapshotList) -> None:
        self._worker, self._snapshots = worker, snapshots
        self._registry, self._lock = CollectorRegistry(), threading.Lock()
        self._names: dict[Label | None, str] = {None: ""}
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry.register(self)
        ProcessCollector(PREFIX, registry=self._registry)
        self._batch_seconds = self._histogram("batch_seconds", "Decoding, scoring and committing one batch.")
        self._delay_seconds = self._histogram(
            "prediction_delay_seconds", "From the Kafka time of a batch's first record to its commit."
        )
        self.request_seconds = self._histogram(
            "http_request_seconds", "Answering a request.", "route", "code"
        )
        worker.listeners.append(self._time_batch)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(name, meaning, labels, PREFIX, registry=self._registry, buckets=_SECONDS)

    def _time_batch(self, batch: ScoredBatch) -> None:
        if batch.records is None:
            return
        self._batch_seconds.observe(batch.seconds)
        if batch.records and (written := batch.records[0].timestamp) and written > 0:
            self._delay_seconds.observe(max(0, time.time() - written / 1000))

    def predictions(self) -> Counter[tuple[str, str, str]]:
        """By label, status and "stream" or protocol. A label keeps its series, so no counter ever falls."""
        counts: Counter[tuple[str, str, str]] = Counter()
        counters = self._worker.counters
        with self._lock:
            for via, outcomes in ({"stream": counters.predictions} | counters.requests.totals()).items():
                for (label, status), count in outcomes.most_common():
                    if label not in self._names and len(self._names) <= MAX_LABEL_VALUES:
                        self._names[label] = str(label)
                    counts[self._names.get(label, OTHER), status, via] += count
        return counts

    def text(self) -> bytes:
        """Blocks while the model learns a batch."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        counters, model = self._worker.counters, self._worker.model
        # A series that starts at zero lets `increase` see the first event.
        letters = {(stream, cause): 0 for stream in ("labels", "input") for cause in get_args(Cause)}
        yield _counter("predictions", "Predictions made.", self.predictions(), "label", "status", "via")
        yield _counter("labels", "Label events read and accepted.", counters.labels)
        yield _counter("dead_letters", "Bad records.", letters | counters.dead_letters, "stream", "reason")
        yield _counter("snapshots", "Snapshots written.", counters.snapshots)
        yield _counter(
            "snapshot_failures", "Snapshots that could not be written.", counters.snapshot_failures
        )
        yield _counter("export_failures", "Scheduled exports that failed.", counters.export_failures)
        lag: _Series = {("labels",): counters.label_lag, ("input",): counters.input_lag}
        if lag_unit(self._worker.settings) == "records":
            yield _gauge("lag_records", "Records not yet handled.", lag, "stream")
        else:
            yield _gauge("lag_bytes", "Bytes of a followed file not yet handled.", lag, "stream")
        yield _gauge("caught_up", "1 once the labels are caught up.", model is not None)
        yield _gauge("ready", "1 if the model can predict.", model is not None and not model.missing())
        yield _gauge("loop_age_seconds", "Time since the loop last turned.", _age(counters.looped_at))
        yield _gauge("label_age_seconds", "Time since a label was last learned.", _age(counters.labelled_at))
        newest = self._snapshots.newest_time()
        yield _gauge("snapshot_age_seconds", "Time since the newest snapshot was written.", _age(newest))
        drift = counters.drift
        yield _gauge("recent_accuracy", "Accuracy on the latest labelled messages.", drift.accuracy)
        yield _gauge("recent_messages", "Labelled messages behind the recent accuracy.", drift.messages)
        yield _gauge("accuracy_dropped", "1 while that accuracy is significantly down.", drift.dropped)
        yield _gauge("labels_stopped", "1 while labels have stopped arriving.", drift.labels_stopped)
        if model is not None:
            usage = model.usage()
            yield _gauge("classes", "Classes that have an example.", len(model.classes_))
            yield _gauge("wrong_label_share", "Estimated share of wrong labels.", model.wrong_label_share)
            yield _gauge("vocabulary_tokens", "Distinct tokens in the model.", usage.tokens)
            yield _gauge("memory_bytes", "The model's memory.", usage.memory)
            yield _gauge("memory_limit_bytes", "The max_memory setting.", model.settings.max_memory)
            yield _counter("evicted_tokens", "Tokens dropped to stay within memory.", usage.evicted_tokens)


def _age(moment: float | None) -> float | None:
    return None if moment is None else max(0, time.time() - moment)


def _counter(name: str, meaning: str, values: Mapping[Any, float] | float, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"{PREFIX}_{name}", meaning, labels=labels), values)


def _gauge(name: str, meaning: str, values: _Series | float | None, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"{PREFIX}_{name}", meaning, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: _Series | float | None) -> Metric:
    """What is not known is left out."""
    series: _Series = values if isinstance(values, Mapping) else {(): values}
    for labels, value in series.items():
        if value is not None:
            family.add_metric(labels, float(value))
    return family
