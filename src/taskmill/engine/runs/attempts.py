"""Rules for one attempt of a task: its claim, and every way in which it can end."""

from typing import NamedTuple

from msgspec.structs import replace

from taskmill.bounds import clip
from taskmill.engine.children import rules as children
from taskmill.engine.chunks import rules as chunks
from taskmill.engine.rules import by, postpone
from taskmill.engine.runs import outside
from taskmill.engine.runs.tasks import end, heard_from
from taskmill.model.base import Error
from taskmill.model.chunks import by_offset
from taskmill.model.limits import HeldSlot
from taskmill.model.runs import Began, PastAttempt, TaskRun
from taskmill.model.states import Awaited, Claim, Parked, Running, Sent, Terms, Unsent
from taskmill.protocol import UNSAID, Payload
from taskmill.settings import Backoff
from taskmill.stack import SECOND, Moment, micros

HISTORY = 100
FALSE_STARTS = 5
STOP_RETRY_SECONDS = 5
PLAIN_START_TICKS = 3
"""A plain Lambda never says that it began, so its timeout starts this long after its dispatch.

It must exceed the function's MaximumEventAgeInSeconds.
"""


class Succeeded(NamedTuple):
    result: Payload


class Failed(NamedTuple):
    error: Error
    retry: bool
    least_wait_seconds: float = 0
    """Before the next attempt, however short the backoff is."""


class Postponed(NamedTuple):
    """Run again later, without counting towards `max_attempts`."""

    seconds: float


class Spawned(NamedTuple):
    document: Payload


Outcome = Succeeded | Failed | Postponed | Spawned


def claim(
    task: TaskRun, new: Claim, at: Moment, *, plain: bool, secret: str, slot: HeldSlot | None
) -> TaskRun:
    slots = (*task.slots, slot) if slot else task.slots
    claimed = replace(task, attempt=task.attempt + 1, secret=task.secret or secret, slots=slots)
    return _dispatched(claimed, new, at, plain)


def claim_again(task: TaskRun, new: Claim, at: Moment) -> TaskRun:
    """For a poll, or a call of `on_stop`. A call that hangs must not outlast the time to stop."""
    if task.outside and (stopping := task.outside.stopping):
        seconds = min(new.terms.timeout_seconds, max(stopping.until - at.now, at.tick) / SECOND)
        new = replace(new, terms=replace(new.terms, timeout_seconds=seconds))
    return _dispatched(task, new, at, plain=False)


def resent(task: TaskRun, terms: Terms, at: Moment, *, plain: bool) -> TaskRun | None:
    """The same claim, dispatched again. Whichever event arrives first begins the attempt."""
    if not isinstance(task.state, Unsent):
        return None
    old = task.state.claim
    since = old.first_resent_at or at.now
    again = replace(old, terms=terms, resends=old.resends + 1, first_resent_at=since)
    return _dispatched(task, again, at, plain)


def _dispatched(task: TaskRun, claim: Claim, at: Moment, plain: bool) -> TaskRun:
    if plain:
        deadline = at.now + PLAIN_START_TICKS * at.tick + micros(claim.terms.timeout_seconds)
        return replace(task, state=Running(claim, deadline), began=Began(at.now), due=at.soon)
    # Ever more slowly: an event that has not begun is most often queued behind a throttle.
    deadline = at.now + (2 * at.tick << min(claim.resends, 6))
    return replace(task, state=Sent(claim, deadline), due=at.soon)


def undelivered(task: TaskRun, token: str, at: Moment) -> TaskRun | None:
    """The event did not reach the handler. Ask the scheduler to send it again shortly."""
    if not isinstance(task.state, Sent | Running) or task.state.claim.token != token:
        return None
    claim = task.state.claim
    wait = min(SECOND << min(claim.resends, 10), 2 * at.tick)
    return replace(task, state=Unsent(claim), began=None, due=at.now + wait)


