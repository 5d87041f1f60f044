"""Listing a job's tasks, in the order of its steps."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from taskmill.api import replies, views
from taskmill.api.web import PAGE_BYTES, Reply, Request, match_cursor, reply
from taskmill.engine.undo import rules as undos
from taskmill.model.base import Status, status_for
from taskmill.model.jobs import JobRow, Planned
from taskmill.model.runs import AnyRun, GroupRun
from taskmill.problems import Invalid
from taskmill.protocol import Payload
from taskmill.stack import SECOND, Stack
from taskmill.store import items, jobs, keys, payloads, tasks

from .present import Presenter

T = TypeVar("T")

MOST_SCANNED = 10_000
"""Rows that one request passes over, looking for those that match its filter."""

PAGE_SECONDS = 10
"""A page ends after this long, well before API Gateway would give up on it."""

MOST_LATER = 3
"""The most `later_cursors` on a page."""

Position = tuple[int, int]
"""A step's ordinal, and an index in its batch. A cursor is one of these as text."""

Met = tuple[int, int, AnyRun | None, int]
"""A step's ordinal, an index in its batch, the task there, and how many rows were read for it.

The task is None for what is passed over. It is a plain tuple, since a page meets thousands.
"""


class NotSplitYet(Exception):
    """A step has no row yet. The page ends at its position, which is the argument."""


def list_tasks(
    request: Request,
    id: str,
    status: Status | None,
    step: str | None,
    kept: bool | None,
    limit: int,
    cursor: str | None,
) -> Reply:
    def weighed(task: AnyRun) -> tuple[AnyRun, int]:
        return task, shown_bytes(task.result) + overhead(task)

    stack = request.stack
    found, cursor = page_of_tasks(stack, id, status, step, limit, cursor, weighed, kept=kept)
    return reply(replies.TaskPage(tasks=Presenter(request).tasks(found), cursor=cursor))


def page_of_tasks(
    stack: Stack,
    id: str,
    status: Status | None,
    step: str | None,
    limit: int,
    cursor: str | None,
    weighed: Callable[[AnyRun], tuple[T, int]],
    *,
    kept: bool | None = None,
    end_cursor: str | None = None,
) -> tuple[list[T], str | None]:
    """With the next cursor. `weighed` gives what to keep of a task, and its bytes on the page."""
    start = _position(cursor) or (0, 0)
    try:
        end = _position(end_cursor)
    except Invalid:
        raise Invalid("end_cursor: pass one of a page's later_cursors, unchanged.") from None
    job = jobs.named(stack, id)
    found: list[T] = []
    room, resume, scanned = PAGE_BYTES, None, 0
    for_undo, now = room_for_undo(views.undo_job(stack, job)), stack.clock.now
    until = now() + PAGE_SECONDS * SECOND
    wanted = min(limit, end[1] - start[1]) if end and end[0] == start[0] else limit
    try:
        for ordinal, index, task, weight in _tasks(stack, job, start, step, status, wanted):
            is_full = len(found) == limit or room < 0 or scanned >= MOST_SCANNED
            if is_full or (found and now() > until) or (end and (ordinal, index) >= end):
                resume = ordinal, index
                break
            scanned += weight
            if task is None or (status is not None and task.status != status):
                continue
            if kept is None or task.is_kept == kept:
                entry, size = weighed(task)
                found.append(entry)
                room -= size + for_undo
    except NotSplitYet as gap:
        resume = gap.args[0]
    return found, _cursor(resume) if resume and not (end and resume >= end) else None


def later_cursors(stack: Stack, id: str, cursor: str | None, page: int) -> list[str]:
    """Places further on in the batch that `cursor` is in, if `page` of its items fill a page."""
    ordinal, index = _position(cursor) or (0, 0)
    if not (index and page):
        return []
    # A little less than a page, as later items may be larger.
    stride = page - page // 50
    batch = next(steps_from(stack, jobs.named(stack, id), ordinal), None)
    size = batch.size if isinstance(batch, GroupRun) else None
    return [_cursor((ordinal, at)) for at in range(index + stride, size or 0, stride)[:MOST_LATER]]


