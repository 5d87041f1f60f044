"""The API's replies. Each is a dict whose fields, new ones included, also read as attributes."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from taskmill.client.errors import JobFailed

if TYPE_CHECKING:
    from taskmill.client.api import Client

Status = Literal["INIT", "PROGRESS", "SUCCESS", "FAILURE", "CANCELLED", "SKIPPED"]


class Document(dict[str, Any]):
    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        for name, kind in (("counts", Counts), ("error", Error)):
            if isinstance(fields.get(name), dict):
                self[name] = kind(fields[name])
        if isinstance(fields.get("attempts"), list):
            self["attempts"] = [Attempt(attempt) for attempt in fields["attempts"]]

    # Hidden from type checkers, so that they still catch a misspelt field.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            try:
                return self[name]
            except KeyError:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}") from None


class Counts(Document):
    total: int
    open: int
    succeeded: int
    failed: int
    cancelled: int
    skipped: int


class Error(Document):
    code: str
    message: str


class Attempt(Document):
    attempt: int
    started_at: str | None
    finished_at: str | None
    request_id: str | None
    error: Error | None
    traceback: str | None


class Step(Document):
    name: str
    type: str
    after: list[str]
    when: str
    batch: bool
    task_id: str | None
    status: Status
    counts: Counts
    error: Error | None
    started_at: str | None
    finished_at: str | None


class Plan(Document):
    steps: int
    tasks: int
    edges: int
    depth: int


class TaskType(Document):
    name: str
    protocol: str
    input_schema: dict[str, Any] | bool | None
    paused: bool
    max_concurrency: int | None
    key_concurrency: int
    rate_per_second: float | None
    max_attempts: int
    backoff: dict[str, float]
    timeout_seconds: float
    on_zombie: str
    batch_concurrency: int
    tolerated_failures: int
    defaults: dict[str, Any]
    live: dict[str, Any]
    error: str | None


class Schedule(Document):
    name: str
    cron: str
    timezone: str
    job: dict[str, Any]
    overlap: str
    misfire: str
    paused: bool
    next_run_at: str | None
    next_runs: list[str]
    last_run_at: str | None
    last_job_id: str | None
    last_error: str | None


class Health(Document):
    version: str
    scope: str
    healthy: bool
    tick_seconds: float
    timers: dict[str, dict[str, str | None]]
    oldest_due_at: str | None
    overdue_seconds: float


class Outcome(Document):
    """A job or a task. What its reply left out, such as a large result, is read on use."""

    id: str
    status: Status
    result: Any
    finished_at: str | None

    def __init__(self, fields: Mapping[str, Any], client: "Client") -> None:
        super().__init__(fields)
        self._client = client

    @property
    def done(self) -> bool:
        """Whether it is final."""
        return self.status not in ("INIT", "PROGRESS")

    @cached_property
    def _result(self) -> Any:
        # Only the task's id is taken from the link, so the key goes to no other address.
        return self._client.result(self["result_url"].split("/")[-2])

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
        return Document, (dict(self),)


class TaskRecord(Outcome):
    job_id: str
    step: str
    index: int | None
    type: str
    attempt: int
    concurrency_key: str | None
    error: Error | None
    waiting_for: str | None
    not_before: str | None
    started_at: str | None
    deadline_at: str | None
    updated_at: str
    input: Any
    attempts: list[Attempt]

    @cached_property
    def _input(self) -> Any:
        return self._client.input(self)

    @cached_property
    def _attempts(self) -> list[Attempt]:
        return self._client.task(self).attempts

    def __missing__(self, name: str) -> Any:
        if name == "input":
            return self._input
        return self._attempts if name == "attempts" else super().__missing__(name)


class Job(Outcome):
    name: str | None
    type: str | None
    labels: dict[str, str]
    created_at: str
    run_at: str | None
    retry_of: str | None
    cancel_requested: bool
    steps: int
    counts: Counts

    def wait(self, timeout: float | None = None) -> "Job":
        """The job once it has ended. Raises `TimeoutError`."""
        return self._client.wait(self, timeout)

    def tasks(self, step: str | None = None, *, status: str | None = None) -> list[TaskRecord]:
        """Its tasks as they are now, or those of one step. A batch is in item order."""
        return list(self._client.tasks(self, step=step, status=status))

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
        for task in islice(self._client.tasks(self, status="FAILURE"), 3):
            item = "" if task.index is None else f"[{task.index}]"
            lines += [f"{task.step}{item}: {task.error.message}"] if task.error else []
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
            return [task.result for task in self._client.tasks(self, step=step.name)]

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
