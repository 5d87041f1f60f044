from typing import Any

from taskmill import Task, handler


@handler("echo")
def handle(task: Task) -> Any:
    return task.input
