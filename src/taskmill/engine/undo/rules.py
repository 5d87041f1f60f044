"""Rules for the steps of an undo job, and for a job that waits for its undo job."""

from msgspec.structs import replace

from taskmill.engine.groups import jobs
from taskmill.model.base import UNKNOWN, Error, Status, error
from taskmill.model.jobs import JobRow, Undoing
from taskmill.model.runs import AnyRun, GroupRun
from taskmill.model.states import Opening, Parked
from taskmill.stack import Moment

NOTHING = Error("not_needed", "There is nothing to undo.")


def undoes_something(run: AnyRun) -> bool:
    """Of a step or a task of an undo job, which has a step even where nothing is to be undone."""
    if isinstance(run, GroupRun):
        is_idle = (run.size == 0 and run.status is Status.SUCCESS) or bool(run.lineage.error)
    else:
        is_idle = bool(run.foregone and run.foregone.error)
    return not (is_idle or run.status is Status.SKIPPED or (run.is_kept and run.error))


def end_of(undo: JobRow) -> tuple[Status, Error | None]:
    """As users see an undo job. It succeeds with unknown undos in it, so that a retry goes on."""
    is_unknown = undo.status is Status.SUCCESS and undo.counts is not None and undo.counts.failed
    return (Status.FAILURE, UNKNOWN) if is_unknown else (undo.status, undo.error)


def wait(job: JobRow) -> JobRow:
    """The undo job is in the index itself, and nudges this one when it ends."""
    return replace(job, due=None)


def nudge(job: JobRow, at: Moment) -> JobRow | None:
    """Always a write, so that a scheduler which is just taking the job out of the index loses."""
    return None if job.ended else replace(job, due=at.now)


def undone(job: JobRow, undo: JobRow, at: Moment) -> JobRow | None:
    """Its undo job has ended, so the job ends as it would have without one."""
    if not isinstance(job.phase, Undoing):
        return None
    marked = replace(job, undos="some" if undo.status is Status.SUCCESS else "owed")
    return jobs.end(marked, job.phase.counts, job.phase.error, at)


def repeated(job: JobRow, undo: JobRow | None, at: Moment) -> JobRow | None:
    """A retry has repeated the undo that its earlier job left unfinished, and goes on or fails."""
    if job.phase != Parked("undo"):
        return None
    if undo is not None and undo.status is Status.SUCCESS:
        cleared = replace(job, retry=replace(job.retry, unfinished_undo=None), due=at.soon)
        return jobs.go_on(cleared, at)
    reason = undo.error.message if undo and undo.error else "It can no longer be found."
    failure = error("undo_failed", f"An undo of the earlier job failed again: {reason}")
    failed = replace(job, phase=Opening(), due=at.soon)
    return jobs.stop(failed, failure, at) or failed
