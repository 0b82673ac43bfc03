"""Each route in one row, from which both the server and its OpenAPI document are made."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from flashctl.results import Effects
from flashd.daemon.core import Core
from flashd.daemon.http.records import (
    CHOICE_QUERY,
    EXPLAIN_QUERY,
    PREDICT_QUERY,
    Explained,
    Predicted,
    Record,
    Records,
)
from flashd.daemon.http.rest import JSON_LENGTH, InferRequest, InferResponse, Rest
from flashd.daemon.http.site import HEALTH, as_json

_MODEL = "/models/{name}"


class Error(msgspec.Struct):
    error: str


class _Route(NamedTuple):
    path: str
    handler: Handler
    summary: str
    takes: Any = None  # with a body it is a POST, and otherwise a GET
    gives: Any = dict[str, Any]
    parameters: tuple[dict[str, Any], ...] = ()


def routes(core: Core) -> list[web.RouteDef]:
    async def openapi(request: web.Request) -> web.Response:
        return as_json(_document(listed, core.version))

    rest, records = Rest(core), Records(core)
    rows = (
        _Route(
            f"/v1{_MODEL}/predict",
            records.predict,
            "Predict for a record, or for a list of them",
            Record | list[Record],
            Predicted | list[Predicted],
            _query(PREDICT_QUERY),
        ),
        _Route(
            f"/v1{_MODEL}/explain",
            records.explain,
            "Each input's contribution to the prediction",
            Record | list[Record],
            Explained | list[Explained],
            _query(EXPLAIN_QUERY),
        ),
        _Route(
            f"/v1{_MODEL}/effects",
            records.effects,
            "Each input's effect, and the strongest pairs. It needs the full token",
            None,
            Effects,
            _query(CHOICE_QUERY),
        ),
        _Route(
            f"/v2{_MODEL}/infer",
            rest.infer,
            f"Predict for tensors. With {JSON_LENGTH}, binary ones follow that many bytes of JSON",
            InferRequest,
            InferResponse,
            (_parameter(JSON_LENGTH, "header", "integer"),),
        ),
        _Route(f"/v2{_MODEL}/ready", rest.model_ready, "Whether the model can answer; 404 if not"),
        _Route(f"/v2{_MODEL}", rest.model_metadata, "The model's inputs, outputs and versions"),
        _Route("/v2", rest.server_metadata, "The daemon's name, version and extensions"),
        _Route(HEALTH[0], rest.live, "Whether the daemon runs"),
        _Route(HEALTH[1], rest.ready, "Whether it takes requests"),
        _Route("/openapi.json", openapi, "This document"),
    )
    listed = [each for row in rows for each in _with_versions(row)]
    return [(web.post if each.takes else web.get)(each.path, each.handler) for each in listed]


def _with_versions(route: _Route) -> Iterator[_Route]:
    yield route
    if _MODEL in route.path:
        yield route._replace(path=route.path.replace(_MODEL, _MODEL + "/versions/{version}"))


def _query(kinds: dict[str, str]) -> tuple[dict[str, Any], ...]:
    return tuple(_parameter(name, "query", kind) for name, kind in kinds.items())


def _parameter(name: str, place: str, kind: str) -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "schema": {"type": kind}}


def _document(listed: list[_Route], version: str) -> dict[str, Any]:
    kinds = [Error, *(kind for each in listed for kind in (each.takes, each.gives) if kind)]
    schemas, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )

    def content(kind: Any, **more: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[kinds.index(kind)]}}, **more}

    def operation(route: _Route) -> dict[str, Any]:
        in_path = [
            _parameter(name, "path", "string") for name in re.findall(r"{(\w+)}", route.path)
        ]
        described = {
            "summary": route.summary,
            "parameters": [*in_path, *route.parameters],
            "responses": {
                "200": content(route.gives, description="The answer"),
                "default": content(Error, description="A refusal, with its cause in one line"),
            },
            "security": [] if route.path in HEALTH else [{"token": []}],
        }
        return (
            {"post": described | {"requestBody": content(route.takes, required=True)}}
            if route.takes
            else {"get": described}
        )

    return {
        "openapi": "3.1.0",
        "info": {"title": "Flash", "version": version},
        "paths": {each.path: operation(each) for each in listed},
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
