"""Running a whole job."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from taskmill.client import Client, Job, TaskRecord, trees
from taskmill.engine.builtins import types as builtins
from taskmill.local import loader
from taskmill.problems import nearest, quoted
from taskmill.sdk.errors import PermanentError
from taskmill.sdk.handler import Handler
from taskmill.testing import stand_ins
from taskmill.testing.sandbox import BUILT_IN, Sandbox

UNDO = ".undo"
MOST_ATTEMPTS = 1000
"""Of one task. On a fake clock, a handler that always raises `RetryLater` would run for a month."""

Handlers = Iterable[Handler | ModuleType] | Mapping[str, Callable[..., Any]] | Handler | ModuleType


def run_job(
    job: Mapping[str, Any],
    handlers: Handlers | None = None,
    *,
    resolve: Mapping[str, Any] | None = None,
    events: Mapping[str, Any] | None = None,
    workflows: Mapping[str, Mapping[str, Any]] | None = None,
    allow_hosts: Collection[str] = (),
    secrets: Mapping[str, str] | None = None,
    aws_endpoint: str | None = None,
) -> Job:
    """Run a job document to its end and return the job, as `Client.wait` would.

    `handlers` is a list of decorated functions, a module of them, or a mapping from type to any
    function. `resolve` answers the tasks that defer, by the name of their step at any depth, or
    "STEP.undo": with a result, an exception, or a function of the task that returns or raises one.
    Others time out. `events` has the data of the events that are sent, by their keys.
    No webhook is sent. Calls to AWS go to the emulator at `aws_endpoint`.
    `workflows` has, by name, what `Client.set_workflow` takes. Each stands for all its versions.
    """
    if not isinstance(job, Mapping):
        raise TypeError('A job is a document, such as {"type": "echo", "input": 1}.')
    given, answers = by_type(handlers or ()), resolve or {}
    written = list(_steps(job if "steps" in job else {"steps": {"main": job}}))
    known = [*given, *BUILT_IN, *builtins.TYPES]
    for _, step in written:
        for type in _types(step):
            if isinstance(type, str) and type not in known:
                hint = nearest(type, known) or " Pass one in handlers."
                raise ValueError(f"There is no handler of the type {quoted(type)}.{hint}")

    sandbox = Sandbox(given, allow_hosts, secrets or {}, aws_endpoint)
    for key, data in (events or {}).items():
        sandbox.client.send(key, data, namespace=job.get("namespace"))
    stand_ins.save_all(sandbox, workflows or {}, job)
    submitted = sandbox.client.submit({name: it for name, it in job.items() if name != "webhook"})
    return _finish(sandbox, submitted, answers, {name for name, _ in written})


def retry_job(
    job: Job,
    *,
    from_: str | Iterable[str] = (),
    undo: bool = True,
    resolve: Mapping[str, Any] | None = None,
    events: Mapping[str, Any] | None = None,
) -> Job:
    """Retry a job that `run_job` or this returned, with the same handlers, and run it to its end.

    `from_` and `undo` are as in `Client.retry`, and the job has that reply's `warnings`.
    """
    sandbox = Sandbox.of(job)
    for key, data in (events or {}).items():
        sandbox.client.send(key, data, namespace=job.namespace)
    retry = sandbox.client.retry(job, from_=from_, undo=undo)
    ended = _finish(sandbox, retry, resolve or {}, set())
    ended["warnings"] = retry.warnings
    return ended


def _finish(sandbox: Sandbox, submitted: Job, answers: Mapping[str, Any], names: set[str]) -> Job:
    """`names` are those that `answers` may have even if no such task comes to exist."""
    client = sandbox.client
    for task in sandbox.run(submitted.id):
        if task.attempt > MOST_ATTEMPTS:
            raise RuntimeError(
                f"Step {quoted(task.step)} has raised RetryLater {MOST_ATTEMPTS:,} times. "
                "No real time passes in run_job, so make it wait for something else."
            )
        if task.items or answers.keys().isdisjoint((task.step, task.step + UNDO)):
            continue
        if (seen := client.task(task.id)).waiting_for == "callback":
            name = task.step + UNDO * bool(client.job(seen.job_id).undoes)
            if name in answers:
                _answer(client, seen, answers[name])
    _check_names(answers, names, client, submitted)
    return client.job(submitted)


def _steps(graph: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Steps and undos at any depth, by their names in `resolve`. The stack refuses what is odd."""
    steps = graph.get("steps")
    for name, step in steps.items() if isinstance(steps, Mapping) else ():
        if isinstance(step, Mapping):
            yield name, step
            yield from _steps(step)
            yield from ((it, {}) for it in _states(step.get("machine")))
            if isinstance(undo := step.get("undo"), Mapping):
                yield f"{name}{UNDO}", undo


def _states(part: Any) -> Iterator[str]:
    """The names of a machine's states, at any depth."""
    if isinstance(part, Mapping):
        yield from part["States"] if isinstance(part.get("States"), Mapping) else ()
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from _states(inner)


def _types(step: Mapping[str, Any]) -> Iterator[Any]:
    yield step.get("type")
    if isinstance(bind := step.get("bind"), Mapping):
        for named in (bind.get("functions"), bind.get("states")):
            yield from named.values() if isinstance(named, Mapping) else ()


def _check_names(answers: Mapping[str, Any], names: set[str], client: Client, job: Job) -> None:
    """Only a job that has ended knows all of its steps, as any task may spawn more."""
    if answers.keys() - names:
        for trail in trees.walk(client, client.tasks(job)):
            names |= {task.step + suffix for task in trail for suffix in ("", UNDO)}
    if unknown := answers.keys() - names:
        name = min(unknown)
        raise ValueError(f"resolve: the job has no step {quoted(name)}.{nearest(name, names)}")


def by_type(handlers: Handlers) -> dict[str, Handler]:
    if isinstance(handlers, Mapping):
        return {
            type: given if isinstance(given, Handler) else Handler(type, given, {})
            for type, given in handlers.items()
        }
    listed: list[object] = []
    several: Any = handlers if isinstance(handlers, Iterable) else [handlers]
    for it in several:
        listed += loader.handlers_in(it).values() if isinstance(it, ModuleType) else [it]
    found: dict[str, Handler] = {}
    for given in listed:
        if not isinstance(given, Handler):
            raise TypeError(f'{given!r} has no @handler. Add one, or pass {{"TYPE": function}}.')
        if found.setdefault(given.type, given) is not given:
            raise ValueError(f"handlers: two are of the type {quoted(given.type)}.")
    return found


def _answer(client: Client, task: TaskRecord, answer: Any) -> None:
    try:
        answer = answer(task) if callable(answer) else answer
    except AssertionError:
        raise
    except Exception as error:
        answer = error
    if isinstance(answer, Exception):
        message = str(answer) or type(answer).__name__
        # A bare PermanentError stands for a person's plain no, whose type is the default.
        kind = None if type(answer) is PermanentError else type(answer).__name__
        client.resolve(task, error=message, type=kind, retry=not isinstance(answer, PermanentError))
    else:
        client.resolve(task, answer)
