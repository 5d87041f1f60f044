"""What a task's own attempts may have done. Each answer is yes unless something rules it out."""

from taskmill.model.base import Error, Status
from taskmill.model.flow import Flow
from taskmill.model.places import InChunk
from taskmill.model.runs import TaskRun
from taskmill.protocol import UNSAID, Untouched

REFUSALS = ("PermanentError", "Rejected")
"""The types of error that tell of a refusal by themselves, as from a plain Lambda."""


def did_nothing(flow: Flow, error: Error | None, untouched: Untouched) -> bool:
    """Whether an attempt that began, and ended so, has left nothing to undo."""
    if Untouched.SERVICE in untouched:
        return True
    if error is None or error.code != "handler_error":
        return error is not None and error.code in ("invalid_input", "undeliverable")
    listed = flow.optional if isinstance(flow.optional, tuple) else ()
    return error.type in (*REFUSALS, *listed, *flow.refusals)


def may_have_acted(task: TaskRun, flow: Flow) -> bool:
    if task.status is Status.SUCCESS or _has_unseen_attempts(task):
        return True
    # With `when: always`, its undo is for every failure.
    is_wary = flow.undo is not None and flow.undo.always
    if task.handle is not None and not is_wary:
        # It has started something. Only a report that says so rules that out, and no error's type.
        return task.began is None or any(Untouched.SERVICE not in it for _, it in _attempts(task))
    return any(
        (is_wary and error is not None) or not did_nothing(flow, error, untouched)
        for error, untouched in _attempts(task)
    )


def may_have_used_key(task: TaskRun) -> bool:
    unread = (Untouched.KEY in untouched for _, untouched in _attempts(task))
    return _has_unseen_attempts(task) or not all(unread)


def open_callback(task: TaskRun) -> str | None:
    """The token of a callback URL that a service may have got with the key, and may yet answer."""
    is_open = task.secret and task.status is not Status.SUCCESS and task.answered < task.attempt
    return task.open_token if is_open else None


def may_have_read_parents(task: TaskRun) -> bool:
    unread = (Untouched.PARENTS in untouched for _, untouched in _attempts(task))
    return _has_unseen_attempts(task) or not all(unread)


def _attempts(task: TaskRun) -> list[tuple[Error | None, Untouched]]:
    """Those that began. A task with a child ends as that does, and its own attempt went well."""
    found = [(it.error, it.untouched) for it in task.past if _has_begun(it.started_at, it.error)]
    error = None if task.child else task.error
    if _has_begun(task.started_at, error):
        found.append((error, task.began.untouched if task.began else UNSAID))
    return found


def _has_begun(started_at: int | None, error: Error | None) -> bool:
    """A plain Lambda whose dispatch seemed lost has no start, and yet may end its attempt."""
    return started_at is not None or bool(error and error.code in ("handler_error", "zombie"))


def _has_unseen_attempts(task: TaskRun) -> bool:
    """Its row has dropped the oldest of them, or its chunk's process died without a report."""
    is_doubted = isinstance(task.place, InChunk) and task.place.in_doubt
    return is_doubted or task.attempt > len(task.past) + 1
