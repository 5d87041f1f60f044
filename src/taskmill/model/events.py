"""An event that a user has sent, and the tasks that wait for one."""

from typing import Any

from taskmill import bounds
from taskmill.model.base import Record

KEY_SCHEMA = {"type": ["string", "integer"], "minLength": 1, "maxLength": bounds.EVENT_KEY}


def key_of(given: Any) -> Any:
    """An order's id is often a number, so 42, 42.0 and "42" are the same key."""
    is_number = isinstance(given, int | float) and not isinstance(given, bool)
    return str(int(given)) if is_number and given % 1 == 0 else given


def deletable(key: str) -> str:
    """Raises `ValueError`. In the path of a DELETE, clients and proxies drop a key such as `..`."""
    if not key.strip("."):
        raise ValueError("it cannot be only dots, since no URL could name it")
    return key


class Event(Record, frozen=True, kw_only=True, tag="event"):
    """It is in the index until every task that was waiting for it has had it."""

    namespace: str | None = None
    key: str
    data: str
    """JSON text."""
    sent_at: int


class Listener(Record, frozen=True, kw_only=True, tag="listener"):
    """Names a task that waits for an event, for whoever hands that event out."""

    namespace: str | None = None
    key: str
    task_id: str
