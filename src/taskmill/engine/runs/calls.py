"""Calling a quick handler and waiting for its reply, in place of two asynchronous events.

Lambda's queue takes longer to deliver an event than a quick handler takes to run. So a scheduler
that has little else to do invokes such a handler synchronously, and its reply is the wake-up. The
handler still begins and reports on its row as ever, so whatever befalls a call loses only time.
"""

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
"""After a call that went wrong, a scheduler sends the type only events for this long."""


def note_speed(stack: Stack, run: AnyRun) -> None:
    """Each scheduler learns which types are quick from the tasks that it settles."""
    if not stack.settings.call_seconds or not isinstance(run, TaskRun) or run.is_kept:
        return
    if run.began and run.finished_at and run.chunk is None and run.child is None:
        longest = QUICK_SHARE * micros(stack.settings.call_seconds)
        cache.remember(
            stack, (run.step.type, "is quick"), run.finished_at - run.began.at <= longest
        )


def _be_wary(stack: Stack, task: TaskRun) -> None:
    cache.remember(stack, (task.step.type, "calls from"), stack.clock.now() + WARY)


def is_worthwhile(stack: Stack, task: TaskRun, type: Type) -> bool:
    """AWS does not promise that a function runs on once its caller has hung up. So an attempt that
    could not be repeated is never called.
    """
    assert task.claim is not None
    since, terms = cache.recall(stack, (type.name, "calls from")) or 0, task.claim.terms
    is_repeatable = terms.on_zombie == "retry" and task.failures + 1 < terms.max_attempts
    is_quick = bool(cache.recall(stack, (type.name, "is quick"))) and since <= stack.clock.now()
    return is_quick and is_repeatable and type.takes_calls and task.chunk is None


def reply_by(stack: Stack) -> int:
    return stack.clock.now() + micros(REPLY_SHARE * stack.settings.call_seconds)


def call(agenda: Agenda, task: TaskRun, type: Type, event: bytes) -> bool:
    """False if the handler may not have got the call, so that an event is to be sent."""
    stack = agenda.stack
    assert task.claim is not None
    try:
        reply = stack.invoker.call_briefly(type.function, event, stack.settings.call_seconds)
    except HungUp:
        _be_wary(stack, task)
        # The handler's clock may be behind ours, and it would then wrongly count on being heard.
        wake.later(stack, task, stack.clock.now() + SECOND)
        current = records.reload(stack, task)
        agenda.add(current)
        return current is None or not isinstance(current.state, Sent)
    except (Unavailable, Denied, NoSuchFunction):
        # Lambda queues an event that it has no room for, but refuses such a call.
        _be_wary(stack, task)
        return False
    if isinstance(reply, bytes):
        agenda.add(_as_replied(task, reply) or records.reload(stack, task))
    else:
        _be_wary(stack, task)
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