def withdraw(task: TaskRun, at: Moment) -> TaskRun:
    """Take back a claim whose code was never called. The next claim has the same number."""
    if task.call != "attempt":
        return _halted(task, at) or outside.wait(task, at.tick / SECOND or STOP_RETRY_SECONDS, at)
    if task.stop and task.chunk is None:
        return _halted(replace(task, began=None), at) or task
    taken_back = replace(
        _again(task, None, at.now, at),
        state=Parked("paused", at.now),
        attempt=task.attempt - 1,
        past=task.past,
        chunk=task.chunk and chunks.hand_back(task.chunk, at.now),
    )
    return _unless_called_off(taken_back, at)


def _unless_called_off(waiting: TaskRun, at: Moment) -> TaskRun:
    """A sweep has passed the task while it was claimed, so none would come to end this wait."""
    return (waiting.stop and end(waiting, waiting.stop, at)) or waiting


def alive(task: TaskRun, terms: Terms, now: int) -> TaskRun:
    """Start the timeout again."""
    match state := task.state:
        # A chunk that is to stop gets no more time than it had.
        case Running() if not (task.stop and task.chunk) or task.stop.is_call_off:
            between_reports = chunks.report_seconds(terms.timeout_seconds) if task.chunk else 0
            deadline = now + micros(terms.timeout_seconds + between_reports)
            return replace(task, state=replace(state, deadline=max(deadline, state.deadline)))
        case Parked(cause="callback"):
            return replace(task, state=replace(state, until=now + micros(state.seconds)))
    return task


def wait_for_callback(task: TaskRun, seconds: float, at: Moment) -> TaskRun:
    until = at.now + micros(seconds)
    waiting = replace(task, state=Parked("callback", until, seconds), due=by(task, until))
    return _unless_called_off(waiting, at)


def deferred(task: TaskRun, poll: float | None, terms: Terms, at: Moment) -> TaskRun | None:
    """Its handler has deferred, and `outside.deferred` has noted that. None: to a callback."""
    if task.call == "stop":
        return _conclude_stop(task, Postponed(poll or STOP_RETRY_SECONDS), terms, at, 0)
    if (halted := _halted(task, at)) or poll is None:
        return halted
    if outside.has_timed_out(task, at.now):
        return _timed_out(task, outside.timeout(task), terms, at, 0)
    return outside.wait(task, poll, at)


def _halted(task: TaskRun, at: Moment, result: Payload | None = None) -> TaskRun | None:
    """A call of its handler is over. If a stop has been waiting for that, it now takes effect."""
    if task.stop is None or task.call == "stop":
        return None
    if result is None and outside.needs_stop(task):
        return outside.begin_stopping(task, task.stop, at)
    return _end_call(task, task.stop, at, result)


def _end_call(
    task: TaskRun, error: Error, at: Moment, result: Payload | None = None
) -> TaskRun | None:
    """As `end`, for a task of which nothing is left to hear or to stop."""
    ended = end(outside.released(task), None, at, result)
    assert ended is not None and ended.ended is not None
    stopping = task.outside and task.outside.stopping
    queued = stopping and stopping.queued
    return replace(ended, state=replace(ended.ended, error=error, queued=queued))


def _timed_out(
    task: TaskRun, error: Error, terms: Terms, at: Moment, jitter: float
) -> TaskRun | None:
    """What the wait was for is stopped first, or the next attempt would run beside it."""
    may_retry = terms.on_zombie == "retry" and (task.outside is None or task.outside.may_retry)
    if outside.needs_stop(task):
        return outside.begin_stopping(task, error, at, may_retry=may_retry)
    return conclude(task, task.attempt, Failed(error, may_retry), terms, at, jitter)


def _conclude_stop(
    task: TaskRun, outcome: Outcome, terms: Terms, at: Moment, jitter: float
) -> TaskRun | None:
    """For the outcome of a call of `on_stop`."""
    stopping = task.outside and task.outside.stopping
    assert stopping is not None
    error, may_retry = task.stop or stopping.error, stopping.may_retry and not task.stop
    if not isinstance(outcome, Succeeded):
        is_hopeless = (
            isinstance(outcome, Failed) and not outcome.retry and outcome.error.code != "zombie"
        )
        if at.now < stopping.until and not is_hopeless:
            seconds = outcome.seconds if isinstance(outcome, Postponed) else STOP_RETRY_SECONDS
            return outside.wait(task, seconds, at)
        why = f" {outcome.error.message}" if isinstance(outcome, Failed) else ""
        error = replace(error, message=clip(error.message + outside.NOT_STOPPED + why, 1000))
    elif may_retry:
        return conclude(
            outside.released(task), task.attempt, Failed(error, True), terms, at, jitter
        )
    return _end_call(task, error, at)


