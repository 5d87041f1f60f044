"""Counting a scheduler's failures on one record, so that no record is tried for ever."""

from msgspec.structs import replace

from taskmill.bounds import clip
from taskmill.engine.rules import R
from taskmill.model.base import Error, Record
from taskmill.ports import Denied
from taskmill.stack import Moment

MOST = 6
MOST_DENIED = 3
"""A denial does not pass by chance. These tries only give a new right a minute to spread."""
FORGOTTEN_GAPS = 30
"""A try that is this many gaps old does not count as being in a row with the next."""


def count(record: R, gap: int, at: Moment) -> R | None:
    """Tries less than `gap` apart count as one, as several schedulers may be at work at once."""
    if record.due is None or at.now - record.tried_at < gap:
        return None
    earlier = record.tries if at.now - record.tried_at < FORGOTTEN_GAPS * max(gap, at.tick) else 0
    return replace(record, tries=earlier + 1, tried_at=at.now)


def clear(record: R) -> R | None:
    return replace(record, tries=0, tried_at=0) if record.tries else None


def are_used_up(record: Record) -> bool:
    return record.tries > MOST


def abandoned(cause: str) -> Error:
    message = f"The scheduler gave up after {MOST} tries: {cause}"
    return Error("abandoned", message)


def refused(denial: Denied) -> Error:
    message = clip(f"The scheduler gave up, as AWS refuses it a call: {denial}", 1000)
    return Error("abandoned", message, type=Denied.__name__)


def is_refusal(error: Error) -> bool:
    return error.type == Denied.__name__
