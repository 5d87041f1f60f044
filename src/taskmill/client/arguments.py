"""From the arguments of the client's methods to the parts of a request."""

import string
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from urllib.parse import quote

from taskmill.client.errors import Invalid, NotFound, Unavailable

Id = str | Mapping[str, Any]
"""A job or a task, or its id."""


def id_of(named: Id) -> str:
    return named if isinstance(named, str) else str(named["id"])


def segment(named: Id) -> str:
    """An id or a name as one segment of a path."""
    name = id_of(named)
    if not name.strip("."):
        # In a URL's path, such a name would lead to another route.
        raise NotFound(f'"{name}" is no id or name.', 404)
    return quote(name, safe="", errors="replace")


def time_text(time: datetime | str | None) -> str | None:
    return time.isoformat() if isinstance(time, datetime) else time


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


@contextmanager
def under_key(chosen: str | None) -> Iterator[str]:
    """The idempotency key to send. If the stack stays out of reach, the error names it."""
    key = str(uuid.uuid4() if chosen is None else chosen)
    # A header holds only ASCII, so other characters are escaped. An ASCII key is left as it is,
    # and so matches the same key sent by curl.
    sent = quote(key, safe=string.punctuation + " ", errors="surrogatepass").strip()
    if not sent:
        raise Invalid("The idempotency key is empty.")
    try:
        yield sent
    except Unavailable as error:
        error.idempotency_key = key
        raise


def only_if(tag: str | int | None) -> dict[str, Any]:
    """Such a write is not sent twice, since a second would lose to the first."""
    return {} if tag is None else {"if_match": f'"{tag}"', "repeatable": False}
