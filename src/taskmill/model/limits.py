"""The records behind concurrency limits, rates and pausing."""

import hashlib
from typing import NamedTuple

from taskmill.model.base import Record
from taskmill.stack import spell


class LimitId(NamedTuple):
    """A type's own limit, or that of one of its concurrency keys."""

    type: str
    key_digest: str = ""

    @classmethod
    def of_key(cls, type: str, key: str, namespace: str | None = None) -> "LimitId":
        # No text in UTF-8 has this byte, so no key can pass for one of another namespace.
        owner = b"" if namespace is None else namespace.encode() + b"\xff"
        return cls(type, spell(hashlib.sha256(owner + key.encode()).digest(), 16))


class HeldSlot(NamedTuple):
    """What a task's row says of a slot that the task holds."""

    limit: LimitId
    number: int
    token: str


class Turn(NamedTuple):
    """The fair key that a slot or a rate last served at one level: see `engine.limits.turns`."""

    place: str
    closed_at: int
    """Jobs submitted after this wait for the next lap. 0 while the lap is open."""


class Slot(Record, frozen=True, kw_only=True, tag="slot"):
    """One unit of a limit. It is taken first and written on its task second.

    It is always in the index, so that no crash can leak it: the monitor checks that the second
    write has landed, and a scheduler deletes a vacant slot once it has read the queue.
    """

    limit: LimitId
    number: int
    task_id: str | None = None
    task_version: int = 0
    """The `updated_at` of the task that the second write is conditional on."""
    token: str = ""
    turns: tuple[Turn, ...] = ()


class Waiter(Record, frozen=True, kw_only=True, tag="waiter"):
    """A task's entry in a limit's queue. The queue is read in the order of `rank`."""

    limit: LimitId
    rank: str
    task_id: str
    task_version: int


class Limit(Record, frozen=True, kw_only=True, tag="limit"):
    """Exists for a rate, and while a queue has work that no freed slot will come back for."""

    limit: LimitId
    last_at: int = 0
    """The latest dispatch time handed out under the rate."""
    times: dict[int, int] = {}  # noqa: RUF012 (msgspec copies an empty default)
    """The times not yet used, by a checksum of the waiter that each was handed to."""
    wake_at: int = 0
    """The time for which a wake-up has been sent."""
    turns: tuple[Turn, ...] = ()
