"""Reading a limit's queue and slots. These reads are consistent, which the index's are not."""

from collections.abc import Iterator

from taskmill.model.limits import Limit, LimitId, Slot, Waiter
from taskmill.model.runs import TaskRun
from taskmill.settings import SETTINGS
from taskmill.stack import Stack
from taskmill.store import jobs, keys, records

MOST_SLOTS = int(SETTINGS["max_concurrency"].rule.le or 0)

_DIGEST_LETTERS = "234567abcdefghijklmnopqrstuvwxyz"


def of_key(stack: Stack, task: TaskRun) -> LimitId:
    """The limit of the task's concurrency key. Each namespace has keys of its own."""
    namespace = jobs.fixed_facts(stack, task.job_ref).namespace
    return LimitId.of_key(task.step.type, task.concurrency_key or "", namespace)


def get(stack: Stack, id: LimitId) -> Limit:
    return records.get(stack, Limit, keys.limit(id)) or Limit(limit=id)


def waiters(stack: Stack, id: LimitId, most: int, start: str = "") -> list[Waiter]:
    """The queue, from the rank `start` on."""
    pk, prefix = keys.waiter(id, "")
    rows = stack.rows.range(pk, start=prefix + start, limit=most)
    return records.readable(stack, Waiter, (row for row in rows if row.key.sk.startswith(prefix)))


def slots(stack: Stack, id: LimitId, first: int, most: int) -> list[Slot]:
    pk, start = keys.slot(id, first)
    return records.readable(stack, Slot, stack.rows.range(pk, start=start, limit=most))


def queued_keys(stack: Stack, type: str, after: str) -> Iterator[LimitId]:
    """The type's keys that have a queue, by digest, at one read each however long the queue."""
    for letter in _DIGEST_LETTERS:
        while letter >= after[:1]:
            pk = keys.waiter(LimitId(type, letter), "").pk
            rows = stack.rows.range(pk, start=f"{after}$", limit=1)
            if not rows:
                break
            after = rows[0].key.sk.partition("#")[0]
            yield LimitId(type, after)
