"""Reading and deleting schedules. The generator saves them, as that means checking a job."""

from itertools import islice

from taskmill.api import replies, saved_views, tags
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.locks import line
from taskmill.engine.schedules import rules
from taskmill.engine.work import wake
from taskmill.model import namespaces
from taskmill.model.jobs import JobRow
from taskmill.model.schedules import DELETED, Schedule
from taskmill.model.wake_ups import Look
from taskmill.stack import Stack
from taskmill.store import jobs, keys, records, schedules
from taskmill.values import times

from . import named


def list_all(
    request: Request,
    namespace: str | None,
    start: int | None,
    count: int,
    limit: int,
    cursor: str | None,
) -> Reply:
    only = namespaces.chosen(request.namespace, namespace)
    start = request.stack.clock.now() if start is None else start
    found = schedules.listed(request.stack, only, named.start_of(cursor))
    shown, resume = named.page(
        request.stack, found, lambda it: _show(request.stack, it, start, count), limit
    )
    return reply(replies.SchedulePage(schedules=shown, cursor=resume))


def get(request: Request, name: str, namespace: str | None, start: int | None, count: int) -> Reply:
    schedule = schedules.named(request.stack, request.namespace, namespace, name)
    start = request.stack.clock.now() if start is None else start
    shown = _show(request.stack, schedule, start, count)
    return tags.tagged(shown, shown.etag)


def delete(request: Request, name: str, namespace: str | None) -> Reply:
    remove(request.stack, schedules.named(request.stack, request.namespace, namespace, name))
    return Reply(204, {})


def remove(stack: Stack, schedule: Schedule | None) -> None:
    """Its waiting jobs are cancelled first, so that a request which dies can be sent again."""
    stopped: list[JobRow] = []
    while schedule is not None:
        stopped += _withdraw_jobs(stack, schedule)
        # If the row has changed since it was read, a scheduler may have started another job.
        schedule = None if records.delete(stack, schedule) else records.reload(stack, schedule)
    wake.now(stack, [Look(keys.of(job)) for job in stopped])


def _withdraw_jobs(stack: Stack, schedule: Schedule) -> list[JobRow]:
    """Cancels and returns those that wait. That includes the last, if it is only about to start."""
    at, last_id = stack.moment(), schedule.last_job_id
    ids = sorted(schedules.waiting(stack, schedule) | ({last_id} if last_id else set()))
    waiting = records.get_many(stack, JobRow, [keys.job(id) for id in ids])
    stopped = stack.each(
        lambda job: records.change(stack, job, lambda it: rules.withdraw(it, DELETED, at)), waiting
    )
    last = jobs.get(stack, last_id) if last_id else None
    if last and not last.ended and (ticket := last.ticket("schedule")) and ticket.state != "waits":
        # Once this row is gone, only the lock can keep out the jobs of a new schedule of this name.
        # The job already runs, so it goes to the head of the line.
        line.enter(stack, ticket.lock, 0, last.id)
        line.stir(stack, ticket.lock)
    return [job for job in stopped if job]


def _show(stack: Stack, schedule: Schedule, start: int, count: int) -> replies.Schedule:
    # Imported late: it needs pydantic, and deleting a schedule does not.
    from taskmill.engine.plans import saved

    runs = islice(rules.runs(schedule.cron, schedule.timezone, start), count)
    shown = saved_views.of_schedule(
        stack, schedule, saved.warnings(stack, schedule, schedule.namespace)
    )
    shown["next_runs"] = [times.show(at, "seconds") for at in runs]
    return shown
