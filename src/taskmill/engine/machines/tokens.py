"""Task tokens. One is good for as long as its row is open, whichever attempt that is on."""

import hmac
import re

from msgspec.structs import replace

from taskmill.bounds import clip
from taskmill.engine.runs import attempts, tasks
from taskmill.model.base import Error
from taskmill.model.history import Act, noting
from taskmill.model.machines import TOKEN_PREFIX
from taskmill.model.runs import TaskRun
from taskmill.model.states import Terms
from taskmill.protocol import Payload
from taskmill.stack import Stack
from taskmill.store import jobs, records
from taskmill.store import tasks as task_store

_SHAPE = re.compile(re.escape(TOKEN_PREFIX) + r"([a-z0-9-]{1,50})\.0\.[a-z2-7]{26}")


class Refusal(Exception):
    def __init__(self, name: str, message: str) -> None:
        """`name` is that of the error in Step Functions' API."""
        super().__init__(message)
        self.name = name


def error_of(name: str | None, cause: str | None) -> Error:
    """Within AWS's limits. Machines parse a Cause, so it is not cut as other messages are."""
    return Error("handler_error", clip(cause or "", 32_768), type=name and clip(name, 256))


def of(row: TaskRun) -> str:
    """The row's task token. It is made for attempt 0, so it never works as a callback URL."""
    return TOKEN_PREFIX + row.callback_token(0)


def is_ours(token: str) -> bool:
    return token.startswith(TOKEN_PREFIX)


def find(stack: Stack, token: str) -> TaskRun:
    """Raises `Refusal`."""
    match = _SHAPE.fullmatch(token)
    row = match and task_store.get_task(stack, match[1])
    if not (row and row.secret and hmac.compare_digest(token, of(row))):
        raise Refusal("InvalidToken", "This stack has given out no such task token.")
    return row


def heartbeat(stack: Stack, row: TaskRun) -> None:
    """Raises `Refusal`."""

    def decide(it: TaskRun) -> TaskRun | None:
        if not _is_open(it):
            raise _over()
        # The wait for an answer has not begun while the call that sends the token is running.
        is_waiting = it.is_parked("callback")
        return attempts.alive(it, Terms(0), stack.clock.now()) if is_waiting else None

    _require_running(stack, row)
    records.change(stack, row, decide)


def answer(
    stack: Stack, row: TaskRun, result: Payload | None, error: Error | None, sender: str
) -> TaskRun | None:
    """The row as written, or None if this very answer has ended it before. Raises `Refusal`.

    `sender` tells a repeat from another answer, since whoever lost our reply sends it again.
    """

    def decide(it: TaskRun) -> TaskRun | None:
        if any(act.reason == sender for act in it.history):
            return None
        if not _is_open(it):
            raise _over()
        _require_running(stack, it)
        noted = noting(it.history, Act(stack.clock.now(), "answer", None, sender))
        return tasks.end(replace(it, history=noted), error, stack.moment(), result)

    return records.change(stack, row, decide)


def _is_open(row: TaskRun) -> bool:
    return row.ended is None and row.stop is None


def _require_running(stack: Stack, row: TaskRun) -> None:
    if jobs.stop_of(stack, row.job_ref):
        raise _over()


def _over() -> Refusal:
    return Refusal("TaskTimedOut", "The task that this token belongs to has ended.")
