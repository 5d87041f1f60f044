"""Finding that a group can no longer succeed, and calling off a doomed graph's steps."""

from taskmill.engine.fail_fast import rules
from taskmill.engine.groups import deadlines, jobs, start
from taskmill.engine.work import parts
from taskmill.engine.work.agenda import Agenda, Work
from taskmill.model.base import CALLED_OFF, Status
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.stack import Stack
from taskmill.store import flows, items, keys, records, tasks
from taskmill.store import jobs as job_store

PHASE = "call-off"

FAILURES_PER_SET = 1000
"""A write to a set is billed by its whole size."""


def after_step(agenda: Agenda, step: AnyRun) -> None:
    """For a step that is final."""
    if step.status is not Status.FAILURE or step.ordinal >= step.job_steps:
        return
    if not (step.error and step.error.is_stop) and not flows.is_passed_over(agenda.stack, step):
        _doom_graph(agenda, step)


def _doom_graph(agenda: Agenda, step: AnyRun) -> None:
    stack = agenda.stack
    if job_store.fixed_facts(stack, step.job_ref).options.fail_fast:
        job = job_store.by_ref(stack, step.job_ref)
        agenda.add(
            records.change(stack, job, lambda it: jobs.doom(it, step.ordinal, stack.moment()))
        )


def after_member(agenda: Agenda, member: TaskRun) -> None:
    """For a final item or chunk, before its lane is passed on, and for a chunk that is to go on."""
    stack = agenda.stack
    has_failed = member.status is Status.FAILURE or bool(member.chunk and member.chunk.failed)
    if not has_failed or (member.error and member.error.is_stop):
        return
    batch = items.batch_of(stack, member)
    if not batch.batch.fail_fast or batch.is_kept:
        return
    if batch.stop is None and _is_one_too_many(stack, batch, member):
        first = items.failed_in(stack, member)[0].error or CALLED_OFF
        doomed = records.change(
            stack, batch, lambda it: rules.doom_batch(it, first, stack.moment())
        )
        agenda.add(doomed)
        batch = doomed or items.read_group(stack, batch.id) or batch
        items.remember_batch(stack, batch)
    # The graph need not wait until the batch's running attempts have ended.
    if batch.doom is not None and not flows.of(stack, batch).optional:
        _doom_graph(agenda, batch)


def calls_off_chunk(agenda: Agenda, task: TaskRun) -> bool:
    """Between two invocations of a chunk: whether its failed items have now ended the others."""
    if task.chunk is None or not task.chunk.failed:
        return False
    after_member(agenda, task)
    if is_doomed := items.batch_of(agenda.stack, task).doom is not None:
        start.end(agenda, task, CALLED_OFF)
    return is_doomed


def _is_one_too_many(stack: Stack, batch: GroupRun, member: TaskRun) -> bool:
    """The batch's tally would take a read for every page, so its failures have sets of their own.

    Each scheduler adds its member and then reads, so the last of two sees both. A chunk that is
    still open may add itself again with more failures, and then its highest number counts.
    """
    counts = member.chunk.counts if member.chunk and not member.ended else None
    own = (counts or flows.counts_of(stack, member)).failed
    most = batch.batch.tolerated_of(batch.size or 0)
    if own > most or most >= (batch.size or 0):
        return own > most
    count = most // FAILURES_PER_SET + 1
    sets = [parts.set_of(batch, f"failed{number}") for number in range(count)]
    mine = sets.pop((member.index or 0) % count)
    noted = [*stack.rows.add(mine, [f"{member.index}:{own}"], batch.expires_at or 0)]
    for row in stack.rows.get_many(sets).values() if sets else ():
        noted += row.members
    pairs = (it.partition(":") for it in noted)
    highest = dict(sorted((index, int(failed)) for index, _, failed in pairs))
    return sum(highest.values()) > most


def awaits_sweep(job: JobRow, work: Work) -> bool:
    """A part of other work, such as opening, goes on first, or nobody would hand on the next."""
    is_other_work = work.part is not None and work.part.phase != PHASE
    return job.is_calling_off and not is_other_work


def sweep(agenda: Agenda, job: JobRow, work: Work) -> None:
    stack, steps = agenda.stack, job.outline.steps

    def call_off(step: AnyRun | None) -> None:
        if step is None or step.ended or step.is_kept or step.step.cleans_up:
            return
        if step.is_blocked:
            marked = records.change(stack, step, lambda it: rules.forego(it, stack.moment()))
            step = marked or records.reload(stack, step)
        if isinstance(step, TaskRun) and not step.is_blocked:
            start.stop(agenda, step, CALLED_OFF)
        elif step is not None and not step.is_blocked:
            start.end(agenda, step, CALLED_OFF)

    def sweep_page(number: int) -> None:
        stack.each(call_off, tasks.step_page(stack, job.ref, number * keys.PAGE, steps))

    if parts.run(agenda, job, work.part, PHASE, keys.pages(steps), sweep_page):
        if job.doom is not None and job.doom.ordinal is not None:
            _doom_parent(agenda, job)
        agenda.add(records.change(stack, job, rules.swept))


def after_stop(agenda: Agenda, job: JobRow) -> None:
    """A nested graph that is past its deadline has failed, however long its undos will take."""
    if job.options.fail_fast and deadlines.has_timed_out(job):
        _doom_parent(agenda, job)


def _doom_parent(agenda: Agenda, child: JobRow) -> None:
    """The graph above need not wait until the child's running attempts and clean-up have ended."""
    task = tasks.get_task(agenda.stack, child.tree.parent or "")
    if task and task.index is None and not flows.of(agenda.stack, task).optional:
        _doom_graph(agenda, task)
