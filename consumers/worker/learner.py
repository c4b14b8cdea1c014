"""Learn from the label stream, keeping the model's counts and its label positions in step."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from consumers.checkpoints.skipping import drop_skipped
from consumers.events.dead_letters import Rejection
from consumers.events.decoding import LabelEvent
from consumers.events.submitted_labels import LabelStreamDecoder
from consumers.monitoring.alarm_state import AlarmState, resume_alarms
from consumers.monitoring.counters import Counters
from consumers.monitoring.drift import AccuracyAlarm
from consumers.monitoring.silence import SilenceAlarm
from consumers.settings import WorkerSettings
from consumers.transports.interface import LabelStream, Record
from consumers.worker.bad_records import BadRecords
from stream_nb.errors import InputError
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.state import ModelState

if TYPE_CHECKING:
    from stream_nb import StreamNB


class _LabelledRecord(NamedTuple):
    event: LabelEvent
    record: Record
    # See `LabelStream.places`.
    place: tuple[int, int]


class Learner:
    def __init__(
        self, stream: LabelStream, model: StreamNB, settings: WorkerSettings, counters: Counters
    ) -> None:
        self.stream, self._counters = stream, counters
        self._decoder = LabelStreamDecoder(settings)
        self._bad = BadRecords("labels", settings, counters)
        self._accuracy = AccuracyAlarm(counters)
        self._silence = SilenceAlarm(counters, settings.label_silence_seconds)
        # False while the counts are ahead of the label positions. No snapshot may be taken then.
        self.consistent = True
        self.adopt(model)

    def adopt(self, model: StreamNB) -> None:
        """Learn into `model` from now on, from its own positions."""
        self.stream.seek(model.progress.positions)
        self.model = model
        self._accuracy.resume({})
        self._classes = labels_by_folded_name(model.classes_.tolist())

    def resume(self, state: ModelState) -> None:
        """Give both alarms the state that this snapshot holds."""
        resume_alarms(state, self._accuracy, self._silence)

    def alarm_state(self) -> AlarmState:
        return AlarmState(self.model.progress.generation, self._accuracy.state(), self._silence.state())

    def step(self, timeout: float) -> bool:
        """Learn one batch, waiting up to `timeout` seconds for it. Return whether there was one."""
        records = self.stream.poll(timeout)
        before = self.model.progress
        after = self.stream.advance(before, records)
        if not records and after == before:
            if self.stream.caught_up():
                self._silence.check()
            return False
        wanted, skipped = drop_skipped(before.skipped, records, after.positions)
        events, kept, rejections = self._decoder.decode(wanted)
        places = self.stream.places(before, kept)
        self.consistent = not events
        refused = self._test_and_learn(list(map(_LabelledRecord, events, kept, places, strict=True)))
        rejections += refused
        if letters := self._bad.dead_letters(len(events) - len(refused), rejections):
            self.stream.reject(letters)
            self._bad.count_written(rejections)
        self.model.progress = replace(after, skipped=skipped)
        self.consistent = True
        self._counters.labels += len(events) - len(refused)
        if len(events) > len(refused):
            self._counters.labelled_at = time.time()
            self._silence.label_arrived()
        else:
            self._silence.check()
        return True

    def _test_and_learn(self, labelled: Sequence[_LabelledRecord]) -> list[Rejection]:
        """Learn a batch. Once caught up, measure accuracy by predicting its last few before learning each."""
        untested = len(labelled) - (self._accuracy.allow(len(labelled)) if self.stream.caught_up() else 0)
        refused = self._learn(labelled[:untested])
        for one in labelled[untested:]:
            event, changes = one.event, self.model.changes
            verdicts = self.model.verdicts([event.text])
            refused += self._learn([one])
            # Only a new message is a fair test. It makes one change; a repeat makes none, a correction two.
            if verdicts.ready and event.label is not None and self.model.changes == changes + 1:
                label = self._classes.get(event.label, event.label)
                self._accuracy.add(event.text, label, verdicts.labels[verdicts.best[0]])
        if untested < len(labelled):
            self._accuracy.publish()
        return refused

    def _learn(self, labelled: Sequence[_LabelledRecord]) -> list[Rejection]:
        """Learn in order, and return those that the model refuses, found by halving the batch."""
        if not labelled:
            return []
        events, _, places = zip(*labelled, strict=True)
        try:
            self.model.partial_fit(
                [event.text for event in events],
                [self._classes.get(event.label, event.label) for event in events],
                ids=[event.id for event in events],
                timestamps=[event.timestamp for event in events],
                automatic=[bool(event.automatic) for event in events],
                places=places,
            )
        except InputError as error:
            if len(labelled) == 1:
                return [Rejection(labelled[0].record, "refused", str(error).replace("message 0", "it"))]
            middle = len(labelled) // 2
            return self._learn(labelled[:middle]) + self._learn(labelled[middle:])
        return []
