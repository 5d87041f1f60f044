"""Rules for what a handler has reported.

A handler writes only facts, in attributes of their own beside its run's body. Whoever reads that
row works out here what follows from them, and the row's next write stores the answer. Every reader
must reach the same one, so nothing here looks at the clock, at chance or at a live setting.
"""

import zlib

import msgspec
from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.chunks import rules as chunks
from taskmill.engine.runs import attempts, outside
from taskmill.engine.runs.attempts import Failed, Outcome, Postponed, Spawned, Succeeded
from taskmill.engine.runs.tasks import heard_from
from taskmill.model.base import Error, error
from taskmill.model.runs import Began, TaskRun
from taskmill.model.states import Awaited, Claim, Parked, Running, Terms
from taskmill.offsets import list_offsets
from taskmill.protocol import Fault, Missed, Progress, Report, Untouched
from taskmill.stack import Moment

_decode = msgspec.json.Decoder(Report).decode


def heard(task: TaskRun, token: str, text: str) -> TaskRun:
    """The run after the report `text`, which came with the claim `token`."""
    assert task.claim is not None
    report, claim = _read(text, task.updated_at), replace(task.claim, token=token)
    at = Moment(report.at, 0)
    if isinstance(task.state, Awaited):
        after = _awaited(task, task.state, claim, report, at)
    else:
        after = _running(_begun(task, claim, report), claim, report, at)
    assert after is not None
    # No write has moved the row in the index, and the record must say where it truly stands.
    return replace(after, due=task.due)


def _read(text: str, written_at: int) -> Report:
    """A fault in one team's own SDK must fail that task, and not leave its row unreadable."""
    try:
        return _decode(text)
    except msgspec.DecodeError as fault:
        cause = Fault("invalid_result", f"The handler's report cannot be read: {fault}.")
        return Report(began=written_at, at=written_at, error=cause, permanent=True)


def _begun(task: TaskRun, claim: Claim, report: Report) -> TaskRun:
    if isinstance(task.state, Running):
        running = replace(task.state, claim=claim)
    else:
        running = Running(claim, 0, len(task.chunk.pages) if task.chunk else 0)
    begun = replace(task, state=running, began=_began(task, report))
    return attempts.alive(begun, claim.terms, report.at)


def _began(task: TaskRun, report: Report) -> Began:
    """A poll or a stop cannot know what the attempt's first call did with the key."""
    is_blind = report.parents_unread
    if task.call != "attempt":
        # Only a last report says it, and the attempt's earlier calls must have said it too.
        ends = (report.result, report.error, report.later, report.waiting, report.poll, report.halt)
        is_blind |= all(it is None for it in (*ends, report.spawn))
        is_blind &= task.began is not None and Untouched.PARENTS in task.began.untouched
    untouched = Untouched.of(
        report.key_unread and task.call == "attempt",
        report.did_nothing and task.call != "stop",
        is_blind,
    )
    return Began(report.began, report.request_id, untouched)


def _running(task: TaskRun, claim: Claim, report: Report, at: Moment) -> TaskRun | None:
    # One draw for the whole invocation, so that the items which fail in it come back together.
    jitter = zlib.crc32(claim.as_sent.encode()) / 2**32
    if report.items is not None and task.chunk is not None:
        task = _with_progress(task, report.items, claim, at, jitter)
    if (outcome := _outcome(report, claim.terms)) is not None:
        return attempts.conclude(task, task.attempt, outcome, claim.terms, at, jitter)
    if report.waiting is not None or report.poll is not None:
        return _deferred(task, claim, report, at)
    if report.halt is None:
        return task
    if task.chunk is not None and report.items is not None:
        return _chunk_halted(task, report, at)
    if report.halt == "declined" or task.call != "attempt":
        return attempts.withdraw(task, at)
    return replace(task, state=Parked("stop"))


def _deferred(task: TaskRun, claim: Claim, report: Report, at: Moment) -> TaskRun:
    poll, seconds = (None if it is None else _bounded(it) for it in (report.poll, report.waiting))
    if seconds is None and task.step.options:
        seconds = task.step.options.timeout_seconds
    task = outside.deferred(task, claim, report, seconds)
    moved = attempts.deferred(task, poll, claim.terms, at)
    return moved or attempts.wait_for_callback(task, seconds or 0, at)


def _outcome(report: Report, terms: Terms) -> Outcome | None:
    if report.error is not None:
        # Code whose outcome was lost has run all the same, as that of a zombie has.
        retry = not report.permanent and (report.halt != "lost" or terms.on_zombie == "retry")
        return Failed(Error.of(report.error), retry, _bounded(report.later or 0))
    if report.result is not None:
        return Succeeded(report.result)
    if report.spawn is not None:
        return Spawned(report.spawn)
    return None if report.later is None else Postponed(_bounded(report.later))


def _bounded(seconds: float) -> float:
    return min(max(seconds, 0), bounds.SECONDS)


def _with_progress(
    task: TaskRun, progress: Progress, claim: Claim, at: Moment, jitter: float
) -> TaskRun:
    assert task.chunk is not None and isinstance(task.state, Running)

    def wait_after(missed: Missed, failures: int) -> float | None:
        if missed.error_type is None:
            return _bounded(missed.later)
        cause = error("handler_error", "", type=missed.error_type)
        failure = Failed(cause, not missed.permanent, _bounded(missed.later))
        return attempts.wait_after(failure, failures, claim.terms, jitter)

    chunk = chunks.record(task.chunk, progress.succeeded, progress.missed, wait_after, at.now)
    chunk = chunks.doubt(chunk, list_offsets(progress.interrupted))
    pages = (*chunk.pages[: task.state.earlier_pages], *progress.pages)
    return replace(task, chunk=replace(chunk, pages=pages))


def _chunk_halted(task: TaskRun, report: Report, at: Moment) -> TaskRun | None:
    released = attempts.release_chunk(task, at)
    if released is None or not isinstance(released.state, Parked) or report.halt == "done":
        return released
    # The handler met a flag on the job. A scheduler is to read whether it is a stop or a pause.
    return replace(released, state=Parked("paused", released.state.until))


def _awaited(
    task: TaskRun, state: Awaited, claim: Claim, report: Report, at: Moment
) -> TaskRun | None:
    if report.waiting is not None or report.poll is not None:
        # Its undo gets the handle.
        return heard_from(outside.deferred(task, claim, report, None), at)
    if _outcome(report, claim.terms) is None and report.halt is None:
        return replace(task, state=replace(state, running=replace(state.running, claim=claim)))
    # If it declined, its code was never called, so there is nothing to undo.
    is_unrun = report.halt == "declined" and task.call == "attempt"
    task = replace(task, began=None if is_unrun else _began(task, report))
    return heard_from(task, at, report.result)
