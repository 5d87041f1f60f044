"""Finding jobs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from taskmill.model.base import Error, Status
from taskmill.model.jobs import CANCELLED, EXPIRED, JobRow, derived_id, retry_id
from taskmill.problems import Conflict, NotFound, quoted
from taskmill.protocol import STOP, STOP_UNDOS, Flag
from taskmill.stack import DAY, SECOND, Stack
from taskmill.store import cache, keys, records

AFTERLIFE = 2 * DAY
"""Rows outlast their job's last day by this, so that a retry asked for then can still copy them."""


def is_kept(job: JobRow, now: int) -> bool:
    """DynamoDB deletes an expired row days late, so readers judge for themselves."""
    return not job.status.final or now < (job.expires_at or 0) * SECOND - AFTERLIFE


def expiry(stack: Stack) -> int:
    """For a row that is to be kept for as long as a job that is submitted now, in epoch seconds."""
    # The extra day is for the sweep, as a job that expires ends a little after its deadline.
    days = stack.settings.max_job_days + stack.settings.retention_days + 1
    return (stack.clock.now() + round(days * DAY)) // SECOND


def stored(stack: Stack, job_id: str) -> JobRow | None:
    """Also in its afterlife."""
    return records.get(stack, JobRow, keys.job(job_id))


def get(stack: Stack, job_id: str) -> JobRow | None:
    job = stored(stack, job_id)
    return job if job and is_kept(job, stack.clock.now()) else None


def named(stack: Stack, job_id: str, namespace: str | None = None) -> JobRow:
    """The job that a request names. Raises `NotFound`, also if it is not in `namespace`."""
    job = get(stack, job_id) if re.fullmatch("[a-z2-7]{20}", job_id) else None
    if job is None or namespace not in (None, job.namespace):
        raise NotFound(f"There is no job {quoted(job_id)}.")
    return job


def top_level(stack: Stack, job_id: str, action: str) -> JobRow:
    """The job that a request would act on. Raises `NotFound`, and `Conflict` for a child."""
    job = named(stack, job_id)
    if job.tree.root is not None:
        root_id = job.tree.root.partition("-")[0]
        raise Conflict(f"Job {job.id} is part of job {root_id}. {action} that one.")
    return job


def by_ref(stack: Stack, job_ref: str) -> JobRow | None:
    job = get(stack, job_ref.partition("-")[0])
    return job if job and job.ref == job_ref else None


def remember(stack: Stack, job: JobRow) -> None:
    cache.remember(stack, (job.ref, JobRow), job)


def last_seen(stack: Stack, job_ref: str) -> JobRow | None:
    """It may be stale, so it is only good for a write that is conditional on it."""
    job: JobRow | None = cache.recall(stack, (job_ref, JobRow))
    return job


def fixed_facts(stack: Stack, job_ref: str) -> JobRow:
    """The job's row, for what never changes on it."""
    if (job := last_seen(stack, job_ref)) is None:
        job = stored(stack, job_ref.partition("-")[0])
        if job is None or job.ref != job_ref:
            raise records.Unreadable(f"Job {job_ref} cannot be read.")
        remember(stack, job)
    return job


def undo_of(stack: Stack, job_ref: str) -> JobRow | None:
    return stored(stack, derived_id("undo", job_ref))


def undo_and_repeats(stack: Stack, job_ref: str) -> Iterator[JobRow]:
    """The job's undo job, and each retry of that, in order."""
    found = undo_of(stack, job_ref)
    while found:
        yield found
        has_failed = found.status.final and found.status is not Status.SUCCESS
        found = stored(stack, retry_id(found.ref)) if has_failed else None


def retry_of(stack: Stack, job: JobRow) -> JobRow | None:
    """The job that retries a top-level job."""
    is_worth_a_read = job.status.final and (job.status is not Status.SUCCESS or job.may_have_retry)
    return get(stack, retry_id(job.ref)) if is_worth_a_read and job.tree.parent is None else None


def is_locked(stack: Stack, job_ref: str) -> bool:
    """Whether the top-level job above this one runs under a lock: its own, or its schedule's."""
    job = fixed_facts(stack, job_ref)
    top = fixed_facts(stack, job.tree.root) if job.tree.root else job
    return bool(top.options.lock or top.tickets)


class Flags(NamedTuple):
    """Whether a job's tasks may begin."""

    stop: Error | None = None
    """Why none ever may."""
    is_paused: bool = False


def flags_for(job: JobRow) -> tuple[Flag, ...]:
    """The rows that say whether the job's tasks may begin.

    A sweep takes its time to reach each child, so the top-level job's flag counts for all.
    """
    own = Flag(keys.job(job.id), STOP)
    if job.tree.root is None:
        return (own,)
    root = keys.job(job.tree.root.partition("-")[0])
    return own, Flag(root, STOP_UNDOS if job.tree.is_in_undo else STOP)


def flags_of(stack: Stack, job_ref: str) -> Flags:
    """What a handler would make of `flags_for`, with the reason for a stop."""
    job = by_ref(stack, job_ref)
    top = by_ref(stack, job.tree.root) if job and job.tree.root and not job.stop else job
    if job and job.tree.is_in_undo and not job.stop:
        if top and top.skips_undo:
            return Flags(replace(CANCELLED, kind="stop_undos"))
        return Flags(None, bool(top and top.is_paused))
    return Flags(EXPIRED) if top is None else Flags(top.stop, top.is_paused)


def stop_of(stack: Stack, job_ref: str) -> Error | None:
    """Why no more of the job's tasks may begin, if so."""
    return flags_of(stack, job_ref).stop
