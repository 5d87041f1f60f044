"""A lock, the line of jobs that wait for it, and what a job's own row says of it."""

from typing import Literal

from taskmill.model.base import Record
from taskmill.protocol import Value

LockKind = Literal["lock", "schedule"]
"""A job's own `lock`, or that of a schedule with `overlap: skip`. Each is also a `Cause`."""


class LockId(Value, frozen=True, array_like=True):
    kind: LockKind
    namespace: str | None
    name: str


class Ticket(Value, frozen=True):
    """On a job's row: it waits for this lock, or holds it until it ends."""

    lock: LockId
    at: int
    """Its place in the line: when it was submitted, or the time of its schedule that it is for."""
    state: Literal["waits", "alone", "holds"] = "waits"
    """A job runs "alone" if its schedule fired it while no other job wanted the lock. The
    schedule's row then keeps the others out, which saves taking and freeing the lock's row."""
    is_by_clock: bool = False
    """Its schedule fired it, and no user asked for it."""


class Contender(Record, frozen=True, kw_only=True, tag="contender"):
    """A job's entry in a lock's line. A schedule's run has one before it has a job."""

    lock: LockId
    at: int
    job_id: str


class Lock(Record, frozen=True, kw_only=True, tag="lock"):
    """It is in the index while a scheduler is to choose its holder, or to tell that job."""

    id: LockId
    holder: Contender | None = None
