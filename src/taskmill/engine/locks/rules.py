"""Rules for a job that waits for a lock. `engine.groups.jobs.go_on` parks it."""

from msgspec.structs import replace

from taskmill.engine.groups import jobs
from taskmill.engine.rules import by, postpone
from taskmill.model.jobs import JobRow
from taskmill.model.locks import Contender, Ticket
from taskmill.stack import Moment


def give(job: JobRow, holder: Contender, at: Moment) -> JobRow | None:
    """A job that is stopped takes the lock too, since only its end makes the lock pass on."""
    if job.ended or job.holds(holder.lock):
        return None
    own = next((it for it in job.tickets if it.lock == holder.lock), Ticket(holder.lock, holder.at))
    tickets = (*(it for it in job.tickets if it != own), replace(own, state="holds"))
    given = replace(job, tickets=tickets, due=by(job, at.soon))
    return jobs.go_on(given, at) if job.is_parked(holder.lock.kind) and not job.stop else given


def rest(job: JobRow) -> JobRow | None:
    """The lock will wake it, so no tick looks at it before it expires."""
    if job.awaited_lock is None or job.pause == "lifting":
        return None
    return postpone(job, job.deadline)
