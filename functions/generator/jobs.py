"""Submitting a job."""

import hashlib
from typing import Any

from msgspec.structs import replace

from taskmill import documents
from taskmill.api import replies, views
from taskmill.api.web import Reply, Request, reply
from taskmill.documents.jobs import JobDocument, JobOptionsDocument
from taskmill.engine.debounce import bursts
from taskmill.engine.debounce import rules as debounce
from taskmill.engine.groups.jobs import obstacle
from taskmill.engine.locks import line
from taskmill.engine.plans import plan, submit, uploads
from taskmill.engine.work import wake
from taskmill.model import namespaces
from taskmill.model.jobs import ID_LENGTH, JobRow, Planned
from taskmill.model.states import Opening, Parked
from taskmill.ports import Submitter
from taskmill.problems import Invalid
from taskmill.stack import Stack, spell
from taskmill.store import jobs, records
from taskmill.values import jsontext


def post(request: Request, dry_run: bool, key: str | None) -> Reply:
    stack, value = request.stack, request.json()
    if dry_run:
        document = documents.check_job(value)
        uploads.check(stack, value, request.namespace)
        planned = _plan(stack, document, stack.token(ID_LENGTH), Submitter(request.namespace))
        job = planned.draft.job
        shape = replies.Plan(
            steps=job.outline.steps,
            tasks=job.outline.total,
            edges=planned.edges,
            depth=planned.depth,
        )
        if planned.children:
            shape.update(children=planned.children, tasks_in_all=planned.tasks_in_all)
        return reply(shape)
    return answer(
        request, *create(stack, value, key, namespace=request.namespace, by=request.key_name)
    )


def answer(request: Request, job: JobRow, is_new: bool, **more: Any) -> Reply:
    if is_new and isinstance(job.phase, Opening | Parked):
        # Shown as it was a moment ago, since a job that is not split has no progress to read. If
        # such a read failed, the caller would get an error for a job that is accepted.
        job = replace(job, phase=Planned())
    view = views.of_job(request.stack, job, request.base_url) | more
    return reply(view, 201 if is_new else 200, {"Location": f"/v1/jobs/{job.id}"})


def create(
    stack: Stack,
    value: Any,
    idempotency_key: str | None,
    *,
    namespace: str | None = None,
    by: str | None = None,
    is_keyless: bool = False,
) -> tuple[JobRow, bool]:
    """The job, and whether this call made it. `namespace` is that of the key that asks."""
    job_id, digest, job, is_new = stack.token(ID_LENGTH), "", None, False
    if idempotency_key is not None:
        job_id, digest = _identity(value, idempotency_key, namespace)
        # Before any check: a repeat gets its job even if the document would be refused by now.
        job = jobs.get(stack, job_id)
        job = job and _take_place(stack, job)
    if job is None:
        document = documents.check_job(value)
        uploads.take(stack, value, namespace)
        draft = _plan(stack, document, job_id, Submitter(namespace, is_keyless)).draft
        job, is_new = accept(
            stack, draft._replace(job=submit.with_options(draft.job, digest=digest, by=by))
        )
    if job.options.digest != digest:
        raise Invalid(f"Idempotency-Key: job {job.id} has this key and a different document.")
    return job, is_new


def _identity(value: Any, idempotency_key: str, namespace: str | None) -> tuple[str, str]:
    """The job's id and its document's digest, whether the key or the document has the namespace."""
    if isinstance(value, dict) and isinstance(value.get("namespace"), str):
        # Its name becomes part of the id, so one with a line break could pass for another.
        asked = documents.check(JobOptionsDocument, {"namespace": value["namespace"]})
        namespace = namespaces.chosen(namespace, asked.namespace)
        value = {field: it for field, it in value.items() if field != "namespace"}
    digest = hashlib.sha256(jsontext.dump(value, sort_keys=True)).digest()
    return namespaces.id_in(namespace, "key", idempotency_key), spell(digest, 20)


def _plan(stack: Stack, document: JobDocument, job_id: str, submitter: Submitter) -> plan.Plan:
    namespace = namespaces.chosen(submitter.namespace, document.namespace)
    job = replace(submit.new_job(stack, job_id), namespace=namespace)
    job = submit.with_options(job, is_keyless=submitter.is_keyless)
    return plan.plan_as(stack, document, job, None)


def accept(stack: Stack, draft: submit.Draft) -> tuple[JobRow, bool]:
    job, is_new = submit.commit(stack, draft)
    if is_new:
        job = _take_place(stack, job)
        wake.about(stack, job)
    return job, is_new


def _take_place(stack: Stack, job: JobRow) -> JobRow:
    """In its burst or its lock's line, before the reply, so that the caller's next job comes after.

    Wake-ups keep no order. Returns the job as it now is.
    """
    try:
        if debounce.needs_time(job):
            bursts.join(stack, job, lambda it: wake.about(stack, it) if it.id != job.id else None)
            job = records.reload(stack, job) or job
        if job.own_lock and obstacle(job, stack.moment()) == Parked("lock"):
            line.enter(stack, job.own_lock, job.created_at, job.id)
    except Exception as error:
        stack.observer.error("A scheduler will give the job its place", error, job_id=job.id)
    return job
