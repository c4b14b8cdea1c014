"""What each route does. `routes` declares them. Whatever can block runs off the event loop."""

import asyncio
import time
from functools import partial

from msgspec.structs import asdict
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from consumers.review.actions import ReviewActions
from consumers.review.queue import are_unusual
from consumers.web.batching import RequestBatcher
from consumers.web.bodies import (
    MAX_PROBABILITIES,
    SMALL_BODY_BYTES,
    Body,
    EventReader,
    read_body,
    read_label_fields,
)
from consumers.web.dashboard import Dashboard, describe_model
from consumers.web.metrics import Metrics
from consumers.web.parameters import ALL_PROBABILITIES, LIMIT, SINCE, TOP
from consumers.web.replies import refusal_for, reply
from consumers.web.schemas import Health, ReviewList, ReviewMessage, SourceFields
from consumers.web.snapshot_list import SnapshotList
from consumers.web.uploads import UploadBudgets
from consumers.worker.errors import RequestError, UnavailableError
from consumers.worker.labelling import WrittenLabel
from consumers.worker.worker import Worker
from stream_nb.display.excerpts import excerpt

# Longer than a commit may take by default, or the first compile does.
STUCK_SECONDS = 60
# Scoring a list can take a hundred times the memory of its body.
_SCORED_AT_ONCE = 2
_EXCERPT_CHARACTERS = 1500


class Endpoints:
    def __init__(self, worker: Worker) -> None:
        snapshots = SnapshotList(worker)
        self.metrics = Metrics(worker, snapshots)
        self.dashboard = Dashboard(worker, self.metrics, snapshots)
        self._worker, self._reader, self._review = worker, EventReader(worker.settings), ReviewActions(worker)
        self._classify_events = partial(worker.classify, via="http")
        self._batcher = RequestBatcher(self._classify_events)
        self._uploads, self._scoring = UploadBudgets(), asyncio.Semaphore(_SCORED_AT_ONCE)

    async def get_health(self, _: Request) -> Response:
        looped_at = self._worker.counters.looped_at
        if looped_at is not None and time.time() - looped_at > STUCK_SECONDS:
            raise UnavailableError(f"the loop has not turned for {time.time() - looped_at:.0f} seconds")
        return reply(Health("ok"))

    async def get_readiness(self, _: Request) -> Response:
        self._worker.live_model()
        return reply(Health("ok"))

    async def get_metrics(self, _: Request) -> Response:
        return Response(await asyncio.to_thread(self.metrics.text), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def get_model(self, _: Request) -> Response:
        return reply(await asyncio.to_thread(describe_model, self._worker.live_model()))

    async def classify(self, request: Request) -> Response:
        asked = bool(request.scope["query_string"] and ALL_PROBABILITIES.read(request))
        all_probabilities = asked or self._worker.settings.all_probabilities
        body = await read_body(request, self._uploads)
        if len(body.data) > SMALL_BODY_BYTES or body.is_list or all_probabilities:
            async with self._scoring:
                return await asyncio.to_thread(self._classify, body, all_probabilities)
        return reply(await self._batcher.classify(self._reader.events(body)[0]))

    def _classify(self, body: Body, all_probabilities: bool) -> Response:
        events = self._reader.events(body)
        if all_probabilities:
            classes = len(self._worker.live_model().classes_)
            if len(events) * classes > MAX_PROBABILITIES:
                most = MAX_PROBABILITIES // classes
                raise HTTPException(
                    413, f"to list all {classes:,} classes, send at most {most:,} events at once"
                )
        predictions = self._classify_events(events, all_probabilities=all_probabilities)
        return reply(predictions if body.is_list else predictions[0])

    async def explain(self, request: Request) -> Response:
        top = TOP.read(request)
        return await asyncio.to_thread(self._explain, await read_body(request, self._uploads), top)

    def _explain(self, body: Body, top: int) -> Response:
        if body.is_list:
            raise HTTPException(422, "one message is explained at a time: send an event, not a list")
        (event,) = self._reader.events(body)
        return reply(self._worker.explain(event.text, top))

    async def post_labels(self, request: Request) -> Response:
        return await asyncio.to_thread(self._post_labels, await read_body(request, self._uploads))

    def _post_labels(self, body: Body) -> Response:
        # Asked first, because correcting the body would be of no use without a label stream.
        self._worker.submitter.require_writer()
        try:
            written = self._worker.submit_labels(self._reader.submissions(body))
        except RequestError as error:
            return refusal_for(error, body.error_prefix(error.index))
        return reply(written if body.is_list else written[0])

    async def get_review(self, request: Request) -> Response:
        return reply(await asyncio.to_thread(self._review_list, LIMIT.read(request)))

    def _review_list(self, count: int) -> ReviewList:
        chosen, model = self._review.first(count), self._worker.live_model()
        verdicts = model.verdicts([candidate.event.text for candidate, _ in chosen], brief=True)
        rows = zip(chosen, verdicts.predictions(), are_unusual(verdicts).tolist(), strict=True)
        messages = [
            ReviewMessage(
                key=candidate.key,
                id=candidate.event.id,
                source=SourceFields(**asdict(candidate.source)) if candidate.source else None,
                excerpt=excerpt(candidate.event.text, model.settings, characters=_EXCERPT_CHARACTERS),
                random=at_random,
                unusual=unusual,
                label=prediction.label,
                status=prediction.status,
                probability=prediction.probability,
            )
            for (candidate, at_random), prediction, unusual in rows
        ]
        return ReviewList(len(self._review.queue), messages)

    async def answer_review(self, request: Request) -> Response:
        body = await read_body(request, self._uploads)
        return reply(await asyncio.to_thread(self._answer_review, request.path_params["key"], body))

    def _answer_review(self, key: str, body: Body) -> WrittenLabel:
        fields = read_label_fields(body.data)
        if fields.retract:
            return self._review.undo(key)
        if fields.label is None:
            return WrittenLabel(self._review.skip(key).event.id, None)
        return self._review.label(key, fields.label, fields.timestamp, fields.automatic)

    async def get_overview(self, request: Request) -> Response:
        return reply(await asyncio.to_thread(self.dashboard.overview, SINCE.read(request)))

    async def get_tokens(self, _: Request) -> Response:
        self._worker.live_model()
        return reply(await asyncio.to_thread(self.dashboard.telling_tokens))
