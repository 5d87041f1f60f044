"""What AWS refuses the scheduler and the monitor, kept where the stack's health can read it."""

from msgspec.structs import replace

from taskmill.bounds import clip
from taskmill.model.timers import Timer
from taskmill.ports import Denied, Key, NoSuchBlob, Unavailable
from taskmill.stack import Stack
from taskmill.store import cache, keys, records

BLOB = "jobs/denial"
"""Holds the time and the text of a denial that the table would not take."""


def log(stack: Stack, message: str, error: Exception, **fields: object) -> None:
    """Log a fault of the scheduler or the monitor. A process records a denial once a tick."""
    stack.observer.error(message, error, **fields)
    now, tick = stack.moment()
    if not isinstance(error, Denied) or now - (cache.recall(stack, "denial") or 0) < tick // 2:
        return
    cache.remember(stack, "denial", now)
    try:
        _record(stack, clip(str(error), 700))
    except (Unavailable, Denied, records.Unreadable) as further:
        stack.observer.error("A denial was not recorded", further)


def _record(stack: Stack, text: str) -> None:
    try:
        timer = records.get(stack, Timer, Key(keys.TIMERS, "denial")) or Timer(role="denial")
        records.write(stack, replace(timer, text=text))
    except Denied:
        stack.blobs.put(BLOB, f"{stack.clock.now()} {text}".encode())


def of_table(stack: Stack, since: int) -> str | None:
    """Why a role could not write its time to the table, if that was a denial after `since`."""
    try:
        at, _, text = stack.blobs.get(BLOB).decode().partition(" ")
    except (NoSuchBlob, Unavailable, Denied):
        return None
    return text if int(at) > since else None
