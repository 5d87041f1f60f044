"""Rules for a task that meets a limit, and for its entry in that limit's queue."""

from msgspec.structs import replace

from taskmill.model.limits import LimitId, Waiter
from taskmill.model.runs import TaskRun
from taskmill.model.states import Queued
from taskmill.model.types import Type
from taskmill.stack import SECOND


def needs_key(task: TaskRun, type: Type) -> bool:
    """Whether the task must get a slot of its concurrency key next.

    Keys come before types, so nothing deadlocks. While a type is held, its tasks wait in the type's
    own queue and take no slot of their key.
    """
    return task.concurrency_key is not None and not task.slots and not type.is_held


def own_limit(type: Type) -> LimitId | None:
    """None if the type has no limit, so that its tasks can be claimed at once."""
    policy = type.policy()
    is_limited = type.is_held or policy.max_concurrency or policy.rate_per_second
    return LimitId(type.name) if is_limited else None


def new(task: TaskRun, limit: LimitId, fair_key: str = "") -> Waiter:
    """Ranked by priority, fair key and age.

    The rank ends in the task's version. So a scheduler that is late in deleting the entry of one
    stay in the queue cannot delete that of the task's next stay.
    """
    age = f"{task.created_at:017}"
    # A default key begins with its job's age, and a shorter rank makes the queue cheaper to read.
    lead = fair_key if fair_key.startswith(age) else f"{fair_key}.{age}".removeprefix(".")
    order = f"{9 - task.step.priority}{lead}.{task.ordinal:05}.{task.index or 0:05}"
    return Waiter(
        limit=limit,
        rank=f"{order}.{task.job_ref}.{task.updated_at}",
        task_id=str(task.id),
        task_version=task.updated_at,
        expires_at=task.expires_at,
    )


def wait(task: TaskRun, waiter: Waiter) -> TaskRun:
    """Leave the index. From here on, whoever serves the limit's queue starts the task."""
    return replace(task, state=Queued(waiter.limit, waiter.rank), due=None)


def waits_as(task: TaskRun, waiter: Waiter) -> bool:
    return task.state == Queued(waiter.limit, waiter.rank)


def may_wait_as(task: TaskRun, waiter: Waiter) -> bool:
    """It waits as `waiter`, or a scheduler is about to write that. Once false, it stays false."""
    return task.updated_at == waiter.task_version or waits_as(task, waiter)


def has_just_left(task: TaskRun, now: int) -> bool:
    """Of a task that no longer waits: another scheduler has let it go, and deletes its waiter."""
    return not (task.status.final and task.error) and now - task.updated_at < SECOND


def is_stray(task: TaskRun | None, waiter: Waiter, now: int) -> bool:
    """The task does not wait as `waiter`, and no scheduler has just given it a turn as that.

    A scheduler leaves such an entry if it dies, or if another queues the same task at that moment.
    """
    if task is None:
        return True
    if isinstance(task.state, Queued) and task.state.limit == waiter.limit:
        return not may_wait_as(task, waiter)
    return not may_wait_as(task, waiter) and not has_just_left(task, now)
