"""One route in OpenAPI's form, with the replies that all routes of its kind share."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from taskmill.model import bounds
from taskmill.model.jobs import Scope

from .shapes import TEXT, Schema, ref

JSON = "application/json"


class Operation(NamedTuple):
    method: str
    path: str
    description: Schema


def returns(description: str, schema: Schema | None = None, *types: str) -> Schema:
    content = {type: {"schema": schema} for type in types or [JSON]}
    return {"description": description} | ({} if schema is None else {"content": content})


def problem(description: str) -> Schema:
    return returns(description, ref("Problem"), "application/problem+json")


def parameter(name: str, description: str, schema: Schema = TEXT, place: str = "query") -> Schema:
    where: Schema = {"name": name, "in": place, "required": place == "path"}
    if place == "query":
        # An empty value counts as none.
        where["allowEmptyValue"] = True
    return where | {"description": description, "schema": schema}


def _refusal(description: str) -> Schema:
    """API Gateway gives some of these itself, in a form that an HTTP API cannot change."""
    content = problem(description)["content"] | {JSON: {"schema": ref("Refusal")}}
    return {"description": description, "content": content}


def operation(
    route: str,
    scope: Scope | None,
    name: str,
    summary: str,
    replies: dict[int, Schema],
    parameters: Sequence[Schema] = (),
    body: tuple[str, Schema] | None = None,
) -> Operation:
    """`body` is the name of the body's schema, and an example of it."""
    method, path = route.split()
    common = {429: _refusal("Throttled. Try again."), 503: _refusal("Busy. Try again.")}
    if scope:
        common[401] = _refusal("No key was sent.")
        common[403] = _refusal("The key is wrong, or lacks the scope.")
    if "{" in path:
        common[404] = _refusal("There is no such thing.")
    if body or any(it["in"] != "path" for it in parameters):
        common[422] = problem("Invalid. `detail` names the cause and the place.")
    described: Schema = {
        "operationId": name,
        "summary": summary,
        "tags": re.findall(r"^/v1/(\w+)", path) or ["site"],
        "security": [{"key": [scope]}] if scope else [],
        "parameters": list(parameters),
    }
    if body:
        common[400] = problem("The body is not JSON.")
        common[413] = _refusal(f"Too large. A body can have {bounds.BODY_BYTES // bounds.MB} MB.")
        content = {JSON: {"schema": ref(body[0]), "example": body[1]}}
        described["requestBody"] = {"required": True, "content": content}
    described["responses"] = {str(code): it for code, it in sorted((common | replies).items())}
    return Operation(method, path, described)
