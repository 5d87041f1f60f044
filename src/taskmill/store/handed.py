"""The input of a child job that has no copy of it, as its batch's other children share most of it.

Such a child's steps hold `payloads.handed`, which stands for the input of the task above them.
"""

from taskmill.model.runs import TaskId, TaskRun
from taskmill.stack import Stack
from taskmill.store import cache, jobs, keys, payloads, records
from taskmill.values.slices import merged


def holder(stack: Stack, task: TaskRun) -> TaskRun:
    """The task whose own row names this one's input: itself, or the nearest such task above."""
    return _above(stack, task.job_ref) if payloads.is_handed(task.input) else task


def _above(stack: Stack, job_ref: str) -> TaskRun:
    found: TaskRun | None = cache.recall(stack, (job_ref, "holder"))
    if found is None:
        id = TaskId.parse(jobs.fixed_facts(stack, job_ref).tree.parent or "")
        if (found := id and records.get(stack, TaskRun, keys.task(id))) is None:
            raise records.Unreadable(f"The task above job {job_ref} cannot be read.")
        found = holder(stack, found)
        cache.remember(stack, (job_ref, "holder"), found)
    return found


def load(stack: Stack, job_ref: str) -> bytes:
    task = _above(stack, job_ref)
    shared = payloads.text(stack, task.job_ref, task.shared).data
    return merged(shared, payloads.load(stack, task.job_ref, task.input))
