"""The occasions on which a scheduler serves a limit's queue.

A waiting task is not in the index, so some row that is must lead a tick to its queue: a slot, the
limit's row, the type's row, or a task that is still arriving. A scheduler serves the queue before
it takes any of these out of the index. Resuming a paused type puts the type's row back in.
"""

from itertools import islice

from taskmill.engine.limits import rates
from taskmill.engine.limits.queue import Queue
from taskmill.engine.limits.slots import if_still_held
from taskmill.engine.runs import dispatch
from taskmill.engine.types.rules import rechecked
from taskmill.engine.work import parts
from taskmill.engine.work.agenda import Agenda
from taskmill.model.limits import HeldSlot, Limit, LimitId, Slot
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.model.states import Sent
from taskmill.model.types import Type
from taskmill.store import keys, limits, records, types

KEYS_AT_ONCE = 20


def leave(agenda: Agenda, task: AnyRun) -> None:
    """Take a task whose attempt is over out of any queue, and pass its slots on."""
    if not isinstance(task, TaskRun):
        return
    if queued := task.ended and task.ended.queued:
        agenda.stack.rows.delete(keys.waiter(queued.limit, queued.rank))
    # The type's slot goes first, so that the next task of the same key finds it free.
    for held in reversed(task.spent):
        free(agenda, held)


def free(agenda: Agenda, held: HeldSlot) -> None:
    """Pass the slot straight to the next waiter. A repeat finds another token, and stops."""
    if slot := if_still_held(agenda.stack, held):
        Queue(agenda, held.limit, freed=slot).serve()


def offer(agenda: Agenda, vacant: Slot) -> None:
    """A task may have joined the queue just before this slot was vacated, and found no room."""
    Queue(agenda, vacant.limit).serve()
    records.delete(agenda.stack, vacant)


def resume(agenda: Agenda, limit: Limit) -> None:
    """The limit's reminder is due."""
    stack, now = agenda.stack, agenda.stack.clock.now()
    if rates.wakes_shortly(limit, now) and limit.wake_at > now:
        return
    queue = Queue(agenda, limit.limit, is_thorough=True)
    queue.serve()
    if queue.rate.skipped_some and not queue.reminder.is_set:
        # The scheduler that took times for those waiters may have died.
        queue.reminder.set(rates.LAPSE)
    if queue.reminder.is_set:
        return
    latest = queue.rate.after_own_writes(limit)
    if limit.wake_at:
        # An arriving task that saw this reminder did not serve the queue itself. So the queue is
        # read once more, after the write that withdraws the reminder.
        agenda.add(records.write(stack, rates.reminded(latest))[1])
    elif limit.last_at:
        records.write(stack, rates.rested(latest))
    else:
        records.delete(stack, limit)


def _withdraw_claims(agenda: Agenda, type: Type) -> None:
    """Claims that wait for a worker would run during the pause, or all at once after it.

    Any that there is no time for are withdrawn when the monitor has them sent again.
    """
    stack, deadline = agenda.stack, parts.deadline(agenda.stack)
    # This scheduler will admit the withdrawn tasks again. With the type as it was cached before
    # the pause, it would claim them at once.
    types.read(stack, type.name)

    def walk(shard: str) -> None:
        after = None
        while stack.clock.now() < deadline:
            entries, after = stack.rows.index("queue", shard, after=after, limit=keys.PAGE)
            wanted = [it.key for it in entries if it.key.pk.startswith(keys.TASK_PREFIX)]
            for task in records.get_many(stack, TaskRun, wanted):
                if task.step.type == type.name and isinstance(task.state, Sent):
                    dispatch.withdraw(agenda, task)
            if after is None:
                return

    stack.each(walk, keys.RUNNING)


def recheck(agenda: Agenda, type: Type) -> None:
    """Serve every queue of a type whose settings have changed."""
    stack = agenda.stack

    def serve(id: LimitId) -> None:
        Queue(agenda, id, is_thorough=True).serve()

    if not type.recheck_from:
        if type.is_held:
            _withdraw_claims(agenda, type)
        serve(LimitId(type.name))
    queues = list(islice(limits.queued_keys(stack, type.name, type.recheck_from), KEYS_AT_ONCE))
    stack.each(serve, queues)
    up_to = queues[-1].key_digest if len(queues) == KEYS_AT_ONCE else None
    won, current = records.write(stack, rechecked(type, up_to, stack.moment()))
    if won and current and up_to:
        parts.share(agenda, current)
