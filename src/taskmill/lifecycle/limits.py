"""Slots and rates."""

from msgspec.structs import replace

from taskmill.model.limits import Limit, Slot
from taskmill.model.tasks import Task
from taskmill.stack import SECOND, Moment

RATE_WINDOW = SECOND // 2
"""How far ahead one invocation takes dispatch times, sleeping until each."""


def take(slot: Slot, task: Task, token: str, at: Moment) -> Slot:
    # A slot that passes from task to task keeps its due time, which saves two write units a task.
    due = slot.due if slot.due is not None and slot.task_id else at.soon
    return replace(slot, task_id=str(task.id), task_version=task.updated_at, token=token, due=due)


def vacate(slot: Slot, token: str, at: Moment) -> Slot | None:
    """It stays in the index until someone has read the queue after this write."""
    if slot.task_id is None or slot.token != token:
        return None
    return replace(slot, task_id=None, task_version=0, token="", due=at.now)


def has_landed(slot: Slot, task: Task) -> bool:
    return any(hold.token == slot.token for hold in task.slots + task.spent)


def dispatch_times(limit: Limit, per_second: float, wanted: int, now: int) -> list[int]:
    """Evenly spaced times in the coming window. None while earlier ones are still being used."""
    if now < limit.last_at:
        return []
    gap = _gap(per_second)
    return list(range(max(now, limit.last_at + gap), now + RATE_WINDOW + 1, gap)[:wanted])


def next_turn(limit: Limit, per_second: float) -> int:
    """When to take times again: after the last dispatch has landed, and before the next is due."""
    gap = _gap(per_second)
    return limit.last_at + max(gap // 2, gap - RATE_WINDOW // 2)


def _gap(per_second: float) -> int:
    return -int(-SECOND // per_second)


def come_back(limit: Limit, when: int, at: Moment) -> Limit:
    """Always a write, so that a concurrent decision to leave the index loses."""
    if when > at.soon:
        due = when
    else:
        due = limit.due if limit.due is not None and at.now < limit.due <= at.soon else at.soon
    return replace(limit, wake_at=when, due=due)
