"""Listing the failed tasks of all jobs. It reads only the rows that it returns."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import cast

from taskmill import bounds
from taskmill.api import replies
from taskmill.api.web import Reply, Request, match_cursor, reply
from taskmill.engine.builtins import types as builtins
from taskmill.model import namespaces
from taskmill.model.jobs import JobRow
from taskmill.model.runs import AnyRun, Run
from taskmill.ports import Key
from taskmill.stack import Stack
from taskmill.store import failures, jobs, keys, mending, records, types

from .finding import Position, newest
from .present import Presenter

MOST = 300
"""On one page. With the longest errors, the reply still fits Lambda's."""


def list_failures(
    request: Request,
    type: str | None,
    since: int | None,
    mended: bool | None,
    namespace: str | None,
    limit: int,
    cursor: str | None,
) -> Reply:
    stack, limit = request.stack, min(limit, MOST)
    namespace = namespaces.chosen(request.namespace, namespace)
    lists = tuple(
        it for name in _types(stack, type) for it in keys.failure_listings(name, namespace)
    )
    before, skipped = None, 0
    if last := match_cursor(cursor, r"([0-9]{1,18})-([a-z0-9._-]{1,80})-([0-9]{1,5})"):
        # The page may have ended within a chunk, so its last row is read again.
        before, skipped = (int(last[1]), last[2] + "~"), int(last[3])
    positions, more = newest(stack, lists, since or 0, before, limit + 1, _name)

    found: list[AnyRun] = []
    job_of = cache(lambda job_ref: jobs.by_ref(stack, job_ref))
    cursor = None
    for (at, name), row in _rows(stack, positions):
        tasks = failures.held_by(stack, row) if row and job_of(row.job_ref) else []
        tasks = [it for it in tasks if (it.finished_at or 0) >= (since or 0)]
        first = skipped if before == (at, name + "~") else 0
        end = min(first + limit - len(found), len(tasks))
        found += tasks[first:end]
        cursor = f"{at}-{name}-{end}"
        if end < len(tasks):
            break
    else:
        cursor = cursor if more else None
    found.sort(key=lambda it: it.finished_at or 0, reverse=True)
    shown = Presenter(request).tasks(found)
    for view, retry_id in zip(shown, _menders(stack, found, job_of), strict=True):
        view["mended_by"] = retry_id
    shown = [it for it in shown if mended in (None, it.mended_by is not None)]
    return reply(replies.TaskPage(tasks=shown, cursor=cursor))


def _menders(
    stack: Stack, found: list[AnyRun], job_of: Callable[[str], JobRow | None]
) -> list[str | None]:
    """For each task, the id of the retry that has made it good."""

    def retries_above(job_ref: str) -> list[JobRow]:
        job = job_of(job_ref)
        top = job_of(job.tree.root) if job and job.tree.root else job
        return mending.retries(stack, top and jobs.retry_of(stack, top))

    refs = list({it.job_ref for it in found})
    retries = dict(zip(refs, stack.each(retries_above, refs), strict=True))

    def mender(task: AnyRun) -> str | None:
        job = job_of(task.job_ref)
        retry = job and mending.of_task(stack, task, job, retries[task.job_ref])
        return retry.id if retry else None

    return stack.each(mender, found)


def _types(stack: Stack, asked: str | None) -> list[str]:
    """A type that was removed keeps its row. One that runs in the scheduler never has a row.

    The task of a nested graph has the type "".
    """
    if asked is None:
        return sorted({"", *builtins.TYPES, *(it.name for it in types.every(stack))})
    return [asked] if re.fullmatch(bounds.NAME_PATTERN, asked) else []


def _name(listed: Key) -> str:
    """A row's key as text that a URL can hold. No task's key has a "_"."""
    return "_".join(failures.row_key(listed)).replace("#", "_")


def _rows(stack: Stack, positions: list[Position]) -> Iterator[tuple[Position, AnyRun | None]]:
    """In growing draws, as one chunk may fill the page."""
    size = 4
    while positions:
        some, positions, size = positions[:size], positions[size:], size * 4
        wanted = [Key(*name.replace("_", "#").rsplit("#", 1)) for _, name in some]
        rows = {keys.of(it): it for it in records.get_many(stack, Run, wanted)}
        yield from zip(some, (cast("AnyRun | None", rows.get(it)) for it in wanted), strict=True)
