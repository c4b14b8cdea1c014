"""Describe the routes as an OpenAPI document."""

from collections.abc import Mapping
from typing import Any

import msgspec

from consumers.web.bodies import MAX_BODY_BYTES, MAX_EVENTS, MAX_PROBABILITIES, MAX_SOURCES
from consumers.web.routes import JSON, ROUTES, ApiRoute
from consumers.web.schemas import EXTRA_KEYWORDS, Error

_REFUSALS = {
    400: "The body is not JSON.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin header names another site.",
    404: "The message is not there, or not in one of this worker's inputs.",
    409: "The worker's state does not allow it: no label stream, fewer than two classes, another id at the "
    "source, or nothing to undo.",
    413: f"More than {MAX_BODY_BYTES >> 20} MiB, {MAX_EVENTS:,} events, {MAX_PROBABILITIES:,} probabilities "
    f"or {MAX_SOURCES} sources, or too large for the label stream.",
    415: "The body is compressed, or is a raw message where a label is needed.",
    422: "A field or parameter is missing or wrong.",
    503: "The labels are not caught up, the loop is stuck, a write was not confirmed, or too many large "
    "requests are under way.",
}


class _Components:
    """Gathers the schemas of the structs that the routes refer to."""

    def __init__(self) -> None:
        self.schemas: dict[str, Any] = {}

    def schema(self, kind: Any) -> dict[str, Any]:
        (schema,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        self.schemas |= named
        return schema

    def content(self, kinds: Mapping[str, Any]) -> dict[str, Any]:
        return {media_type: {"schema": self.schema(kind)} for media_type, kind in kinds.items()}


def describe_api() -> dict[str, Any]:
    components = _Components()
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.verb.lower()] = _operation(route, components)
    for kind, keywords in EXTRA_KEYWORDS.items():
        components.schemas[kind.__name__] |= keywords
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-nb", "version": "1", "description": "The live model of one worker."},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": components.schemas,
        },
    }


def _operation(route: ApiRoute, components: _Components) -> dict[str, Any]:
    first, *rest = route.endpoint.__name__.split("_")
    operation: dict[str, Any] = {
        "operationId": first + "".join(map(str.title, rest)),
        "summary": route.summary,
    }
    if route.description:
        operation["description"] = route.description
    if not route.needs_token:
        operation["security"] = []
    if parameters := _parameters(route, components):
        operation["parameters"] = parameters
    if route.body:
        operation["requestBody"] = {"required": True, "content": components.content(route.body)}
    done = {"description": "Done.", "content": components.content({route.reply_media_type: route.reply})}
    operation["responses"] = {"200": done} | {
        str(code): {"description": _REFUSALS[code], "content": components.content({JSON: Error})}
        for code in _refusals(route)
    }
    return operation


def _parameters(route: ApiRoute, components: _Components) -> list[dict[str, Any]]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": components.schema(kind)}
        for name, kind in route.path_parameters.items()
    ]
    for number in route.query:
        schema = {
            "type": "integer",
            "minimum": number.least,
            "maximum": number.most,
            "default": number.default,
        }
        parameters.append(
            {"name": number.name, "in": "query", "description": number.description, "schema": schema}
        )
    return parameters


def _refusals(route: ApiRoute) -> list[int]:
    codes = {403, *route.refusals}
    if route.needs_token:
        codes.add(401)
    if route.body:
        codes |= {400, 413, 415, 422, 503}
    if route.query:
        codes.add(422)
    return sorted(codes)
