"""A task's child job: making it, stopping it, and ending the task as it ends."""

import zlib
from collections.abc import Callable

from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.children import rules as children
from taskmill.engine.groups import jobs, start
from taskmill.engine.limits import occasions
from taskmill.engine.plans import submit, uploads
from taskmill.engine.retry import plan as retry
from taskmill.engine.retry.keys import Fate
from taskmill.engine.rules import postpone
from taskmill.engine.runs import dispatch
from taskmill.engine.undo import undo_jobs as undos
from taskmill.engine.work import room
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import Error, Status, error
from taskmill.model.jobs import JobRow, Retry, child_origin
from taskmill.model.places import Round
from taskmill.model.runs import TaskId, TaskRun, Undos
from taskmill.problems import Invalid, Problem
from taskmill.protocol import Payload
from taskmill.stack import Stack
from taskmill.store import flows, items, keys, payloads, records
from taskmill.store import jobs as job_store
from taskmill.store import tasks as task_store
from taskmill.values import jsontext

SMALL_DOCUMENT = 20_000
"""Bytes of a job document that a scheduler plans beside its other work."""

SAMPLED_ONE_IN = 1000
"""A tree has no counter. One child in so many is noted in a set, whose size tells the count."""

MARGIN = 1.1
"""Sampling is off by 3% at the limit, and must not stop a tree that keeps to it."""

Planner = Callable[[Stack, TaskRun, JobRow], submit.Draft]


def claim(agenda: Agenda, task: TaskRun) -> tuple[bool, TaskRun | None]:
    """No limit applies to a task that only waits for its child."""
    stack = agenda.stack
    if isinstance(task.place, Round) and task.lineage.earlier:
        # A stopped loop may close before this round has a row, and its job then undoes the earlier
        # child. A new child would undo the same work again, so the round gets one only if its loop
        # is still open once the row is there.
        won, stored = (True, task) if task.updated_at else records.write(stack, task)
        if not (won and stored):
            return False, stored
        if stop := items.stop_of(stack, task.id):
            start.end(agenda, stored, stop)
            return True, None
        task = stored
    won, current = records.write(stack, children.claim(task, stack.moment()))
    if won:
        agenda.add(current)
        dispatch.mark_started(stack, task.job_ref)
    return won, current


def advance(agenda: Agenda, task: TaskRun, plan: Planner | None = None) -> None:
    """A task that was stopped before it had its child still gets one, so that nobody can make a
    child later that no sweep would find. That child is stopped from the start, and runs nothing.
    """
    stack = agenda.stack
    occasions.leave(agenda, task)
    # A batch's sweep may have passed this item before it had a row.
    if task.index is not None and not task.stop and (late := items.stop_of(stack, task.id)):
        start.stop(agenda, task, late)
        return
    try:
        child = _child(agenda, task, plan or plan_child)
    except Problem as refusal:
        why = error("invalid_result" if _spawned(task) else "invalid_input", refusal.detail)
        agenda.add(records.change(stack, task, lambda it: children.refuse(it, why, stack.moment())))
        return
    if child.status.final:
        _end(agenda, task, child)
        return
    if stop := task.stop:
        reason = _reason_for_child(stack, task, stop)
        agenda.add(records.change(stack, child, lambda it: jobs.stop(it, reason, stack.moment())))
    at = stack.moment()
    if child.tree.parent != str(task.id):
        # Another job's undo is at work on it, and will not tell this task. So look again.
        records.change(stack, task, lambda it: postpone(it, at.soon))
    elif task.due is not None and (task.due <= at.now or task.stop):
        # Most children end before their task is due, and so save this write. It is not `change`:
        # a task that was stopped meanwhile must stay in the index.
        records.write(stack, children.rest(task, child))


def _reason_for_child(stack: Stack, task: TaskRun, stop: Error) -> Error:
    """A batch or a loop that was called off keeps the code `fail_fast` when its job then stops. But
    a call-off spares the child's clean-up steps, so those must end with the job's own reason.
    """
    if stop.code != "fail_fast" or not stop.is_stop:
        return stop
    return replace(job_store.stop_of(stack, task.job_ref) or stop, kind=stop.kind)


def _child(agenda: Agenda, task: TaskRun, plan: Planner) -> JobRow:
    stack = agenda.stack
    if (undone := flows.of(stack, task).undone) and undone.undo is None:
        return undos.of_child(agenda, task, undone)
    assert task.child is not None
    if (existing := job_store.stored(stack, task.child.id)) is not None:
        return existing
    above = job_store.fixed_facts(stack, task.job_ref)
    job = submit.job_below(stack, task.child.id, above, str(task.id))
    options, tree = (
        replace(job.options, name=task.step.name),
        replace(job.tree, depth=above.tree.depth + 1),
    )
    asked = Retry(skips_undo=above.retry.skips_undo)
    draft = plan(stack, task, replace(job, options=options, tree=tree, retry=asked))
    stopped = task.stop and jobs.stop(draft.job, task.stop.as_stop(), stack.moment())
    _count_in_tree(agenda, task, draft.job)
    child, is_new = submit.commit(stack, draft._replace(job=stopped or draft.job))
    agenda.add(child if is_new else None)
    return child


