"""Running a task of a built-in type. This does for it what the SDK does for a handler."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from taskmill.engine.builtins import types
from taskmill.engine.events import waiting
from taskmill.engine.groups import start
from taskmill.engine.runs import dispatch
from taskmill.engine.work import room
from taskmill.engine.work.agenda import Agenda
from taskmill.model.base import error
from taskmill.model.runs import Began, TaskRun
from taskmill.model.states import Parked
from taskmill.protocol import Untouched
from taskmill.store import items, jobs, payloads, records, tasks
from taskmill.values import jsontext


def _fail(agenda: Agenda, task: TaskRun, input: dict[str, Any] | None) -> None:
    given = input or {}
    message = given.get("message", "The job came to a step of the type fail.")
    start.end(agenda, task, error("handler_error", message, type=given.get("type", "Failed")))


FUNCTIONS: dict[str, Callable[[Agenda, TaskRun, Any], None]] = {
    "fail": _fail,
    types.EVENT: waiting.begin,
}
"""Each gets an input that fits its type, and ends or parks the task. It may be called twice."""


def claim(agenda: Agenda, task: TaskRun) -> tuple[bool, TaskRun | None]:
    """The task goes into the index, so that a tick repeats its work after a crash."""
    at = agenda.stack.moment()
    began = Began(at.now, None, Untouched.PARENTS)
    claimed = replace(task, state=Parked("builtin"), attempt=1, began=began, due=at.soon)
    won, current = records.write(agenda.stack, claimed)
    agenda.add(current if won else None)
    return won, current


def advance(agenda: Agenda, task: TaskRun) -> None:
    """Raises `Invalid` for an input that does not fit."""
    # Imported late: most wake-ups check no input.
    from taskmill.values import checks

    stack = agenda.stack
    flags = jobs.flags_of(stack, task.job_ref)
    # A batch's sweep may have passed this item before it had a row.
    if stop := flags.stop or (task.index is not None and items.stop_of(stack, task.id)):
        start.end(agenda, task, stop)
    elif flags.is_paused:
        dispatch.withdraw(agenda, task)
    else:
        size = payloads.size(task.input) + payloads.size(task.shared)
        if size > payloads.SMALL_BYTES:
            room.need(stack)
        dispatch.mark_started(stack, task.job_ref)
        input = jsontext.read(tasks.read_input(stack, task)[0])
        checks.check_input(types.TYPES[task.step.type], input)
        FUNCTIONS[task.step.type](agenda, task, input)
