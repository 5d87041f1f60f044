"""Ending an attempt from outside: with its callback token, or with an API key."""

import hmac
import re
from typing import Any

from taskmill.api import replies, views
from taskmill.api.web import Reply, Request, reply
from taskmill.engine import report
from taskmill.engine.work import wake
from taskmill.lifecycle import attempts
from taskmill.model import jsontext
from taskmill.model.history import Act
from taskmill.model.problems import Conflict, NotFound
from taskmill.model.tasks import StepRow, TaskRow
from taskmill.stack import Stack
from taskmill.store import jobs, records, tasks

from .present import Presenter
from .tasks import named


def post(request: Request, token: str) -> Reply:
    task, attempt = by_token(request.stack, token)
    written = answer(request.stack, task, attempt, request.json())
    # The caller has no key, so it learns nothing but that it was heard.
    return reply(replies.Receipt(id=str(written.id), status=views.of_status(written.status)))


def resolve(request: Request, id: str) -> Reply:
    step = named(request.stack, id)
    attempt = step.attempt if isinstance(step, TaskRow) else 0
    written = answer(request.stack, step, attempt, request.json(), request.key_name)
    return reply(Presenter(request).task(written))


def by_token(stack: Stack, token: str) -> tuple[TaskRow, int]:
    if match := re.fullmatch(r"([a-z0-9-]{1,50})\.([0-9]{1,9})\.[a-z2-7]{26}", token):
        task, attempt = tasks.get_task(stack, match[1]), int(match[2])
        if task and task.secret and hmac.compare_digest(token, task.callback_token(attempt)):
            return task, attempt
    raise NotFound("There is no such callback.")


def answer(stack: Stack, task: StepRow, attempt: int, value: Any, by: str | None = None) -> TaskRow:
    # Imported late: reads, which are most requests, do not need pydantic.
    from taskmill.planning import documents
    from taskmill.planning.documents.others import CallbackDocument

    document = documents.check(CallbackDocument, value)
    over = Conflict(
        f"Task {task.id} is not waiting for this: that attempt is over or yet to start."
    )
    if not isinstance(task, TaskRow) or not task.is_running(attempt):
        raise over
    if task.is_in_chunk:
        raise Conflict(f"Task {task.id} runs in a chunk, so only its handler can end it.")
    if stop := jobs.stop_of(stack, task.job_ref):
        raise Conflict(f"The job of task {task.id} is {stop.shown_code}.")
    policy = report.policy_of(stack, task)
    if document.heartbeat:
        written = records.change(
            stack, task, lambda it: attempts.heartbeat(it, attempt, policy, stack.moment())
        )
    else:
        if document.error is None:
            outcome = report.succeeded(stack, task, jsontext.dump(document.result))
        else:
            outcome = report.failed(
                stack,
                task,
                "handler_error",
                document.error,
                None,
                retry=document.retry,
                type=document.type or "Rejected",
            )
        act = Act(stack.clock.now(), "answer", by, document.reason)
        if written := report.report(stack, task, outcome, policy, answer=act):
            wake.about(stack, written)
    if written is None:
        raise over
    return written
