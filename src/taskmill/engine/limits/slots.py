"""A limit's slots. Each has its own row, so a write costs the same however large the limit."""

from collections.abc import Iterable

from taskmill.engine.limits import slot_rules as rules
from taskmill.engine.limits import turns
from taskmill.engine.work.agenda import Agenda
from taskmill.model.limits import HeldSlot, LimitId, Slot, Turn
from taskmill.model.runs import TaskRun
from taskmill.stack import Stack
from taskmill.store import keys, limits, records

SLOTS_PER_READ = 32
"""As many as fit DynamoDB's 4 KB read unit."""


class Slots:
    """Finds and takes slots. One that it holds for no task is a spare, until it is given back."""

    def __init__(self, agenda: Agenda, id: LimitId, freed: Slot | None = None) -> None:
        self._agenda = agenda
        self._stack = agenda.stack
        self.id = id
        self.spares = [freed] if freed else []

    def room(self, size: int, wanted: int, *, is_thorough: bool = False) -> list[Slot] | None:
        """Up to `wanted` slots to take. If there are spares, only those.

        None if telling takes a count of very many slots, which only a thorough search makes.
        """
        stack, id = self._stack, self.id
        starts = list(range(0, size, SLOTS_PER_READ))
        if limits.slots(stack, id, size, 1):
            # The limit was lowered, and the tasks that hold slots above it still count.
            most = limits.MOST_SLOTS + 1 if is_thorough else 2 * SLOTS_PER_READ
            if len(every := limits.slots(stack, id, 0, most)) == most:
                return None
            mine = {slot.number for slot in self.spares}
            others = [slot for slot in every if slot.task_id and slot.number not in mine]
            self._index(others)
            wanted = min(wanted, size - len(others))
        else:
            # In random order, a limit with room to spare takes one read, and schedulers that look
            # at the same time seldom pick the same slot.
            starts.sort(key=lambda _: stack.chance.random())
        found = [slot for slot in self.spares if slot.number < size]
        if found or wanted <= 0:
            return found[: max(wanted, 0)]
        for start in starts:
            stored = {slot.number: slot for slot in limits.slots(stack, id, start, SLOTS_PER_READ)}
            self._index(stored.values())
            numbers = range(start, min(start + SLOTS_PER_READ, size))
            for number in sorted(numbers, key=lambda _: stack.chance.random()):
                slot = stored.get(number) or Slot(limit=id, number=number)
                if slot.task_id is None:
                    found.append(slot)
            if len(found) >= wanted:
                break
        return found[:wanted]

    def take(self, slot: Slot, task: TaskRun, turn: Turn | None = None) -> Slot | None:
        stack = self._stack
        was_spare = slot in self.spares
        if was_spare:
            self.spares.remove(slot)
        taken = rules.take(slot, task, stack.token(8), stack.moment())
        won, current = records.write(stack, turns.given(taken, turn))
        if not won and was_spare and current and current.token == slot.token:
            self.spares.append(current)
        return current if won else None

    def not_written(self, slot: Slot, task: TaskRun | None) -> None:
        """The write to the task seems lost. It may have landed, and then the slot is the task's."""
        if not (task and rules.has_landed(slot, task)):
            self.spares.append(slot)

    def give_back(self) -> None:
        """Each goes on the agenda, so that this scheduler reads the queue again after vacating."""
        for spare in self.spares:
            self._agenda.add(self._vacate(spare))

    def _vacate(self, slot: Slot) -> Slot | None:
        stack = self._stack
        return records.change(stack, slot, lambda it: rules.vacate(it, slot.token, stack.moment()))

    def _index(self, found: Iterable[Slot]) -> None:
        stack = self._stack
        stack.each(
            lambda slot: records.change(stack, slot, lambda it: rules.indexed(it, stack.moment())),
            [slot for slot in found if slot.due is None],
        )


def held(slot: Slot) -> HeldSlot:
    return HeldSlot(slot.limit, slot.number, slot.token)


def if_still_held(stack: Stack, held: HeldSlot) -> Slot | None:
    """None if the slot has been passed on or vacated, and so has another token."""
    slot = records.get(stack, Slot, keys.slot(held.limit, held.number))
    return slot if slot is not None and slot.token == held.token else None
