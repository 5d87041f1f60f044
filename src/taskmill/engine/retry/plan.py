"""Retrying a job: a new job with the same graph, which keeps what need not run again."""

from contextlib import suppress

from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.plans import submit
from taskmill.engine.retry import carry, keys, matching
from taskmill.engine.retry.choice import Choice, choose
from taskmill.engine.retry.keys import Fate
from taskmill.engine.s3 import rules as in_s3
from taskmill.engine.undo import done
from taskmill.folders import Pack
from taskmill.model.base import Status
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.steps import InS3, Listed, Uploaded
from taskmill.ports import NoSuchBlob
from taskmill.protocol import Payload, Span
from taskmill.stack import Stack
from taskmill.store import flows, jobs, payloads, segments, tasks

MOST_COPIED = 500 * bounds.MB
"""Copying a larger upload could outlast the request, so the retry reads the upload itself."""

AS_IT_WAS = Fate()


def plan(
    stack: Stack, old: JobRow, job: JobRow, choice: Choice | None = None, above: Fate = AS_IT_WAS
) -> submit.Draft:
    """`job` has the new job's id and its place in its tree. Raises `Conflict`."""
    steps, kept, stale, forced, undone = choice or choose(
        stack, old, skips_undo=job.retry.skips_undo
    )
    job = replace(
        job,
        namespace=old.namespace,
        options=replace(old.options, by=None, digest=""),
        outline=old.outline,
        tree=replace(job.tree, undoes=old.tree.undoes),
    )
    # Blobs expire with the job that wrote them, so the new job gets its own copies.
    with suppress(NoSuchBlob):
        source, target = (payloads.folder(stack, it.ref).path + payloads.PACK for it in (old, job))
        stack.blobs.copy(source, target)
    job = _following(stack, old, job)
    above = above.plus(Fate(has_stood=keys.has_stood(stack, old)))

    def fresh(step: AnyRun) -> AnyRun:
        fate = above.plus(Fate(step.ordinal in stale, step.ordinal in forced))
        run = submit.new_run(job, len(steps), step.ordinal, step.step)
        is_kept, is_stale = step.ordinal in kept, fate.is_stale
        if not (isinstance(run, GroupRun) and tasks.is_batch(step)):
            return _carried(stack, run, step, fate, is_kept=is_kept)
        is_kept |= in_s3.only_writes(step) and not (is_stale or step.ordinal in undone)
        if isinstance(step.batch.source, InS3):
            # A file is read anew only after a step that may have written it anew.
            is_stale = not kept.issuperset(*tasks.before(stack, old.ref, [step]))
        run = _with_items(stack, run, step, is_stale=is_stale)
        return in_s3.retried(_carried(stack, run, step, fate, is_kept=is_kept), step)

    return submit.with_steps(job, stack.each(fresh, steps), Pack("plan"))


def rerun(stack: Stack, old: JobRow, draft: submit.Draft, fate: Fate) -> submit.Draft:
    """A child that is planned afresh, as its input or its document may differ."""
    done.start_era(stack)
    earlier = {matching.kind(it): it for it in tasks.every_step(stack, old)}
    fate = fate.plus(Fate(has_stood=keys.has_stood(stack, old)))

    def fresh(run: AnyRun) -> AnyRun:
        if (step := earlier.get(matching.kind(run))) is None:
            return run
        if tasks.is_batch(run):
            # Its list is held against the earlier one when it is expanded.
            asked = replace(run.step, shape=replace(run.batch, size=None))
            run = replace(run, step=asked, size=None, segments=None)
        return _carried(stack, run, step, fate, is_kept=False)

    job = _following(stack, old, draft.job)
    return submit.with_steps(job, stack.each(fresh, draft.steps), draft.pack)


def _carried(stack: Stack, run: AnyRun, old: AnyRun, fate: Fate, *, is_kept: bool) -> AnyRun:
    fate = fate.plus(Fate(is_cleanup=run.step.when != "success"))
    if isinstance(run, TaskRun) and isinstance(old, TaskRun):
        return carry.task(stack, run, old, fate, is_kept=is_kept)
    assert isinstance(run, GroupRun) and isinstance(old, GroupRun)
    return carry.group(stack, run, old, fate, is_kept=is_kept)


def _following(stack: Stack, old: JobRow, job: JobRow) -> JobRow:
    """The new job as the successor of `old`, whose undo it completes before all else."""
    undo_job = jobs.undo_of(stack, old.ref) if old.is_undoable else None
    is_unfinished = undo_job is not None and undo_job.status is not Status.SUCCESS
    unfinished = old.retry.unfinished_undo or (old.ref if is_unfinished else None)
    retry = replace(
        job.retry,
        of=old.ref,
        first=None if job.tree.parent else old.first,
        unfinished_undo=None if job.retry.skips_undo else unfinished,
    )
    return replace(job, retry=retry, undos="some" if old.is_undoable else job.undos)


def _with_items(stack: Stack, batch: GroupRun, old: GroupRun, *, is_stale: bool) -> GroupRun:
    """The retry's batch, with its own copy of the list of items that `old` had or was to get."""
    shape = old.batch
    if isinstance(shape.source, InS3):
        shape = replace(shape, as_read=None) if is_stale else shape
    # The retry may outlive an upload, so it takes what the job read of that, or else a copy.
    elif shape.as_read is not None:
        # `old.segments` holds what expressions made of the items, and they may now make others.
        shape = replace(shape, source=Listed(shape.as_read), as_read=None)
    elif isinstance(shape.source, Uploaded) and old.segments is None:
        shape = replace(shape, source=Uploaded(_copy_upload(stack, shape.source.id)))
    elif isinstance(shape.source, Uploaded) and old.segments is not None:
        size = None if flows.of(stack, old).input_from else old.size
        shape = replace(shape, source=Listed(old.segments), size=size)
    batch = replace(batch, step=replace(batch.step, shape=shape))
    # If the steps before it are kept, so are its items. They must be known from the start: a
    # batch that is cancelled before it knows its items could keep none of their results.
    is_known = old.size is not None and not (is_stale and shape.size is None)
    own = shape.source.segments if isinstance(shape.source, Listed) else shape.as_read
    for listed in {own, old.segments if is_known else None}:
        _copy_items(stack, listed, old.job_ref, batch.job_ref)
    if not is_known:
        return batch
    payloads.copy(stack, old.resolved, old.job_ref, batch.job_ref)
    return replace(batch, size=old.size, segments=old.segments, resolved=old.resolved)


def _copy_items(stack: Stack, listed: Payload | None, source_ref: str, target_ref: str) -> None:
    blobs = [listed, *(segment.lines for segment in segments.of(stack, source_ref, listed))]
    named = list({blob.name: blob for blob in blobs if isinstance(blob, Span)}.values())
    stack.each(lambda payload: payloads.copy(stack, payload, source_ref, target_ref), named)


def _copy_upload(stack: Stack, upload_id: str) -> str:
    """If it is gone, the step says so when its turn comes."""
    if (stack.blobs.size(payloads.upload_name(upload_id)) or 0) > MOST_COPIED:
        return upload_id
    copy_id = stack.token(26) + payloads.days_mark(stack.settings)
    with suppress(NoSuchBlob):
        stack.blobs.copy(payloads.upload_name(upload_id), payloads.upload_name(copy_id))
    return copy_id
