"""Reading a job together with the jobs below it."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from taskmill.client import pages
from taskmill.client.reading import Inputs, Job, Reader, TaskRecord, TaskResult, Trail

CHILDREN_AT_ONCE = 8

T = TypeVar("T", bound=TaskRecord | TaskResult)


def walk(
    client: Reader, tasks: Iterator[T], inputs: Inputs = "none"
) -> Iterator[tuple[T | TaskResult, ...]]:
    """Each task, and then all that are below it. `inputs` is as in `Client.results`."""

    def of_child(task: T) -> Iterable[TaskResult]:
        child_id = task.get("child_id")
        return pages.begun(client.results(child_id, inputs=inputs)) if child_id else ()

    while some := deque((task, of_child(task)) for task in islice(tasks, CHILDREN_AT_ONCE)):
        # A task keeps a large result once that is fetched, so each is let go after its turn.
        while some:
            task, below = some.popleft()
            yield (task,)
            if below:
                for trail in walk(client, iter(below), inputs):
                    yield (task, *trail)


def deferred(client: Reader, job: Job) -> Iterator[Trail]:
    """The tasks that wait for an answer, in the job, its children and its undos."""
    for task in client.tasks(job, status="PROGRESS"):
        if task.waiting_for == "callback":
            yield (task,)
        elif child_id := task.get("child_id"):
            yield from ((task, *below) for below in deferred(client, client.job(child_id)))
    if undo := job.get("undo"):
        yield from deferred(client, client.job(undo.job_id))
