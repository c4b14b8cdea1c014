"""What each route does. `openapi.json` describes them. Whatever can block runs off the event loop."""

import asyncio
import time

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from consumers.review.queue import ReviewQueue
from consumers.web.bodies import Body, EventReader, read_body
from consumers.web.label_writer import LabelWriter
from consumers.web.labelling import Labeller
from consumers.web.metrics import Metrics
from consumers.web.overview import Overview, describe_model
from consumers.web.replies import reply, unavailable
from consumers.web.reviewing import Reviewer
from consumers.web.scoring import RequestScorer, live_model
from consumers.web.snapshot_list import SnapshotList
from consumers.worker.scorer import Scored
from consumers.worker.worker import Worker
from stream_nb.display.highlights import passages
from stream_nb.errors import InputError

# Longer than a commit may take by default, or the first compile does.
STUCK_SECONDS = 60
# A body up to this size is decoded on the event loop.
_SMALL_BYTES = 64 << 10


class Endpoints:
    def __init__(self, worker: Worker, writer: LabelWriter) -> None:
        settings, snapshots = worker.settings, SnapshotList(worker)
        self._worker, self._queue, self._reader = worker, ReviewQueue(), EventReader(settings)
        self.metrics = Metrics(worker, snapshots)
        self.overview = Overview(worker, self.metrics, snapshots, writer.name)
        self._scorer = RequestScorer(worker, self._queue, self.metrics)
        self._labeller = Labeller(settings, self._reader, writer)
        self._reviewer = Reviewer(worker, self._queue, self._labeller)
        worker.counters.scored = self._scored

    def _scored(self, batch: Scored) -> None:
        self.metrics.scored(batch)
        self._queue.offer(batch.events, batch.records, batch.verdicts)

    async def get_health(self, _: Request) -> Response:
        looped_at = self._worker.counters.looped_at
        if looped_at is not None and time.time() - looped_at > STUCK_SECONDS:
            raise unavailable(f"the loop has not turned for {time.time() - looped_at:.0f} seconds")
        return reply({"status": "ok"})

    async def get_readiness(self, _: Request) -> Response:
        live_model(self._worker)
        return reply({"status": "ok"})

    async def get_metrics(self, _: Request) -> Response:
        return Response(await asyncio.to_thread(self.metrics.text), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def get_model(self, _: Request) -> Response:
        return reply(await asyncio.to_thread(describe_model, live_model(self._worker)))

    async def classify(self, request: Request) -> Response:
        body = await read_body(request)
        if len(body.data) > _SMALL_BYTES or body.is_list:
            return await asyncio.to_thread(self._classify, body)
        return reply(await self._scorer.score_one(self._reader.events(body)[0]))

    def _classify(self, body: Body) -> Response:
        predictions = self._scorer.score(self._reader.events(body))
        return reply(predictions if body.is_list else predictions[0])

    async def explain(self, request: Request) -> Response:
        top = _whole_number(request, "top", 10, 1000)
        return await asyncio.to_thread(self._explain, await read_body(request), top)

    def _explain(self, body: Body, top: int) -> Response:
        if body.is_list:
            raise HTTPException(422, "one message is explained at a time: send an event, not a list")
        (event,), model = self._reader.events(body), live_model(self._worker)
        try:
            explanation = model.explain(event.text, top)
        except InputError as error:
            raise HTTPException(409, str(error)) from None
        more = {
            "status": model.classify([event.text])[0].status,
            "model": model.version,
            "passages": passages(event.text, model.settings, explanation.tokens),
        }
        return reply(msgspec.structs.asdict(explanation) | more)

    async def post_labels(self, request: Request) -> Response:
        body = await read_body(request)
        written = await asyncio.to_thread(self._labeller.post, body)
        return reply(written if body.is_list else written[0])

    async def get_review(self, request: Request) -> Response:
        return reply(await asyncio.to_thread(self._reviewer.first, _whole_number(request, "limit", 10, 100)))

    async def answer_review(self, request: Request) -> Response:
        body = await read_body(request)
        return reply(await asyncio.to_thread(self._reviewer.answer, request.path_params["key"], body))

    async def get_overview(self, request: Request) -> Response:
        since = _whole_number(request, "since", 0, 10**11, least=0)
        return reply(await asyncio.to_thread(self.overview.now, since))

    async def get_tokens(self, _: Request) -> Response:
        live_model(self._worker)
        return reply(await asyncio.to_thread(self.overview.telling_tokens))


def _whole_number(request: Request, name: str, default: int, most: int, least: int = 1) -> int:
    text = request.query_params.get(name, str(default))
    if not (text.isascii() and text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
        raise HTTPException(422, f"{name} must be a whole number from {least} to {most}")
    return int(text)
