"""Tasks that come to a limit: straight in if nobody waits and there is room, else queued."""

from collections.abc import Sequence
from itertools import zip_longest

from taskmill.engine.limits import rates, turns
from taskmill.engine.limits import waiters as queued
from taskmill.engine.limits.line import WAITERS_PER_READ
from taskmill.engine.limits.queue import ROUNDS, Queue
from taskmill.engine.limits.slots import Slots, held, if_still_held
from taskmill.engine.runs import dispatch
from taskmill.engine.work.agenda import Agenda
from taskmill.model.jobs import JobRow
from taskmill.model.limits import HeldSlot, LimitId, Slot, Waiter
from taskmill.model.runs import TaskRun
from taskmill.model.states import Ready
from taskmill.model.types import Type
from taskmill.stack import Stack
from taskmill.store import jobs, keys, limits, records
from taskmill.store import tasks as task_store


def arrive(
    agenda: Agenda,
    id: LimitId,
    type: Type,
    arriving: Sequence[TaskRun],
    spent: Sequence[HeldSlot] = (),
) -> list[TaskRun]:
    """Returns the tasks that someone else changed meanwhile, as they now are.

    `spent` are the slots of the task whose end has started these. One task needs no search for
    room if such a slot is there to take, or to pass on to whoever is before it in the queue.
    """
    stack = agenda.stack
    changed: list[TaskRun] = []
    size = _only_slots(id, type)
    if id.key_digest and id != limits.of_key(stack, arriving[0]):
        # It is not the task's own limit. The queue will pass the task on to that, without a slot.
        size = None
    own = next((it for it in spent if it.limit == id), None)
    freed = if_still_held(stack, own) if own and size and len(arriving) == 1 else None
    if size and not limits.waiters(stack, id, 1):
        arriving, changed = _walk_in(agenda, Slots(agenda, id, freed), type, size, arriving)
        freed = None
    written = stack.each(lambda task: _store_input(stack, task), arriving)
    changed += [current for won, current in written if current and not won]
    arriving = [current for won, current in written if current and won]
    return changed + (_enqueue(agenda, id, type, arriving, freed) if arriving else [])


def _store_input(stack: Stack, task: TaskRun) -> tuple[bool, TaskRun | None]:
    """A task may come with an input or a key that its scheduler has not written yet.

    Whoever serves the queue claims the task as its row has it, and would send it without them.
    """
    is_filled_in = task.resolved is not None or task.key is not None
    if is_filled_in and isinstance(task.state, Ready):
        return records.write(stack, task)
    return True, task


def _only_slots(id: LimitId, type: Type) -> int | None:
    """The limit's size, if one of its slots is all that a task needs."""
    policy = type.policy()
    if id.key_digest:
        return None if queued.own_limit(type) else policy.key_concurrency
    return None if type.is_held or policy.rate_per_second else policy.max_concurrency


def _walk_in(
    agenda: Agenda, slots: Slots, type: Type, size: int, arriving: Sequence[TaskRun]
) -> tuple[list[TaskRun], list[TaskRun]]:
    """Returns the tasks that found no slot, and those that someone else changed."""
    left = sorted(arriving, key=lambda task: queued.new(task, slots.id).rank)
    changed: list[TaskRun] = []

    def enter(pair: tuple[Slot, TaskRun]) -> bool:
        if (slot := slots.take(*pair)) is None:
            return False
        won, current = dispatch.claim(agenda, pair[1], type, held(slot))
        if not won:
            slots.not_written(slot, current)
            changed.extend([current] if current else [])
        return True

    for _ in range(ROUNDS):
        room = slots.room(size, len(left)) or []
        entered = agenda.stack.each(enter, list(zip(room, left, strict=False)))
        left = [task for task, is_in in zip_longest(left, entered) if not is_in]
        if all(entered):
            break
    slots.give_back()
    return left, changed


def _enqueue(
    agenda: Agenda, id: LimitId, type: Type, arriving: Sequence[TaskRun], freed: Slot | None
) -> list[TaskRun]:
    """Join the queue, then look for room, and only then leave the index.

    A scheduler that frees a slot does the reverse: it frees, then reads the queue. So whichever of
    the two is second sees the other's write, and no task waits beside a vacant slot.
    """
    stack = agenda.stack
    joining = [(task, _waiter(stack, id, task)) for task in arriving]
    waiters = [waiter for _, waiter in joining]
    stack.each(lambda waiter: records.create(stack, waiter), waiters)
    served = _look_for_room(agenda, id, type, waiters, freed)

    def wait(pair: tuple[TaskRun, Waiter]) -> TaskRun | None:
        task, waiter = pair
        won, current = records.write(stack, queued.wait(task, waiter))
        if not won and current and current.status.final and current.error:
            # The task was stopped before its row named this waiter, so the scheduler that settles
            # it cannot delete the waiter. Left in the queue, that would use up a dispatch time
            # under a rate, and a turn of its fair key.
            stack.rows.delete(keys.of(waiter))
        return None if won else current

    lost = stack.each(wait, [pair for pair in joining if pair[1].rank not in served])
    return [task for task in lost if task]


def _waiter(stack: Stack, id: LimitId, task: TaskRun) -> Waiter:
    """The share and the fair key are read from the job's row, to keep each task's row small."""
    if id.key_digest:
        return queued.new(task, id)
    job = jobs.fixed_facts(stack, task.job_ref)
    return turns.in_share(job, queued.new(task, id, _fair_key(stack, job, task)))


def _fair_key(stack: Stack, job: JobRow, task: TaskRun) -> str:
    if task.concurrency_key is not None and not task.slots:
        return turns.IN_COMMON
    if job.options.fair_key is None and job.tree.root is not None:
        job = jobs.fixed_facts(stack, job.tree.root)
    return turns.fair_key(job)


def _look_for_room(
    agenda: Agenda, id: LimitId, type: Type, own: Sequence[Waiter], freed: Slot | None
) -> set[str]:
    """Returns the ranks that left the queue."""
    served: set[str] = set()
    if freed is not None:
        queue = Queue(agenda, id, freed=freed)
        served = queue.serve()
        if queue.is_full or own[0].rank in served:
            return served
    if _will_be_served(agenda.stack, id, type, own):
        return served
    return served | Queue(agenda, id).serve()


def _will_be_served(stack: Stack, id: LimitId, type: Type, own: Sequence[Waiter]) -> bool:
    """Whether another scheduler is certain to read the queue after now."""
    has_rate = type.policy().rate_per_second and not id.key_digest
    if has_rate and rates.wakes_shortly(limits.get(stack, id), stack.clock.now()):
        return True
    ranks = {waiter.rank for waiter in own}
    others = [it for it in limits.waiters(stack, id, WAITERS_PER_READ) if it.rank not in ranks]
    if not others:
        return False
    # A task whose row says that it waits has looked for room and found none, so whoever makes room
    # will serve the queue. Any such task proves that. In a busy queue the first is just being
    # claimed and the last is still arriving, so one in between is the likeliest.
    other = others[len(others) * 2 // 3]
    task = task_store.get_task(stack, other.task_id)
    return task is not None and queued.waits_as(task, other)
