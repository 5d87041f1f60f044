"""Accepting a job. The insert of its row is the only commit: before it, nothing can run."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from taskmill.engine.groups.jobs import go_on
from taskmill.engine.work import parts
from taskmill.folders import Pack
from taskmill.model.jobs import NONCE_LENGTH, JobOptions, JobRow, Listed, Planned, Tree
from taskmill.model.runs import AnyRun, GroupRun, TaskRun
from taskmill.model.steps import Step
from taskmill.ports import Denied, Unavailable
from taskmill.stack import DAY, SECOND, Stack
from taskmill.store import jobs, payloads, records, upgrade
from taskmill.system import patiently, until_outage

LIVE_BATCHES = 50
STEPS_PER_PART = 500
"""Whoever accepts a job of up to so many steps inserts their rows. A larger one is split."""


class Draft(NamedTuple):
    job: JobRow
    steps: Sequence[AnyRun]
    pack: Pack


def new_job(stack: Stack, job_id: str) -> JobRow:
    at, settings = stack.moment(), stack.settings
    deadline = at.now + round(settings.max_job_days * DAY)
    return JobRow(
        id=job_id,
        nonce=stack.token(NONCE_LENGTH) + payloads.days_mark(settings),
        created_at=at.now,
        deadline=deadline,
        expires_at=jobs.expiry(stack) + jobs.AFTERLIFE // SECOND,
    )


def job_below(stack: Stack, job_id: str, above: JobRow, parent: str) -> JobRow:
    """A child or an undo job. It is in PROGRESS from the start, which saves a write."""
    job = new_job(stack, job_id)
    return replace(
        job,
        # Its rows last as long as those above it, so its blobs must too.
        nonce=job.nonce[:NONCE_LENGTH] + above.nonce[NONCE_LENGTH:],
        tree=Tree(parent, above.tree.root or above.ref, is_in_undo=above.tree.is_in_undo),
        namespace=above.namespace,
        options=JobOptions(
            labels=above.options.labels,
            fair_key=above.options.fair_key,
            scheduled_for=above.options.scheduled_for,
            is_keyless=above.options.is_keyless,
        ),
        deadline=above.deadline,
        expires_at=above.expires_at,
        has_started=True,
    )


def with_steps(job: JobRow, steps: Sequence[AnyRun], pack: Pack) -> Draft:
    batches = [step for step in steps if isinstance(step, GroupRun)]
    outline = replace(
        job.outline,
        type=(steps[0].step.type or None) if len(steps) == 1 else None,
        steps=len(steps),
        total=sum(run.step.tasks_at_submission for run in steps),
        batches=tuple(batch.ordinal for batch in batches[:LIVE_BATCHES]),
    )
    return Draft(replace(job, outline=outline), steps, pack)


def with_options(job: JobRow, **options: Any) -> JobRow:
    return replace(job, options=replace(job.options, **options))


def new_run(job: JobRow, steps: int, ordinal: int, step: Step, **fields: Any) -> AnyRun:
    """The run of one of a job's `steps` steps, whose turn has not come."""
    kind = TaskRun if step.shape is None else GroupRun
    return kind(
        job_ref=job.ref,
        job_steps=steps,
        ordinal=ordinal,
        created_at=job.created_at,
        expires_at=job.expires_at,
        step=step,
        **fields,
    )


def commit(stack: Stack, draft: Draft) -> tuple[JobRow, bool]:
    """Returns the job that has this id, and whether it is the draft's."""
    job, steps, pack = draft
    pack.store(payloads.folder(stack, job.ref))
    job = _with_rows_or_plan(stack, replace(job, due=stack.moment().soon), steps)
    if job.namespace is not None and job.tree.parent is None:
        # Before the job's row: a list passes over an entry with no job, but would miss a job
        # with no entry.
        listed = Listed(job_ref=job.ref, namespace=job.namespace, created_at=job.created_at)
        records.create(stack, replace(listed, expires_at=job.expires_at))
    seen = 0
    while True:
        _, current = records.write(stack, replace(job, updated_at=seen))
        if current is not None and jobs.is_kept(current, stack.clock.now()):
            if current.nonce == job.nonce and job.tree.parent is None:
                stack.observer.log("Job accepted", job_id=job.id, tasks=job.outline.total)
            return current, current.nonce == job.nonce
        seen = current.updated_at if current else 0


def _with_rows_or_plan(stack: Stack, job: JobRow, steps: Sequence[AnyRun]) -> JobRow:
    """The steps' rows go in before the job's, so that this needs no plan and no second write.

    If the job's insert then fails or loses, those rows do no harm until they expire: they are
    blocked, they are in no index, and nobody else has the nonce that is part of their keys.

    A request must not time out before its job is accepted, so rows that take long are left to a
    scheduler.
    """
    if len(steps) <= STEPS_PER_PART:
        try:
            insert_rows(stack, steps, job.retry.of, parts.deadline(stack))
            return go_on(job, stack.moment())
        except (Unavailable, Denied) as error:
            stack.observer.error("A scheduler will split the job", error, job_id=job.id)
    plan = [replace(it.for_storing(), created_at=0, expires_at=None) for it in steps]
    return replace(job, phase=Planned(payloads.save(stack, job.ref, msgspec.json.encode(plan), 0)))


def planned_steps(stack: Stack, job: JobRow, part: int) -> Sequence[AnyRun]:
    """One part of the rows that a job which is not yet split must have."""
    assert isinstance(job.phase, Planned)
    text = payloads.load(stack, job.ref, job.phase.plan)
    wanted = slice(part * STEPS_PER_PART, (part + 1) * STEPS_PER_PART)
    return [
        replace(it, job_ref=job.ref, created_at=job.created_at, expires_at=job.expires_at)
        for it in upgrade.plan(text, job.phase.format, wanted)
    ]


def insert_rows(
    stack: Stack, members: Sequence[AnyRun], copied_from: str | None, until: float = math.inf
) -> None:
    """A retry's own blobs come first, as a row must never name one that is missing.

    Raises `Unavailable` if some rows are still to be begun at the time `until`.
    """

    def insert(member: AnyRun) -> None:
        if (seconds := (until - stack.clock.now()) / SECOND) < 0:
            raise Unavailable("The rows of the job's steps took too long to insert.")
        if member.is_kept and copied_from:
            result = (member.foregone or member).result if isinstance(member, TaskRun) else None
            handle = member.handle if isinstance(member, TaskRun) else None
            for payload in (result, handle, member.resolved):
                payloads.copy(stack, payload, copied_from, member.job_ref)
        # A new table throttles a large split, and one failure has a whole part written again.
        patiently(stack.clock, lambda: records.create(stack, member), seconds)

    until_outage(stack.each, insert, members)
