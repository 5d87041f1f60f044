"""What a job's final steps add up to: its result, its error, and whether anything is to undo."""

from collections.abc import Sequence

from msgspec.structs import replace

from taskmill.engine.groups.jobs import Sum
from taskmill.engine.runs.references import Sources
from taskmill.engine.undo import leftovers, owed
from taskmill.engine.work import room
from taskmill.model.base import CALLED_OFF, Counts, Error, Status, bad_reference
from taskmill.model.flow import NO_STEP, Reference
from taskmill.model.jobs import EXPIRED, JobRow
from taskmill.model.runs import AnyRun
from taskmill.problems import Invalid, placed
from taskmill.stack import Stack
from taskmill.store import flows, items, keys, payloads, tasks
from taskmill.values import jsontext


def closing(stack: Stack, job: JobRow, counts: Counts) -> Sum:
    """A job that succeeds with no result and no undo reads nothing here."""
    has_failed = counts.failed > counts.tolerated or counts.cancelled > 0
    if job.doom is not None and not has_failed:
        # It was called off from above, and has succeeded if all its steps had been claimed.
        has_failed = any(it.error and it.error.is_call_off for it in tasks.every_step(stack, job))
    wants_result = not (has_failed or job.stop or job.tree.undoes) and bool(
        job.outline.result_from or job.tree.parent
    )
    wants_all = wants_result and job.outline.result_from is None
    steps: Sequence[AnyRun] = ()
    if job.is_undoable or wants_all or (has_failed and not job.stop):
        if job.outline.steps > keys.PAGE:
            room.need(stack)
        steps = tasks.every_step(stack, job)

    def owes(step: AnyRun) -> bool:
        is_undone = bool(job.stop or has_failed or job.tree.parent)
        return bool(owed.of_step(stack, step) or (is_undone and leftovers.of_step(stack, step)))

    owes_undo = job.is_undoable and any(stack.each(owes, steps))
    if not wants_result:
        has_own = has_failed and not job.stop
        failure = _first_failure(stack, job, steps) if has_own else None
        return Sum(counts, None, failure, owes_undo)
    sources = Sources(stack, job.ref, known=steps)
    try:
        text = (
            _result(job.outline.result_from, sources)
            if job.outline.result_from
            else _all(steps, sources)
        )
    except Invalid as refusal:
        if job.tree.parent and isinstance(refusal, payloads.Oversized):
            return Sum(counts, payloads.UNJOINED, None, owes_undo)
        return Sum(counts, None, bad_reference(placed("result", refusal)), owes_undo)
    result = payloads.save(stack, job.ref, text, payloads.INLINE_RESULT)
    return Sum(counts, result, None, owes_undo)


def _first_failure(stack: Stack, job: JobRow, steps: Sequence[AnyRun]) -> Error:
    """A handler can see that its tree is stopped before the sweep has reached its own job."""
    errors = [step.error for step in steps if step.error and step.error.is_stop]
    unwritten = []
    doomed_by = job.doom and job.doom.ordinal
    for step in sorted(steps, key=lambda it: it.ordinal != doomed_by):
        if errors or step.status is not Status.FAILURE or flows.is_passed_over(stack, step):
            continue
        # Any other failure goes first, as it has the job undone and this one does not.
        if found := _write_failure(stack, job, step):
            unwritten.append(found)
            continue
        errors += filter(None, [step.error])
        if errors and job.tree.parent and _holds_bad_reference(stack, step):
            errors[0] = replace(errors[0], kind="typo")
    errors += unwritten
    first = errors[0] if errors else CALLED_OFF if job.doom else EXPIRED
    return first.without_texts()


def _write_failure(stack: Stack, job: JobRow, step: AnyRun) -> Error | None:
    """The step's error if it only failed to write results, or all its failed children did."""
    if step.error is None or step.error.code == "write_failed":
        return step.error
    may_undo = job.is_undoable or job.tree.parent
    if not (may_undo and tasks.is_batch(step)) or step.step.type or step.stop:
        return None
    if (step.size or 0) > keys.PAGE:
        room.need(stack)
    found = None
    for item in items.every_failed(stack, step):
        if (found := item.error) is None or found.code != "write_failed":
            return None
    return found


def _holds_bad_reference(stack: Stack, step: AnyRun) -> bool:
    """A batch's error only counts its items', and `optional` in the job above must not cover this.

    An item in a chunk has no reference and no child of its own.
    """
    if not tasks.is_batch(step) or (step.stop and not step.doom) or step.chunk_size > 1:
        return False
    if (step.size or 0) > keys.PAGE:
        room.need(stack)
    return any(it.error and it.error.kind == "typo" for it in items.every_failed(stack, step))


def _result(reference: Reference, sources: Sources) -> bytes:
    """The graph has not failed, so a step that did not succeed was passed over or not needed."""
    step = None if reference.ordinal == NO_STEP else sources.step(reference)
    if step and step.status is not Status.SUCCESS:
        lacks_input = reference.of == "input" and sources.input_of(step) is None
        if reference.of == "result" or lacks_input:
            return (reference.default or "null").encode()
    try:
        return sources.value(reference)
    except Invalid:
        if sources.unmet is None:
            raise
        return b"null"


def _all(steps: Sequence[AnyRun], sources: Sources) -> bytes:
    """The result of each step that succeeded, by name."""
    references = [
        Reference(it.ordinal, it.step.name) for it in steps if it.status is Status.SUCCESS
    ]
    found = zip(references, sources.find(references), strict=True)
    return b"{%s}" % b",".join(b"%s:%s" % (jsontext.dump(it.step), text) for it, text in found)
