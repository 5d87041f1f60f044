"""Listing the tasks in PROGRESS, from the index that the monitor watches.

All namespaces share that index, as handlers write a task's place in it and know of none.
"""

import base64
import re

from taskmill.api import replies
from taskmill.api.web import BAD_CURSOR, Reply, Request, match_cursor, reply
from taskmill.model import namespaces
from taskmill.model.base import Status
from taskmill.model.jobs import JobRow
from taskmill.model.runs import TaskRun
from taskmill.ports import Entry, Key
from taskmill.problems import Invalid
from taskmill.stack import Stack
from taskmill.store import chunks, keys, records

from .present import Presenter

NO_ROW = Key("-", "-")
"""In a place that is only a time: the list goes on with what is due later."""


def list_running(
    request: Request, type: str | None, namespace: str | None, limit: int, cursor: str | None
) -> Reply:
    stack, limit = request.stack, min(limit, 300)
    namespace = namespaces.chosen(request.namespace, namespace)
    shard, after, done = _place(cursor)
    found: list[TaskRun] = []
    for _ in range(2 * len(keys.RUNNING)):
        if shard == len(keys.RUNNING) or len(found) == limit:
            break
        entries, end = _next(stack, keys.RUNNING[shard], after, limit - len(found), namespace)
        rows = {
            keys.of(it): it for it in records.get_many(stack, TaskRun, [it.key for it in entries])
        }
        for entry in entries:
            running = _running(stack, rows.get(entry.key), type)[done:]
            room = limit - len(found)
            found += running[:room]
            if len(running) > room:
                # The next page goes on within this row's chunk.
                done += room
                break
            after, done = entry, 0
        else:
            shard, after, done = shard + (end is None), end, 0
    cursor = None
    if shard < len(keys.RUNNING):
        text = f"{shard} {after.at} {after.key.pk} {after.key.sk}" if after else str(shard)
        cursor = base64.b16encode(f"{text}{f' +{done}' if done else ''}".encode()).decode()
    return reply(replies.TaskPage(tasks=Presenter(request).tasks(found), cursor=cursor))


def _running(stack: Stack, row: TaskRun | None, type: str | None) -> list[TaskRun]:
    if row is None or not row.is_in_attempt or type not in (None, row.step.type):
        return []
    if row.chunk is None:
        return [] if row.is_webhook else [row]
    return [item for item in chunks.items(stack, row) if item.status is Status.PROGRESS]


def _next(
    stack: Stack, shard: str, after: Entry | None, most: int, namespace: str | None
) -> tuple[list[Entry], Entry | None]:
    """Up to `most` tasks' entries, and the place to go on from.

    That place goes into a cursor, so it must not name another namespace's task.
    """
    size = most if namespace is None else max(most, keys.PAGE)
    page, end = stack.rows.index("queue", shard, after=after, limit=size)
    # An index keeps no order among equal times, so a place that is only a time must be past all.
    while namespace is not None and end is not None and (not page or page[0].at == end.at):
        further, end = stack.rows.index("queue", shard, after=end, limit=size)
        page += further
    if after is not None and after.key == NO_ROW:
        page = [it for it in page if it.at > after.at]
    page = [it for it in page if it.key.pk.startswith(keys.TASK_PREFIX)]
    if namespace is None:
        return page, end
    wanted = {keys.job(_job_id(it)) for it in page}
    own = {it.id for it in records.get_many(stack, JobRow, wanted) if it.namespace == namespace}
    page = [it for it in page if _job_id(it) in own and (end is None or it.at < end.at)]
    if len(page) > most:
        return page[:most], page[most - 1]
    return page, end and Entry(NO_ROW, end.at - 1)


def _job_id(entry: Entry) -> str:
    return entry.key.pk.removeprefix(keys.TASK_PREFIX).partition("-")[0]


def _place(cursor: str | None) -> tuple[int, Entry | None, int]:
    """A shard, a place in it, and how many items of the next row have been listed."""
    if (digits := match_cursor(cursor, r"(?:[2-7][0-9A-F]){1,400}")) is None:
        return 0, None, 0
    shape = r"([0-9]{1,2})(?: ([0-9]{1,18}) (\S{1,300}) (\S{1,9}))?(?: \+([0-9]{1,5}))?"
    match = re.fullmatch(shape, base64.b16decode(digits[0]).decode())
    if match is None or int(match[1]) >= len(keys.RUNNING):
        raise Invalid(BAD_CURSOR)
    after = Entry(Key(match[3], match[4]), int(match[2])) if match[2] else None
    return int(match[1]), after, int(match[5] or 0)
