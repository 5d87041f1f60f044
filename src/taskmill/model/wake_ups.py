"""Wake-ups: what tells a scheduler to look at some rows now. A handler sends the simplest kind."""

from typing import Any

import msgspec

from taskmill.ports import Entry, Key
from taskmill.protocol import Crashed, Value


class Part(Value, frozen=True):
    """One piece of the work on a record that is too much for one invocation."""

    phase: str
    number: int


class Look(Value, frozen=True):
    """Names a row to move on. The index may not show it yet."""

    key: Key
    part: Part | None = None


class Wake(Value, frozen=True, kw_only=True):
    looks: tuple[Look, ...] = ()
    crashed: Crashed | None = None
    """From a handler that was called, as Lambda tells nobody of such an invocation's failure."""
    at: int = 0
    """From a timer: the time that was asked for."""
    resume: dict[str, Entry | None] | None = None
    """From a tick that ran out of time: where to go on in each shard that it did not finish."""


def decode(event: Any) -> Wake:
    return msgspec.convert(event, Wake)