def _position(cursor: str | None) -> Position | None:
    parts = match_cursor(cursor, r"([0-9]{1,5})\.([0-9]{1,8})")
    return parts and (int(parts[1]), int(parts[2]))


def _cursor(position: Position) -> str:
    return f"{position[0]}.{position[1]}"


def shown_bytes(result: Payload | None) -> int:
    return size if (size := payloads.size(result)) <= views.INLINE_RESULT else 0


def overhead(step: AnyRun) -> int:
    """The most that a task's other fields take, at six bytes for an escaped character."""
    message = error.message if (error := step.error) else ""
    return 600 + 6 * (len(step.step.name) + len(step.concurrency_key or "") + len(message))


def room_for_undo(undo_job: JobRow | None) -> int:
    """The most that the error of a task's undo takes. It is read only once the page is chosen."""
    return 0 if undo_job is None or undos.end_of(undo_job)[0] is Status.SUCCESS else 7500


def steps_from(stack: Stack, job: JobRow, first: int) -> Iterator[AnyRun]:
    while first < job.outline.steps:
        end = min(first - first % keys.PAGE + keys.PAGE, job.outline.steps)
        page = {
            step.ordinal: step for step in tasks.step_page(stack, job.ref, first, job.outline.steps)
        }
        for ordinal in range(first, end):
            if ordinal in page:
                yield page[ordinal]
            elif isinstance(job.phase, Planned):
                raise NotSplitYet((ordinal, 0))
        first = end


def _tasks(
    stack: Stack,
    job: JobRow,
    start: Position,
    name: str | None,
    status: Status | None,
    limit: int,
) -> Iterator[Met]:
    """Every task from `start` on, but perhaps not those of another status."""
    for step in steps_from(stack, job, start[0]):
        if name is not None and step.step.name != name:
            yield step.ordinal, 0, None, 1
            continue
        first = start[1] if step.ordinal == start[0] else 0
        if isinstance(step, GroupRun) and step.is_loop:
            yield from _rounds(stack, step, first)
        elif isinstance(step, GroupRun) and step.size is not None:
            # If the batch itself has expired, its items that never started have failed too.
            has_rows = step.stop is None or status_for(step.stop) is not Status.FAILURE
            if status is Status.FAILURE and has_rows:
                yield from _failed_items(stack, step, first)
            else:
                yield from _items(stack, step, first, limit)
        else:
            yield step.ordinal, 0, step, 1
        if name is not None:
            return


def _rounds(stack: Stack, loop: GroupRun, first: int) -> Iterator[Met]:
    """A loop that has had no round shows as one task."""
    while loop.size is None or first < loop.size:
        page = items.stored_page(stack, loop.id._replace(item=first))
        rounds = [it for index, it in page.items() if loop.size is None or index < loop.size]
        yield from ((loop.ordinal, it.index or 0, it, 1) for it in rounds)
        if not rounds:
            break
        first = (rounds[-1].index or 0) + 1
    if first == 0:
        yield loop.ordinal, 0, loop, 1


def _items(stack: Stack, batch: GroupRun, first: int, wanted: int) -> Iterator[Met]:
    """The first `wanted` are read side by side, and any others only as they are asked for."""
    size, end = batch.size or 0, first + wanted
    while first < size:
        for some in items.pages(stack, batch, first, max(end, first + 1)):
            yield from ((batch.ordinal, at, item, 1) for at, item in enumerate(some, first))
            first += len(some)


def _failed_items(stack: Stack, batch: GroupRun, first: int) -> Iterator[Met]:
    for reached, found in items.failed(stack, batch, first):
        yield from ((batch.ordinal, item.index or 0, item, 0) for item in found)
        if reached < (batch.size or 0):
            yield batch.ordinal, reached, None, keys.PAGE
