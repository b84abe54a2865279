"""The OpenAPI document, made from the routes, their parameters and their result types."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from django.conf import settings

from dashboard.api.problems import MEDIA_TYPE, Problem
from dashboard.api.routes import ROUTES, Route
from dashboard.queries.filters import MAX_REPEATS, Parameter, Parameters, text_schema

Schema = dict[str, Any]

_ERRORS = {
    "400": "A parameter is wrong, and `invalidParams` names it",
    "401": "The token or sign-in is missing or has expired",
    "403": "The reader has been granted nothing",
    "404": "There is no such object in the reader's scope",
    "503": "The database cannot be reached",
}


def document() -> Schema:
    return {**_description(), "servers": [{"url": f"{settings.FORCE_SCRIPT_NAME or ''}/api/v1"}]}


@cache
def _description() -> Schema:
    (problem, *results), components = msgspec.json.schema_components(
        [Problem, *(route.result for route in ROUTES)], ref_template="#/components/schemas/{name}"
    )
    for name, component in components.items():
        _tidy(component, every_key=name != Problem.__name__)
    paths = {}
    for route, result in zip(ROUTES, results, strict=True):
        paths[f"/{route.path}"] = _path(
            route, route.name, route.parameters, "application/json", result, problem
        )
        if route.paged:
            text = {"type": "string"}
            paths[f"/{route.path}.csv"] = _path(
                route, f"{route.name}-csv", route.filters, "text/csv", text, problem
            )
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "capiscope",
            "version": version("capiscope"),
            "description": "What a Cluster API fleet really runs. Null means unknown; enums may grow.",
        },
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _tidy(component: Schema, *, every_key: bool) -> None:
    """msgspec describes what it would accept, but a reply always has every key."""
    for member in component.get("properties", {}).values():
        member.pop("default", None)
    if every_key and "properties" in component:
        component["required"] = list(component["properties"])


def _path(
    route: Route, name: str, query: Parameters, media_type: str, result: Schema, problem: Schema
) -> Schema:
    in_path = [
        {
            "name": part,
            "in": "path",
            "required": True,
            "description": "Percent-encoded, with `~` for `%`. Each list item's `url` has it ready.",
            "schema": {"type": "string", "minLength": 1},
        }
        for part in re.findall(r"{(\w+)}", route.path)
    ]
    responses = {"200": {"description": route.summary, "content": {media_type: {"schema": result}}}}
    responses |= {
        status: {"description": text, "content": {MEDIA_TYPE: {"schema": problem}}}
        for status, text in _ERRORS.items()
        if in_path or status != "404"
    }
    responses["default"] = {"description": "A refusal by a proxy or the web server, as of a very long URL"}
    parameters = [*in_path, *map(_parameter, query.values())]
    get = {"operationId": name, "summary": route.summary, "parameters": parameters, "responses": responses}
    if route.notes:
        get["description"] = "\n\n".join(route.notes)
    return {"get": get}


def _parameter(parameter: Parameter[Any]) -> Schema:
    schema: Schema = dict(parameter.schema or text_schema(r"^[^\x00]*$"))
    if parameter.choices:
        schema = {"type": "string", "enum": list(map(str, parameter.choices))}
    also_blank = bool(parameter.choices) or parameter.parse is not str
    if parameter.repeatable:
        # allowEmptyValue does not reach the items of an array.
        item = {"anyOf": [schema, {"const": ""}]} if also_blank else schema
        schema = {"type": "array", "items": item, "maxItems": MAX_REPEATS}
    return {
        "name": parameter.name,
        "in": "query",
        "required": False,
        "allowEmptyValue": also_blank,
        "description": parameter.help_text,
        "schema": schema,
    }
