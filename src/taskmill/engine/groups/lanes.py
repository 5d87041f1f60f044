"""Rules for which item follows which in a batch.

A batch has `batch_concurrency` lanes, and each runs one item at a time. An item that ends passes
its lane to exactly one other, its successor: by default, item i to item i + lanes. Both rows
record any other choice, so that a scheduler which repeats the work arrives at the same one.
"""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from taskmill.model.places import Item, Succession
from taskmill.model.runs import TaskRun
from taskmill.stack import SECOND

MOST_RANKS = 1000
SCOUT_EVERY = 16

Order = Sequence[int] | None
"""The indexes of the items that take part in lanes, if a retry has kept the others."""


def around(index: int, lanes: int, size: int, order: Order) -> Succession:
    """The default."""
    if order is None:
        return Succession(index - lanes, index + lanes)
    rank = bisect_left(order, index)
    successor = order[rank + lanes] if rank + lanes < len(order) else size
    return Succession(order[rank - lanes] if rank >= lanes else -1, successor)


def _default(item: TaskRun, order: Order) -> Succession:
    assert isinstance(item.place, Item)
    return around(item.place.index, item.place.lanes, item.place.members, order)


def succession(item: TaskRun, order: Order = None) -> Succession:
    assert isinstance(item.place, Item)
    return item.place.succession or _default(item, order)


def _with(item: TaskRun, order: Order, **changes: int) -> TaskRun:
    assert isinstance(item.place, Item)
    changed = succession(item, order)._replace(**changes)
    return replace(item, place=replace(item.place, succession=changed))


def is_free(item: TaskRun, order: Order = None) -> bool:
    """Whether an item from another lane may still pass its lane to this one."""
    admitter = succession(item, order).admitter
    return item.is_blocked and admitter == _default(item, order).admitter >= 0


def taken_by(item: TaskRun, admitter: int, order: Order = None) -> TaskRun | None:
    """An item changes its admitter once at most. Otherwise two lanes could each count it."""
    return _with(item, order, admitter=admitter) if is_free(item, order) else None


def redirect(item: TaskRun, lost: int, successor: int, order: Order = None) -> TaskRun | None:
    """Choose another successor, as `lost` is past the batch's end or has another admitter."""
    is_lost = succession(item, order).successor == lost
    return _with(item, order, successor=successor) if is_lost else None


def search_time(item: TaskRun) -> int:
    """When a lane that has run out may search its whole batch. A hundred lanes do so a second."""
    assert isinstance(item.place, Item) and item.finished_at is not None
    rank = item.place.index % item.place.lanes % MOST_RANKS
    # A few need not wait. One of them soon finds the batch drained, which spares the rest a timer.
    # Nor need an item that held a slot, since its limit keeps such items from ending all at once.
    if rank % SCOUT_EVERY == 0 or item.spent:
        return 0
    return item.finished_at + SECOND // 2 + rank * SECOND // 100


def was_quick(item: TaskRun) -> bool:
    return item.began is not None and (item.finished_at or 0) - item.began.at < SECOND
