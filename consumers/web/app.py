"""The routes, and the files of the page."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from consumers.web.endpoints import Endpoints
from consumers.web.label_writer import LabelWriter
from consumers.web.metrics import Metrics
from consumers.web.replies import refuse
from consumers.worker.worker import Worker
from stream_nb.errors import InputError

_Endpoint = Callable[[Request], Awaitable[Response]]

_HERE = Path(__file__).parent
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".json": "application/json",
}
# The page holds no data: it asks for all of that with the token.
_PAGE = {
    "/" if file.name == "index.html" else f"/static/{file.name}": file
    for file in (_HERE / "static").iterdir()
    if file.suffix in _MEDIA_TYPES
}
OPEN_PATHS = frozenset({"/healthz", "/readyz", *_PAGE})


def create_app(worker: Worker, writer: LabelWriter) -> Starlette:
    endpoints = Endpoints(worker, writer)
    table: list[tuple[str, str, _Endpoint]] = [
        ("POST", "/v1/classify", endpoints.classify),
        ("POST", "/v1/explain", endpoints.explain),
        ("POST", "/v1/labels", endpoints.post_labels),
        ("GET", "/v1/model", endpoints.get_model),
        ("GET", "/v1/review", endpoints.get_review),
        ("POST", "/v1/review/{key}", endpoints.answer_review),
        ("GET", "/v1/overview", endpoints.get_overview),
        ("GET", "/v1/tokens", endpoints.get_tokens),
        ("GET", "/healthz", endpoints.get_health),
        ("GET", "/readyz", endpoints.get_readiness),
        ("GET", "/metrics", endpoints.get_metrics),
    ]
    routes = [
        Route(path, _timed(path, each, endpoints.metrics), methods=[verb]) for verb, path, each in table
    ]
    files = _PAGE | {"/openapi.json": _HERE / "openapi.json"}
    routes += [Route(path, _sending(file)) for path, file in files.items()]

    @asynccontextmanager
    async def recording(_: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(endpoints.overview.record())
        yield
        task.cancel()

    app = Starlette(routes=routes, exception_handlers={HTTPException: refuse}, lifespan=recording)
    app.router.redirect_slashes = False
    return app


def _timed(path: str, endpoint: _Endpoint, metrics: Metrics) -> _Endpoint:
    series = cache(partial(metrics.request_seconds.labels, path))

    async def timed(request: Request) -> Response:
        started, code = time.perf_counter(), 500
        try:
            response = await endpoint(request)
            code = response.status_code
            return response
        except HTTPException as error:
            code = error.status_code
            raise
        except InputError as error:
            code = 422
            raise HTTPException(code, str(error)) from None
        finally:
            series(code).observe(time.perf_counter() - started)

    return timed


def _sending(file: Path) -> _Endpoint:
    content = file.read_bytes()

    async def send(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[file.suffix])

    return send
