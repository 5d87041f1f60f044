"""Letting the head of one limit's queue go, as far as its slots, its rate and pausing allow."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from taskmill.engine.agenda import Agenda
from taskmill.lifecycle import limits, tasks
from taskmill.model.limits import Hold, Limit, LimitId, Slot, Waiter
from taskmill.model.tasks import Task, TaskId
from taskmill.model.types import Type
from taskmill.stack import SECOND
from taskmill.store import keys, records, types
from taskmill.store import limits as limit_store

from . import dispatch, slots

ROUNDS = 8
AT_ONCE = 100


def next_limit(task: Task, type: Type) -> LimitId | None:
    policy = type.policy()
    limited = bool(policy.max_concurrency or policy.rate_per_second)
    return tasks.next_limit(task, paused=policy.paused, limited=limited)


class Turn(NamedTuple):
    waiter: Waiter
    task: Task
    slot: Slot | None
    time: int


class Server:
    """Any number may serve one queue at once: every step is a conditional write."""

    def __init__(self, agenda: Agenda, id: LimitId, freed: Slot | None = None) -> None:
        self._agenda = agenda
        self._stack = agenda.stack
        self._id = id
        self._handing_on = freed is not None
        """With one slot to pass on, it need not look for others: they have their own servers."""
        self._spares = [freed] if freed else []
        self._served: set[str] = set()
        self._written: dict[int, Limit] = {}
        self.will_come_back = False

    def run(self) -> set[str]:
        """Returns the ranks that left the queue."""
        for _ in range(ROUNDS):
            if not self._round():
                break
        else:
            self._come_back(limit_store.get(self._stack, self._id), self._stack.clock.now())
        for spare in self._spares:
            self._agenda.follow(self._vacate(spare))
        return self._served

    def own_write(self, limit: Limit) -> Limit:
        """The limit's row as it is now, if only this server has written it since `limit`."""
        while limit.updated_at in self._written:
            limit = self._written[limit.updated_at]
        return limit

    def _vacate(self, spare: Slot) -> Slot | None:
        stack = self._stack
        return records.change(stack, spare, lambda s: limits.vacate(s, spare.token, stack.moment()))

    def _round(self) -> bool:
        """True if the queue must be read again: only an empty queue or no room is an end."""
        stack = self._stack
        queue = limit_store.waiters(stack, self._id, 1 if self._handing_on else AT_ONCE)
        if not queue:
            return False
        # Never from the cache: a task parked under old settings must meet the new ones here.
        type = types.read(stack, self._id.type)
        if type is None or not type.function:
            stack.each(lambda it: dispatch.type_for(self._agenda, it[1]), self._waiting(queue))
            return True
        policy = type.policy()
        is_key = bool(self._id.key_digest)
        if policy.paused and not is_key:
            return False
        size = policy.key_concurrency if is_key else policy.max_concurrency
        rate = None if is_key else policy.rate_per_second
        if rate:
            queue = queue[: int(rate * limits.RATE_WINDOW / SECOND) + 2]
        room: Sequence[Slot | None] = [None] * len(queue)
        if size:
            room = slots.room(stack, self._id, size, len(queue), self._spares)
        if not room:
            return False
        waiting = self._waiting(queue[: len(room)])
        keyless = [
            it for it in waiting if not is_key and next_limit(it[1], type) not in (None, self._id)
        ]
        if keyless or not waiting:
            self._send_to_keys(keyless)
            return True
        times = self._reserve(rate, len(waiting)) if rate else [0] * len(waiting)
        turns = [
            Turn(*it, slot, time) for it, slot, time in zip(waiting, room, times, strict=False)
        ]
        stack.each(lambda turn: self._serve(turn, type), turns)
        return not self.will_come_back and not (
            self._handing_on and self._served and not self._spares
        )

    def _waiting(self, queue: Sequence[Waiter]) -> list[tuple[Waiter, Task]]:
        """Drops the places whose tasks have moved on."""
        stack = self._stack
        wanted = [keys.task(id) for place in queue if (id := TaskId.parse(place.task_id))]
        found = {str(task.id): task for task in records.get_many(stack, Task, wanted)}
        waiting, stale = [], []
        for place in queue:
            task = found.get(place.task_id)
            if task and tasks.waits_at(task, place):
                waiting.append((place, task))
            else:
                stale.append(keys.of(place))
        stack.each(stack.rows.delete, stale)
        return waiting

    def _send_to_keys(self, waiting: Sequence[tuple[Waiter, Task]]) -> None:
        """Tasks that were paused before they had their key's slot go for that first, in order."""
        moved = self._stack.each(lambda it: self._unpark(*it, None), waiting)
        self._agenda.start([task for won, task in moved if won and task])

    def _unpark(self, place: Waiter, task: Task, hold: Hold | None) -> tuple[bool, Task | None]:
        won, current = records.write(self._stack, tasks.ready(task, self._stack.moment(), hold))
        if won:
            self._leave(place)
        return won, current

    def _leave(self, place: Waiter) -> None:
        self._served.add(place.rank)
        self._stack.rows.delete(keys.of(place))

    def _reserve(self, rate: float, wanted: int) -> list[int]:
        """Dispatch times for as many as the rate allows now, and a wake-up for the others."""
        limit = limit_store.get(self._stack, self._id)
        while True:
            times = limits.dispatch_times(limit, rate, wanted, self._stack.clock.now())
            taken = replace(limit, last_at=times[-1]) if times else limit
            if len(times) < wanted:
                won, current = self._try_come_back(taken, limits.next_turn(taken, rate))
            else:
                won, current = records.write(self._stack, taken)
            if won and current:
                self._written[limit.updated_at] = current
                return times
            limit = current or Limit(limit=self._id)

    def _come_back(self, limit: Limit, when: int) -> None:
        while True:
            won, current = self._try_come_back(limit, when)
            if won:
                return
            limit = current or Limit(limit=self._id)

    def _try_come_back(self, limit: Limit, when: int) -> tuple[bool, Limit | None]:
        at = self._stack.moment()
        won, current = records.write(self._stack, limits.come_back(limit, when, at))
        if won and current:
            self.will_come_back = True
            if when <= at.now:
                self._agenda.share(current)
            elif when != limit.wake_at:
                self._agenda.later(current, when)
        return won, current

    def _serve(self, turn: Turn, type: Type) -> None:
        stack = self._stack
        if (early := turn.time - stack.clock.now()) > 0:
            stack.clock.sleep(early / SECOND)
        slot = turn.slot and self._take(turn.slot, turn.task)
        if turn.slot and not slot:
            return
        hold = Hold(self._id, slot.number, slot.token) if slot else None
        if hold and self._id.key_digest and next_limit(replace(turn.task, slots=(hold,)), type):
            won, current = self._unpark(turn.waiter, turn.task, hold)
            self._agenda.follow(current if won else None)
        else:
            won, current = dispatch.claim(self._agenda, turn.task, type, hold)
            if won:
                self._leave(turn.waiter)
        # A write that seems lost may have landed, and then the slot is the task's.
        if slot and not won and not (current and limits.has_landed(slot, current)):
            self._spares.append(slot)

    def _take(self, slot: Slot, task: Task) -> Slot | None:
        stack = self._stack
        was_spare = slot in self._spares
        if was_spare:
            self._spares.remove(slot)
        won, current = records.write(stack, limits.take(slot, task, stack.token(8), stack.moment()))
        if not won and was_spare and current and current.token == slot.token:
            self._spares.append(current)
        return current if won else None
