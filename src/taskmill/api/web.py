"""What the functions behind the HTTP API share: routing, scopes and problem documents."""

import base64
import importlib
import re
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qs

import msgspec

from taskmill import bounds, runtime
from taskmill.api import access, replies
from taskmill.api.parameters import Parameter
from taskmill.api.routes import ROUTES
from taskmill.api.routes.route import Route
from taskmill.model.api_keys import SCOPES, Scope
from taskmill.model.history import Author
from taskmill.model.machines import TOKEN_PREFIX
from taskmill.ports import Denied, Unavailable
from taskmill.problems import Forbidden, Invalid, Malformed, Problem, TooLarge, nearest, quoted
from taskmill.stack import Stack
from taskmill.values import jsontext

PAGE_BYTES = 3 * bounds.MB
"""Lambda's replies end at 6 MB, and a large one goes as base64."""

BAD_CURSOR = "cursor: pass the one from the last page of this list, unchanged."

_TOKEN_SIGNATURE = re.compile(
    rb"(%s[a-z0-9-]+\.0\.)[a-z2-7]{26}" % re.escape(TOKEN_PREFIX).encode()
)


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: str | bytes = ""


class Request:
    """An HTTP API event of format 2.0."""

    def __init__(self, stack: Stack, event: dict[str, Any]) -> None:
        self.stack = stack
        self._event = event
        self._query = parse_qs(event.get("rawQueryString") or "", keep_blank_values=True)
        context = event["requestContext"]
        self.method: str = context["http"]["method"].upper()
        self.path: str = event["rawPath"]
        key = (context.get("authorizer") or {}).get("lambda") or {}
        self.scope: Scope | None = key.get("scope")
        self.key_name: str | None = key.get("key_name")
        self.namespace: str | None = key.get("namespace") or None
        """The API key's namespace. A key that has none may see every namespace."""
        scheme = self.header("x-forwarded-proto") or "https"
        self.base_url = f"{scheme}://{self.header('host') or context.get('domainName')}"

    def author(self, reason: str | None = None) -> Author:
        """Who asks, for a record's history."""
        return Author(self.key_name, reason)

    def header(self, name: str) -> str | None:
        # API Gateway lowers the names, and `sam local` does not.
        headers: dict[str, str] = self._event.get("headers") or {}
        return next((value for key, value in headers.items() if key.lower() == name), None)

    def query(self, name: str) -> list[str]:
        """An empty value counts as none."""
        return [value for value in self._query.get(name, []) if value]

    def arguments(self, route: Route, in_path: dict[str, str]) -> dict[str, Any]:
        """The keywords for the route's function. Raises `Invalid`."""
        known = [it.name for it in route.parameters if it.place == "query"]
        for name in sorted(self._query.keys() - known):
            # Browsers and proxies add parameters such as `_=123` to get past a cache.
            if route.strict or (route.is_list and not name.startswith("_")):
                takes = f"only {', '.join(known)}" if known else "none"
                raise Invalid(
                    f"Unknown parameter {quoted(name)}. This route takes {takes}."
                    + nearest(name, known)
                )
        if route.strict:
            for name, values in self._query.items():
                if "" in values:
                    raise Invalid(f"{name}: give it a value.")
        others = (it for it in route.parameters if it.place != "path")
        return in_path | {it.keyword or it.name: self._value(it) for it in others}

    def _value(self, parameter: Parameter) -> Any:
        if parameter.place == "header":
            header = self.header(parameter.name.lower())
            given = [] if header is None else [header]
        else:
            given = self.query(parameter.name)
        try:
            if parameter.schema.get("type") == "array":
                return [parameter.parse(it) for it in given]
            return parameter.parse(given[-1]) if given else parameter.default
        except ValueError as error:
            raise Invalid(f"{parameter.name}: {error}.") from None

    def optional_json(self) -> Any:
        """For a route whose body may be left out."""
        value = self.json() if self._event.get("body") else None
        return {} if value is None else value

    def json(self) -> Any:
        body = self._event.get("body") or ""
        if self._event.get("isBase64Encoded"):
            data = base64.b64decode(body)
        else:
            data = body.encode(errors="surrogatepass")
        if len(data) > bounds.BODY_BYTES:
            raise TooLarge(
                f"The body has {len(data):,} bytes, and the limit is 4 MB. "
                "Send a large batch through POST /v1/uploads."
            )
        try:
            return jsontext.parse(data, bounds.DEPTH)
        except jsontext.OverLimit as error:
            raise Invalid(f"The body is refused: {error}.") from None
        except ValueError as error:
            raise Malformed(f"The body is not JSON: {error}.") from None


def match_cursor(cursor: str | None, shape: str) -> re.Match[str] | None:
    """A list's cursor in its parts. Each list has a shape of its own."""
    if cursor is None:
        return None
    if (match := re.fullmatch(shape, cursor, re.ASCII)) is None:
        raise Invalid(BAD_CURSOR)
    return match


