"""Cancelling, pausing and resuming a job. The write to its row is what stops new tasks.

A scheduler, woken afterwards, ends those that wait or lets them go on.
"""

from collections.abc import Callable

from taskmill.api import views
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.groups import jobs
from taskmill.engine.work import wake
from taskmill.model.history import NOBODY, Author
from taskmill.model.jobs import JobRow
from taskmill.stack import Moment, Stack
from taskmill.store import jobs as job_store
from taskmill.store import keys, records

from .jobs import wait_for_end

SWEEP_SECONDS = 3
"""How long the reply waits for the sweep of a small job, so that it can show the job ended."""

Rule = Callable[[JobRow, Author, Moment], JobRow | None]


def cancel(request: Request, id: str) -> Reply:
    stack = request.stack
    job, undo, reason = job_store.top_level(stack, id, "Cancel"), True, None
    if (value := request.optional_json()) != {}:
        # Imported late: reads, which are most requests, do not need pydantic.
        from taskmill import documents
        from taskmill.documents.others import CancelDocument

        document = documents.check(CancelDocument, value)
        undo, reason = document.undo, document.reason
    stop(stack, job, request.author(reason), undo=undo)
    ends_soon = job.outline.total <= keys.PAGE and not (undo and job.is_undoable)
    job = wait_for_end(stack, id, SWEEP_SECONDS if ends_soon else 0)
    return reply(views.of_job(stack, job, request.base_url))


def stop(stack: Stack, job: JobRow, author: Author = NOBODY, *, undo: bool = True) -> None:
    act(stack, job, lambda it, by, at: jobs.cancel(it, by, at, undo=undo), author)


def pause(request: Request, id: str) -> Reply:
    return _flip(request, job_store.top_level(request.stack, id, "Pause"), jobs.pause)


def resume(request: Request, id: str) -> Reply:
    return _flip(request, job_store.top_level(request.stack, id, "Resume"), jobs.resume)


def _flip(request: Request, job: JobRow, rule: Rule) -> Reply:
    # Imported late, as in `cancel`.
    from taskmill import documents
    from taskmill.documents.others import ActionDocument

    stack = request.stack
    reason = documents.check(ActionDocument, request.optional_json()).reason
    job = act(stack, job, rule, request.author(reason)) or job_store.named(stack, job.id)
    return reply(views.of_job(stack, job, request.base_url))


def act(stack: Stack, job: JobRow, rule: Rule, author: Author = NOBODY) -> JobRow | None:
    """The job as written, or None if the action changes nothing."""
    changed = records.change(stack, job, lambda it: rule(it, author, stack.moment()))
    if changed is not None and not changed.is_paused:
        wake.about(stack, changed)
    return changed
