"""What API Gateway does for the stack: it routes, asks the authorizer and calls a function."""

import base64
import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

import msgspec

from taskmill import bounds
from taskmill.local import disk
from taskmill.local.lambdas import Lambdas
from taskmill.local.template import Route
from taskmill.model.base import Status
from taskmill.problems import quoted
from taskmill.values import jsontext

VERDICT_SECONDS = 1
"""How long the authorizer's consent to a key is remembered."""

LOOK_SECONDS = 5
"""A waiting client's job is read this often, as a worker may die before it tells of the end."""

FIRST_LOOK_SECONDS = 0.05
"""A new job is first read at its end, or after this. Sooner, the read would slow the job down."""

_JOB_PATH = re.compile("/v1/jobs/([^/]+)")


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict[str, str]
    """Names in lower case; repeats joined by commas."""
    body: Iterable[bytes]
    """Read only once the request is authorized."""


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Refusal(Exception):
    """Answered with a problem document."""

    def __init__(self, status: int, detail: str, headers: dict[str, str] | None = None) -> None:
        title = HTTPStatus(status).phrase
        document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
        sent = {
            "Content-Type": "application/problem+json",
            "X-Content-Type-Options": "nosniff",
            **(headers or {}),
        }
        self.response = Response(status, sent, json.dumps(document).encode())


class Api:
    def __init__(
        self, routes: Sequence[Route], lambdas: Lambdas, catch_up: Callable[[], None]
    ) -> None:
        """`catch_up` returns once the handlers' files are loaded as they were last saved."""
        self._lambdas = lambdas
        self._catch_up = catch_up
        # As on API Gateway, the most specific route wins.
        ranked = sorted(routes, key=lambda it: ("+}" in it.path, it.method == "ANY"))
        self._routes = [(_pattern(route.path), route) for route in ranked]
        self._verdicts: dict[str, tuple[float, dict[str, Any]]] = {}

    def answer(self, request: Request) -> Response:
        """Raises `Refusal`."""
        route = self._route(request)
        event = _event(request, route)
        if route.needs_key:
            event["requestContext"]["authorizer"] = {"lambda": self._authorize(event)}
        if body := b"".join(request.body):
            event |= {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}
        if route.function == self._lambdas.roles["Generator"].name:
            # A job that is submitted or retried just after a save must not run the old code.
            self._catch_up()
        job = request.method == "GET" and _JOB_PATH.fullmatch(event["rawPath"])
        if job and (seconds := _take_wait(event)):
            return self._wait(route, event, job[1], seconds)
        response = self._integrate(route, event)
        is_created = response.status == HTTPStatus.CREATED
        if job := is_created and _JOB_PATH.fullmatch(response.headers.get("Location", "")):
            self._lambdas.job_ends.note_submitted(job[1])
        if self._lambdas.disk.is_full:
            # The functions are written for AWS, and know nothing of a disk.
            if response.status == HTTPStatus.SERVICE_UNAVAILABLE:
                raise Refusal(503, disk.FULL, {"Retry-After": "1"})
            if (request.path, response.status) == ("/v1/status", HTTPStatus.OK):
                status = json.loads(response.body) | {"healthy": False}
                return response._replace(body=msgspec.json.encode(status))
        return response

    def _route(self, request: Request) -> Route:
        found = [route for pattern, route in self._routes if pattern.fullmatch(request.path)]
        for route in found:
            if route.method in (request.method, "ANY"):
                return route
        if found:
            allowed = ", ".join(sorted({route.method for route in found}))
            raise Refusal(405, "This path does not take that method.", {"Allow": allowed})
        raise Refusal(404, f"There is nothing at {quoted(request.path)}. See /openapi.json.")

    def _authorize(self, event: dict[str, Any]) -> dict[str, Any]:
        if not (identity := event["headers"].get("authorization")):
            detail = "This needs a key, in the header Authorization: Bearer KEY."
            raise Refusal(401, detail, {"WWW-Authenticate": "Bearer"})
        until, context = self._verdicts.get(identity, (0, {}))
        if (now := time.monotonic()) < until:
            return context
        question = event | {"type": "REQUEST", "identitySource": [identity]}
        verdict = self._call(self._lambdas.roles["Authorizer"].name, question)
        if not verdict["isAuthorized"]:
            raise Refusal(403, "The key is unknown or revoked, or does not follow the word Bearer.")
        context = dict(verdict["context"])
        self._verdicts[identity] = (now + VERDICT_SECONDS, context)
        return context

    def _wait(self, route: Route, event: dict[str, Any], job_id: str, seconds: float) -> Response:
        until = time.monotonic() + seconds
        while True:
            # Before the read, so that an end just after it is not missed.
            ended, is_new = self._lambdas.job_ends.listen(job_id)
            if is_new:
                ended.wait(min(seconds, FIRST_LOOK_SECONDS))
            response = self._integrate(route, event)
            left = until - time.monotonic()
            if left <= 0 or response.status != HTTPStatus.OK or _has_ended(response):
                return response
            ended.wait(min(left, LOOK_SECONDS))

    def _integrate(self, route: Route, event: dict[str, Any]) -> Response:
        reply = self._call(route.function, event)
        text = reply.get("body") or ""
        body = base64.b64decode(text) if reply.get("isBase64Encoded") else text.encode()
        return Response(reply["statusCode"], reply.get("headers") or {}, body)

    def _call(self, function: str, event: dict[str, Any]) -> Any:
        reply = self._lambdas.call(self._lambdas.functions[function], msgspec.json.encode(event))
        answer = jsontext.read(reply.payload)
        if reply.failed:
            raise Refusal(500, f"The function {function} failed: {answer['errorType']}.")
        return answer


def _has_ended(response: Response) -> bool:
    return Status(json.loads(response.body)["status"]).final


def _pattern(path: str) -> re.Pattern[str]:
    parts = (
        ".*" if part.endswith("+}") else "[^/]+" if part.startswith("{") else re.escape(part)
        for part in path.split("/")
    )
    return re.compile("/".join(parts))


def _event(request: Request, route: Route) -> dict[str, Any]:
    """In the payload format 2.0, with the fields that the functions read."""
    path, key = unquote(request.path), f"{route.method} {route.path}"
    return {
        "version": "2.0",
        "routeKey": key,
        "rawPath": path,
        "rawQueryString": request.query,
        "headers": request.headers | {"x-forwarded-proto": "http"},
        "requestContext": {
            "domainName": "127.0.0.1",
            "http": {"method": request.method, "path": path, "sourceIp": "127.0.0.1"},
            "requestId": "local",
            "routeKey": key,
            "stage": "$default",
        },
        "isBase64Encoded": False,
    }


def _take_wait(event: dict[str, Any]) -> float:
    """Remove a valid `wait` from the query. The function refuses any other in its own words."""
    pairs = parse_qsl(event["rawQueryString"])
    if (seconds := bounds.wait_seconds(dict(pairs).get("wait", ""))) is None:
        return 0
    event["rawQueryString"] = urlencode([pair for pair in pairs if pair[0] != "wait"])
    return seconds
