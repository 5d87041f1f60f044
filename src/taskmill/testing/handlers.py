"""Running one attempt of one handler."""

import functools
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from taskmill import values
from taskmill.sdk.errors import Cancelled, PermanentError, RetryLater, decisive
from taskmill.sdk.function import Function
from taskmill.sdk.handler import Handler
from taskmill.sdk.task import Deferred, Spawn, Task
from taskmill.testing.jobs import run_job
from taskmill.values import jsontext

GivenError = str | Mapping[str, str | None]


class _Staged(Task[Any]):
    """A real task, with the past that the test gives it."""

    errors: Mapping[str, dict[str, Any]] = {}
    item_errors: Mapping[str, Mapping[int, dict[str, Any]]] = {}
    scheduled_for: datetime | None = None
    handle: Any = None

    def __init__(self, task: Task[Any], **staged: Any) -> None:
        vars(self).update(vars(task), **staged)


def run_handler(
    fn: Callable[..., Any],
    input: Any = None,
    results: Mapping[str, Any] | None = None,
    *,
    errors: Mapping[str, GivenError] | None = None,
    item_errors: Mapping[str, Mapping[int, GivenError]] | None = None,
    attempt: int = 1,
    handle: Any = None,
    index: int | None = None,
    scheduled_for: datetime | None = None,
    namespace: str | None = None,
    allow_hosts: Collection[str] = (),
    secrets: Mapping[str, str] | None = None,
    aws_endpoint: str | None = None,
) -> Any:
    """Run a handler once and return its result as JSON has it, a `Deferred` or a `Spawn`.

    What the handler raises, this raises; a `PermanentError`, `RetryLater` or `Cancelled` that
    decides an exception group is raised bare. An input that the handler's type refuses, or a result
    that is not JSON, raises `ValueError`. Each error is a message, or the fields of one.
    """
    handler = fn if isinstance(fn, Handler) else Handler("handler", fn, {})
    staged = {
        "results": jsontext.read(values.write(dict(results or {}))),
        "errors": {step: _error(it) for step, it in (errors or {}).items()},
        "item_errors": {
            step: {index: _error(it) for index, it in failed.items()}
            for step, failed in (item_errors or {}).items()
        },
        "attempt": attempt,
        "handle": jsontext.read(values.write(handle)),
        "index": index,
        "scheduled_for": scheduled_for and scheduled_for.astimezone(UTC),
        "namespace": namespace,
    }
    function = Function(handler.function, is_bulk=handler.is_bulk)
    caught: list[BaseException | Deferred] = []
    spawned: list[Spawn] = []

    @functools.wraps(handler.function)
    def once(given: Any) -> Any:
        return [run(given[0])] if handler.is_bulk else run(given)

    def run(task: Task[Any]) -> Any:
        try:
            given = _Staged(task, **staged)
            [returned] = (
                function.call_in_bulk([given]) if handler.is_bulk else [function.call(given)]
            )
            if isinstance(returned, BaseException):
                raise returned
        except BaseException as error:
            cause = decisive(error)
            is_outcome = isinstance(cause, Cancelled | PermanentError | RetryLater)
            return caught.append(cause if is_outcome else error)
        if isinstance(returned, Spawn):
            # As a result, the document goes through JSON and is not run.
            spawned.append(returned)
            return returned.document
        return caught.append(returned) if isinstance(returned, Deferred) else returned

    wrapped = Handler(
        handler.type, once, handler.defaults | {"paused": False}, is_bulk=handler.is_bulk
    )
    document = {"type": handler.type, "input": input}
    job = run_job(
        document, wrapped, allow_hosts=allow_hosts, secrets=secrets, aws_endpoint=aws_endpoint
    )
    if caught:
        if isinstance(caught[0], BaseException):
            raise caught[0]
        return caught[0]
    if job.status != "SUCCESS":
        raise ValueError(job.errors["main"].message)
    return Spawn(job.result) if spawned else job.result


def _error(given: GivenError) -> dict[str, Any]:
    fields = {"message": given} if isinstance(given, str) else given
    return {"code": "handler_error", "type": None, **fields}