def conclude(
    task: TaskRun, attempt: int, outcome: Outcome, terms: Terms, at: Moment, jitter: float
) -> TaskRun | None:
    """End the attempt, if it is still the current one."""
    if task.attempt != attempt:
        return None
    if not task.is_in_attempt:
        return heard_from(task, at, outcome.result if isinstance(outcome, Succeeded) else None)
    if task.chunk is not None:
        return _conclude_chunk(task, outcome, terms, at, jitter)
    if task.call == "stop":
        return _conclude_stop(task, outcome, terms, at, jitter)
    if isinstance(outcome, Failed):
        task = replace(task, failures=task.failures + 1)
    # A task that is only called off ends as its attempt does.
    stands = task.stop and task.stop.is_call_off and not isinstance(outcome, Postponed)
    result = outcome.result if isinstance(outcome, Succeeded) else None
    if not stands and (halted := _halted(task, at, result)):
        return halted
    match outcome:
        case Spawned():
            return children.spawn(outside.released(task), outcome.document, at)
        case Succeeded() if task.step.answer_seconds and not task.history:
            return wait_for_callback(task, task.step.answer_seconds, at)
        case Succeeded():
            return end(task, None, at, outcome.result)
        case Postponed() if task.call == "poll":
            return deferred(task, outcome.seconds, terms, at)
        case Postponed():
            return _again(task, None, at.now + micros(outcome.seconds), at)
        case Failed():
            if (wait := wait_after(outcome, task.failures, terms, jitter)) is None or task.stop:
                # An error that the handler raised, or that an answer gave, is their last word.
                if outside.needs_stop(task) and outcome.error.code != "handler_error":
                    return outside.begin_stopping(task, outcome.error, at)
                return end(task, outcome.error, at)
            return _again(task, outcome.error, at.now + micros(wait), at)


def is_between_attempts(task: TaskRun) -> bool:
    return task.attempt > task.answered and not (
        task.is_in_attempt or task.ended or task.child or task.chunk
    )


def answer(
    task: TaskRun, outcome: Outcome, terms: Terms, at: Moment, jitter: float
) -> TaskRun | None:
    """An answer from outside. It may come after the attempt that asked for it has failed."""
    is_late, task = is_between_attempts(task), replace(task, answered=task.attempt)
    if not is_late:
        return conclude(task, task.attempt, outcome, terms, at, jitter)
    if isinstance(outcome, Failed):
        return task if outcome.retry else end(task, outcome.error, at)
    return end(task, None, at, outcome.result) if isinstance(outcome, Succeeded) else None


def _conclude_chunk(
    task: TaskRun, outcome: Outcome, terms: Terms, at: Moment, jitter: float
) -> TaskRun | None:
    """For an outcome of the whole invocation, which befalls each item that it has not reported."""
    chunk = task.chunk
    assert chunk is not None
    if isinstance(outcome, Failed) and (taken := by_offset(chunk.taken)):
        is_death = outcome.error.code == "zombie"
        may_run_again = wait_after(outcome, 1, terms, jitter) is not None
        if task.stop:
            chunk = chunks.doubt(chunk, taken)
        elif is_death and (len(taken) > 1 or chunk.had_company) and may_run_again:
            chunk = chunks.died_together(chunk, at.now)
        else:
            chunk = chunks.fail_taken(
                chunk,
                outcome.error,
                lambda failures: wait_after(outcome, failures, terms, jitter),
                task.began,
                at.now,
            )
    not_before = 0
    if isinstance(outcome, Postponed):
        # The items' code may have used their keys before it asked to wait, and no page says so.
        chunk = chunks.doubt(chunk, by_offset(chunk.taken))
        not_before = at.now + micros(outcome.seconds)
    return release_chunk(replace(task, chunk=chunk), at, not_before)


