"""A task that calls AWS, and perhaps waits for the job that the call starts.

botocore is imported on use, so that a local stack which never calls AWS does not load it.
"""

from typing import Any

from taskmill import Handler, Task

from .request import Request


def _run(task: Task[Request]) -> Any:
    from . import dialect, operations, plain, waiting

    def call() -> Any:
        operation = operations.of_task(task)
        if operation.job:
            return waiting.Wait(task, operation).advance()
        return plain.run(task, operation)

    return call() if task.input.dialect is None else dialect.answered(task.input, call)


def _stop(task: Task[Request]) -> Any:
    from . import operations, waiting

    operation = operations.of_task(task)
    return waiting.Wait(task, operation).stop() if operation.job else None


class _Checking(Handler):
    """Only this function has every service's model, so the core asks it about a job's inputs."""

    def __call__(self, event: Any, context: Any) -> Any:
        if (asked := event.get("taskmill", {}).get("check")) is None:
            return super().__call__(event, context)
        from . import operations

        return {"refusals": [operations.refusal(it["input"], it["is_whole"]) for it in asked]}

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"check": True, "role": True}


handle = _Checking("aws", _run, {}, on_stop=_stop)
