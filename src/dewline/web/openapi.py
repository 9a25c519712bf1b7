"""The OpenAPI document. FastAPI describes the parameters, and msgspec the responses."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from dewline import __version__
from dewline.web.errors import Refusal

Responses = dict[int | str, dict[str, Any]]

_REF_TEMPLATE = "#/components/schemas/{name}"
_schemas: dict[str, Any] = {}


def describe_responses(
    *response_types: Any,
    media_type: str = "application/json",
    other_media_types: Sequence[str] = (),
) -> Responses:
    """Return the `responses` argument for a route that returns one of `response_types`."""
    (error_schema, *schemas), components_by_name = msgspec.json.schema_components(
        [Refusal, *response_types], ref_template=_REF_TEMPLATE
    )
    _schemas.update(components_by_name)
    schema = {"anyOf": schemas} if schemas[1:] else schemas[0]
    content: dict[str, Any] = {media_type: {"schema": schema}} | {
        other: {} for other in other_media_types
    }
    error_response = {
        "description": "Refused",
        "content": {"application/json": {"schema": error_schema}},
    }
    return {200: {"content": content}, "4XX": error_response, 503: error_response}


@cache
def build_document(app: FastAPI, prefix: str) -> dict[str, Any]:
    spec = get_openapi(
        title="Dewline",
        version=__version__,
        summary="Each reporting command has a route, with the same JSON as its --json.",
        routes=app.routes,
        servers=[{"url": prefix or "/"}],
    )
    components = spec.setdefault("components", {})
    components["schemas"] = components.get("schemas", {}) | _schemas
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operation in (operation for path in spec["paths"].values() for operation in path.values()):
        needs_token = "operator" in operation.get("tags", ())
        operation["security"] = [{"token": []}] if needs_token else [{}, {"token": []}]
    # Generated clients name their classes after schemas, so a released name never changes.
    text = re.sub(r'(?<=["/])CrawlStatus(?=")', "Live", json.dumps(spec))
    return dict(json.loads(text))
