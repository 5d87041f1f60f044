"""Listing a job's steps."""

from taskmill.api import replies, views
from taskmill.api.web import PAGE_BYTES, Reply, Request, match_cursor, reply
from taskmill.engine.undo import rules as undos
from taskmill.model.chunks import by_offset
from taskmill.model.jobs import JobRow, Planned
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.steps import Machine
from taskmill.stack import Stack
from taskmill.store import flows, items, jobs, payloads, tallies, tasks
from taskmill.values import times

from .present import Presenter
from .task_pages import NotSplitYet, overhead, room_for_undo, steps_from


def list_steps(request: Request, id: str, limit: int, cursor: str | None) -> Reply:
    stack, first = request.stack, match_cursor(cursor, r"[0-9]{1,5}")
    job = jobs.named(stack, id)
    found: list[AnyRun] = []
    edge_bytes, resume = 0, None
    try:
        for step in steps_from(stack, job, int(first[0]) if first else 0):
            edge_bytes += payloads.size(step.step.after)
            if len(found) == limit or (found and edge_bytes > 50_000):
                resume = step.ordinal
                break
            found.append(step)
    except NotSplitYet as gap:
        resume = gap.args[0][0]
    parents = tasks.before(stack, job.ref, found)
    names = {step.ordinal: step.step.name for step in found}
    others = {ordinal for ordinals in parents for ordinal in ordinals} - names.keys()
    names |= {
        step.ordinal: step.step.name for step in tasks.get_steps(stack, job.ref, sorted(others))
    }
    room, undo_job = PAGE_BYTES, views.undo_job(stack, job)
    for count, (step, ordinals) in enumerate(zip(found, parents, strict=True)):
        room -= overhead(step) + sum(len(names.get(it, "").encode()) + 3 for it in ordinals)
        room -= room_for_undo(undo_job)
        if (count and room < 0) or (
            isinstance(job.phase, Planned) and not names.keys() >= set(ordinals)
        ):
            found, resume = found[:count], step.ordinal
            break

    undone = _undos(stack, undo_job, found) if undo_job else {}

    presenter = Presenter(request)

    def show(at: int) -> replies.Step:
        after = [names[it] for it in parents[at] if it in names]
        return _show(stack, presenter, found[at], after, undone.get(found[at].ordinal))

    shown = stack.each(show, range(len(found)))
    return reply(replies.StepPage(steps=shown, cursor=None if resume is None else str(resume)))


def _undos(stack: Stack, undo_job: JobRow, steps: list[AnyRun]) -> dict[int, replies.JobUndo]:
    """By ordinal, which a step and its undo share."""
    return {
        it.ordinal: replies.JobUndo(
            job_id=undo_job.id, status=views.of_status(it.status), error=views.of_error(it.error)
        )
        for it in tasks.get_steps(stack, undo_job.ref, [step.ordinal for step in steps])
        if undos.undoes_something(it)
    }


def _current_task_id(stack: Stack, step: AnyRun) -> str | None:
    """It takes a few reads, however many items or rounds there are."""
    if not isinstance(step, GroupRun) or step.is_blocked or step.status.final:
        return None
    if step.is_loop:
        last = items.last_round(stack, step)
        return str(last.id) if last else None
    still_open = tallies.read(stack, tallies.of_items(step), most_rows=1).open
    if not still_open:
        return None
    first = step.indexes_of(position := min(still_open)).start
    row = tasks.get_task(stack, step.member_id(position)) if step.chunk_size > 1 else None
    if row and row.chunk:
        first += min(by_offset(row.chunk.taken or row.chunk.waiting), default=0)
    return str(step.id._replace(item=first))


def _show(
    stack: Stack, presenter: Presenter, step: AnyRun, after: list[str], undo: replies.JobUndo | None
) -> replies.Step:
    task = step if isinstance(step, TaskRun) else None
    is_loop = isinstance(step, GroupRun) and step.is_loop
    current_id = _current_task_id(stack, step)
    current = tasks.get_task(stack, current_id) if current_id else None
    return replies.Step(
        name=step.step.name,
        type=step.step.type or None,
        after=after,
        when=step.step.when,
        batch=tasks.is_batch(step),
        graph=not step.step.type and step.step.flow is not None,
        loop=is_loop,
        machine=isinstance(step.step.shape, Machine),
        child_id=views.child_id(stack, task),
        passed_over=flows.is_passed_over(stack, step),
        kept=step.is_kept,
        undo=undo,
        waiting_for=presenter.waiting_for(current or step),
        task_id=str(step.id) if task or (step.ended and not tasks.lists_results(step)) else None,
        current_task_id=current_id,
        status=views.of_status(step.status),
        counts=views.of_counts(step.step.tasks_at_submission, views.step_counts(stack, step)),
        error=views.of_error(step.error),
        started_at=times.show(task.started_at if task else None),
        finished_at=times.show(step.finished_at if step.status.final else None),
    )
