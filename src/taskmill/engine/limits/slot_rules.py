"""A slot: taken for a task, checked by the monitor, and vacated."""

from msgspec.structs import replace

from taskmill.engine.rules import by
from taskmill.model.limits import Slot
from taskmill.model.runs import TaskRun
from taskmill.stack import DAY, SECOND, Moment


def take(slot: Slot, task: TaskRun, token: str, at: Moment) -> Slot:
    # A slot that passes from task to task keeps its due time, which saves two write units a task.
    due = by(slot, at.soon) if slot.task_id else at.soon
    return replace(slot, task_id=str(task.id), task_version=task.updated_at, token=token, due=due)


def vacate(slot: Slot, token: str, at: Moment) -> Slot | None:
    """It stays in the index until a scheduler has read the queue after this write."""
    if slot.task_id is None or slot.token != token:
        return None
    return replace(slot, task_id=None, task_version=0, token="", due=at.now)


def has_landed(slot: Slot, task: TaskRun) -> bool:
    """Whether the task's row names the slot. If so, settling the task will free it."""
    return any(held.token == slot.token for held in task.slots + task.spent)


def confirmed(slot: Slot, task: TaskRun, at: Moment) -> Slot:
    """The task's row names the slot, so settling the task will free it. The monitor looks again
    when that row expires, since an outage may last until no task is left to settle.
    """
    return replace(slot, due=max((task.expires_at or 0) * SECOND, at.now + DAY))


def indexed(slot: Slot, at: Moment) -> Slot | None:
    """The monitor finds only a slot that is in the index, and nobody else would free a leak."""
    return replace(slot, due=at.now) if slot.due is None else None
