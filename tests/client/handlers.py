"""Served to the tests of the client and of the command line."""

from pydantic import BaseModel

from taskmill import PermanentError, RetryLater, Task, handler


class Line(BaseModel):
    id: str
    quantity: int
    unit_price: float = 0
    paid: bool = False


@handler("bill")
def bill(task: Task[Line]):
    return task.input


@handler("refuse")
def refuse(task: Task):
    """Fails with the input's "error", if it has one. With "later", it is first put off."""
    if "later" in task.input and task.attempt == 1:
        raise RetryLater(0)
    if "error" in task.input:
        raise PermanentError(task.input["error"])
    return task.input


@handler("repeat")
def repeat(task: Task):
    return "x" * task.input


@handler("tuned", max_attempts=7)
def tuned(task: Task):
    """Its settings are changed by tests."""
