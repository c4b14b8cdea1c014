"""Every route of the API, declared once. The server, the token check and `/openapi.json` all read this."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, NamedTuple

from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from consumers.events.predictions import PredictionEvent
from consumers.web import schemas
from consumers.web.bodies import MAX_EVENTS, RAW_MESSAGE
from consumers.web.endpoints import Endpoints
from consumers.web.parameters import ALL_PROBABILITIES, LIMIT, SINCE, TOP, WholeNumber
from consumers.worker.explaining import ExplainedPrediction
from consumers.worker.labelling import WrittenLabel

JSON = "application/json"


class ApiRoute(NamedTuple):
    verb: str
    path: str
    endpoint: Callable[[Endpoints, Request], Awaitable[Response]]
    summary: str
    # Types that msgspec can describe. Those of the request's body are by media type.
    reply: Any
    reply_media_type: str = JSON
    body: Mapping[str, Any] = {}
    path_parameters: Mapping[str, Any] = {}
    query: tuple[WholeNumber, ...] = ()
    # Status codes, besides those that follow from having a body, a query or a token.
    refusals: tuple[int, ...] = ()
    description: str = ""
    needs_token: bool = True


def _one_or_list(kind: Any) -> Any:
    return kind | Annotated[list[kind], Meta(max_length=MAX_EVENTS)]


_Raw = Annotated[str, Meta(description="The message itself, byte for byte.")]

ROUTES = (
    ApiRoute(
        "POST",
        "/v1/classify",
        Endpoints.classify,
        "Classify one message, or a list",
        query=(ALL_PROBABILITIES,),
        body={JSON: _one_or_list(schemas.MessageRequest), RAW_MESSAGE: _Raw},
        reply=_one_or_list(PredictionEvent),
        refusals=(503,),
    ),
    ApiRoute(
        "POST",
        "/v1/explain",
        Endpoints.explain,
        "Show the tokens that decide a message's label",
        query=(TOP,),
        body={JSON: schemas.MessageRequest, RAW_MESSAGE: _Raw},
        reply=ExplainedPrediction,
        refusals=(409, 503),
    ),
    ApiRoute(
        "POST",
        "/v1/labels",
        Endpoints.post_labels,
        "Append one label, or a list, to the label stream",
        description="Answers once the write is durable. If one label of a list is bad, none is written.",
        body={JSON: _one_or_list(schemas.LabelRequest)},
        reply=_one_or_list(WrittenLabel),
        refusals=(404, 409, 503),
    ),
    ApiRoute(
        "GET",
        "/v1/model",
        Endpoints.get_model,
        "Describe the live model",
        reply=schemas.Model,
        refusals=(503,),
    ),
    ApiRoute(
        "GET",
        "/v1/review",
        Endpoints.get_review,
        "List the recent messages most worth labelling",
        query=(LIMIT,),
        reply=schemas.ReviewList,
        refusals=(503,),
    ),
    ApiRoute(
        "POST",
        "/v1/review/{key}",
        Endpoints.answer_review,
        "Label or skip a message of the review queue, or undo its label",
        path_parameters={"key": Annotated[str, Meta(pattern="^[0-9a-f]{32}$")]},
        body={JSON: schemas.ReviewRequest},
        reply=WrittenLabel,
        refusals=(404, 409, 503),
    ),
    ApiRoute(
        "GET",
        "/v1/tokens",
        Endpoints.get_tokens,
        "List the most telling tokens of the twelve largest classes",
        description="The answer is cached, for longer the larger the model is.",
        reply=list[schemas.TellingTokens],
        refusals=(503,),
    ),
    ApiRoute(
        "GET",
        "/v1/overview",
        Endpoints.get_overview,
        "Get what the dashboard draws",
        description="Its shape follows the dashboard, and may change in any release.",
        query=(SINCE,),
        reply=schemas.Overview,
    ),
    ApiRoute(
        "GET",
        "/healthz",
        Endpoints.get_health,
        "Fail when the loop is stuck",
        reply=schemas.Health,
        refusals=(503,),
        needs_token=False,
    ),
    ApiRoute(
        "GET",
        "/readyz",
        Endpoints.get_readiness,
        "Pass once the labels are caught up",
        reply=schemas.Health,
        refusals=(503,),
        needs_token=False,
    ),
    ApiRoute(
        "GET",
        "/metrics",
        Endpoints.get_metrics,
        "Get the metrics for Prometheus",
        reply=str,
        reply_media_type="text/plain",
    ),
)
