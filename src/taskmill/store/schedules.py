"""Finding schedules."""

import re
from collections.abc import Iterator
from itertools import takewhile

from taskmill import bounds
from taskmill.model.locks import Contender, Lock
from taskmill.model.schedules import Schedule
from taskmill.problems import NotFound, quoted
from taskmill.stack import Stack
from taskmill.store import keys, records


def get(stack: Stack, namespace: str | None, name: str) -> Schedule | None:
    return records.get(stack, Schedule, keys.schedule(namespace, name))


def named(stack: Stack, own: str | None, asked: str | None, name: str) -> Schedule:
    """The schedule that a request names, whose key has the namespace `own`. Raises `NotFound`."""
    may_see = own is None or asked in (None, own)
    is_name = re.fullmatch(bounds.NAME_PATTERN, name)
    found = get(stack, own or asked, name) if may_see and is_name else None
    if found is None:
        raise NotFound(f"There is no schedule {quoted(name)}.")
    return found


def waiting(stack: Stack, schedule: Schedule) -> set[str]:
    """The ids of the jobs that wait for its lock."""
    ids = {it.job_id for it in records.partition(stack, Contender, keys.line(schedule.lock))}
    # A job may enter the line once more just as it is given the lock.
    if ids and (lock := records.get(stack, Lock, keys.lock(schedule.lock))) and lock.holder:
        ids.discard(lock.holder.job_id)
    return ids | {run.job_id for run in schedule.asked}


def listed(stack: Stack, only: str | None, start: tuple[str | None, str]) -> Iterator[Schedule]:
    """Those of one namespace or of all, from the namespace and the name in `start` on."""
    first = keys.schedule(only or start[0], start[1])
    found = records.partition(stack, Schedule, first.pk, first.sk)
    return takewhile(lambda it: only in (None, it.namespace), found)
