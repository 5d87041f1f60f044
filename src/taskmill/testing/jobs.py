"""Running a whole job."""

from collections.abc import Callable, Collection, Iterable, Mapping
from types import ModuleType
from typing import Any

from taskmill.client import Client, Job, TaskRecord
from taskmill.local import loader
from taskmill.model.problems import nearest, quoted
from taskmill.sdk.errors import PermanentError
from taskmill.sdk.handler import Handler
from taskmill.testing.sandbox import Sandbox, function

BUILT_IN = ("approval", "echo", "http")
MOST_ATTEMPTS = 1000
"""Of one task. On a fake clock, a handler that always raises `RetryLater` would run for a month."""

Handlers = Iterable[Handler | ModuleType] | Mapping[str, Callable[..., Any]] | Handler | ModuleType


def run_job(
    job: Mapping[str, Any],
    handlers: Handlers | None = None,
    *,
    resolve: Mapping[str, Any] | None = None,
    allow_hosts: Collection[str] = (),
    secrets: Mapping[str, str] | None = None,
) -> Job:
    """Run a job document to its end and return the job, as `Client.wait` would.

    `handlers` is a list of decorated functions, a module of them, or a mapping from type to any
    function. `resolve` answers the tasks that defer, by step: with a result, an exception, or a
    function of the task that returns or raises one. Others time out. No webhook is sent.
    """
    if not isinstance(job, Mapping):
        raise TypeError('A job is a document, such as {"type": "echo", "input": 1}.')
    steps = job.get("steps", {"main": job})
    steps = steps if isinstance(steps, Mapping) else {}
    answers = resolve or {}
    for name in answers.keys() - steps.keys():
        raise ValueError(f"resolve: the job has no step {quoted(name)}.{nearest(name, steps)}")
    types = [step.get("type") for step in steps.values() if isinstance(step, Mapping)]
    chosen = _choose(_by_type(handlers or ()), [type for type in types if isinstance(type, str)])

    sandbox = Sandbox(chosen, allow_hosts, secrets or {})
    client = sandbox.client
    submitted = client.submit({name: value for name, value in job.items() if name != "webhook"})
    for task in sandbox.run(submitted.id):
        if task.attempt > MOST_ATTEMPTS:
            raise RuntimeError(
                f"Step {quoted(task.step)} has raised RetryLater {MOST_ATTEMPTS:,} times. "
                "No real time passes in run_job, so make it wait for something else."
            )
        if task.step in answers and (seen := client.task(str(task.id))).waiting_for == "callback":
            _answer(client, seen, answers[task.step])
    return client.job(submitted)


def _by_type(handlers: Handlers) -> dict[str, Handler]:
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


def _choose(given: Mapping[str, Handler], types: Iterable[str]) -> dict[str, Handler]:
    """Only those that the job names: registering a handler takes longer than running it."""
    chosen = {}
    for type in dict.fromkeys(types):
        if type not in given and type not in BUILT_IN:
            hint = nearest(type, [*given, *BUILT_IN]) or " Pass one in handlers."
            raise ValueError(f"There is no handler of the type {quoted(type)}.{hint}")
        chosen[type] = given.get(type) or function(f"handlers.{type}").handle
    return chosen


def _answer(client: Client, task: TaskRecord, answer: Any) -> None:
    try:
        answer = answer(task) if callable(answer) else answer
    except AssertionError:
        raise
    except Exception as error:
        answer = error
    if isinstance(answer, Exception):
        message = str(answer) or type(answer).__name__
        client.resolve(task, error=message, retry=not isinstance(answer, PermanentError))
    else:
        client.resolve(task, answer)
