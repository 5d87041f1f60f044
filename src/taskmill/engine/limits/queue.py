"""Letting the head of one limit's queue go, as far as its slots, its rate and a pause allow."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from taskmill.engine.limits import crowd, rates, turns
from taskmill.engine.limits import waiters as queued
from taskmill.engine.limits.line import WAITERS_PER_READ, Line
from taskmill.engine.limits.rate import Rate
from taskmill.engine.limits.reminder import Reminder
from taskmill.engine.limits.slots import Slots, held
from taskmill.engine.runs import dispatch, tasks
from taskmill.engine.work.agenda import Agenda
from taskmill.model.limits import HeldSlot, LimitId, Slot, Turn, Waiter
from taskmill.model.runs import TaskId, TaskRun
from taskmill.model.types import Type
from taskmill.stack import SECOND
from taskmill.store import keys, limits, records, types
from taskmill.store import tasks as task_store
from taskmill.store.upgrade import remnants

ROUNDS = 8
AT_ONCE = 100
MOST_UNDER_A_RATE = 500

RECOUNT_WAIT = SECOND
"""After a large limit is lowered, its slots are counted this often, and not as each task ends."""


class Grant(NamedTuple):
    """What a waiter is to go with."""

    waiter: Waiter
    slot: Slot | None
    turn: Turn | None = None
    time: int = 0


class Queue:
    """Any number of schedulers may serve one queue at once: every step is a conditional write."""

    def __init__(
        self, agenda: Agenda, id: LimitId, *, freed: Slot | None = None, is_thorough: bool = False
    ) -> None:
        self._agenda = agenda
        self._stack = agenda.stack
        self._id = id
        self._is_passing_on = freed is not None
        """It has one slot to pass on. Whoever frees each other slot passes that one on."""
        self._is_thorough = is_thorough
        self._slots = Slots(agenda, id, freed)
        self._served: set[str] = set()
        self._gone: set[str] = set()
        """The ranks that another scheduler served first."""
        self._still_waiting: set[str] = set()
        """The ranks that could not go, as another scheduler wrote their slot or task first."""
        self._stray: list[Waiter] = []
        """The entries that this round has found stray, and has deleted."""
        self._turns = freed.turns if freed else ()
        self.is_full = False
        """There is no other room, since the task that got the freed slot had looked for some."""
        self.reminder = Reminder(agenda, id)
        self.rate = Rate(agenda.stack, id, self.reminder)

    def serve(self) -> set[str]:
        """Returns the ranks that left the queue."""
        # Giving a spare slot back has this queue served again, so then no reminder is needed.
        if all(self._round() for _ in range(ROUNDS)) and not self._slots.spares:
            self.reminder.set()
        self._slots.give_back()
        return self._served

    def _depth(self) -> int:
        """How many waiters to read. Under a rate, those that already have times come first."""
        type = None if self._id.key_digest else types.cached(self._stack, self._id.type)
        if per_second := type and type.policy().rate_per_second:
            return min(int(1.5 * per_second) + 5, MOST_UNDER_A_RATE)
        return WAITERS_PER_READ if self._is_passing_on else AT_ONCE

    def _round(self) -> bool:
        """Returns whether to read the queue again. An empty queue, or no room, ends that."""
        stack, id = self._stack, self._id
        self._stray.clear()
        line = Line(stack, id, self._depth())
        if not line.head:
            return False
        # Never from the cache: a task that queued under old settings must meet the new ones here.
        type = types.read(stack, id.type)
        if type is None or not type.function:
            stack.each(lambda it: dispatch.type_for(self._agenda, it[1]), self._waiting(line.head))
            return True
        # A key's queue goes on: its next task then waits in the type's queue, keeping its turn.
        if type.is_held and not id.key_digest:
            return False
        policy = type.policy()
        size = policy.key_concurrency if id.key_digest else policy.max_concurrency
        per_second = None if id.key_digest else policy.rate_per_second
        is_single = self._is_passing_on and not per_second
        if not (room := self._room(size, 1 if is_single else len(line.head))):
            return False
        if per_second:
            timed = self.rate.reserve(per_second, line, len(room))
            if not timed:
                return False
            self._pace(timed, room, type)
        elif is_single:
            self._pass_on(line, room[0], size or 1, type)
        else:
            self._fill(line, room, type)
        if self._stray:
            # One fault leaves many entries in a row, and a round for each would hold the queue up.
            self._waiting(limits.waiters(stack, id, AT_ONCE, self._stray[0].rank))
            return True
        is_passed_on = self._is_passing_on and self._served and not self._slots.spares
        return not (self.reminder.is_set or is_passed_on)

    def _pace(
        self, timed: Sequence[tuple[Waiter, int]], room: Sequence[Slot | None], type: Type
    ) -> None:
        self._still_waiting.clear()
        pairs = zip(timed, room, strict=False)
        self._serve_all([Grant(it, slot, time=time) for (it, time), slot in pairs], type)
        if self._stray:
            self.rate.give_all_back([waiter for waiter, _ in timed])
            return
        if lost := [waiter for waiter, _ in timed if waiter.rank in self._still_waiting]:
            self.rate.give_back(lost)
        if any(waiter.rank not in self._served for waiter, _ in timed):
            # Other schedulers skip these waiters until their times have lapsed.
            self.reminder.set(rates.LAPSE)

    def _fill(self, line: Line, room: Sequence[Slot | None], type: Type) -> None:
        """Give many slots to many waiters, in turns.

        A slot's row says which fair key it served last, and a slot that has no row yet knows of
        none. So this scheduler goes on from the lap of any slot that has one. Starting at the head
        each time would serve the first keys again, and never reach the last.
        """
        self._turns = self._turns or next((it.turns for it in room if it and it.turns), ())
        dealt = list(islice(line.deal(self._turns), len(room)))
        pairs = zip(dealt, room, strict=False)
        self._serve_all([Grant(it.waiter, slot, it.turn) for it, slot in pairs], type)
        for it in dealt:
            if it.turn and it.waiter.rank in self._served:
                self._turns = turns.with_turn(self._turns, it.turn)

    def _pass_on(self, line: Line, slot: Slot | None, size: int, type: Type) -> None:
        """Give the one freed slot to a waiter. If another scheduler has served that one, try the
        next: reading a task costs a tenth of reading the queue again.
        """
        stack, id = self._stack, self._id
        missed: list[Waiter] = []
        upcoming = line.upcoming(self._turns, crowd.reach(stack, id, size))
        for waiter, turn in crowd.picks(stack, id, upcoming):
            task = task_store.get_task(stack, waiter.task_id)
            if task and queued.may_wait_as(task, waiter):
                self._let_go([(Grant(waiter, slot, turn), task)], type)
                self.is_full = waiter.rank in self._served and queued.waits_as(task, waiter)
                if waiter.rank not in self._gone or not self._slots.spares:
                    break
                slot = slot and self._slots.spares[0]
            elif queued.is_stray(task, waiter, stack.clock.now()):
                stack.rows.delete(keys.of(waiter))
                break
            missed.append(waiter)
        else:
            # A scheduler that served these waiters may have died before it deleted them, and they
            # would then block the head for good. Deleting one in each round clears them.
            for waiter in missed[:1]:
                stack.rows.delete(keys.of(waiter))
        if missed:
            crowd.collided(stack, id, len(missed))

    def _room(self, size: int | None, wanted: int) -> Sequence[Slot | None]:
        if size is None:
            return [None] * wanted
        room = self._slots.room(size, wanted, is_thorough=self._is_thorough)
        if room is None:
            stack = self._stack
            if not rates.wakes_shortly(limits.get(stack, self._id), stack.clock.now()):
                self.reminder.set(RECOUNT_WAIT)
        return room or []

    def _serve_all(self, grants: Sequence[Grant], type: Type) -> None:
        """If a stray entry was dealt a turn, nobody goes, and the next round deals again.

        Otherwise each such entry would cost its namespace and its fair key a turn.
        """
        by_rank = {grant.waiter.rank: grant for grant in grants}
        waiting = self._waiting([grant.waiter for grant in grants])
        if not self._stray:
            self._let_go([(by_rank[waiter.rank], task) for waiter, task in waiting], type)

    def _let_go(self, granted: Sequence[tuple[Grant, TaskRun]], type: Type) -> None:
        going, keyless = [], []
        for grant, task in granted:
            if self._is_its_next(task, type):
                going.append((grant, task))
            else:
                keyless.append((grant.waiter, task))
        # A task that was paused before it had its key's slot must now go for that first. So must
        # one that has waited under another limit than that of its own key.
        moved = self._stack.each(lambda it: self._make_ready(*it, None), keyless)
        self._agenda.add_together([task for won, task in moved if won and task])
        self._stack.each(lambda it: self._serve(*it, type), going)

    def _is_its_next(self, task: TaskRun, type: Type) -> bool:
        """Whether this limit is the one that the task must pass now."""
        if self._id.key_digest:
            is_own = self._id == limits.of_key(self._stack, task)
            return is_own or self._id == remnants.limit_to_pass(self._stack, task)
        return not queued.needs_key(task, type)

    def _waiting(self, queue: Sequence[Waiter]) -> list[tuple[Waiter, TaskRun]]:
        """Deletes the waiters whose tasks have moved on."""
        stack = self._stack
        wanted = [keys.task(id) for waiter in queue if (id := TaskId.parse(waiter.task_id))]
        found = {str(task.id): task for task in records.get_many(stack, TaskRun, wanted)}
        waiting, stale = [], []
        for waiter in queue:
            task = found.get(waiter.task_id)
            if task and queued.may_wait_as(task, waiter):
                waiting.append((waiter, task))
            else:
                stale.append(keys.of(waiter))
            if queued.is_stray(task, waiter, stack.clock.now()):
                self._stray.append(waiter)
        stack.each(stack.rows.delete, stale)
        return waiting

    def _make_ready(
        self, waiter: Waiter, task: TaskRun, slot: HeldSlot | None
    ) -> tuple[bool, TaskRun | None]:
        won, current = records.write(self._stack, tasks.ready(task, self._stack.moment(), slot))
        if won:
            self._leave(waiter)
        return won, current

    def _leave(self, waiter: Waiter) -> None:
        self._served.add(waiter.rank)
        self._stack.rows.delete(keys.of(waiter))

    def _serve(self, grant: Grant, task: TaskRun, type: Type) -> None:
        stack, waiter = self._stack, grant.waiter
        slot = grant.slot and self._slots.take(grant.slot, task, grant.turn)
        if grant.slot and not slot:
            self._still_waiting.add(waiter.rank)
            return
        # The slot is taken before the sleep. Otherwise other schedulers would see it vacant, and
        # give turns to more waiters than there are slots for.
        if (early := grant.time - stack.clock.now()) > 0:
            stack.clock.sleep(early / SECOND)
        mine = held(slot) if slot else None
        if mine and self._id.key_digest and queued.own_limit(type):
            # It has its key's slot, and must still pass its type's limit.
            won, current = self._make_ready(waiter, task, mine)
            self._agenda.add(current if won else None)
        else:
            won, current = dispatch.claim(self._agenda, task, type, mine)
            if won:
                self._leave(waiter)
        if not won and current:
            if queued.may_wait_as(current, waiter):
                self._still_waiting.add(waiter.rank)
            else:
                self._gone.add(waiter.rank)
        if slot and not won:
            self._slots.not_written(slot, current)
