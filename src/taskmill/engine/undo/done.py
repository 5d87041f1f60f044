"""Finding the undos that a task has had: in its job's undo job, in the repeats of that, and in the
undo jobs of later retries, which take back what an earlier job left standing.
"""

from bisect import bisect_left
from collections.abc import Iterator

from taskmill.model.base import UNKNOWN, Status
from taskmill.model.flow import Undone
from taskmill.model.runs import AnyRun, GroupRun, TaskId
from taskmill.ports import Key
from taskmill.stack import Stack
from taskmill.store import cache, flows, items, jobs, keys, segments, tasks


def is_undone(stack: Stack, id: TaskId | None) -> bool:
    return id is not None and any(it.status is Status.SUCCESS for it in undos_of(stack, id))


def has_met_undo(stack: Stack, id: TaskId) -> bool:
    """An undo of it has ended, however. Only a repeat of that undo may come to it again."""
    ended = (it for it in undos_of(stack, id) if it.status.final)
    return any(isinstance(it, GroupRun) or it.attempt or it.error == UNKNOWN for it in ended)


def note_later_undo(stack: Stack, target: Undone, by: TaskId, expires_at: int) -> None:
    """Note beside an earlier job's step that a retry's undo job undoes it, as nothing else leads
    from the step to that job. `by` has the retry's reference, and the ordinal in its undo job.
    """
    stack.rows.add(_later_key(TaskId(target.job_ref, target.ordinal)), [str(by)], expires_at)


def later_undos(stack: Stack, step: TaskId) -> list[TaskId]:
    found: list[TaskId] | None = cache.recall(stack, name := (step, "later", era(stack)))
    if found is None:
        row = stack.rows.get(_later_key(step))
        found = list(filter(None, map(TaskId.parse, sorted(row.members if row else ()))))
        cache.remember(stack, name, found)
    return found


def _later_key(step: TaskId) -> Key:
    return keys.tally(f"{step}#undone", 0, 0)


def era(stack: Stack) -> object:
    """Part of the cache key of all that this process remembers about undos.

    `start_era` forgets it all whenever a retry is planned or matched. The job that is retried may
    have had an undo meanwhile, and by old answers the retry would keep work that was taken back.
    """
    return stack.cache.setdefault(era, object())


def start_era(stack: Stack) -> None:
    stack.cache[era] = object()


def undos_of(stack: Stack, id: TaskId) -> Iterator[AnyRun]:
    """The task's own undo and each repeat of it. A batch with no failure stands for its items."""
    for undo in _undos_of_step(stack, id.of_step):
        if not isinstance(undo, GroupRun):
            yield undo
        elif (position := position_of(stack, undo, id.item or 0)) is not None:
            is_whole = undo.status is Status.SUCCESS and not (undo.counts and undo.counts.failed)
            yield from (
                [undo] if is_whole else items.stored(stack, undo, position, position + 1).values()
            )


def _undos_of_step(stack: Stack, id: TaskId) -> list[AnyRun]:
    found: list[AnyRun] | None = cache.recall(stack, name := (id, "undos", era(stack)))
    if found is None:
        found, is_settled = [], True
        for place in (id, *later_undos(stack, id)):
            undo_jobs = list(jobs.undo_and_repeats(stack, place.job_ref))
            steps = (tasks.get(stack, place._replace(job_ref=it.ref)) for it in undo_jobs)
            # A step with no type undoes only children.
            found += [it for it in steps if it and it.step.type and _is_for(stack, it, id)]
            is_settled &= not undo_jobs or undo_jobs[-1].status is Status.SUCCESS
        if is_settled:
            cache.remember(stack, name, found)
    return found


def _is_for(stack: Stack, undo: AnyRun, id: TaskId) -> bool:
    undone = flows.of(stack, undo).undone
    return undone is not None and (undone.job_ref, undone.ordinal) == (id.job_ref, id.ordinal)


def position_of(stack: Stack, undo: GroupRun, index: int, near: int = 0) -> int | None:
    """Where a batch of undos has an item. It lists indexes in order, and a loop's in reverse.

    The position after `near` is tried first, for a reader who goes through the items in order.
    """

    def listed(position: int) -> int:
        return int(segments.line(stack, undo.job_ref, undo.segments, position)[0])

    size = undo.size or 0
    if near + 1 < size and listed(near + 1) == index:
        return near + 1
    sign = -1 if size > 1 and listed(0) > listed(1) else 1
    position = bisect_left(range(size), sign * index, key=lambda it: sign * listed(it))
    return position if position < size and listed(position) == index else None
