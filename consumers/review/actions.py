"""What a person can do with a worker's review queue: list, label, skip and undo."""

from msgspec.structs import replace

from consumers.adaptive_cache import AdaptiveCache
from consumers.review.prefill import Prefill
from consumers.review.queue import Candidate, ReviewQueue
from consumers.worker.errors import ConflictError, NotFoundError
from consumers.worker.labelling import Submission, WrittenLabel, first_id
from consumers.worker.scorer import ScoredBatch
from consumers.worker.worker import Worker
from stream_nb.settings import Label

_RESCORE_SECONDS = 2


class ReviewActions:
    """Fills `queue` with what the worker scores from now on. Its methods block, and raise `RequestError`."""

    def __init__(self, worker: Worker) -> None:
        self.queue, self._worker = ReviewQueue(), worker
        self._prefill = Prefill(worker.settings, self.queue)
        self._rescore_if_stale = AdaptiveCache(self._rescore, None, _RESCORE_SECONDS).get
        self._answered = False
        worker.listeners.append(self._offer)

    def first(self, count: int) -> list[tuple[Candidate, bool]]:
        """Return the next messages to be labelled, and for each whether it was picked at random."""
        self._prefill.top_up(self._worker.live_model())
        # Someone who is labelling gets a fresh order each time. A page that is only left open does not.
        answered, self._answered = self._answered, False
        (self._rescore if answered else self._rescore_if_stale)()
        chosen = self.queue.first(count)
        self.queue.pin([candidate for candidate, _ in chosen])
        return chosen

    def label(
        self, key: str, label: Label, timestamp: float | str | None = None, automatic: bool | None = None
    ) -> WrittenLabel:
        candidate = self._find(key)
        # The same id each time, so that each label of this message replaces the one before.
        id = first_id(candidate.event.id, str(candidate.source or candidate.key))
        unlabelled = Submission(candidate.event.text, id=id)
        # Looked up only once: after an undo, the model may hold the undone label for a moment longer.
        if candidate.undo is None:
            earlier = self._worker.live_model().label_of(candidate.event.text, str(id))
            candidate.undo = replace(unlabelled, label=earlier, retract=earlier is None or None)
        written = self._worker.submit_label(
            replace(unlabelled, label=label, timestamp=timestamp, automatic=automatic)
        )
        self._take_out(candidate)
        return written

    def skip(self, key: str) -> Candidate:
        candidate = self._find(key)
        self._take_out(candidate)
        return candidate

    def undo(self, key: str) -> WrittenLabel:
        """Restore the label that the message had before it was labelled here, and queue it again."""
        candidate = self._find(key)
        if candidate.undo is None:
            raise ConflictError("that message has had no label from the review queue to undo")
        written = self._worker.submit_label(candidate.undo)
        self.queue.put_back(candidate)
        self._answered = True
        return written

    def _find(self, key: str) -> Candidate:
        if (candidate := self.queue.find(key)) is None:
            raise NotFoundError("that message has left the review queue")
        return candidate

    def _take_out(self, candidate: Candidate) -> None:
        self.queue.answer(candidate)
        self._answered = True

    def _offer(self, batch: ScoredBatch) -> None:
        self.queue.offer(batch.events, batch.records, batch.verdicts)

    def _rescore(self) -> None:
        self.queue.rescore(self._worker.live_model())
