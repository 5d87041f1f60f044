"""A schedule and a workflow as the API shows them."""

from collections.abc import Iterable

from msgspec import Raw

from taskmill.api import replies, tags, views
from taskmill.model.schedules import Schedule
from taskmill.model.workflows import Version, Workflow
from taskmill.stack import Stack
from taskmill.store import schedules
from taskmill.values import times


def of_version(row: Workflow, version: Version, warnings: list[str]) -> replies.Workflow:
    return replies.Workflow(
        name=row.name,
        namespace=row.namespace,
        version=version.number,
        latest_version=row.next_number - 1,
        saved_at=times.show(version.saved_at),
        job=Raw(version.job),
        input_schema=Raw(version.input_schema or "null"),
        history=views.of_history(row.history),
        warnings=warnings,
    )


def of_schedule(stack: Stack, schedule: Schedule, warnings: Iterable[str] = ()) -> replies.Schedule:
    # Imported late: only the routes of schedules need cronsim.
    from taskmill.engine.schedules import cron_advice

    return replies.Schedule(
        name=schedule.name,
        namespace=schedule.namespace,
        cron=schedule.cron,
        timezone=schedule.timezone,
        job=Raw(schedule.job),
        overlap=schedule.overlap,
        misfire=schedule.misfire,
        paused=schedule.paused,
        next_run_at=times.show(schedule.next_at, "seconds"),
        last_run_at=times.show(schedule.last_run_at, "seconds"),
        last_job_id=schedule.last_job_id,
        last_error=schedule.last_error,
        waiting_runs=len(schedules.waiting(stack, schedule)),
        skipped=sum(it.count for it in schedule.skipped.values()),
        skips=[
            replies.Skips(reason=reason, count=it.count, last_at=times.show(it.last_at, "seconds"))
            for reason, it in sorted(schedule.skipped.items(), key=lambda it: -it[1].last_at)
        ],
        etag=tags.of_schedule(schedule),
        history=views.of_history(schedule.history),
        warnings=[*cron_advice.warnings(schedule.cron), *warnings],
    )
