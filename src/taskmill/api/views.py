"""Records as the API shows them. Payloads are embedded as they are stored, never parsed."""

from collections.abc import Iterable
from typing import Any, cast

from msgspec import Raw

from taskmill.api import replies
from taskmill.engine.groups.jobs import obstacle
from taskmill.engine.locks import line
from taskmill.engine.undo.rules import end_of
from taskmill.model.base import ONE, Counts, Error, Status
from taskmill.model.history import Act
from taskmill.model.jobs import JobRow, Planned
from taskmill.model.places import Visit
from taskmill.model.runs import AnyRun, TaskId, TaskRun
from taskmill.model.states import Parked
from taskmill.stack import Stack
from taskmill.store import items, jobs, keys, mending, payloads, records, tallies, tasks
from taskmill.values import times

INLINE_RESULT = 256 * 1024
BRIEF_ROWS = 34
"""The most rows of tallies that a list reads for each job."""


def of_status(status: Status) -> replies.Status:
    return cast(replies.Status, status)


def of_counts(total: int, counts: Counts) -> replies.Counts:
    total += counts.extra
    return replies.Counts(
        total=total,
        open=total - counts.finished,
        succeeded=counts.succeeded,
        failed=counts.failed,
        cancelled=counts.cancelled,
        skipped=counts.skipped,
    )


def child_id(stack: Stack, task: TaskRun | None) -> str | None:
    """A task names its child just before the scheduler makes it, and a reader must get no 404."""
    if task is None or task.child is None:
        return None
    is_made = task.status.final or task.due is None or jobs.stored(stack, task.child.id) is not None
    return task.child.id if is_made else None


def of_error(error: Error | None) -> replies.Error | None:
    return None if error is None else replies.Error(**error.shown())


def of_history(history: Iterable[Act]) -> list[replies.Act]:
    return [
        replies.Act(
            at=times.show(act.at),
            action=act.action,
            by=act.by,
            reason=act.reason,
            **({} if act.changes is None else {"changes": Raw(act.changes)}),
        )
        for act in history
    ]


def of_result(
    stack: Stack, step: AnyRun | None, base_url: str, most: int = INLINE_RESULT
) -> dict[str, Any]:
    """The one of `result` and `result_url` that a job or a task shows."""
    if step is None or not tasks.holds_result(step):
        return {"result": None}
    if payloads.size(step.result) > most:
        return {"result_url": f"{base_url}/v1/tasks/{step.id}/result"}
    return {"result": Raw(tasks.read_result(stack, step))}


def input_url(step: AnyRun, base_url: str) -> str:
    return f"{base_url}/v1/tasks/{step.id}/input"


def step_counts(stack: Stack, step: AnyRun, most_rows: int = tallies.READ_ROWS) -> Counts:
    """What has finished of a step, with `extra` relative to its share of the job's first total."""
    if step.counts is not None:
        return step.counts
    if isinstance(step, TaskRun):
        return ONE.get(step.status, Counts())
    if step.is_loop:
        last = None if step.is_blocked else items.last_round(stack, step)
        before = (last.index or 0) if last else 0
        latest = ONE.get(last.status, Counts()) if last else Counts()
        failed = last.place.note.failed if last and isinstance(last.place, Visit) else 0
        return latest.plus(Counts(succeeded=before - failed, failed=failed, extra=before))
    if step.size is None or step.is_blocked:
        return Counts()
    progress = tallies.read(stack, tallies.of_items(step), most_rows)
    counts = progress.counts
    if step.chunk_size > 1:
        # The tally has only whole chunks. The first open ones show what they have reported.
        wanted = [keys.task(step.member_id(at)) for at in sorted(progress.open)[:most_rows]]
        rows = records.get_many(stack, TaskRun, wanted)
        counts = tallies.total([counts, *(row.chunk.counts for row in rows if row.chunk)])
    return counts._replace(extra=step.size - 1 if step.batch.size is None else 0)


def _progress(stack: Stack, job: JobRow, most_rows: int) -> Counts:
    if job.counts is not None:
        return job.counts
    if isinstance(job.phase, Planned):
        return Counts()
    progress = tallies.read(stack, tallies.of_steps(job.ref, job.outline.steps), most_rows)
    batches = tasks.get_steps(
        stack, job.ref, [it for it in job.outline.batches if it in progress.open]
    )
    active = sum(not batch.is_blocked for batch in batches)
    share = (most_rows + 1 - progress.rows_read - len(batches)) // max(active, 1)
    parts = stack.each(lambda batch: step_counts(stack, batch, share), batches)
    return tallies.total([progress.counts, *parts])


