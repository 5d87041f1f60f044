"""What earlier releases have left that it takes more than one row to understand."""

from msgspec.structs import replace

from taskmill.model.jobs import JobRow
from taskmill.model.limits import LimitId
from taskmill.model.lineage import Lineage
from taskmill.model.runs import GroupRun, TaskId, TaskRun
from taskmill.stack import Stack
from taskmill.store import jobs, limits, records

OUTDATED = (
    "Its function has a taskmill package from before 0.2.0, so its tasks wait. Run "
    "`taskmill init --upgrade` in that function's app, and deploy it."
)


def store_flags(stack: Stack, job: JobRow) -> None:
    """A job's row in format 1 or 2 has no flag. Handlers decline its tasks until it has one."""
    for row in stack.rows.get_many([it.row for it in jobs.flags_for(job)]).values():
        if row.flag is None:
            records.write(stack, records.from_row(row))


def lineage(group: GroupRun, job: JobRow) -> Lineage:
    """In format 2, a retry's batch that was to keep nothing but its keys named no earlier job."""
    if group.lineage.earlier:
        return group.lineage
    return replace(group.lineage, earlier=job.retry.of, is_stale=True)


def limit_to_pass(stack: Stack, task: TaskRun) -> LimitId:
    """The limit of the task's concurrency key, or one that it must pass before that.

    In 0.1.0 all namespaces shared the keys that now belong to jobs with no namespace. A task that
    was running at the upgrade still holds such a slot. While it does, the other tasks of its
    namespace and key queue behind it there, so that they never run beside it. When their turn comes
    and no task of their namespace holds such a slot, they move on to their own.
    """
    own, shared = (
        limits.of_key(stack, task),
        LimitId.of_key(task.step.type, task.concurrency_key or ""),
    )
    namespace = jobs.fixed_facts(stack, task.job_ref).namespace
    for slot in limits.slots(stack, shared, 0, limits.MOST_SLOTS) if own != shared else ():
        if holder := TaskId.parse(slot.task_id or ""):
            job = jobs.last_seen(stack, holder.job_ref) or jobs.by_ref(stack, holder.job_ref)
            if job is not None and job.namespace == namespace:
                return shared
    return own
