"""Rules for a job: planned, perhaps parked, opened and, once its steps are final, closed."""

from typing import NamedTuple

from msgspec.structs import replace

from taskmill.engine.rules import by, postpone, stricter
from taskmill.model.base import Counts, Error
from taskmill.model.history import Author, noting
from taskmill.model.jobs import CANCELLED, Doom, JobRow, Planned, Undoing
from taskmill.model.locks import Ticket
from taskmill.model.states import Closing, Ended, Open, Opening, Parked
from taskmill.protocol import Payload
from taskmill.stack import Moment


def split(job: JobRow, at: Moment) -> JobRow | None:
    """Every step has its row."""
    return go_on(job, at) if isinstance(job.phase, Planned) else None


def go_on(job: JobRow, at: Moment) -> JobRow:
    """Open the job, or park it for the first thing that it must still wait for."""
    if ticket := job.awaited_lock:
        return replace(job, phase=Parked(ticket.lock.kind))
    run_at = job.options.run_at
    if (run_at > at.now and not job.retry.unfinished_undo) or (job.debounce and not run_at):
        parked = Parked("debounce" if job.debounce else "time", run_at)
        return _until_its_time(replace(job, phase=parked), at)
    if (own := job.own_lock) and not job.holds(own):
        tickets = (*job.tickets, Ticket(own, job.created_at))
        return replace(job, phase=Parked("lock"), tickets=tickets)
    # After the lock, so that the earlier job's undos do not run beside another holder.
    return replace(job, phase=Parked("undo") if job.retry.unfinished_undo else Opening())


def time_has_come(job: JobRow, at: Moment) -> JobRow | None:
    is_timed = job.is_parked("time") or job.is_parked("debounce")
    return go_on(job, at) if is_timed and not job.stop else None


def obstacle(job: JobRow, at: Moment) -> Parked | None:
    """What keeps the job from opening, also if it is yet to be split."""
    phase = go_on(job, at).phase if isinstance(job.phase, Planned) else job.phase
    return phase if isinstance(phase, Parked) and not job.stop else None


def _until_its_time(job: JobRow, at: Moment) -> JobRow:
    has_work = job.stop or job.is_calling_off or job.pause == "lifting"
    if has_work or not isinstance(job.phase, Parked) or job.phase.until <= at.now:
        return job
    return replace(job, due=job.phase.until)


def opened(job: JobRow) -> JobRow | None:
    """The due time stays, which saves index writes: most jobs end before it. If this one does not,
    a tick finds it and calls `rest`.
    """
    return replace(job, phase=Open()) if isinstance(job.phase, Parked | Opening) else None


def rest(job: JobRow) -> JobRow | None:
    """Nothing is left to do for the job itself before it expires."""
    if not isinstance(job.phase, Open) or job.stop or job.pause == "lifting":
        return None
    return (
        None
        if job.is_calling_off
        else postpone(job, min(job.deadline, job.times_out_at or job.deadline))
    )


def started(job: JobRow) -> JobRow | None:
    return None if job.has_started or job.ended else replace(job, has_started=True)


def undoable(job: JobRow) -> JobRow | None:
    return None if job.is_undoable else replace(job, undos="some")


def stop(job: JobRow, error: Error, at: Moment) -> JobRow | None:
    """The stop and the due time are one write, so a sweep is certain to follow."""
    if error.is_call_off:
        return doom(job, None, at)
    if job.ended or (wanted := stricter(job.stop, error.as_stop())) is None:
        return None
    return replace(_unpaused(job), stop=wanted, due=by(job, at.soon))


def doom(job: JobRow, ordinal: int | None, at: Moment) -> JobRow | None:
    """As with a stop, the due time is in the same write, so a sweep is certain to follow."""
    if job.doom or job.stop or job.counts is not None:
        return None
    return replace(job, doom=Doom(ordinal), due=by(job, at.soon))


