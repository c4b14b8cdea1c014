"""One worker of `stream-nb run`: a loop that learns and scores, and the requests it answers meanwhile."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from consumers.checkpoints.claims import claiming
from consumers.checkpoints.label_log import LabelLog
from consumers.checkpoints.learned_files import without_edited
from consumers.checkpoints.missing_labels import earlier_progress, refuse_missing_labels
from consumers.checkpoints.snapshots import SnapshotWatcher, SnapshotWriter
from consumers.checkpoints.trained_lines import with_trained_lines
from consumers.events.decoding import InputEvent
from consumers.events.predictions import PredictionEvent, prediction_events
from consumers.monitoring.counters import Counters
from consumers.monitoring.logs import StatusReport
from consumers.settings import WorkerSettings
from consumers.transports.interface import LabelStream, Record, Streams
from consumers.transports.selection import open_transport
from consumers.worker.bad_records import BadStreamError
from consumers.worker.errors import UnavailableError
from consumers.worker.labelling import LabelSubmitter, Submission, WrittenLabel
from consumers.worker.learner import Learner
from consumers.worker.scorer import ScoredBatch, Scorer
from consumers.worker.signals import stopping_on_signals
from stream_nb.errors import InputError, SettingsError, SnapshotError, StreamNBError
from stream_nb.inputs.messages import AttributeNames
from stream_nb.settings import Message, check_settings
from stream_nb.snapshots import SnapshotFolder
from stream_nb.state import ModelState, Progress

if TYPE_CHECKING:
    from consumers.checkpoints.exports import Exporter
    from consumers.worker.explaining import ExplainedPrediction
    from stream_nb import StreamNB

log = logging.getLogger(__name__)

# The longest that an idle loop waits on one stream before it looks at the other.
_WAIT_SECONDS = 0.05


def run_worker(settings: WorkerSettings, stop: threading.Event | None = None) -> Worker:
    """Run until idle, `stop`, or (in the main thread) Ctrl-C or SIGTERM. Raises `StreamNBError`."""
    with closing(Worker(settings, stop)) as worker:
        worker.run()
    return worker


class Worker:
    """One thread calls `run`. Any other may make requests, read `model` and `counters`, and set `stop`.

    The requests are `classify`, `explain` and `submit_label`. They block, and refuse with a `RequestError`.
    """

    def __init__(self, settings: WorkerSettings, stop: threading.Event | None = None) -> None:
        if not settings.model:
            raise SettingsError("--model is missing: name a folder for the snapshots")
        if not (settings.labels or settings.inputs or settings.http):
            raise SettingsError("there is nothing to do: give --labels, or --input and --output, or --http")
        check_settings(settings.classifier)
        self._folder = SnapshotFolder(settings.model)
        self._label_log = LabelLog(self._folder)
        self._first_entries = self._folder.entries()[:1]
        self._first_state = state = self._newest_state(settings)
        if state is None and settings.inputs and not (settings.labels or settings.bootstrap):
            raise SnapshotError(f"no model in {self._folder.path}: train one first, or give --labels")
        # The decoders are made once, so a worker keeps its attributes and adopts no model with others.
        self.settings = settings.with_stored(state.header if state else None, *AttributeNames._fields)
        self.stop = stop or threading.Event()
        self.counters = Counters()
        # The model that scores. None until it has caught up with the labels, or a snapshot has appeared.
        self.model: StreamNB | None = None
        # Each is called with every batch that is answered, on the thread that scored it.
        self.listeners: list[Callable[[ScoredBatch], None]] = []
        self.submitter = LabelSubmitter(self.settings)
        self._learner: Learner | None = None
        self._scorer: Scorer | None = None
        self._writer: SnapshotWriter | None = None
        self._exporter: Exporter | None = None
        if settings.export:
            from consumers.checkpoints import exports

            self._exporter = exports.Exporter(settings.export, settings, self.counters)
        self._batch: list[Record] = []
        self._busy = False

    @property
    def ready(self) -> bool:
        """Whether the labels are caught up, so that input is being scored as soon as the model allows."""
        return self.model is not None

    @property
    def unready_reason(self) -> str:
        """What the worker is waiting for while it is not `ready`."""
        return "catching up with the labels" if self.settings.labels else "waiting for a snapshot"

    def live_model(self) -> StreamNB:
        """The model that scores now. Raises `UnavailableError` until the worker is `ready`."""
        if (model := self.model) is None:
            raise UnavailableError(self.unready_reason)
        return model

    def classify(
        self, events: Sequence[InputEvent], *, via: str, all_probabilities: bool = False
    ) -> list[PredictionEvent]:
        """Predict as for the input stream, but write nothing. `via` names the protocol in the metrics."""
        model = self.live_model()
        if not events:
            return []
        brief = not (all_probabilities or self.settings.all_probabilities)
        verdicts = model.verdicts([event.text for event in events], brief=brief)
        fields = [event.fields for event in events] if self.settings.carry else None
        predictions = prediction_events(verdicts, model.version, [event.id for event in events], None, fields)
        self.counters.requests.add(via, [(each.label, each.status) for each in predictions])
        self._tell_listeners(ScoredBatch(events, verdicts))
        return predictions

    def explain(self, message: Message, top: int = 10) -> ExplainedPrediction:
        """Give the `top` deciding tokens. Raises `ConflictError` until the model has two classes."""
        # Imported late, because it loads numba.
        from consumers.worker.explaining import explain

        return explain(self.live_model(), message, top)

    def submit_label(self, submission: Submission) -> WrittenLabel:
        """Append a label to the label stream, and return once it is durable.

        Every worker, this one included, then learns it from the stream. This one need not be `ready`.
        """
        return self.submit_labels([submission])[0]

    def submit_labels(self, submissions: Iterable[Submission]) -> list[WrittenLabel]:
        """Like `submit_label`. If one label is refused none is written, and the error has its `index`."""
        return self.submitter.submit(submissions)

    def close(self) -> None:
        """Release the connection that submitted labels use. Call it after the last request."""
        self.submitter.close()

    def run(self) -> None:
        """Block until there is a reason to stop. Finish the batch in hand, then write a snapshot."""
        with stopping_on_signals(self.stop), ExitStack() as stack:
            state, self._first_state = self._first_state, None
            streams = Streams(None, None)
            if self.settings.labels or self.settings.inputs:
                # The transport joins stack traces if the model's kind is "log". Only it is told the stored
                # kind: in `self.settings`, that would keep the worker from adopting a model of another kind.
                settings = self.settings.with_stored(state.header if state else None, "kind")
                streams = stack.enter_context(open_transport(settings))
            if labels := streams.labels:
                stack.enter_context(claiming(self._folder, labels.name, labels.identities()))
                # A worker that has just made way for this one may have saved more.
                if self._folder.entries()[:1] != self._first_entries:
                    state = self._newest_state(self.settings)
            self._start(streams, state)
            del state
            watcher = stack.enter_context(closing(SnapshotWatcher(self._folder, self.settings)))
            report = stack.enter_context(closing(StatusReport(self.counters)))
            if self._exporter:
                stack.callback(self._exporter.copier.close)
            try:
                while not self.stop.is_set():
                    running = self._learner.model if self._learner else self.model
                    self._adopt(watcher.newer(None if running is None else running.progress))
                    waiting_for = self._turn()
                    if report.due():
                        self._measure_lag()
                        report.show(waiting_for)
                    if self._finished(waiting_for):
                        break
                if self._learner:
                    # A snapshot of an older generation would never be loaded.
                    self._adopt(watcher.newer_now(self._learner.model.progress))
            except BaseException:
                self._save_after_failure()
                raise
            self._save()
            self._measure_lag()
            if self._exporter and self.model is not None:
                self._exporter.finish(self.model)
            if self._learner and self._learner.halted and not self.stop.is_set():
                raise self._learner.halted

    def _newest_state(self, settings: WorkerSettings) -> ModelState | None:
        return self._folder.newest() or (self._label_log.first_state() if settings.labels else None)

    def _start(self, streams: Streams, state: ModelState | None) -> None:
        # Imported after the transport is open, so that a wrong name is reported without waiting for numba.
        from stream_nb import StreamNB

        given = self.settings.classifier
        model = StreamNB(**given) if state is None else StreamNB.from_state(state, **given)
        log.info(
            "starting from %s",
            "an empty model" if state is None else f"the snapshot of model {model.version}",
        )
        if streams.input:
            self._scorer = Scorer(streams.input, self.settings, self.counters)
        if streams.labels:
            saved = model.progress
            self._prepare(model, streams.labels, earlier_progress(self._folder, saved))
            self._learner = Learner(streams.labels, self._label_log, model, self.settings, self.counters)
            if state is not None:
                self._learner.resume(state)
            alarms = self._learner.alarm_state
            self._writer = SnapshotWriter(
                self._folder, self._label_log, saved, alarms, self.settings, self.counters
            )
        elif state is not None:
            self.model = model

    def _prepare(self, model: StreamNB, stream: LabelStream, earlier: Progress | None) -> None:
        """Bring a loaded model up to date. Raises if going on with it would lose or repeat labels."""
        settings, accepted = self.settings, self.settings.accept_label_loss
        if settings.labels and not settings.bootstrap and Path(settings.labels).is_file():
            model.progress = without_edited(model.progress, settings.labels, accepted=accepted)
            model.progress = with_trained_lines(model, settings.labels, settings)
        self._label_log.replay(model)
        if earlier:
            refuse_missing_labels(model.progress, earlier, stream, accepted=accepted)

    def _adopt(self, model: StreamNB | None) -> None:
        if model is None:
            return
        if self._learner and self._writer:
            saved, running = model.progress, self._learner.model.progress
            try:
                self._prepare(model, self._learner.stream, running)
            except (InputError, SnapshotError) as error:
                log.error("the running model stays, because %s", error)
                return
            # The old model scores on until the new one has caught up.
            self._learner.adopt(model)
            self._writer.saved = saved
        else:
            self.model = model
        log.info("adopting model %s", model.version)

    def _turn(self) -> str | None:
        """Handle at most one batch of each stream, so that neither starves. Return why scoring must wait."""
        learner, scorer = self._learner, self._scorer
        self.counters.looped_at = time.time()
        wait = 0 if self._busy else _WAIT_SECONDS
        self._busy = False
        if scorer and not self._batch and not self._why_input_waits():
            self._batch, wait = scorer.stream.poll(wait), 0
        # Labels are read after the input, so that a label written before a message counts for it.
        if learner and self._writer and self._wait_for_copies(wait):
            try:
                self._busy = learner.step(wait)
            except BadStreamError as error:
                self._halt_learning(learner, error)
            if self.model is not learner.model and (learner.halted or learner.stream.caught_up()):
                self.model = learner.model
            self._writer.write_if_due(learner.model)
        elif wait and not learner:
            time.sleep(wait)
        if self._exporter and self.model is not None:
            self._exporter.write_if_due(self.model)
        waiting_for = self._why_input_waits()
        if scorer and self._batch and self.model is not None and not waiting_for:
            if scored := scorer.answer(self._batch, self.model):
                self._tell_listeners(scored)
            self._batch, self._busy = [], True
        return waiting_for or (self.model.missing() if self.model is not None else None)

    def _halt_learning(self, learner: Learner, error: BadStreamError) -> None:
        """Score on with the model as it was before the bad batch. With no use for that, raise `error`."""
        from stream_nb import StreamNB

        model = learner.model
        if not (self._scorer or self.settings.http):
            raise error
        if not learner.consistent:
            if (state := self._newest_state(self.settings)) is None:
                raise error
            model = StreamNB.from_state(state, **self.settings.classifier)
            self._prepare(model, learner.stream, None)
        if model.missing():
            raise error
        if model is not learner.model:
            learner.adopt(model)
        learner.halt(error)

    def _tell_listeners(self, batch: ScoredBatch) -> None:
        for listener in self.listeners:
            listener(batch)

    def _wait_for_copies(self, wait: float) -> bool:
        """Learning pauses while a snapshot or an export is copied from the model. Scoring does not."""
        return all(job.copier.copied.wait(wait) for job in (self._writer, self._exporter) if job)

    def _why_input_waits(self) -> str | None:
        if self.model is None:
            return (
                "catching up with the labels" if self._learner else f"no snapshot in {self._folder.path} yet"
            )
        return self.model.missing() if self._scorer and self._scorer.stream.waits_for_model else None

    def _finished(self, waiting_for: str | None) -> bool:
        learner, scorer = self._learner, self._scorer
        if learner and self.model is not learner.model:
            return False
        if scorer is None:
            return self.settings.until_idle or bool(
                learner and learner.stream.ended() and not self.settings.http
            )
        if not self.settings.until_idle:
            return scorer.stream.ended()
        if not self._batch and scorer.stream.caught_up():
            return True
        if self._why_input_waits():
            raise StreamNBError(f"the input was left unread, because the model is not ready: {waiting_for}")
        return False

    def _measure_lag(self) -> None:
        self.counters.label_lag = self._learner.stream.lag() if self._learner else None
        self.counters.input_lag = self._scorer.stream.lag() if self._scorer else None

    def _save(self) -> None:
        if self._learner and self._writer:
            self._writer.close(self._learner.model if self._learner.consistent else None)

    def _save_after_failure(self) -> None:
        try:
            self._save()
        except SnapshotError as error:
            log.error("%s", error)
