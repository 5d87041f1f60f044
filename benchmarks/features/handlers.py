"""The handlers of the features that `echo` cannot show. Each does next to nothing itself."""

from pydantic import BaseModel

from taskmill import PermanentError, Spawn, Task, bulk_handler, handler


class Customer(BaseModel):
    id: int
    customer: str
    total: float


@handler("typed", chunk_size=100)
def typed(task: Task[Customer]) -> float:
    return task.input.total


@handler("size")
def size(task: Task) -> int:
    return len(task.input)


@handler("picky", max_attempts=2, backoff={"initial_seconds": 0})
def picky(task: Task) -> int:
    """A fifth of the items fail for good, and another fifth fail once."""
    if task.input["id"] % 5 == 0:
        raise PermanentError(f"Order {task.input['id']} is void.")
    if task.input["id"] % 5 == task.attempt == 1:
        raise TimeoutError("The shop is slow.")
    return task.input["total"]


@handler("look-up", chunk_size=100)
def look_up(task: Task) -> int:
    return task.results["list"][task.input]["total"]


@bulk_handler("look-up-all", chunk_size=100)
def look_up_all(tasks: list[Task]) -> list[int]:
    return [task.results["list"][task.input]["total"] for task in tasks]


@handler("take-out", chunk_size=100)
def take_out(task: Task) -> int:
    return task.results["list"][task.input].pop("total")


@handler("excuse", chunk_size=100)
def excuse(task: Task) -> bool:
    return task.input in task.item_errors["list"]


@handler("gather")
def gather(task: Task) -> int:
    return len(list(task.results.values()))


@handler("spawn")
def spawn(task: Task) -> Spawn:
    return task.spawn(task.input)


@handler("halve")
def halve(task: Task[int]) -> Spawn | int:
    if task.input < 2:
        return task.input
    return task.spawn({"type": "halve", "items": [task.input // 2, (task.input + 1) // 2]})


@handler("limited", max_concurrency=3)
def limited(task: Task) -> None:
    pass


@handler("paced", rate_per_second=500)
def paced(task: Task) -> None:
    pass


@handler("poll")
def poll(task: Task) -> object:
    polls = (task.handle or 0) + 1
    return polls if polls > task.input else task.defer(handle=polls, poll_seconds=0.001)
