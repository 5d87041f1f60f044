"""Ending an attempt from outside: with its callback token, or with an API key."""

import hmac
import re
from typing import Any

from taskmill.api import replies, views
from taskmill.api.web import Reply, Request, reply
from taskmill.engine.runs import attempts, outcomes
from taskmill.engine.work import wake
from taskmill.model.history import Act
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.problems import Conflict, NotFound
from taskmill.stack import Stack
from taskmill.store import jobs, keys, records, tasks
from taskmill.values import jsontext

from .present import Presenter
from .tasks import named


def post(request: Request, token: str) -> Reply:
    task, attempt = by_token(request.stack, token)
    written = answer(request.stack, task, attempt, request.json())
    # The caller has no key, so it learns nothing but that it was heard.
    return reply(replies.Receipt(id=str(written.id), status=views.of_status(written.status)))


def resolve(request: Request, id: str) -> Reply:
    step = named(request.stack, id)
    attempt = step.attempt if isinstance(step, TaskRun) and step.is_in_attempt else 0
    written = answer(request.stack, step, attempt, request.json(), request.key_name)
    return reply(Presenter(request).task(written))


def by_token(stack: Stack, token: str) -> tuple[TaskRun, int]:
    if match := re.fullmatch(r"([a-z0-9-]{1,50})\.([0-9]{1,9})\.[a-z2-7]{26}", token):
        task, attempt = tasks.get_task(stack, match[1]), int(match[2])
        if task and task.secret and hmac.compare_digest(token, task.callback_token(attempt)):
            return _in_retry(stack, task, token) or (task, attempt)
    raise NotFound("There is no such callback.")


def _in_retry(stack: Stack, task: TaskRun, token: str) -> tuple[TaskRun, int] | None:
    """The open task that has taken this URL over, together with the idempotency key."""
    row = stack.rows.get(keys.heirs(task.id)) if task.ended else None
    heirs = (tasks.get_task(stack, id) for id in sorted(row.members if row else ()))
    return next(((it, 1) for it in heirs if it and not it.ended and it.open_token == token), None)


def answer(stack: Stack, task: AnyRun, attempt: int, value: Any, by: str | None = None) -> TaskRun:
    # Imported late: reads, which are most requests, do not need pydantic.
    from taskmill import documents
    from taskmill.documents.others import CallbackDocument

    document = documents.check(CallbackDocument, value)
    over = Conflict(
        f"Task {task.id} is not waiting for this: that attempt is over or yet to start."
    )
    if not isinstance(task, TaskRun) or not _is_open(task, attempt):
        raise over
    if task.is_in_chunk:
        raise Conflict(f"Task {task.id} runs in a chunk, so only its handler can end it.")
    if stop := jobs.stop_of(stack, task.job_ref):
        raise Conflict(f"The job of task {task.id} is {stop.code}.")
    if document.heartbeat:
        terms = outcomes.terms_of(stack, task)

        def decide(it: TaskRun) -> TaskRun | None:
            return attempts.alive(it, terms, stack.clock.now()) if _is_open(it, attempt) else None

        written = records.change(stack, task, decide)
    else:
        if document.error is None:
            outcome = outcomes.succeeded(stack, task, jsontext.dump(document.result))
        else:
            type = document.type or "Rejected"
            outcome = outcomes.failed(stack, task, document.error, None, type, retry=document.retry)
        act = Act(stack.clock.now(), "answer", by, document.reason, stamp=stack.token(6))
        if written := outcomes.answer(stack, task, outcome, act):
            wake.about(stack, written)
    if written is None:
        raise over
    return written


def _is_open(task: TaskRun, attempt: int) -> bool:
    is_waiting = task.is_in_attempt or attempts.is_between_attempts(task)
    return is_waiting and task.answered < attempt <= task.attempt
