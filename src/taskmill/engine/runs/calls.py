"""Calling a quick handler and waiting for its reply, in place of two asynchronous events.

Lambda's queue takes longer to deliver an event than a quick handler takes to run. So a scheduler
that has little else to do invokes such a handler synchronously, and its reply is the wake-up. The
handler still begins and reports on its row as ever, so whatever befalls a call loses only time.
"""

from typing import NamedTuple

import msgspec

from taskmill.engine.runs import crashes
from taskmill.engine.work import wake
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import Record
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.model.states import Sent
from taskmill.model.types import Type
from taskmill.ports import Denied, HungUp, NoSuchFunction, Unavailable
from taskmill.protocol import Crashed, Written
from taskmill.stack import SECOND, Stack, micros
from taskmill.store import cache, keys, records

QUICK_SHARE = 0.5
"""Of the time that a scheduler waits: the most that a quick handler takes from begin to report."""

REPLY_SHARE = 0.8
"""Of that time: how long the handler may count on being heard. The rest is for its reply's way."""

WARY = 60 * SECOND
"""After a call that was refused or failed, a scheduler sends the type only events this long."""

FIRST_WARY = SECOND // 4
"""The same after one call that came late, which a cold start is enough to cause."""

WARIER, CALMER = 4, 0.8
"""How that time changes with each late call, and with each prompt one. It grows up to `WARY` if
more than one call in seven is late, which is about when calling costs more than it saves."""


class Wariness(NamedTuple):
    since: int = 0
    length: int = 0


def note_speed(stack: Stack, run: AnyRun) -> None:
    """Each scheduler learns which types are quick from the tasks that it settles."""
    if not stack.settings.call_seconds or not isinstance(run, TaskRun) or run.is_kept:
        return
    if run.began and run.finished_at and run.chunk is None and run.child is None:
        longest = QUICK_SHARE * micros(stack.settings.call_seconds)
        cache.remember(
            stack, (run.step.type, "is quick"), run.finished_at - run.began.at <= longest
        )


def _wariness(stack: Stack, task: TaskRun) -> Wariness:
    return cache.recall(stack, (task.step.type, Wariness)) or Wariness()


def _be_wary(stack: Stack, task: TaskRun, length: int) -> None:
    cache.remember(stack, (task.step.type, Wariness), Wariness(stack.clock.now(), length))


def _note_call(stack: Stack, task: TaskRun, *, is_late: bool) -> None:
    length = _wariness(stack, task).length
    if is_late:
        _be_wary(stack, task, min(max(WARIER * length, FIRST_WARY), WARY))
    elif length:
        cache.remember(stack, (task.step.type, Wariness), Wariness(0, int(CALMER * length)))


def is_worthwhile(stack: Stack, task: TaskRun, type: Type) -> bool:
    """AWS does not promise that a function runs on once its caller has hung up. So an attempt that
    could not be repeated is never called.
    """
    assert task.claim is not None
    terms, wary = task.claim.terms, _wariness(stack, task)
    is_repeatable = terms.on_zombie == "retry" and task.failures + 1 < terms.max_attempts
    if not (is_repeatable and type.takes_calls) or task.chunk is not None:
        return False
    is_wary = stack.clock.now() < wary.since + wary.length
    return bool(cache.recall(stack, (type.name, "is quick"))) and not is_wary


def reply_by(stack: Stack) -> int:
    return stack.clock.now() + micros(REPLY_SHARE * stack.settings.call_seconds)


def call(agenda: Agenda, task: TaskRun, type: Type, event: bytes) -> bool:
    """False if the handler may not have got the call, so that an event is to be sent."""
    stack, heard_by = agenda.stack, reply_by(agenda.stack)
    assert task.claim is not None
    try:
        reply = stack.invoker.call_briefly(type.function, event, stack.settings.call_seconds)
    except HungUp:
        _note_call(stack, task, is_late=True)
        # The handler's clock may be behind ours, and it would then wrongly count on being heard.
        wake.later(stack, task, stack.clock.now() + SECOND)
        current = records.reload(stack, task)
        agenda.add(current)
        return current is None or not isinstance(current.state, Sent)
    except (Unavailable, Denied, NoSuchFunction):
        # Lambda queues an event that it has no room for, but refuses such a call.
        _be_wary(stack, task, WARY)
        return False
    if isinstance(reply, bytes):
        # A handler that ended so late has also woken a second scheduler, which repeats our work.
        _note_call(stack, task, is_late=stack.clock.now() > heard_by)
        agenda.add(_as_replied(task, reply) or records.reload(stack, task))
    else:
        _be_wary(stack, task, WARY)
        crash = crashes.Crash.of(reply.payload)
        crashed = Crashed(
            keys.of(task), task.claim.token, reply.request_id, crash.type, crash.message
        )
        agenda.add(crashes.note(stack, crashed) or records.reload(stack, task))
    return True


def _as_replied(claimed: TaskRun, reply: bytes) -> Record | None:
    """The task's row from its handler's reply. None if the row must be read after all.

    Another body shows that someone else has written the row since the claim, as a cancel does.
    """
    try:
        written = msgspec.json.decode(reply, type=Written)
    except msgspec.DecodeError:
        return None
    row = records.to_row(claimed)
    if written.body != row.body or row.queue is None:
        return None
    return records.from_row(
        row._replace(
            updated_at=written.updated_at,
            claim=written.claim,
            report=written.report,
            queue=row.queue._replace(at=written.due),
        )
    )
