"""The tasks of a paused job: out of the index while the pause lasts, and back in after it.

A pause writes only the top-level job's flag. A handler reads that flag before it calls its code, as
it must for a cancel anyway, and declines the task. So a job that is never paused pays nothing.
"""

from taskmill.engine.groups import jobs, start
from taskmill.engine.rules import unindex
from taskmill.engine.runs import tasks
from taskmill.engine.work import parts
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import Error
from taskmill.model.jobs import JobRow, Paused
from taskmill.model.runs import TaskRun
from taskmill.stack import SECOND, Stack
from taskmill.store import cache, keys, records
from taskmill.store import jobs as job_store
from taskmill.store import tasks as task_store
from taskmill.store.upgrade import remnants

WARY = 10 * SECOND
"""For this long after it has held a task, a scheduler reads the flags before each dispatch. Else
every task of a paused backlog would cost an invocation of its handler."""

NOT_STOPPED = Error("invalid_result", 'The handler reported "stopped", but its job was not.')


def is_likely(stack: Stack) -> bool:
    return bool(stack.clock.now() < (cache.recall(stack, Paused) or 0))


def hold(agenda: Agenda, task: TaskRun) -> None:
    """For a task whose handler has met a flag, or whose claim was taken back.

    The task is listed, then the flags are read, and only then does it leave the index. A resume
    does the reverse: it clears the flag, then reads the list. So whichever of the two is second
    sees the other's write, and no task stays held in a job that runs.
    """
    stack = agenda.stack
    job = job_store.fixed_facts(stack, task.job_ref)
    entry = Paused(
        root=job.tree.root or job.ref,
        task_id=str(task.id),
        task_version=task.updated_at,
        expires_at=task.expires_at,
    )
    records.create(stack, entry)
    flags = job_store.Flags() if task.is_webhook else job_store.flags_of(stack, task.job_ref)
    if flags.stop or task.is_parked("stop"):
        start.end(agenda, task, flags.stop or NOT_STOPPED)
        stack.rows.delete(keys.of(entry))
    elif flags.is_paused:
        cache.remember(stack, Paused, stack.clock.now() + WARY)
        # Not `change`: a task that a resume has released meanwhile must stay in the index.
        agenda.add(records.write(stack, unindex(task) or task)[1])
    else:
        remnants.store_flags(stack, job)
        _release(agenda, entry)


def release(agenda: Agenda, job: JobRow, work: Work) -> None:
    """Put one page of tasks back in the index. The job's own work goes on after the last."""
    stack = agenda.stack
    rows = stack.rows.range(keys.paused(job.ref), limit=keys.PAGE)
    stack.each(lambda entry: _release(agenda, entry), records.readable(stack, Paused, rows))
    if len(rows) == keys.PAGE:
        parts.share(agenda, job, work.part)
        parts.note_progress(stack, job)
    else:
        # Not `change`: a later resume may have tasks that this read of the list has not seen.
        agenda.add(records.write(stack, jobs.released(job, stack.moment()))[1], work.part)


def _release(agenda: Agenda, entry: Paused) -> None:
    stack = agenda.stack
    task = task_store.get_task(stack, entry.task_id)
    agenda.add(records.change(stack, task, lambda it: tasks.unpause(it, stack.moment())))
    stack.rows.delete(keys.of(entry))