def of_job(stack: Stack, job: JobRow, base_url: str, *, brief: bool = False) -> replies.Job:
    """`brief` is for lists: a large job's counts may lag further, and a large result is a link."""
    most = payloads.INLINE_RESULT if brief else INLINE_RESULT
    result: dict[str, Any]
    if job.result is None:
        result = of_result(stack, only_task(stack, job), base_url, most)
    elif payloads.size(job.result) > most:
        result = {"result_url": f"{base_url}/v1/jobs/{job.id}/result"}
    else:
        result = {"result": Raw(payloads.load(stack, job.ref, job.result))}
    parent, retry = TaskId.parse(job.tree.parent or ""), jobs.retry_of(stack, job)
    is_open_child = job.tree.root is not None and not job.status.final
    wait, debounce = obstacle(job, stack.moment()), job.options.debounce
    mended_by = mending.of_job(stack, job, retry)
    return replies.Job(
        id=job.id,
        status=of_status(job.status),
        namespace=job.namespace,
        name=job.options.name,
        type=job.outline.type,
        workflow=job.options.workflow,
        labels=job.options.labels,
        fair_key=job.options.fair_key,
        created_at=times.show(job.created_at),
        run_at=times.show(job.options.run_at or None),
        deadline_at=times.show(job.times_out_at),
        scheduled_for=times.show(job.options.scheduled_for, "seconds"),
        finished_at=times.show(job.finished_at),
        retry_of=job.retry.of and _id(job.retry.of),
        retried_as=retry.id if retry else None,
        mended_by=mended_by and mended_by.id,
        can_retry=retry is None and _can_retry(stack, job),
        rerun_from=list(job.retry.rerun_from),
        cancel_requested=job.stop is not None and job.stop.code == "cancelled",
        paused=jobs.flags_of(stack, job.ref).is_paused if is_open_child else job.is_paused,
        waiting_for=wait and wait.cause,
        lock=job.options.lock,
        lock_held_by=_holder(stack, job, wait),
        debounce_key=debounce and debounce.key,
        replaced_by=job.replaced_by,
        history=of_history(_acts(job, retry)),
        steps=job.outline.steps,
        counts=of_counts(
            job.outline.total, _progress(stack, job, BRIEF_ROWS if brief else tallies.READ_ROWS)
        ),
        parent=replies.Parent(job_id=_id(parent.job_ref), task_id=str(parent)) if parent else None,
        error=of_error(job.error),
        undo=_undo_of(stack, job),
        skips_undo=job.is_undoable and (job.skips_undo or job.retry.skips_undo),
        undoes=job.tree.undoes and _id(job.tree.undoes),
        **result,
    )


def _can_retry(stack: Stack, job: JobRow) -> bool:
    if not job.status.final or job.tree.root is not None or job.replaced_by:
        return False
    if job.status is not Status.SUCCESS or not (job.counts and job.counts.failed):
        return job.status is not Status.SUCCESS
    # Imported late: few jobs succeed with failures in them.
    from taskmill.engine.retry.choice import has_work

    return has_work(stack, job)


def _holder(stack: Stack, job: JobRow, wait: Parked | None) -> str | None:
    id = job.awaited_lock.lock if job.awaited_lock else job.own_lock
    lock = line.get(stack, id) if id and wait and wait.cause == id.kind else None
    return lock.holder.job_id if lock and lock.holder and lock.holder.job_id != job.id else None


def _acts(job: JobRow, retry: JobRow | None) -> list[Act]:
    """A retry is one act, of both jobs. Only the new one's row has it."""
    if job.tree.parent is not None:
        return []
    acts = [*job.history, *(_acts(retry, None)[:1] if retry else ())]
    if job.history and job.history[0].action in ("retry", "submit"):
        return acts
    return [Act(job.created_at, "retry" if job.retry.of else "submit", job.options.by), *acts]


def only_task(stack: Stack, job: JobRow) -> AnyRun | None:
    """A top-level job of one task shows that task's result as its own."""
    has_own = job.outline.result_from is not None or job.tree.parent is not None
    if job.outline.steps > 1 or job.outline.batches or has_own or not job.status.final:
        return None
    return tasks.get(stack, TaskId(job.ref, 0))


def undo_job(stack: Stack, job: JobRow | None) -> JobRow | None:
    """Only a job with undos whose own steps have all ended can have one, so others cost no read."""
    return jobs.undo_of(stack, job.ref) if job and job.is_undoable and job.counts else None


def _undo_of(stack: Stack, job: JobRow) -> replies.JobUndo | None:
    undo = undo_job(stack, job)
    if job.retry.unfinished_undo:
        repeats = jobs.undo_and_repeats(stack, job.retry.unfinished_undo)
        undo = next((it for it in repeats if it.tree.parent == job.ref), None)
    if undo is None:
        return None
    status, error = end_of(undo)
    return replies.JobUndo(job_id=undo.id, status=of_status(status), error=of_error(error))


def _id(job_ref: str) -> str:
    return job_ref.partition("-")[0]
