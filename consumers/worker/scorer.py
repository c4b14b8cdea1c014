"""Answer every input record with one prediction or one dead letter."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from consumers.events.dead_letters import Rejection, dead_letter
from consumers.events.decoding import InputDecoder, InputEvent
from consumers.events.predictions import encode_lines, prediction_events
from consumers.events.tracing import tracing_headers
from consumers.monitoring.counters import Counters, PredictionCounts
from consumers.settings import WorkerSettings
from consumers.transports.interface import InputStream, Outgoing, Record
from consumers.worker.bad_records import BadRecords
from stream_nb.errors import InputError
from stream_nb.inputs.labels import fold_label
from stream_nb.results import Verdicts
from stream_nb.settings import Label

if TYPE_CHECKING:
    from stream_nb import StreamNB


class ScoredBatch(NamedTuple):
    """Messages that have been answered, from the input stream or from requests."""

    events: Sequence[InputEvent]
    verdicts: Verdicts
    # None for requests.
    records: Sequence[Record] | None = None
    # For the input stream: the time taken by decoding, scoring and the commit.
    seconds: float = 0


class Scorer:
    def __init__(self, stream: InputStream, settings: WorkerSettings, counters: Counters) -> None:
        self.stream, self._settings, self._counters = stream, settings, counters
        self._decoder = InputDecoder(settings)
        self._bad = BadRecords("input", settings, counters)

    def answer(self, records: Sequence[Record], model: StreamNB) -> ScoredBatch | None:
        """Score the batch that was last polled, and commit it. None if it was given up, to be read again."""
        started = time.perf_counter()
        events, kept, rejections = self._decoder.decode(records)
        letters = self._bad.dead_letters(len(events), rejections)
        verdicts = model.verdicts(
            [event.text for event in events], brief=not self._settings.all_probabilities
        )
        predictions = prediction_events(
            verdicts,
            model.version,
            [event.id for event in events],
            [record.source for record in kept],
            [event.fields for event in events] if self._settings.carry else None,
        )
        # A batch has few outcomes, so each is counted and routed once, by its first prediction.
        outcomes, routes = 2 * verdicts.best + verdicts.sure, {}
        tally: PredictionCounts = Counter()
        distinct = np.unique(outcomes, return_index=True, return_counts=True)
        for outcome, first, count in np.transpose(distinct).tolist():
            label, status = predictions[first].label, predictions[first].status
            tally[label, status] += count
            routes[outcome] = self._route(label, status)
        values, keys = encode_lines(predictions).splitlines(), [record.key for record in kept]
        traces = [record.headers and tracing_headers(record.headers) for record in kept]
        outgoing = list(map(Outgoing, values, keys, map(routes.get, outcomes.tolist()), traces, strict=True))
        if oversized := self._fit(outgoing, kept):
            outgoing = [each for row, each in enumerate(outgoing) if row not in oversized]
            tally -= Counter((predictions[row].label, predictions[row].status) for row in oversized)
            letters += [dead_letter(rejection, "input") for rejection in oversized.values()]
            rejections = [*rejections, *oversized.values()]
        if not self.stream.commit(outgoing, letters):
            return None
        self._counters.predictions = self._counters.predictions + tally
        self._bad.count_written(rejections)
        return ScoredBatch(events, verdicts, kept, time.perf_counter() - started)

    def _fit(self, outgoing: Sequence[Outgoing], records: Sequence[Record]) -> dict[int, Rejection]:
        """Give a key to each prediction whose topic needs one. Return those that are too large, by row."""
        oversized: dict[int, Rejection] = {}
        destinations, output = self.stream.destinations, self._settings.output or ""
        for row, each in enumerate(outgoing if destinations else ()):
            limit, needs_key = destinations[each.destination or output]
            if needs_key and each.key is None:
                each.key = str(records[row].source).encode()
            # `each.size`, without the cost of a call for every prediction.
            size = each.size if each.headers else len(each.value) + len(each.key or b"")
            if size > limit:
                reason = (
                    f"its prediction of {size} bytes is too large for the topic "
                    f"{each.destination or output!r}: raise the topic's max.message.bytes"
                )
                oversized[row] = Rejection(records[row], "too_large", reason)
        return oversized

    def _route(self, label: Label | None, status: str) -> str | None:
        """A route for `unsure` or `not_ready` comes first, then the label's, then the one for `sure`."""
        routes = self._settings.routes
        if status != "sure" and status in routes:
            return routes[status]
        with suppress(InputError):
            if label is not None and fold_label(label) in routes:
                return routes[fold_label(label)]
        return routes.get(status)
