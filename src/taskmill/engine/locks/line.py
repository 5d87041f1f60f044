"""A lock's line: joining it, passing the lock on, and leaving.

The lock's row names its holder until that job has ended. A scheduler that works on that row chooses
the next from the line. Whoever joins puts the row in the index, with a write that makes such a
scheduler lose if it has read the line too early.
"""

from msgspec.structs import replace

from taskmill.engine.locks import rules
from taskmill.engine.rules import by, unindex
from taskmill.engine.work.agenda import Agenda
from taskmill.model.jobs import JobRow
from taskmill.model.locks import Contender, Lock, LockId, Ticket
from taskmill.ports import Unavailable
from taskmill.stack import Stack
from taskmill.store import jobs, keys, records


def get(stack: Stack, id: LockId) -> Lock | None:
    return records.get(stack, Lock, keys.lock(id))


def enter(stack: Stack, id: LockId, at: int, job_id: str) -> None:
    """Take a place in the line. Nothing comes of that before a call of `stir`."""
    expires_at = jobs.expiry(stack)
    records.create(stack, Contender(lock=id, at=at, job_id=job_id, expires_at=expires_at))


def stir(stack: Stack, id: LockId, job_id: str | None = None) -> Lock | None:
    """Have a scheduler look at the lock, and return it. None if a job other than `job_id` holds it,
    as that job's end will see to this.
    """
    for _ in range(records.MOST_LOSSES):
        lock = get(stack, id) or Lock(id=id)
        if lock.due is None and lock.holder and lock.holder.job_id != job_id:
            return None
        wanted = replace(lock, due=by(lock, stack.moment().soon), expires_at=jobs.expiry(stack))
        won, stirred = records.write(stack, wanted)
        if won:
            return stirred
    raise Unavailable("Waking a lock lost too many races.")


def join(agenda: Agenda, job: JobRow, ticket: Ticket) -> None:
    enter(agenda.stack, ticket.lock, ticket.at, job.id)
    agenda.add(stir(agenda.stack, ticket.lock, job.id))


def wait(agenda: Agenda, job: JobRow) -> None:
    """For a job that can do nothing more without its lock."""
    assert job.awaited_lock is not None
    join(agenda, job, job.awaited_lock)
    # Not `change`: a job that has meanwhile been given this lock may have another line to join.
    if resting := rules.rest(job):
        records.write(agenda.stack, resting)


def is_idle(stack: Stack, id: LockId) -> bool:
    """Whether no job holds the lock, and none has asked for it.

    The lock's row alone cannot tell, since `leave` frees it before it looks for the next in line.
    """
    lock = get(stack, id)
    return lock is None or (lock.holder is None and lock.due is None and not _first(stack, id))


def leave(agenda: Agenda, job: JobRow) -> None:
    """For a job that has ended. It frees the lock and then reads the line. A job that joins does
    the reverse, so whichever is second sees the other's write.
    """
    stack = agenda.stack

    def free(lock: Lock) -> Lock | None:
        is_own = lock.holder is not None and lock.holder.job_id == job.id
        return replace(lock, holder=None) if is_own else None

    for ticket in job.lined_tickets:
        if ticket.state == "holds":
            records.change(stack, get(stack, ticket.lock), free)
        else:
            stack.rows.delete(keys.of(Contender(lock=ticket.lock, at=ticket.at, job_id=job.id)))
        if ticket.state != "holds" or _first(stack, ticket.lock):
            agenda.add(stir(stack, ticket.lock, job.id))


def _first(stack: Stack, id: LockId) -> Contender | None:
    rows = stack.rows.range(keys.line(id), limit=1)
    return next(iter(records.readable(stack, Contender, rows)), None)


def advance(agenda: Agenda, lock: Lock) -> None:
    """Tell the holder that it may start or, if it has ended, choose the next."""
    stack, holder = agenda.stack, lock.holder
    job = holder and jobs.get(stack, holder.job_id)
    if holder is not None:
        stack.rows.delete(keys.of(holder))
    if holder is None or job is None or job.ended:
        first = _first(stack, lock.id)
        wanted = replace(lock, holder=first, due=lock.due if first else None)
    elif job.holds(lock.id):
        wanted = unindex(lock) or lock
    elif given := records.change(stack, job, lambda it: rules.give(it, holder, stack.moment())):
        agenda.add(given)
        wanted = unindex(lock) or lock
    else:
        agenda.add(lock)
        return
    # Not `change`: whoever has stirred the lock meanwhile has it on an agenda of their own.
    won, written = records.write(stack, wanted)
    agenda.add(written if won else None)