def release_chunk(task: TaskRun, at: Moment, not_before: int = 0) -> TaskRun | None:
    """The claim is over, and the items that it did not get to wait again.

    A chunk's `attempt` counts only its claims. Each of its items has attempts of its own.
    """
    assert task.chunk is not None
    chunk, stop = chunks.hand_back(task.chunk, at.now, not_before), task.stop
    task = replace(task, chunk=chunk, stop=None)
    if stop or not chunk.open:
        return end(task, stop if chunk.open else None, at)
    return replace(_again(task, None, max(chunks.next_time(chunk), at.now), at), past=())


def wait_after(failure: Failed, failures: int, terms: Terms, jitter: float) -> float | None:
    """The seconds until the next attempt, after so many have failed. None if none follows."""
    if (
        not failure.retry
        or failures >= terms.max_attempts
        or failure.error.type in terms.no_retry_on
    ):
        return None
    return max(backoff_seconds(terms.backoff, failures, jitter), failure.least_wait_seconds)


def backoff_seconds(backoff: Backoff, failures: int, jitter: float) -> float:
    """Up to a quarter over the plain figure; near the cap, the spread lies below the cap."""
    plain = backoff.initial_seconds * backoff.factor ** (failures - 1)
    return min(plain * 1.25, backoff.max_seconds) * (0.8 + 0.2 * jitter)


def _again(task: TaskRun, error: Error | None, not_before: int, at: Moment) -> TaskRun:
    _, request_id, untouched = task.began or (None, None, UNSAID)
    over = PastAttempt(task.attempt, at.now, task.started_at, request_id, error, untouched)
    return replace(
        task,
        state=Parked("backoff", not_before),
        past=(*(_brief(attempt) for attempt in task.past[1 - HISTORY :]), over),
        began=None,
        slots=(),
        spent=task.slots,
        # Slots must be freed soon, however long the backoff is.
        due=min(not_before, at.soon) if task.slots else not_before,
    )


def _brief(attempt: PastAttempt) -> PastAttempt:
    """Keeps the history of many attempts small. The traceback still has all the text."""
    error = attempt.error
    return replace(attempt, error=error and replace(error, message=clip(error.message, 200)))


def zombie(task: TaskRun, error: Error, terms: Terms, at: Moment, jitter: float) -> TaskRun | None:
    outcome = Failed(error, retry=terms.on_zombie == "retry")
    return conclude(task, task.attempt, outcome, terms, at, jitter)


def false_start(
    task: TaskRun, token: str, error: Error, at: Moment, jitter: float
) -> TaskRun | None:
    """The function failed before it began. Once may be chance; every time, it is broken."""
    again = undelivered(task, token, at)
    if again is None or (claim := again.claim) is None:
        return None
    if claim.false_starts + 1 < FALSE_STARTS:
        return replace(again, state=Unsent(replace(claim, false_starts=claim.false_starts + 1)))
    return conclude(task, task.attempt, Failed(error, retry=True), claim.terms, at, jitter)


def review(task: TaskRun, terms: Terms, at: Moment, jitter: float) -> TaskRun | None:
    """The monitor's verdict on an attempt that is open, or that an undo waits for."""
    if (deadline := task.deadline) is None:
        return None
    if at.now < deadline:
        return postpone(task, deadline)
    match state := task.state:
        case Sent() if task.call == "stop":
            return conclude(task, task.attempt, Postponed(0), terms, at, jitter)
        case Sent():
            return replace(task, state=Unsent(state.claim), due=at.now)
        case Awaited():
            return heard_from(task, at)
        case Parked():
            message = f"No callback came within {state.seconds:g} seconds."
            task = replace(task, answered=task.attempt)
            return _timed_out(task, Error("zombie", message, type="Timeout"), terms, at, jitter)
        case Running() if not state.claim.runner:
            # A plain Lambda may have succeeded, and Lambda have dropped the record that says so.
            message = (
                "The handler was silent past its timeout. If this plain Lambda did end, check its "
                "destinations, and that its event and its result together fit in 1 MB."
            )
        case _:
            message = "The handler was silent past its timeout."
    return zombie(task, Error("zombie", message, type="Timeout"), terms, at, jitter)
