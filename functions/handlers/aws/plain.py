"""A call that starts none of the jobs in `jobs`, or whose job is not waited for."""

from contextlib import suppress
from typing import Any

from taskmill import RetryLater, Task
from taskmill.values import jsontext

from .calls import CallFailed, Service, failure, pause_seconds
from .operations import Operation
from .request import Request

MOST_UNSENT = 5
LONGEST_PAUSE_SECONDS = 60
LONGEST_CALL_SECONDS = 880
NOT_REPEATED = (
    " The call may have had its effect and has no idempotency token, so it is repeated only if "
    "the step gives max_attempts."
)


class _NotTaken(RetryLater):
    did_nothing = True


def run(task: Task[Request], operation: Operation) -> Any:
    is_asked_for = task.step_max_attempts is not None
    may_repeat = operation.is_repeatable or is_asked_for
    # An attempt that deferred has left its number. Only an answer that asks for it follows that.
    if task.failures and not may_repeat and task.handle != {"failures": task.failures - 1}:
        message = f"An earlier attempt died.{NOT_REPEATED}"
        raise failure("OutcomeUnknown", message, None, permanent=True)
    try:
        reply = _call(task, operation)
    except CallFailed as failed:
        if failed.kind == "throttled" or (failed.kind == "unsent" and task.attempt <= MOST_UNSENT):
            raise _NotTaken(pause_seconds(task.attempt - 1, LONGEST_PAUSE_SECONDS)) from None
        if failed.kind != "unknown":
            raise failed.as_refusal() from None
        raise failed.of_task("" if may_repeat else NOT_REPEATED, permanent=not may_repeat) from None
    if (task.input.service, operation.model.name) == ("lambda", "Invoke"):
        reply = _of_function(reply, permanent=not is_asked_for)
    if task.input.callback_at:
        return task.defer(handle={"failures": task.failures}, retry=is_asked_for)
    return reply


def _call(task: Task[Request], operation: Operation) -> Any:
    if pages := operation.pages:
        return Service(task).all_pages(operation.model, pages, operation.parameters)
    # A function that is invoked may run for minutes, and must be heard before the task times out.
    seconds = min(LONGEST_CALL_SECONDS, max(int(task.timeout_seconds) - 1, 1))
    service = Service(task) if operation.only_reads else Service(task, seconds)
    return service(operation.model.name, **operation.parameters)


def _of_function(reply: dict[str, Any], *, permanent: bool) -> dict[str, Any]:
    payload = reply.get("Payload") or None
    if isinstance(payload, str):
        with suppress(ValueError):
            payload = jsontext.read(payload)
    if "FunctionError" not in reply:
        return reply | {"Payload": payload}
    said = payload if isinstance(payload, dict) else {"errorMessage": payload}
    type = str(said.get("errorType") or reply["FunctionError"])
    message = str(said.get("errorMessage") or type)
    details = {"code": type, "message": message, "payload": payload}
    raise failure(type, message, details, permanent=permanent)
