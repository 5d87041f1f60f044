"""A route in OpenAPI's form, with the refusals that all routes of its kind share."""

import re

from taskmill import bounds
from taskmill.api.parameters import Parameter
from taskmill.api.replies import ProblemDetails
from taskmill.api.routes.route import Returns, Route
from taskmill.api.view import ref

from .schemas import Json, of_type

JSON = "application/json"


def of_route(route: Route) -> Json:
    responses = {429: _refusal("Throttled. Try again."), 503: _refusal("Busy. Try again.")}
    if route.scope:
        responses[401] = _refusal("No key was sent.")
        responses[403] = _refusal("The key is wrong, or lacks the scope.")
    if "{" in route.path:
        responses[404] = _refusal("There is no such thing.")
    if route.body or any(it.place != "path" for it in route.parameters):
        responses[422] = _problem("Invalid. `detail` names the cause and the place.")
    operation: Json = {
        "operationId": route.operation_id,
        "summary": route.summary,
        "tags": re.findall(r"^/v1/(\w+)", route.path) or ["site"],
        "security": [{"key": [route.scope]}] if route.scope else [],
        "parameters": [_parameter(it, route) for it in route.parameters],
    }
    if route.body:
        responses[400] = _problem("The body is not JSON.")
        megabytes = bounds.BODY_BYTES // bounds.MB
        responses[413] = _refusal(f"Too large. A body can have {megabytes} MB.")
        schema = ref(route.body.document)
        if not route.body.required:
            schema = {"anyOf": [schema, {"type": "null"}]}
        content = {JSON: {"schema": schema, "example": route.body.example}}
        operation["requestBody"] = {"required": route.body.required, "content": content}
    responses |= {status: _response(it) for status, it in route.returns.items()}
    return operation | {"responses": {str(it): responses[it] for it in sorted(responses)}}


def _parameter(parameter: Parameter, route: Route) -> Json:
    where = {"name": parameter.name, "in": parameter.place, "required": parameter.place == "path"}
    if parameter.place == "query":
        where["allowEmptyValue"] = not route.strict
    return where | {"description": parameter.description, "schema": parameter.schema}


def _response(returns: Returns) -> Json:
    if returns.type is None:
        return {"description": returns.description}
    usual = "application/problem+json" if returns.type is ProblemDetails else JSON
    content = {it: {"schema": of_type(returns.type)} for it in returns.media_types or [usual]}
    return {"description": returns.description, "content": content}


def _problem(description: str) -> Json:
    return _response(Returns(description, ProblemDetails))


def _refusal(description: str) -> Json:
    """API Gateway gives some of these itself, in a form that an HTTP API cannot change."""
    response = _problem(description)
    response["content"][JSON] = {"schema": ref("Refusal")}
    return response
