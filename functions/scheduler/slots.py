"""Finding free slots. Each has its own row, so a write costs the same however large the limit."""

from collections.abc import Sequence

from taskmill.model.limits import LimitId, Slot
from taskmill.stack import Stack
from taskmill.store import limits

WINDOW = 32
"""Slots that one read unit covers."""


def room(stack: Stack, id: LimitId, size: int, wanted: int, spares: Sequence[Slot]) -> list[Slot]:
    """Up to `wanted` slots to take. `spares` are in the caller's hands, and are used first."""
    windows = list(range(0, size, WINDOW))
    if limits.slots(stack, id, size, 1):
        # The limit was lowered, and holders of the slots above it still count.
        mine = {slot.number for slot in spares}
        every = limits.slots(stack, id, 0, 10_000)
        wanted = min(wanted, size - sum(bool(s.task_id) and s.number not in mine for s in every))
    else:
        # From a random window, a limit with room to spare takes one read, and copies rarely clash.
        first = int(stack.chance.random() * len(windows))
        windows = windows[first:] + windows[:first]
    found = [slot for slot in spares if slot.number < size]
    if found or wanted <= 0:
        return found[: max(wanted, 0)]
    for start in windows:
        stored = {slot.number: slot for slot in limits.slots(stack, id, start, WINDOW)}
        for number in range(start, min(start + WINDOW, size)):
            slot = stored.get(number) or Slot(limit=id, number=number)
            if slot.task_id is None:
                found.append(slot)
        if len(found) >= wanted:
            break
    return found[:wanted]