def cancel(job: JobRow, author: Author, at: Moment, *, undo: bool) -> JobRow | None:
    stopped = stop(job, replace(CANCELLED, kind="stop" if undo else "stop_undos"), at)
    # A job that was already stopped may since have been paused, while its undos ran.
    lifted = stopped or (replace(_unpaused(job), due=by(job, at.soon)) if job.is_paused else None)
    return lifted and _noted(lifted, "cancel", author, at)


def pause(job: JobRow, author: Author, at: Moment) -> JobRow | None:
    """Nothing else is written: each handler reads the job's flag before it begins."""
    if job.ended or job.is_paused:
        return None
    return _noted(replace(job, pause="held"), "pause", author, at)


def resume(job: JobRow, author: Author, at: Moment) -> JobRow | None:
    """The flag and the due time are one write, so the release is certain to follow."""
    if not job.is_paused:
        return None
    return _noted(replace(_unpaused(job), due=by(job, at.soon)), "resume", author, at)


def _unpaused(job: JobRow) -> JobRow:
    return replace(job, pause="lifting") if job.is_paused else job


def released(job: JobRow, at: Moment) -> JobRow:
    return _until_its_time(replace(job, pause="none"), at)


def expect_retry(job: JobRow) -> JobRow | None:
    """Before the retry is inserted, so that no crash leaves one which readers do not look for."""
    is_needed = job.ended and job.error is None and not job.may_have_retry
    return replace(job, may_have_retry=True) if is_needed else None


def _noted(job: JobRow, action: str, author: Author, at: Moment) -> JobRow:
    return replace(job, history=noting(job.history, author.act(action, at.now)))


def swept(job: JobRow, error: Error) -> JobRow | None:
    """What is still open is a stopped batch, child or attempt, which is in the index itself."""
    if job.counts is not None or job.stop != error or job.pause == "lifting":
        return None
    return replace(job, due=None)


class Sum(NamedTuple):
    """What a job's final steps add up to."""

    counts: Counts
    result: Payload | None = None
    failure: Error | None = None
    owes_undo: bool = False


def counted(job: JobRow, counts: Counts, at: Moment) -> JobRow | None:
    """Its steps are final, and working out its result needs an invocation with room."""
    return None if job.counts is not None else replace(job, phase=Closing(counts), due=at.soon)


def close(job: JobRow, sum: Sum, at: Moment) -> JobRow | None:
    """End the job or, if it has not succeeded and has something to undo, have that done first."""
    if isinstance(job.phase, Undoing | Ended):
        return None
    # Work whose results could not be written stands, so that a retry only has to write them.
    if job.stop is None and (sum.failure is None or sum.failure.code == "write_failed"):
        standing = replace(job, undos="owed") if sum.owes_undo else job
        return end(standing, sum.counts, sum.failure, at, sum.result)
    if sum.owes_undo and not (job.skips_undo or job.retry.unfinished_undo):
        return replace(job, phase=Undoing(sum.counts, sum.failure), due=at.soon)
    # A retry that never comes to this child job must know that something of it stands.
    is_left = sum.owes_undo and job.skips_undo and job.tree.parent is not None
    return end(replace(job, undos="owed") if is_left else job, sum.counts, sum.failure, at)


def finish(job: JobRow, counts: Counts, at: Moment) -> JobRow | None:
    """With no result and no undo: for a job that is abandoned."""
    return None if job.ended else end(job, job.counts or counts, job.error, at)


def end(
    job: JobRow, counts: Counts, failure: Error | None, at: Moment, result: Payload | None = None
) -> JobRow:
    """It stays in the index if a webhook, a parent or a lock must be told."""
    must_tell = job.options.webhook or job.tree.parent or job.lined_tickets
    due = by(job, at.soon) if must_tell else None
    ended = Ended(at.now, job.stop or failure, result, counts)
    return replace(job, phase=ended, pause="none", due=due)