def reply(
    value: Any,
    status: int = 200,
    headers: dict[str, str] | None = None,
    content_type: str = "application/json",
) -> Reply:
    data = msgspec.json.encode(value)
    if TOKEN_PREFIX.encode() in data:
        # A task token passes through inputs and results, and would let a reader answer its task.
        data = _TOKEN_SIGNATURE.sub(rb"\1masked", data)
    # Lambda wraps a reply in JSON of 6 MB at most. Its escapes can double printable ASCII, and
    # triple other text. A longer reply goes as base64, which is slower but adds only a third.
    is_plain = data.isascii() and b"\x7f" not in data
    body = data if len(data) > bounds.MB * (1 + is_plain) else data.decode()
    sent = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return Reply(status, sent | {"Content-Type": content_type}, body)


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Reply:
    title = HTTPStatus(status).phrase
    document = replies.ProblemDetails(type="about:blank", title=title, status=status, detail=detail)
    return reply(document, status, headers, "application/problem+json")


class Api:
    """The routes of one role, whose code is in the package named `package`."""

    def __init__(self, package: str) -> None:
        """A route's code loads on first use, so a cold start pays only for its own request's."""
        self._root, _, self._role = package.rpartition(".")
        self.routes = [route for route in ROUTES if route.role == self._role]
        # The other role's routes are matched too, so that a 405's `Allow` lists their methods.
        every = sorted(ROUTES, key=lambda route: route.role != self._role)
        self._patterns = [(route, _pattern(route.path)) for route in every]

    def load_routes(self) -> None:
        """For a process whose copies will serve the requests, as in `taskmill dev`."""
        for route in self.routes:
            self._function(route)

    def serves(self, method: str, path: str) -> bool:
        return any((it.method, it.role) == (method, self._role) for it, _ in self._matches(path))

    def handle(self, event: dict[str, Any], context: Any) -> dict[str, Any]:
        with runtime.invocation() as stack:
            status, headers, body = self._answer(Request(stack, event))
        return {
            "statusCode": status,
            "headers": headers,
            "body": base64.b64encode(body).decode() if isinstance(body, bytes) else body,
            "isBase64Encoded": isinstance(body, bytes),
        }

    def _answer(self, request: Request) -> Reply:
        try:
            return self._route(request)
        except Problem as refusal:
            return problem(refusal.status, refusal.detail)
        except Unavailable as error:
            request.stack.observer.error("A service is unavailable", error)
            detail = "A service behind the API is busy. Try again, with the same Idempotency-Key."
            return problem(503, detail, {"Retry-After": "1"})
        except Denied as denial:
            request.stack.observer.error("A call was denied", denial)
            # AWS's message names the account, so a caller with no key is not shown it.
            cause = denial if request.scope else "The function's log has the cause."
            return problem(500, f"AWS refuses this stack a call. {cause}")
        except Exception as error:
            request.stack.observer.error("A request failed", error)
            return problem(500, "The request failed. The function's log has the cause.")

    def _route(self, request: Request) -> Reply:
        for route, in_path in self._matches(request.path):
            if (route.method, route.role) == (request.method, self._role):
                # Checked here and not by the authorizer, whose verdict is cached across routes.
                if route.scope and request.scope not in SCOPES[SCOPES.index(route.scope) :]:
                    raise Forbidden(f'This needs a key with the scope "{route.scope}".')
                if request.namespace is not None:
                    access.check(request.stack, request.namespace, route, in_path)
                return self._function(route)(request, **request.arguments(route, in_path))
        methods = [route.method for route, _ in self._matches(request.path)]
        if methods and request.method not in methods:
            allow = {"Allow": ", ".join(methods)}
            return problem(405, "This path does not take that method.", allow)
        return problem(404, f"There is nothing at {quoted(request.path)}. See /openapi.json.")

    def _matches(self, path: str) -> Iterator[tuple[Route, dict[str, str]]]:
        """The routes of any method that have this path, each with the path's parameters."""
        found = ((route, pattern.fullmatch(path)) for route, pattern in self._patterns)
        return ((route, match.groupdict()) for route, match in found if match)

    def _function(self, route: Route) -> Callable[..., Reply]:
        """On Lambda, functions/ is the top of the import path, and the root is empty."""
        module, _, name = f"{self._root}.{route.function}".lstrip(".").rpartition(".")
        function: Callable[..., Reply] = getattr(importlib.import_module(module), name)
        return function


def _pattern(path: str) -> re.Pattern[str]:
    # API Gateway undoes a path's escapes, and an event's key is any text, slashes included.
    escaped = re.escape(path).replace(r"\{key\}", "(?P<key>(?s:.+))")
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", escaped))
