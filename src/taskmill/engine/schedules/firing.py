"""Firing schedules. A firing's job has an id derived from its time, so it exists at most once.

Under `overlap: skip`, a job starts only after a write to the schedule's row has named it as the
last, on condition that the one before it had ended. Jobs that must wait for that stand in the line
of the schedule's lock. A firing that finds nobody there runs alone, and leaves the lock as it is.
"""

from msgspec.structs import replace

from taskmill.engine.locks import line
from taskmill.engine.locks.rules import give
from taskmill.engine.plans import submit
from taskmill.engine.rules import postpone
from taskmill.engine.work import room, wake
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import Error
from taskmill.model.jobs import JobRow
from taskmill.model.locks import Contender, Lock
from taskmill.model.schedules import DELETED, MOST_WAITING, PAUSED, Occurrence, Schedule
from taskmill.problems import Problem
from taskmill.stack import Stack
from taskmill.store import jobs, keys, records
from taskmill.store import schedules as schedule_store

SMALL_JOB = 20_000
"""Characters of a job document that a scheduler plans beside its other work."""


def advance(agenda: Agenda, schedule: Schedule) -> None:
    # Imported late, like the planner below: most wake-ups never meet a schedule.
    from taskmill.engine.schedules import rules

    stack = agenda.stack

    def decide(it: Schedule) -> Schedule | None:
        return rules.decide(it, stack.moment(), is_busy=_is_busy(stack, it))

    is_early = schedule.next_at is not None and schedule.next_at > stack.clock.now()
    if schedule.asked:
        agenda.add(line_up(stack, schedule))
        agenda.add(records.reload(stack, schedule))
    elif schedule.firing is not None:
        _fire(agenda, schedule, schedule.firing)
    elif not is_early and (changed := records.change(stack, schedule, decide)):
        _go_on(agenda, changed)
    elif not agenda.is_timer:
        _set_timer(stack, schedule)


def line_up(stack: Stack, schedule: Schedule) -> Lock | None:
    """Enter the runs that were asked for one by one, so that no later time can start before an
    earlier. Returns the lock, if a scheduler is now to look at it.
    """
    from taskmill.engine.schedules.rules import lined_up

    for run in schedule.asked:
        line.enter(stack, schedule.lock, run.at, run.job_id)
    lock = line.stir(stack, schedule.lock)
    records.change(stack, schedule, lambda it: lined_up(it, schedule.asked, stack.moment()))
    return lock


def _fire(agenda: Agenda, schedule: Schedule, time: int) -> None:
    made = _job_of(agenda, schedule, schedule.run_at(time), is_by_clock=True)
    if isinstance(made, JobRow):
        if _start_alone(agenda, schedule, time, made):
            return
        # It joins before any delay of its own, so that the times during that delay are skipped.
        if ticket := made.awaited_lock:
            line.join(agenda, made, ticket)
        agenda.add(made)
    _fired(agenda, schedule, made)


def _start_alone(agenda: Agenda, schedule: Schedule, time: int, job: JobRow) -> bool:
    """Whether the job could start without the lock. The schedule's row names it first.

    If the write to the job's own row never comes, the job joins the line after all, and `serve`
    lets it start.
    """
    from taskmill.engine.schedules import rules

    stack = agenda.stack
    alone = rules.alone(job, stack.moment())
    if alone is None or not line.is_idle(stack, schedule.lock):
        return False
    if (last := _last_job(stack, schedule)) and not last.ended:
        return False
    # Not `change`: `serve` may have named another job since the schedule was read.
    noted = rules.fired(schedule, time, alone, stack.moment()) or schedule
    won, written = records.write(stack, noted)
    if won:
        agenda.add(records.write(stack, alone)[1])
        _go_on(agenda, written)
    return won


def _is_busy(stack: Stack, schedule: Schedule) -> bool:
    """Only the clock's own job makes the clock skip a time. Behind a user's run, a time waits.

    If times waited behind the clock's job too, a slow job's backlog would grow without end.
    """
    if (last := _last_job(stack, schedule)) is None or last.ended:
        return False
    ticket = last.ticket("schedule")
    is_asked_for = ticket is not None and not ticket.is_by_clock
    return not is_asked_for or len(schedule_store.waiting(stack, schedule)) >= MOST_WAITING


def _last_job(stack: Stack, schedule: Schedule) -> JobRow | None:
    """The job that has last started, if no other may start beside it."""
    last_id = schedule.last_job_id if schedule.overlap == "skip" else None
    return jobs.get(stack, last_id) if last_id else None


