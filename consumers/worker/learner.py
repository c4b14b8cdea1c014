"""Learn from the label stream, keeping the model's counts and its label positions in step."""

import logging
import time
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from consumers.checkpoints.label_log import LabelLog
from consumers.checkpoints.learning import Labelled, learn
from consumers.checkpoints.skipping import drop_skipped
from consumers.events.dead_letters import Rejection
from consumers.events.submitted_labels import LabelStreamDecoder
from consumers.monitoring.alarm_state import AlarmState, resume_alarms
from consumers.monitoring.counters import Counters
from consumers.monitoring.drift import AccuracyAlarm
from consumers.monitoring.silence import SilenceAlarm
from consumers.settings import WorkerSettings
from consumers.transports.interface import LabelStream
from consumers.worker.bad_records import BadRecords, BadStreamError
from stream_nb.inputs.labels import labels_by_folded_name
from stream_nb.state import ModelState

if TYPE_CHECKING:
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

_REMINDER_SECONDS = 60
# The settings that can make a good label bad.
_DECODING = {"label_format", "text_field", "id_field", "label_field", "timestamp_field", "allowed_labels"}


class Learner:
    def __init__(
        self,
        stream: LabelStream,
        label_log: LabelLog,
        model: StreamNB,
        settings: WorkerSettings,
        counters: Counters,
    ) -> None:
        self.stream, self._label_log = stream, label_log
        self._settings, self._counters = settings, counters
        self._decoder = LabelStreamDecoder(settings)
        self._read_as = xxh3_64_hexdigest(settings.model_dump_json(include=_DECODING).encode())
        self._remind_at = 0.0
        self._accuracy = AccuracyAlarm(counters)
        self._silence = SilenceAlarm(counters, settings.label_silence_seconds)
        self.adopt(model)

    def adopt(self, model: StreamNB) -> None:
        """Learn into `model` from now on, from its own positions."""
        self.stream.seek(model.progress.positions)
        self._label_log.start_new_file()
        self.model = model
        # False while the counts are ahead of the label positions. No snapshot may be taken then.
        self.consistent = True
        # Why learning has stopped, if it has. See `halt`.
        self.halted: BadStreamError | None = None
        # A restart does not make a few bad labels suspicious. A change of settings does.
        sound = model.progress.own if model.progress.read_as in ("", self._read_as) else 0
        self._bad = BadRecords("labels", self._settings, self._counters, sound)
        self._accuracy.resume({})
        self._classes = labels_by_folded_name(model.classes_.tolist())

    def halt(self, error: BadStreamError) -> None:
        """Leave the stream unread until a model is adopted, so that no label is spent on a wrong setting."""
        self.halted, self._remind_at = error, 0.0

    def resume(self, state: ModelState) -> None:
        """Give both alarms the state that this snapshot holds."""
        resume_alarms(state, self._accuracy, self._silence)

    def alarm_state(self) -> AlarmState:
        return AlarmState(self.model.progress.generation, self._accuracy.state(), self._silence.state())

    def step(self, timeout: float) -> bool:
        """Learn one batch, waiting up to `timeout` seconds for it. Return whether there was one."""
        if self.halted:
            self._wait_while_halted(timeout)
            return False
        records = self.stream.poll(timeout)
        before = self.model.progress
        after = self.stream.advance(before, records)
        if not records and after == before:
            if self.stream.caught_up():
                self._silence.check()
            return False
        wanted, skipped = drop_skipped(before.skipped, records, after.positions)
        events, kept, rejections = self._decoder.decode(wanted)
        labelled = [
            Labelled(e.text, e.label, e.id, e.timestamp, e.automatic, place, record.source.offset)
            for e, record, place in zip(events, kept, self.stream.places(before, kept), strict=True)
        ]
        trained = 0
        if records and (until := self.stream.trained_until(before)):
            new = [not each.is_trained(until) for each in labelled]
            labelled, kept, trained = (
                list(compress(labelled, new)),
                list(compress(kept, new)),
                new.count(False),
            )
        self.consistent = not labelled
        if refused := self._test_and_learn(labelled):
            rejections += [Rejection(kept[index], "refused", reason) for index, reason in refused.items()]
            labelled = [each for index, each in enumerate(labelled) if index not in refused]
        if letters := self._bad.dead_letters(len(labelled) + trained, rejections):
            self.stream.reject(letters)
            self._bad.count_written(rejections)
        after = replace(after, skipped=skipped, read_as=self._read_as if labelled else after.read_as)
        self._label_log.append(self.model, after, labelled)
        self.model.progress = after
        self.consistent = True
        self._counters.labels += len(labelled)
        if labelled:
            self._counters.labelled_at = time.time()
            self._silence.label_arrived()
        else:
            self._silence.check()
        return True

    def _wait_while_halted(self, seconds: float) -> None:
        if time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + _REMINDER_SECONDS
            log.error("learning has stopped, and scoring goes on: %s", self.halted)
        self._silence.check()
        time.sleep(seconds)

    def _test_and_learn(self, labelled: Sequence[Labelled]) -> dict[int, str]:
        """Learn a batch. Once caught up, measure accuracy by predicting its last few before learning each."""
        untested = len(labelled) - (self._accuracy.allow(len(labelled)) if self.stream.caught_up() else 0)
        refused = learn(self.model, labelled[:untested], self._classes)
        for index, one in enumerate(labelled[untested:], untested):
            changes, verdicts = self.model.changes, self.model.verdicts([one.message])
            refused |= learn(self.model, [one], self._classes, index)
            # Only a new message is a fair test. It makes one change; a repeat makes none, a correction two.
            if verdicts.ready and one.label is not None and self.model.changes == changes + 1:
                label = self._classes.get(one.label, one.label)
                self._accuracy.add(one.message, label, verdicts.labels[verdicts.best[0]])
        if untested < len(labelled):
            self._accuracy.publish()
        return refused