def _spawned(task: TaskRun) -> Payload | None:
    return task.child and task.child.spawned


def plan_child(stack: Stack, task: TaskRun, job: JobRow) -> submit.Draft:
    """Raises `Problem`."""
    # Imported late: pydantic is slow to load, and most wake-ups plan nothing.
    from taskmill import documents
    from taskmill.engine.plans import plan
    from taskmill.engine.workflows.library import Library

    earlier = job_store.stored(stack, task.lineage.earlier) if task.lineage.earlier else None
    document = _spawned(task) or flows.of(stack, task).graph
    sizes = sum(map(payloads.size, (task.input, task.shared)))
    above = job_store.fixed_facts(stack, task.job_ref)
    to_read = payloads.size(document) + payloads.size(above.outline.workflows)
    is_large = sizes > payloads.SMALL_BYTES or to_read > SMALL_DOCUMENT
    if is_large or (earlier and earlier.outline.steps > keys.PAGE):
        room.need(stack)
    if earlier and not task.lineage.is_stale:
        return retry.plan(stack, earlier, job, above=Fate.of(task.lineage))
    if document is None:
        raise Invalid("The child job that this task was to retry is no longer kept.")
    input, idempotency_key = task_store.read_input(stack, task)
    origin = None if task.lineage.earlier else child_origin(idempotency_key)
    is_shared = payloads.size(task.shared) > payloads.INLINE_INPUT or payloads.is_handed(task.input)
    handed = plan.Handed(input, task.step.priority, origin, is_shared)
    text = payloads.text(stack, task.job_ref, document).data
    try:
        value = jsontext.parse(text, bounds.DEPTH) if _spawned(task) else jsontext.read(text)
        checked = documents.check_job(value)
        if _spawned(task):
            uploads.take(stack, value, job.namespace)
        library = None if _spawned(task) else Library.kept_by(stack, above)
        draft = plan.plan_as(stack, checked, job, handed, library).draft
    except (Problem, ValueError) as refusal:
        raise Invalid(f"The child job is refused: {refusal}") from None
    return retry.rerun(stack, earlier, draft, Fate.of(task.lineage)) if earlier else draft


def _count_in_tree(agenda: Agenda, task: TaskRun, child: JobRow) -> None:
    """Stop a tree that has grown past its limit, as one that spawns without end would."""
    stack, step = agenda.stack, str(task.id._replace(item=None))
    if (zlib.crc32(step.encode()) + (task.index or 0)) % SAMPLED_ONE_IN or child.tree.root is None:
        return
    key = keys.tally(f"{child.tree.root}#children", 0, 0)
    sampled = stack.rows.add(key, [child.id[:6]], child.expires_at or 0)
    if len(sampled) * SAMPLED_ONE_IN > bounds.CHILDREN * MARGIN:
        message = f"The job has more than {bounds.CHILDREN:,} child jobs."
        why = Error("too_many_children", message)
        root = job_store.by_ref(stack, child.tree.root)
        agenda.add(records.change(stack, root, lambda it: jobs.stop(it, why, stack.moment())))


def tell_parent(agenda: Agenda, child: JobRow) -> None:
    """A final job ends the task, or nudges the job, that waits for it."""
    if (task_id := TaskId.parse(child.tree.parent or "")) is None:
        undos.nudge_waiting(agenda, child)
    elif task := task_store.get_task(agenda.stack, task_id):
        _end(agenda, task, child)


def abandon_parent(agenda: Agenda, child: JobRow, why: Error) -> None:
    """A final job's end cannot be passed on, so the task that waits for it fails."""
    task_id = TaskId.parse(child.tree.parent or "")
    if task := task_id and task_store.get_task(agenda.stack, task_id):
        start.end(agenda, task, why)


def _end(agenda: Agenda, task: TaskRun, child: JobRow) -> None:
    stack, undos = agenda.stack, child.undos
    if task.ended:
        return
    payloads.copy(stack, child.result, child.ref, task.job_ref)
    if child.is_undoable:
        if child.status is Status.SUCCESS and flows.of(stack, task).spares_children:
            undos = "some"
        _mark_undoable(stack, task, undos)
    agenda.add(
        records.change(stack, task, lambda it: children.end(it, child, undos, stack.moment()))
    )


def _mark_undoable(stack: Stack, task: TaskRun, undos: Undos) -> None:
    """Before the task ends: once it has, its job may close, and must know to look for undos."""
    job = job_store.last_seen(stack, task.job_ref) or job_store.by_ref(stack, task.job_ref)
    if marked := records.change(stack, job, jobs.undoable):
        job_store.remember(stack, marked)
    if task.index is not None:
        batch = items.read_group(stack, task.id)
        records.change(stack, batch, lambda it: children.mark(it, undos))
