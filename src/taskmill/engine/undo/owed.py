"""Which tasks are owed an undo. When a graph is undone, so is whatever may have acted, once."""

from taskmill.engine.undo import acts, done
from taskmill.model.base import UNKNOWN, Status
from taskmill.model.flow import Undone
from taskmill.model.lineage import KeyUse
from taskmill.model.runs import AnyRun, TaskId, TaskRun
from taskmill.stack import Stack
from taskmill.store import flows, items, tasks

MOST_READ = 1000
"""Items or rounds that are read at once to see whether any has acted."""


def of_step(stack: Stack, step: AnyRun) -> list[Undone]:
    """What there is to undo of a final step: its own tasks, their children, both or neither."""
    undo = flows.of(stack, step).undo
    own = [Undone(step.job_ref, step.ordinal, undo)] if undo and _has_any(stack, step) else []
    return own + ([Undone(step.job_ref, step.ordinal)] if step.child_undos == "owed" else [])


def _has_any(stack: Stack, step: AnyRun) -> bool:
    """Whether any of the step's tasks is owed an undo. A large batch counts as if one were: its
    undo step finds out, since that reads the items in parts.
    """
    if isinstance(step, TaskRun):
        return is_owed(stack, step)
    was_called_off = step.error is not None and step.error.code == "fail_fast"
    if step.status is Status.SKIPPED and not (step.lineage.earlier or was_called_off):
        return False
    found = (is_owed(stack, it) for it in items.every_stored(stack, step))
    return (step.size or 0) > MOST_READ or any(found)


def is_owed(stack: Stack, task: TaskRun) -> bool:
    """Whether the undo of a final task must run, for its own attempts or an earlier job's."""
    key = brought(stack, task)
    if key is not None and (key.has_stood or key.actor):
        return not key.has_stood
    return has_run(task) and acts.may_have_acted(task, flows.of(stack, task))


def has_run(task: TaskRun) -> bool:
    """Whether a handler may have run for it in this job, or the row shows attempts of an earlier
    job that no `KeyUse` sums up.
    """
    if task.is_kept and task.lineage.key:
        return False
    return bool(task.step.type) and bool(task.attempt or acts.may_have_used_key(task))


def brought(stack: Stack, task: TaskRun) -> KeyUse | None:
    """The key that the task took over, unless an undo has succeeded since and so ended it.

    A retry is planned before it repeats the undos that the earlier job left unfinished.
    """
    key = task.lineage.key
    is_settled = key is None or key.actor is None or has_run(task)
    return key if is_settled or not done.is_undone(stack, _actor(task)) else None


def doer(stack: Stack, task: TaskRun) -> TaskRun:
    """The task whose input and result an undo gets: this one, or an earlier one under its key."""
    if task.result is not None or (id := _actor(task)) is None:
        return task
    if not isinstance(earlier := tasks.shown(stack, id), TaskRun):
        return task
    earlier = doer(stack, earlier)
    return earlier if earlier.result is not None or not has_run(task) else task


def _actor(task: TaskRun) -> TaskId | None:
    """The task of an earlier job that may have acted under this one's key."""
    return TaskId.parse((task.lineage.key and task.lineage.key.actor) or "")


def key_of_failed_undo(stack: Stack, task: TaskRun) -> KeyUse | None:
    """The key for this task's undo, if a retry has gone on past a failed undo of the same work.

    That undo may have acted, so this one must run under the same key.
    """
    if (id := _actor(task)) is None or not isinstance(earlier := tasks.shown(stack, id), TaskRun):
        return None
    for undo in reversed(list(done.undos_of(stack, id))):
        if isinstance(undo, TaskRun) and undo.attempt:
            key = KeyUse(tasks.key_of(stack, undo), callback=acts.open_callback(undo))
            return None if undo.error == UNKNOWN else key
    return key_of_failed_undo(stack, earlier)
