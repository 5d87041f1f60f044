"""Reading one job and its tasks.

A job or a task asks the API for more through its `Reader`, which returns more jobs and tasks, so
they share this file. `taskmill.api.replies` declares their fields.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, Literal, TypeVar

from taskmill import bounds
from taskmill.api import replies
from taskmill.api.replies import (
    EnteredState,
    Error,
    Step,
)
from taskmill.api.view import View
from taskmill.client import pages
from taskmill.client.arguments import Id, segment
from taskmill.client.errors import JobFailed, NotFound
from taskmill.client.transport import Transport
from taskmill.problems import nearest, quoted
from taskmill.values import jsontext

T = TypeVar("T")

Inputs = Literal["none", "failed", "all"]


class Outcome(View):
    """A job or a task. What its reply left out, such as a large result, is read on use."""

    def __init__(self, fields: Mapping[str, Any], client: "Reader") -> None:
        super().__init__(fields)
        self._client = client

    @property
    def done(self) -> bool:
        """Whether it is final."""
        return self["status"] not in ("INIT", "PROGRESS")

    @cached_property
    def _result(self) -> Any:
        # Only the id is taken from the link, so the key goes to no other address.
        *_, kind, id, _ = self["result_url"].split("/")
        return self._client.job_result(id) if kind == "jobs" else self._client.result(id)

    def __missing__(self, name: str) -> Any:
        if name == "result" and "result_url" in self:
            return self._result
        raise KeyError(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy or a pickle holds the fields alone: the client holds the key.
        return View, (dict(self),)


class _OfTask(Outcome):
    @cached_property
    def _input(self) -> Any:
        return self._client.input(self)

    def __missing__(self, name: str) -> Any:
        return self._input if name == "input" else super().__missing__(name)


class TaskResult(_OfTask, replies.TaskResult):
    pass


class TaskRecord(_OfTask, replies.TaskDetail):
    def child(self) -> "Job":
        """The job that it spawned, or that runs its nested graph, as it is now."""
        if self.child_id is None:
            raise ValueError(f"The task {place(self)} has no child.")
        return self._client.job(self.child_id)

    @cached_property
    def _detail(self) -> dict[str, Any]:
        return dict(self._client.task(self))

    def __missing__(self, name: str) -> Any:
        return self._detail[name] if name in ("attempts", "history") else super().__missing__(name)


class Job(Outcome, replies.Job):
    def wait(self, timeout: float | None = None) -> "Job":
        """The job once it has ended. Raises `TimeoutError`."""
        return self._client.wait(self, timeout)

    def tasks(self, step: str | None = None, *, status: str | None = None) -> list[TaskRecord]:
        """Its tasks as they are now, or those of one step. A batch is in item order."""
        return list(self._client.tasks(self, step=step, status=status))

    def trace(self) -> list[replies.EnteredState]:
        """The states that its Step Functions definitions have entered so far."""
        return list(self._client.trace(self))

    def children(self, step: str | None = None) -> list["Job"]:
        """Its children as they are now, or those of one step, in the order of their tasks."""
        return [task.child() for task in self._client.tasks(self, step=step) if task.child_id]

    def undo_tasks(self) -> list[TaskRecord]:
        """The tasks that undo its steps, under those steps' names, as they are now."""
        tasks = self._client.tasks(self.undo.job_id) if self.undo else ()
        return [task for task in tasks if task.status != "SKIPPED"]

    @property
    def results(self) -> Mapping[str, Any]:
        """Each step's result by name, as a handler's `task.results` has them. Loaded on use."""
        return self._final_results if self.done else self._results()

    @property
    def errors(self) -> dict[str, Error]:
        """The error of each step that has ended and did not succeed."""
        return {step.name: step.error for step in self._client.steps(self) if step.error}

    def raise_for_status(self) -> "Job":
        """Raises `JobFailed`, with the first errors, if the job has ended and did not succeed."""
        if not self.done or self.status == "SUCCESS":
            return self
        lines = [f"Job {self.id} ended in {self.status}."]
        for trail in islice(failures(self._client, self), 3):
            if error := trail[-1].error:
                lines.append(f"{place(*trail)}: {error.message}")
        if len(lines) == 1 and self.status == "FAILURE" and (error := self.get("error")):
            lines.append(error.message)
        if (undo := self.get("undo")) and undo.error:
            lines.append(f"Its undo ended in {undo.status}: {undo.error.message}")
        raise JobFailed("\n".join(lines))

    def __missing__(self, name: str) -> Any:
        return getattr(self, name) if name in ("results", "errors") else super().__missing__(name)

    @cached_property
    def _final_results(self) -> Mapping[str, Any]:
        return self._results()

    def _results(self) -> Mapping[str, Any]:
        def has_items(step: Step) -> bool:
            return any(
                t.index is not None for t in self._client.tasks(self, step=step.name, limit=1)
            )

        steps = {
            step.name: step
            for step in self._client.steps(self)
            if step.status == "SUCCESS"
            or (step.batch and step.status == "FAILURE" and has_items(step))
        }

        def load(step: Step) -> Any:
            if step.task_id:
                return self._client.result(step.task_id)
            return [task["result"] for task in self._client.results(self, step=step.name)]

        return _Results(steps, load)


class _Results(Mapping[str, Any]):
    def __init__(self, steps: dict[str, Step], load: Callable[[Step], Any]) -> None:
        self._steps = steps
        self._load = load
        self._loaded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._steps:
            raise KeyError(f"{name!r} is no step with a result. See the job's errors.")
        if name not in self._loaded:
            self._loaded[name] = self._load(self._steps[name])
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._steps

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return repr(dict(self))


