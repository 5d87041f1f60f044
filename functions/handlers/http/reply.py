"""What a service's reply means for the task."""

import base64
import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import webencodings

from taskmill import PermanentError, RetryLater, bounds
from taskmill.sdk.errors import Interrupted
from taskmill.values import jsontext

from ..outbound import Reply, RequestFailed, refusal
from .hiding import MARK, hide

BODY_BYTES = 10 * bounds.MB
SHORTEST_WAIT_SECONDS = 1
"""Waiting spends no attempt, so a `Retry-After` of 0 would spin until the job expires."""

TOKEN_FIELDS = ("access_token", "refresh_token", "id_token")

_NEVER_TEXT = re.compile(r"(image|audio|video|font)/(?!.*\+(xml|json))|application/(pdf|g?zip)$")
"""Some servers add a `charset` to every reply, and nearly any bytes are a text in Latin-1."""


def check(reply: Reply, secrets: Collection[str], now_seconds: float) -> None:
    """Raise whatever ends the attempt rightly, unless the status is a success."""
    if reply.ok:
        return
    wait = reply.retry_after(now_seconds)
    if reply.status == 429 and wait is not None:
        raise refusal(RetryLater(max(wait, SHORTEST_WAIT_SECONDS)))
    message = f"{reply.origin} answered {reply.status}"
    if 300 <= reply.status < 400:
        # A service may answer a POST that it has carried out with any of the first three.
        kind = Interrupted if reply.status in (301, 302, 303) else PermanentError
        raise kind(f"{message}, and redirects are not followed.")
    # Hidden before it is shortened, or the start of a secret could remain.
    said = hide(_without_tokens(body(reply)), secrets)
    text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    message += f": {text[:500]}" if text else "."
    if reply.status in (408, 429):
        raise refusal(RequestFailed(message, wait))
    raise RequestFailed(message, wait) if reply.status >= 500 else PermanentError(message)


def result(reply: Reply, secrets: Collection[str]) -> dict[str, Any]:
    if len(reply.body) > BODY_BYTES:
        raise Interrupted(
            f"{reply.origin} answered {reply.status} with a body over the limit of "
            f"{BODY_BYTES // bounds.MB} MB."
        )
    return {
        "status": reply.status,
        "headers": hide(reply.headers, secrets),
        "body": _kept_body(reply, secrets),
    }


def _kept_body(reply: Reply, secrets: Collection[str]) -> Any:
    """Bytes that are no text take the form that the `aws` type gives them, and takes."""
    said = body(reply)
    # Base64 would carry a login's tokens out unseen, so that reply stays text, whatever it loses.
    if (without := _without_tokens(said)) != said or _is_text(reply):
        return hide(without, secrets)
    # Latin-1 has one character for each byte, so all but the secrets come back as they were.
    data = hide(reply.body.decode("latin-1"), secrets).encode("latin-1")
    return {"base64": base64.b64encode(data).decode()}


def body(reply: Reply) -> Any:
    """The body as JSON or as text, with U+FFFD for each byte that is neither."""
    text = _decoded(reply, "replace")
    if _media_type(reply).endswith(("/json", "+json")):
        with suppress(ValueError):
            return jsontext.parse(text, bounds.DEPTH)
    return text


def _is_text(reply: Reply) -> bool:
    try:
        _decoded(reply, "strict")
    except UnicodeError:
        return False
    return not (reply.body and _NEVER_TEXT.match(_media_type(reply)))


def _media_type(reply: Reply) -> str:
    return reply.headers.get("content-type", "application/json").partition(";")[0].strip().lower()


def _decoded(reply: Reply, errors: str) -> str:
    kind = reply.headers.get("content-type", "").lower()
    charset = re.search(r"""charset\s*=\s*["']?([\w.:-]+)""", kind, re.ASCII)
    declared = webencodings.lookup(charset[1]) if charset else None
    text: str = webencodings.decode(reply.body, declared or webencodings.UTF8, errors)[0]
    return text


def _without_tokens(said: Any) -> Any:
    """A login's reply has tokens that were never sent, so only their fields tell what they are."""
    if isinstance(said, dict) and "access_token" in said:
        return {name: MARK if it and name in TOKEN_FIELDS else it for name, it in said.items()}
    if isinstance(said, str) and re.search(r"(^|&)access_token=", said):
        return re.sub(rf"((?:^|&)(?:{'|'.join(TOKEN_FIELDS)})=)[^&]+", rf"\1{MARK}", said)
    return said
