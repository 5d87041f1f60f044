"""Running a job's undo job: for the job itself, for its parent, or for its retry."""

from msgspec.structs import replace

from taskmill.engine.groups import jobs
from taskmill.engine.plans import submit
from taskmill.engine.retry import plan as retry
from taskmill.engine.rules import postpone
from taskmill.engine.undo import plan as undo
from taskmill.engine.undo import rules as undos
from taskmill.engine.work import room
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import Status
from taskmill.model.flow import Undone
from taskmill.model.jobs import JobRow, derived_id, retry_id
from taskmill.model.runs import TaskRun
from taskmill.problems import Invalid
from taskmill.stack import DAY, Stack
from taskmill.store import jobs as job_store
from taskmill.store import keys, records, tasks

EXTRA_TIME = DAY
"""How long past its job's deadline an undo may go on."""


def of_job(agenda: Agenda, job: JobRow) -> None:
    """The job did not succeed, and ends once its undo job has."""
    stack = agenda.stack
    found = _latest(stack, job.ref, job.ref) or _make(agenda, job, job, job.ref)
    if _has_ended(agenda, job, found):
        ended = records.change(stack, job, lambda it: undos.undone(it, found, stack.moment()))
        agenda.add(ended)


def before_retry(agenda: Agenda, job: JobRow) -> None:
    """Nothing of a retry runs until the earlier job's undo has succeeded."""
    stack = agenda.stack
    found = _latest(stack, job.retry.unfinished_undo or "", job.ref)
    found = found and _repeat(agenda, found, job, job.ref)
    if found is None or _has_ended(agenda, job, found):
        agenda.add(records.change(stack, job, lambda it: undos.repeated(it, found, stack.moment())))


def of_child(agenda: Agenda, task: TaskRun, undone: Undone) -> JobRow:
    """The undo job of the child that a task of an undo job stands for. Raises `Invalid`."""
    stack, asker = agenda.stack, str(task.id)
    original = tasks.undone_by(stack, task, undone)
    child_id = original and (original.child.id if original.child else original.lineage.earlier)
    child = job_store.stored(stack, child_id) if child_id else None
    if child is None:
        raise Invalid("The child job to undo is no longer kept.")
    above = job_store.fixed_facts(stack, task.job_ref)
    if (found := _latest(stack, child.ref, asker)) is None:
        return _make(agenda, child, above, asker)
    # A child that failed has undone itself. If that failed too, only a retry repeats it.
    return _repeat(agenda, found, above, asker) if above.retry.of else found


def nudge_waiting(agenda: Agenda, undo_job: JobRow) -> None:
    stack = agenda.stack
    job = job_store.by_ref(stack, undo_job.tree.parent or "")
    agenda.add(records.change(stack, job, lambda it: undos.nudge(it, stack.moment())))


def _latest(stack: Stack, job_ref: str, asker: str) -> JobRow | None:
    """The job's undo job or, if that has been retried, its last retry, but none after the asker's.

    A scheduler that has stalled may ask for a task that ended long ago. If it saw a later retry
    that has failed too, it would start another, which nobody has asked for.
    """
    found = None
    for found in job_store.undo_and_repeats(stack, job_ref):
        if found.tree.parent == asker:
            break
    return found


def _has_failed(job: JobRow) -> bool:
    return job.status.final and job.status is not Status.SUCCESS


def _make(agenda: Agenda, undone: JobRow, above: JobRow, asker: str) -> JobRow:
    job = _new(agenda.stack, derived_id("undo", undone.ref), undone, above, asker)
    job = submit.with_options(job, name=undone.options.name, labels=undone.options.labels)
    return _commit(agenda, undo.plan(agenda.stack, undone, job))


def _repeat(agenda: Agenda, found: JobRow, above: JobRow, asker: str) -> JobRow:
    """Retry an undo job that has failed, but only once for each asker."""
    if not _has_failed(found) or found.tree.parent == asker:
        return found
    job = _new(agenda.stack, retry_id(found.ref), found, above, asker)
    return _commit(agenda, retry.plan(agenda.stack, found, job))


def _new(stack: Stack, job_id: str, like: JobRow, above: JobRow, asker: str) -> JobRow:
    if like.outline.steps > keys.PAGE:
        room.need(stack)
    deadline = above.deadline + (0 if above.tree.is_in_undo else EXTRA_TIME)
    job = submit.job_below(stack, job_id, above, asker)
    return replace(
        job, deadline=deadline, tree=replace(job.tree, is_in_undo=True, depth=like.tree.depth)
    )


def _commit(agenda: Agenda, draft: submit.Draft) -> JobRow:
    job, is_new = submit.commit(agenda.stack, draft)
    agenda.add(job if is_new else None)
    return job


def _has_ended(agenda: Agenda, job: JobRow, undo_job: JobRow) -> bool:
    """Whether the undo job has ended. If not, `job` is left to wait for it, and hands on a stop."""
    stack = agenda.stack
    if undo_job.status.final:
        return True
    if job.skips_undo and (why := job.stop):
        stop = replace(why, code="cancelled")
        agenda.add(records.change(stack, undo_job, lambda it: jobs.stop(it, stop, stack.moment())))
    if undo_job.tree.parent == job.ref:
        # Not `change`: a job that was nudged or stopped meanwhile must stay in the index.
        records.write(stack, undos.wait(job))
    else:
        records.change(stack, job, lambda it: postpone(it, stack.moment().soon))
    return False