def _go_on(agenda: Agenda, written: Schedule | None) -> None:
    """Of all the timers for one time, only the one whose scheduler wrote the row sets another.

    Each tick adds a timer. If each of those set its successor, they would pile up without end.
    """
    if written is not None and agenda.is_timer:
        _set_timer(agenda.stack, written)
    agenda.add(written)


def _set_timer(stack: Stack, schedule: Schedule) -> None:
    next_at = schedule.next_at
    if schedule.firing is None and next_at is not None and next_at > stack.clock.now():
        wake.later(stack, schedule, next_at)


def abandon(agenda: Agenda, schedule: Schedule, why: Error) -> None:
    """Give up one firing. The next is tried as usual."""
    _fired(agenda, schedule, why.message)


def _fired(agenda: Agenda, schedule: Schedule, made: JobRow | str) -> None:
    from taskmill.engine.schedules.rules import fired

    stack = agenda.stack
    if (time := schedule.firing) is not None:
        written = records.change(stack, schedule, lambda it: fired(it, time, made, stack.moment()))
        _go_on(agenda, written)


def serve(agenda: Agenda, lock: Lock) -> None:
    """A schedule's lock passes on as any other, once the schedule has noted its next holder."""
    from taskmill.engine.schedules.rules import ran, withdraw

    stack, holder = agenda.stack, lock.holder
    schedule = schedule_store.get(stack, lock.id.namespace, lock.id.name)
    if schedule and schedule.asked:
        agenda.add(line_up(stack, schedule))
        return
    job = holder and jobs.get(stack, holder.job_id)
    if holder and (job is None or job.awaited_lock):
        last = schedule and _last_job(stack, schedule)
        if job and (why := _why_withdrawn(schedule, job, last)):
            agenda.add(records.change(stack, job, lambda it: withdraw(it, why, stack.moment())))
        elif last and not last.ended and last.id != holder.job_id:
            _wait_for(agenda, lock, last)
            return
        elif schedule:
            # If a user's request died before it made this job, the job still counts as asked for.
            run = Occurrence(holder.at, holder.job_id)
            made = job or _job_of(agenda, replace(schedule, overlap="skip"), run)
            # Not `change`: the clock may have started a job since the schedule was read.
            if (noted := ran(schedule, run, made)) and not records.write(stack, noted)[0]:
                agenda.add(lock)
                return
    line.advance(agenda, lock)


def _wait_for(agenda: Agenda, lock: Lock, last: JobRow) -> None:
    """The schedule's last job is open, and the lock's row does not name it. So each tick looks.

    If it has a ticket, it now holds the lock by that, and its end wakes the line at once. One that
    began under `overlap: allow` has none.
    """
    stack = agenda.stack
    if (ticket := last.ticket("schedule")) and ticket.state != "holds":
        own = Contender(lock=ticket.lock, at=ticket.at, job_id=last.id)
        if (given := records.change(stack, last, lambda it: give(it, own, stack.moment()))) is None:
            # It may have ended just now, and then only a tick would wake the line.
            agenda.add(lock)
            return
        stack.rows.delete(keys.of(own))
        agenda.add(given)
    records.change(stack, lock, lambda it: postpone(it, stack.moment().soon))


def _why_withdrawn(schedule: Schedule | None, job: JobRow, last: JobRow | None) -> Error | None:
    """Why a job whose turn has come is not to run after all."""
    if schedule is None:
        return DELETED
    ticket, last_ended_at = job.ticket("schedule"), last and last.finished_at
    # The clock fired it during a backfill, and no user asked for it.
    is_left_over = ticket and ticket.is_by_clock and job.created_at < (last_ended_at or 0)
    return PAUSED if schedule.paused and is_left_over else None


def _job_of(
    agenda: Agenda, schedule: Schedule, run: Occurrence, *, is_by_clock: bool = False
) -> JobRow | str:
    """The run's job, which this makes if need be, or else why there is none."""
    from taskmill.engine.schedules import jobs as runs

    stack = agenda.stack
    if len(schedule.job) > SMALL_JOB:
        room.need(stack)
    if (job := jobs.get(stack, run.job_id)) is None:
        try:
            draft = runs.draft(stack, schedule, run, is_by_clock=is_by_clock)
        except Problem as refusal:
            stack.observer.log("A schedule's job was refused", schedule=schedule.name)
            return refusal.detail
        job, _ = submit.commit(stack, draft)
    return job
