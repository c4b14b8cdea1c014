"""Learn from the label stream, keeping the model's counts and its label positions in step."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from consumers.checkpoints.skipping import pass_over
from consumers.events.dead_letters import Rejection
from consumers.events.decoding import LabelEvent
from consumers.events.posted_labels import PostedLabelDecoder
from consumers.monitoring.alarm_state import AlarmState, resume_alarms
from consumers.monitoring.counters import Counters
from consumers.monitoring.drift import AccuracyAlarm
from consumers.monitoring.silence import SilenceAlarm
from consumers.settings import WorkerSettings
from consumers.transports.interface import Ending, LabelStream, Record, TopicSource
from consumers.worker.bad_records import BadRecords
from stream_nb.errors import InputError
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.state import ModelState, Position, Progress

if TYPE_CHECKING:
    from stream_nb import StreamNB

_LabelledRecord = tuple[LabelEvent, Record, tuple[int, int]]


class Learner:
    def __init__(
        self, stream: LabelStream, model: "StreamNB", settings: WorkerSettings, counters: Counters
    ) -> None:
        self.stream, self._counters = stream, counters
        self._on_kafka = bool(settings.bootstrap)
        self._decoder = PostedLabelDecoder(settings)
        self._bad = BadRecords("labels", settings, counters)
        self._accuracy = AccuracyAlarm(counters)
        self._silence = SilenceAlarm(counters, settings.label_silence_seconds)
        # False from the first count of a batch until its positions are stored: no snapshot may be taken then.
        self.in_step = True
        self.adopt(model)

    def adopt(self, model: "StreamNB") -> None:
        """Learn into `model` from now on, from its own positions."""
        self.stream.seek(model.progress.positions)
        self.model = model
        self._accuracy.resume({})
        self._classes = labels_by_folded_name(model.classes_.tolist())

    def resume(self, state: ModelState) -> None:
        """Go on watching where the worker that wrote this snapshot left off."""
        resume_alarms(state, self._accuracy, self._silence)

    def alarm_state(self) -> AlarmState:
        return AlarmState(self.model.progress.generation, self._accuracy.state(), self._silence.state())

    @property
    def ended(self) -> bool:
        """Whether the labels came through a pipe that has closed."""
        return isinstance(self.stream, Ending) and self.stream.ended()

    def step(self, timeout: float) -> bool:
        """Learn one batch, waiting up to `timeout` seconds for it. Return whether there was one."""
        records = self.stream.poll(timeout)
        before, positions = self.model.progress, self.stream.positions()
        # Transaction markers and accepted gaps move positions too. Left unsaved, they would pass for a loss.
        if not records and not (self._on_kafka and positions != before.positions):
            if self.stream.caught_up():
                self._silence.check()
            return False
        wanted, skipped = pass_over(before.skipped, records, positions)
        events, kept, rejections = self._decoder.decode(wanted)
        # A file's offsets start again when it is rotated, so its labels are numbered instead.
        places = [
            (source.partition, source.offset)
            if isinstance(source := record.source, TopicSource)
            else (0, number)
            for number, record in enumerate(kept, before.consumed)
        ]
        self.in_step = not events
        refused = self._test_and_learn(list(zip(events, kept, places, strict=True)))
        rejections += refused
        if letters := self._bad.letters(len(events) - len(refused), rejections):
            self.stream.reject(letters)
            self._bad.written(rejections)
        advance = _advance(before.positions, positions) if self._on_kafka else len(records)
        self.model.progress = Progress(before.generation, before.consumed + advance, positions, skipped)
        self.in_step = True
        self._counters.labels += len(events) - len(refused)
        if len(events) > len(refused):
            self._counters.labelled_at = time.time()
            self._silence.label_arrived()
        else:
            self._silence.check()
        return True

    def _test_and_learn(self, labelled: Sequence[_LabelledRecord]) -> list[Rejection]:
        """Predict the last few of a batch before learning each. Of a backlog, only the end is tested."""
        untested = len(labelled) - (self._accuracy.allow(len(labelled)) if self.stream.caught_up() else 0)
        refused = self._learn(labelled[:untested])
        for one in labelled[untested:]:
            event, changes = one[0], self._changes()
            verdicts = self.model.verdicts([event.text])
            refused += self._learn([one])
            # A repeat makes no change, and a correction two: the model had seen those messages already.
            if verdicts.ready and event.label is not None and self._changes() == changes + 1:
                label = self._classes.get(event.label, event.label)
                self._accuracy.add(event.text, label, verdicts.labels[verdicts.best[0]])
        if untested < len(labelled):
            self._accuracy.publish()
        return refused

    def _changes(self) -> int:
        return int(self.model.version.rpartition(".")[2])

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
                return [Rejection(labelled[0][1], "refused", str(error).replace("message 0", "it"))]
            middle = len(labelled) // 2
            return self._learn(labelled[:middle]) + self._learn(labelled[middle:])
        return []


def _advance(before: Mapping[str, Position], after: Mapping[str, Position]) -> int:
    total = 0
    for name, position in after.items():
        old = before.get(name)
        continued = old is not None and old.identity == position.identity and old.offset <= position.offset
        total += position.offset - (old.offset if old and continued else 0)
    return total
