"""A task that waits for a person. Its input is whatever they need to decide."""

from taskmill import Task, handler
from taskmill.sdk.task import Deferred


@handler("approval", timeout_seconds=7 * 86_400, on_zombie="fail")
def handle(task: Task) -> Deferred:
    # Without the argument, only a step's own timeout would count, and not the type's.
    return task.defer(task.timeout_seconds)