class Reader:
    """The part of `Client` that the others stand on."""

    def __init__(self, transport: Transport, timeout: float) -> None:
        self._transport = transport
        self._longest_wait = min(bounds.WAIT_SECONDS, timeout * 0.75)

    def job(self, job: Id) -> Job:
        return Job(self._transport.call("GET", f"/v1/jobs/{segment(job)}"), self)

    def wait(self, job: Id, timeout: float | None = None) -> Job:
        """The job once it has ended, whatever its status. Raises `TimeoutError`."""
        polls = self._polls(job, timeout, _deadline(timeout), every=math.inf)
        return next(seen for seen in polls if seen.done)

    def watch(self, job: Id, timeout: float | None = None, *, every: float = 1) -> Iterator[Job]:
        """The job now, then `every` so many seconds, and last as it ended. See `wait`."""
        until = _deadline(timeout)
        yield (seen := self.job(job))
        if not seen.done:
            yield from self._polls(seen, timeout, until, every)

    def steps(self, job: Id) -> Iterator[Step]:
        return (Step(**it) for it in self._pages(f"/v1/jobs/{segment(job)}/steps", "steps"))

    def trace(self, job: Id) -> Iterator[EnteredState]:
        """The states that its Step Functions definitions have entered, in order."""
        return (
            EnteredState(**it) for it in self._pages(f"/v1/jobs/{segment(job)}/trace", "states")
        )

    def tasks(
        self,
        job: Id,
        *,
        step: str | None = None,
        status: str | None = None,
        limit: int | None = None,
    ) -> Iterator[TaskRecord]:
        """In the order of the job's steps, and a batch in item order."""
        path = f"/v1/jobs/{segment(job)}/tasks"
        found = self._pages(path, "tasks", limit, step=step, status=status)
        return (TaskRecord(it, self) for it in self._of_step(job, step, found))

    def results(
        self,
        job: Id,
        *,
        step: str | None = None,
        status: str | None = None,
        inputs: Inputs = "none",
    ) -> Iterator[TaskResult]:
        """As `tasks`, with only how each came out, and so several times as fast.

        `inputs` says which tasks come with their `input`. Any other takes a request for it.
        """
        found = result_texts(self, job, step=step, status=status, inputs=inputs)
        return (TaskResult(jsontext.read(it), self) for it in found)

    def task(self, task: Id) -> TaskRecord:
        return TaskRecord(self._transport.call("GET", f"/v1/tasks/{segment(task)}"), self)

    def input(self, task: Id) -> Any:
        return self._transport.call("GET", f"/v1/tasks/{segment(task)}/input")

    def result(self, task: Id) -> Any:
        """A task's result, of any size. Raises `Conflict` unless the task succeeded."""
        return self._transport.call("GET", f"/v1/tasks/{segment(task)}/result")

    def job_result(self, job: Id) -> Any:
        """A job's result, of any size. Raises `Conflict` if it has none."""
        return self._transport.call("GET", f"/v1/jobs/{segment(job)}/result")

    def _of_step(self, job: Id, step: str | None, tasks: Iterator[T]) -> Iterator[T]:
        task = None
        for task in tasks:
            yield task
        # A misspelt step would otherwise pass for one with no such tasks.
        if task is None and step is not None:
            names = [known.name for known in self.steps(job)]
            if step not in names:
                raise NotFound(f"The job has no step {quoted(step)}.{nearest(step, names)}", 404)

    def _polls(self, job: Id, timeout: float | None, until: float, every: float) -> Iterator[Job]:
        """Reads the job at least once. The API answers at the job's end, or after `every`."""
        # A long wait should outlast a short outage.
        path, retries = f"/v1/jobs/{segment(job)}", 3 * self._transport.retries
        while True:
            left = max(until - time.monotonic(), 0)
            query = {"wait": f"{min(every, left, self._longest_wait):.3f}"}
            read = self._transport.call("GET", path, query=query, retries=retries, until=until)
            seen = Job(read, self)
            yield seen
            if seen.done:
                return
            if time.monotonic() >= until:
                raise TimeoutError(f"Job {seen.id} is still {seen.status} after {timeout:g} s.")

    def _pages(
        self, path: str, field: str, limit: int | None = None, **filters: Any
    ) -> Iterator[dict[str, Any]]:
        return islice(pages.entries(self._transport, path, field, limit, filters), limit)


def result_texts(
    client: Reader, job: Id, *, step: str | None, status: str | None, inputs: Inputs
) -> Iterator[bytes]:
    """As `Reader.results`, but each is the JSON that the API sent, to be printed or parsed."""
    path, filters = f"/v1/jobs/{segment(job)}/results", {"status": status, "inputs": inputs}
    found = pages.result_texts(client._transport, path, {"step": step, **filters})
    return client._of_step(job, step, found)


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


Trail = tuple[TaskRecord, ...]
"""A task, after the tasks whose children lead down to it."""


def place(*trail: TaskRecord | TaskResult) -> str:
    """Such as "tenants[3]/load"."""
    return "/".join(it.step if it.index is None else f"{it.step}[{it.index}]" for it in trail)


def failures(client: Reader, job: Job | str) -> Iterator[Trail]:
    """Each task that failed and was not passed over, traced down to the first cause."""
    for task in client.tasks(job, status="FAILURE"):
        if not task.get("passed_over"):
            child_id = task.get("child_id")
            yield (task, *(next(failures(client, child_id), ()) if child_id else ()))
