"""Joining a burst.

A job is accepted before it replaces another, so no crash leaves a burst with nothing to run. Until
it has its time it stays in the index, and a scheduler repeats all of this.
"""

from collections.abc import Callable

from taskmill.engine.debounce import rules
from taskmill.model.bursts import Burst
from taskmill.model.jobs import JobRow
from taskmill.ports import Unavailable
from taskmill.stack import Moment, Stack
from taskmill.store import jobs, keys, records


def join(stack: Stack, job: JobRow, then: Callable[[JobRow], None]) -> None:
    """Give the job its time, or have it replaced. `then` gets each job that this changes."""
    assert job.debounce is not None
    namespace, key = job.namespace, job.debounce.key

    def change(row: JobRow, rule: Callable[[JobRow, Moment], JobRow | None]) -> JobRow:
        """Returns the row as it now is."""
        changed = records.change(stack, row, lambda it: rule(it, stack.moment()))
        if changed is not None:
            then(changed)
        return changed or records.reload(stack, row) or row

    def try_to_join() -> bool:
        burst = records.get(stack, Burst, keys.burst(namespace, key))
        newest, since = burst and _newest(stack, burst), job.created_at
        if burst and newest and rules.is_newer(newest, job):
            newer = newest
            change(job, lambda it, at: rules.replaced(it, newer, at))
            return True
        if burst and newest and newest.id != job.id:
            # That job gets its time first. `rules.replaced` would replace one that has none even
            # if its wait had ended before this job came.
            if rules.needs_time(newest):
                newest = change(newest, lambda it, at: rules.timed(it, burst.since, at))
            replaced_by = change(newest, lambda it, at: rules.replaced(it, job, at)).replaced_by
            if replaced_by not in (None, job.id):
                return False
            since = burst.since if replaced_by else since
        elif burst and newest:
            since = burst.since
        joined = Burst(
            namespace=namespace,
            key=key,
            job_id=job.id,
            since=since,
            updated_at=burst.updated_at if burst else 0,
            expires_at=job.expires_at,
        )
        if won := records.write(stack, joined)[0]:
            change(job, lambda it, at: rules.timed(it, since, at))
        return won

    if not any(try_to_join() for _ in range(records.MOST_LOSSES)):
        raise Unavailable("Joining a burst lost too many races.")


def _newest(stack: Stack, burst: Burst) -> JobRow | None:
    """Whoever replaced the job that the row names may have died before it wrote the row."""
    job = jobs.get(stack, burst.job_id)
    while job is not None and job.replaced_by is not None:
        job = jobs.get(stack, job.replaced_by)
    return job
