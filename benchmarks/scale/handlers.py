"""The types that the benchmark serves."""

from typing import Any

from taskmill import Task, handler

GROUPS = 100
RECORD_BYTES = 100


@handler("count")
def count(task: Task) -> int:
    return len(task.input)


@handler("join")
def join(task: Task) -> int:
    return sum(len(result) for result in task.results.values())


@handler("produce")
def produce(task: Task[int]) -> list[list[dict[str, Any]]]:
    """Just under so many bytes of small records. One emoji makes Python's text four times wider."""
    each = task.input // GROUPS // RECORD_BYTES - 1
    groups = [[{"name": f"{number:088}"} for number in range(each)] for _ in range(GROUPS)]
    return [*groups, [{"name": "😀"}]]
