"""When a schedule fires. Deciding is one write and submitting another, so copies always agree."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from msgspec.structs import replace

from taskmill.engine.groups import jobs
from taskmill.engine.groups.jobs import go_on
from taskmill.engine.schedules import cron
from taskmill.model.base import Error
from taskmill.model.history import NOBODY, Author, noting
from taskmill.model.jobs import JobRow, Planned
from taskmill.model.schedules import SETTINGS, Occurrence, Schedule, SkipReason, Skips
from taskmill.stack import SECOND, Moment
from taskmill.values import jsontext

MOST_COUNTED = 10_000
"""Of the times that one outage missed. Counting them means working out each."""


def runs(line: str, timezone: str, after: int) -> Iterator[int]:
    return cron.read(line).runs(timezone, after)


def between(schedule: Schedule, start: int, end: int, most: int) -> list[int]:
    """Its first times from `start`, up to but not at `end`."""
    later = runs(schedule.cron, schedule.timezone, start - 1)
    return list(islice(takewhile(lambda it: it < end, later), most))


def _next(schedule: Schedule, after: int) -> int | None:
    return next(runs(schedule.cron, schedule.timezone, after), None)


def saved(old: Schedule | None, new: Schedule, at: Moment, author: Author = NOBODY) -> Schedule:
    """`new`'s settings over what `old` has done. Saving the same times again loses no firing."""
    if old is None:
        new = replace(new, history=(author.act("create", at.now),))
    else:
        settings = {name: getattr(new, name) for name in SETTINGS}
        changes = {name: it for name, it in settings.items() if it != getattr(old, name)}
        new = replace(old, last_error=new.last_error, **settings)
        if changes:
            # A job may be large, and every act stays on the row.
            shown = jsontext.dump(changes | ({"job": "replaced"} if "job" in changes else {}))
            act = author.act("change", at.now, shown.decode())
            new = replace(new, history=noting(old.history, act))
    if new.paused:
        next_at = None
    elif old and old.next_at and (old.cron, old.timezone) == (new.cron, new.timezone):
        next_at = old.next_at
    else:
        next_at = _next(new, at.now)
    return _with_due(replace(new, next_at=next_at), at)


def asked(schedule: Schedule, runs: Sequence[Occurrence], at: Moment) -> Schedule:
    """This write accepts the runs. If their request dies, each gets its job at its turn."""
    every = sorted({*schedule.asked, *runs}, key=lambda run: (run.at, run.job_id))
    return _with_due(replace(schedule, asked=tuple(every)), at)


def lined_up(schedule: Schedule, runs: Sequence[Occurrence], at: Moment) -> Schedule | None:
    left = tuple(it for it in schedule.asked if it not in runs)
    return None if left == schedule.asked else _with_due(replace(schedule, asked=left), at)


def alone(job: JobRow, at: Moment) -> JobRow | None:
    """The job that the clock has just made, as it runs without taking its schedule's lock."""
    if not ((ticket := job.awaited_lock) and ticket.is_by_clock):
        return None
    free = replace(job, tickets=(replace(ticket, state="alone"),))
    return free if isinstance(job.phase, Planned) else go_on(free, at)


def decide(schedule: Schedule, at: Moment, *, is_busy: bool) -> Schedule | None:
    """Pass the due time, and choose whether it makes a job."""
    when = schedule.next_at
    if schedule.firing is not None or when is None or when > at.now:
        return None
    schedule, fires = _passed(schedule, when, at)
    if fires:
        schedule = (
            _skipping(schedule, "overlap", [when]) if is_busy else replace(schedule, firing=when)
        )
    return _with_due(schedule, at)


def _passed(schedule: Schedule, when: int, at: Moment) -> tuple[Schedule, bool]:
    """The schedule past the time `when`, and whether that time is to have a job."""
    missed_before = at.now - max(2 * at.tick, 60 * SECOND)
    if when >= missed_before:
        fires, passed_until = True, when
    else:
        fires = schedule.misfire == "once"
        passed_until = at.now if fires else missed_before
        missed = between(schedule, when + 1, passed_until + 1, MOST_COUNTED)
        schedule = _skipping(schedule, "misfire", missed if fires else [when, *missed])
    return replace(schedule, next_at=_next(schedule, passed_until)), fires


def fired(schedule: Schedule, time: int, made: JobRow | str, at: Moment) -> Schedule | None:
    """`made` is the time's job, or says why it has none. A job in line is noted at its turn."""
    if schedule.firing != time:
        return None
    ticket = None if isinstance(made, str) else made.ticket("schedule")
    if ticket is None or ticket.state != "waits":
        schedule = ran(schedule, schedule.run_at(time), made) or schedule
    return _with_due(replace(schedule, firing=None), at)


def ran(schedule: Schedule, run: Occurrence, made: JobRow | str) -> Schedule | None:
    """The run's job may start, or `made` says why it has none. A repeat changes nothing."""
    job_id, error = (schedule.last_job_id, made) if isinstance(made, str) else (made.id, None)
    noted = replace(schedule, last_run_at=run.at, last_job_id=job_id, last_error=error)
    if noted == schedule:
        return None
    return noted if error is None else _skipping(noted, "error", [run.at])


def withdraw(job: JobRow, why: Error, at: Moment) -> JobRow | None:
    """Stop a job, unless it has been given its schedule's lock."""
    is_waiting = job.awaited_lock and job.awaited_lock.lock.kind == "schedule"
    return jobs.stop(job, why, at) if is_waiting else None


def _skipping(schedule: Schedule, reason: SkipReason, times: Sequence[int]) -> Schedule:
    """A counter is safe here, as the write that adds to it also moves past those times."""
    if not times:
        return schedule
    earlier = schedule.skipped[reason].count if reason in schedule.skipped else 0
    skips = Skips(earlier + len(times), times[-1])
    return replace(schedule, skipped=schedule.skipped | {reason: skips})


def _with_due(schedule: Schedule, at: Moment) -> Schedule:
    has_work = schedule.firing is not None or schedule.asked
    return replace(schedule, due=at.soon if has_work else schedule.next_at)
