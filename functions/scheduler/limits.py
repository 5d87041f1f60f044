"""The occasions to serve a limit's queue.

A parked task is not in the index, so something that is must answer for its queue: a held slot, a
vacant one, the limit's row, the type's row, or a task that is still being parked. Each of them
serves the queue before it leaves the index. A paused type's row returns to it on resuming.
"""

from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from taskmill.engine.agenda import Agenda
from taskmill.lifecycle import tasks
from taskmill.model.limits import Hold, Limit, LimitId, Slot, Waiter
from taskmill.model.tasks import Task
from taskmill.model.types import Type
from taskmill.stack import Stack
from taskmill.store import keys, limits, records
from taskmill.store import tasks as task_store

from .serve import Server

KEYS_AT_ONCE = 20


def enqueue(agenda: Agenda, id: LimitId, arriving: Sequence[Task]) -> list[Task]:
    """Queue, then look for room, and only then leave the index. Returns tasks that changed."""
    stack = agenda.stack
    places = [(task, tasks.waiter(task, id)) for task in arriving]
    stack.each(lambda place: records.create(stack, place[1]), places)
    served = set() if _is_blocked(stack, id) else Server(agenda, id).run()

    def park(place: tuple[Task, Waiter]) -> Task | None:
        won, current = records.write(stack, tasks.park(*place))
        return None if won else current

    lost = stack.each(park, [place for place in places if place[1].rank not in served])
    return [task for task in lost if task]


def _is_blocked(stack: Stack, id: LimitId) -> bool:
    """A task that finished parking found no room, so whoever makes room will serve the queue."""
    for head in limits.waiters(stack, id, 1):
        task = task_store.get_task(stack, head.task_id)
        return task is not None and tasks.is_parked_at(task, head)
    return False


def free(agenda: Agenda, hold: Hold) -> None:
    """Hand the slot straight to the next in the queue."""
    slot = records.get(agenda.stack, Slot, keys.slot(hold.limit, hold.number))
    if slot is not None and slot.token == hold.token:
        Server(agenda, hold.limit, slot).run()


def offer(agenda: Agenda, vacant: Slot) -> None:
    Server(agenda, vacant.limit).run()
    records.delete(agenda.stack, vacant)


def resume(agenda: Agenda, limit: Limit) -> None:
    server = Server(agenda, limit.limit)
    server.run()
    if server.will_come_back:
        return
    if not limit.last_at:
        records.delete(agenda.stack, limit)
    else:
        records.write(agenda.stack, replace(server.own_write(limit), due=None, wake_at=0))


def recheck(agenda: Agenda, type: Type) -> None:
    """Serve every queue of a type whose settings have changed."""
    stack = agenda.stack
    if not type.recheck_from:
        Server(agenda, LimitId(type.name)).run()
    queues = list(islice(limits.queued_keys(stack, type.name, type.recheck_from), KEYS_AT_ONCE))
    stack.each(lambda id: Server(agenda, id).run(), queues)
    if len(queues) < KEYS_AT_ONCE:
        records.write(stack, replace(type, due=None, recheck_from=""))
    else:
        further = replace(type, recheck_from=queues[-1].key_digest, due=stack.moment().soon)
        won, current = records.write(stack, further)
        if won and current:
            agenda.share(current)
