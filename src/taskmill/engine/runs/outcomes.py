"""Ending an attempt on news that no handler has reported: from a callback, Lambda or a dispatch."""

from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.runs import attempts
from taskmill.engine.runs.attempts import Failed, Outcome, Succeeded
from taskmill.model.base import Status, error
from taskmill.model.history import Act, noting
from taskmill.model.runs import Began, TaskRun
from taskmill.model.states import Terms
from taskmill.model.types import Type
from taskmill.protocol import Untouched
from taskmill.sdk.errors import shortened
from taskmill.stack import Stack
from taskmill.store import payloads, records, types


def terms_of(stack: Stack, task: TaskRun) -> Terms:
    """By the type's settings as they are now, which may have changed during a long wait."""
    type = types.cached(stack, task.step.type) or Type(name=task.step.type)
    return Terms.of(type.policy(task.step.options))


def succeeded(stack: Stack, task: TaskRun, result: bytes) -> Outcome:
    if len(result) > bounds.RESULT_BYTES:
        message = f"The result has {len(result):,} bytes, and the limit is 50 MB."
        return Failed(error("invalid_result", message), retry=False)
    return Succeeded(payloads.save(stack, task.job_ref, result, payloads.INLINE_RESULT))


def failed(
    stack: Stack, task: TaskRun, message: str, traceback: str | None, type: str, *, retry: bool
) -> Failed:
    failure = error("handler_error", message, traceback and shortened(traceback), type)
    return Failed(payloads.folder(stack, task.job_ref).save_texts(failure), retry)


def answer(stack: Stack, task: TaskRun, outcome: Outcome, act: Act) -> TaskRun | None:
    """The task with this answer, or None if it has ended or had another since it was read."""
    terms, jitter = terms_of(stack, task), stack.chance.random()

    def decide(it: TaskRun) -> TaskRun | None:
        if it.call == "stop":
            return None
        if it.answered != task.answered or not (
            it.is_in_attempt or attempts.is_between_attempts(it)
        ):
            return None
        if isinstance(outcome, Failed) and it.began:
            it = replace(
                it, began=it.began._replace(untouched=it.began.untouched | Untouched.SERVICE)
            )
        it = replace(it, history=noting(it.history, act))
        return attempts.answer(it, outcome, terms, stack.moment(), jitter)

    if (written := records.change(stack, task, decide)) is not None:
        observe(stack, written)
        return written
    # The write also seems lost if the table's reply was, and a scheduler has changed the row since.
    # The caller would then be refused for an answer that was taken.
    current = records.reload(stack, task)
    return current if current and act in current.history else None


def conclude(
    stack: Stack,
    task: TaskRun,
    outcome: Outcome,
    request_id: str | None = None,
) -> TaskRun | None:
    """The task as written, or None if `task.attempt` is no longer the current attempt."""
    terms, jitter = terms_of(stack, task), stack.chance.random()

    def decide(it: TaskRun) -> TaskRun | None:
        if request_id and it.began:
            it = replace(it, began=Began(it.began.at, request_id))
        return attempts.conclude(it, task.attempt, outcome, terms, stack.moment(), jitter)

    if (written := records.change(stack, task, decide)) is not None:
        observe(stack, written)
    return written


def observe(stack: Stack, task: TaskRun) -> None:
    """Count an attempt's end. Only one that did not succeed is worth the price of a log line."""
    type = task.step.type
    if task.chunk is not None:
        stack.observer.count("Zombies", type)
        stack.observer.log("A chunk's invocation did not report", **about(task))
    elif task.status is Status.SUCCESS:
        stack.observer.count("Succeeded", type)
    elif task.error is not None and task.status is not Status.CANCELLED:
        stack.observer.count("Zombies" if task.error.code == "zombie" else "Failed", type)
        stack.observer.log("Attempt failed", **about(task), code=task.error.code)


def about(task: TaskRun) -> dict[str, object]:
    """The fields by which logs name an attempt."""
    return {
        "job_id": task.job_id,
        "task_id": str(task.id),
        "type": task.step.type,
        "attempt": task.attempt,
    }
