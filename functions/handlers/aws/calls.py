"""Making a call under the job's role, and what its reply or its error comes to."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Literal

from botocore import exceptions, xform_name
from botocore.eventstream import EventStream
from botocore.paginate import Paginator
from botocore.parsers import ResponseParserError
from botocore.response import StreamingBody
from urllib3.exceptions import HTTPError

from taskmill import Task, bounds, runtime
from taskmill.ports import Denied
from taskmill.sdk.errors import ForeignError, InvalidResult
from taskmill.values import jsontext

from .request import Request

READ_SECONDS = 30
THROTTLES = ("Throttl", "TooManyRequests", "RequestLimitExceeded", "ThroughputExceeded", "SlowDown")
DENIALS = ("AccessDenied", "Unauthorized", "AuthorizationError", "Forbidden")
UNSENT = (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError)
BROKEN = (exceptions.ConnectionError, exceptions.HTTPClientError, HTTPError, ResponseParserError)

Kind = Literal["throttled", "unsent", "unknown", "refused", "denied"]
"""Only after "unknown" may the call have had its effect."""


class CallFailed(Exception):
    def __init__(self, kind: Kind, code: str, message: str, reply: Any = None) -> None:
        super().__init__(message)
        self.kind, self.code, self.reply = kind, code, reply or {}

    @property
    def can_pass(self) -> bool:
        return self.kind in ("throttled", "unsent", "unknown")

    def of_task(self, note: str = "", *, permanent: bool = True) -> ForeignError:
        said = self.reply.get("Error", {}).get("Message", str(self))
        details = {"code": self.code, "message": said}
        if "description" in self.reply:
            details["description"] = self.reply["description"]
        return failure(self.code, f"{self}{note}", details, permanent=permanent)

    def as_refusal(self) -> ForeignError:
        """For the task's own call, which AWS has not carried out. It leaves nothing to undo."""
        error = self.of_task()
        error.did_nothing = self.code != "NotAwaitable"
        return error


def failure(type: str, message: str, details: Any, *, permanent: bool) -> ForeignError:
    return ForeignError(type, message, jsontext.dump(details).decode(), permanent=permanent)


def pause_seconds(refusals: int, longest: float) -> float:
    """Spread out, so that the items of a batch do not all meet the throttle again together."""
    doubled = 1 << min(refusals, 10)
    return min(doubled, longest) * (0.5 + runtime.current().chance.random() / 2)


class Service:
    """The service and the region that a task names."""

    def __init__(self, task: Task[Request], read_seconds: int = READ_SECONDS) -> None:
        self._task = task
        self._read_seconds = read_seconds

    def client(self, attempts: int = 1) -> Any:
        """botocore repeats nothing unless it is asked to, as it would repeat any write."""
        task, roles = self._task, runtime.current().roles
        try:
            return roles.client(
                task.submitter,
                task.input.service,
                task.input.region,
                read_seconds=self._read_seconds,
                attempts=attempts,
            )
        except Denied as denial:
            raise CallFailed("denied", "AccessDenied", str(denial)) from None

    def __call__(self, action: str, /, **parameters: Any) -> Any:
        """The reply as JSON. Raises `CallFailed`."""
        client = self.client()
        with _judged(client, action):
            return _reply(getattr(client, xform_name(action))(**parameters))

    def all_pages(self, model: Any, config: dict[str, Any], parameters: dict[str, Any]) -> Any:
        # One throttled page among hundreds must not start the listing again.
        client, size = self.client(attempts=5), 0

        def page(**asked: Any) -> Any:
            nonlocal size
            reply = getattr(client, xform_name(model.name))(**asked)
            size = _within_limit(size + len(jsontext.dump(_reply(reply))))
            return reply

        with _judged(client, model.name):
            pages: Any = Paginator(page, config, model)  # type: ignore[arg-type]
            return _reply(pages.paginate(**parameters).build_full_result())


@contextmanager
def _judged(client: Any, action: str) -> Iterator[None]:
    name = f"{client.meta.service_model.signing_name}:{action}"
    try:
        yield
    except exceptions.ClientError as error:
        fault, about = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
        status, said = about.get("HTTPStatusCode", 500), fault.get("Message") or ""
        code = fault.get("Code") or str(status)
        message = f"{name} failed with {code}{': ' if said else '.'}{said}"
        raise CallFailed(_kind(status, code, said), code, message, error.response) from None
    except (exceptions.BotoCoreError, *BROKEN, Denied) as error:
        kind: Kind = "refused"
        if isinstance(error, UNSENT):
            kind = "unsent"
        elif isinstance(error, (*BROKEN, exceptions.IncompleteReadError)):
            kind = "unknown"
        raise CallFailed(kind, type(error).__name__, f"{name} failed: {error}") from None


def _kind(status: int, code: str, said: str) -> Kind:
    # LimitExceededException is a throttle in some services, and in others a quota that lasts.
    is_rate = "LimitExceeded" in code and "rate exceeded" in said.lower()
    if status == 429 or is_rate or any(word in code for word in THROTTLES):
        return "throttled"
    if status == 403 or any(word in code for word in DENIALS):
        return "denied"
    return "unknown" if status >= 500 or status == 408 or "RequestTimeout" in code else "refused"


def _within_limit(size: int) -> int:
    if size > bounds.RESULT_BYTES:
        limit = bounds.RESULT_BYTES // bounds.MB
        raise InvalidResult(f"The reply has over {limit} MB. Ask for a range, or give a limit.")
    return size


def _reply(reply: dict[str, Any]) -> Any:
    return {name: _json(it) for name, it in reply.items() if name != "ResponseMetadata"}


def _json(value: Any) -> Any:
    match value:
        case dict():
            return {name: _json(it) for name, it in value.items()}
        case list() | EventStream():
            return [_json(it) for it in value]
        case datetime():
            return value.isoformat()
        case StreamingBody():
            data = bytearray()
            with value:
                for piece in value.iter_chunks(bounds.MB):
                    data += piece
                    _within_limit(len(data))
            return _json(bytes(data))
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return {"base64": base64.b64encode(value).decode()}
    return value
