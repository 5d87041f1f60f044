"""A nested execution that is bound to a workflow.

One that is awaited is a child job. Any other must outlive the run that starts it, as on AWS, and so
is a top-level job.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from taskmill import states
from taskmill.engine.children.child_jobs import SMALL_DOCUMENT
from taskmill.engine.machines import programs, visits
from taskmill.engine.machines.loader import Loader
from taskmill.engine.plans import submit
from taskmill.engine.work import room
from taskmill.engine.work.agenda import Agenda
from taskmill.model.jobs import JobOptions, JobRow, derived_id
from taskmill.model.runs import TaskRun
from taskmill.problems import Problem
from taskmill.states import Execution, Failed, StateError, Succeeded, answers
from taskmill.states.calls import BoundWorkflow
from taskmill.states.effects import Outcome
from taskmill.states.errors import TASK_FAILED
from taskmill.store import jobs, payloads


def _draft(
    loader: Loader, row: TaskRun, route: BoundWorkflow, input: Any, job: JobRow
) -> submit.Draft:
    """From the version that the machine's job was submitted with. Raises `StateError`."""
    # Imported late: pydantic is slow to load, and most machines plan no document.
    from taskmill import documents
    from taskmill.engine.plans.plan import Handed, plan_as
    from taskmill.engine.workflows.library import Library

    stack = loader.stack
    owner = jobs.fixed_facts(stack, programs.top(stack, programs.group(stack, row.id)).job_ref)
    if payloads.size(owner.outline.workflows) > SMALL_DOCUMENT:
        room.need(loader.stack)
    call = {"workflow": route.workflow} | ({"name": route.name} if route.name else {})
    handed = Handed(msgspec.json.encode(input), row.step.priority, None)
    try:
        document, library = documents.check_job(call), Library.kept_by(stack, owner)
        return plan_as(stack, document, submit.with_options(job, name=None), handed, library).draft
    except Problem as refusal:
        raise StateError(TASK_FAILED, f"The workflow is refused: {refusal}") from None


def plan(loader: Loader, row: TaskRun, job: JobRow) -> submit.Draft:
    route = visits.effect(loader, row, BoundWorkflow)
    return _draft(loader, row, route, loader.value(row.job_ref, row.input), job)


def start(agenda: Agenda, loader: Loader, row: TaskRun, route: BoundWorkflow) -> Outcome:
    """The job's id follows from the row's, so a repeat makes no second job."""
    stack, id = agenda.stack, derived_id("started", row.id)
    if (job := jobs.stored(stack, id)) is None:
        above = jobs.fixed_facts(stack, row.job_ref)
        options = JobOptions(by=above.options.by, is_keyless=above.options.is_keyless)
        blank = replace(submit.new_job(stack, id), namespace=above.namespace, options=options)
        try:
            job, _ = submit.commit(stack, _draft(loader, row, route, route.input, blank))
        except StateError as error:
            return error.failed
    agenda.add(job)
    machine = programs.parsed(stack, programs.group(stack, row.id)).machine
    child = _execution(route, job.id, job.created_at, None)
    return answers.nested(visits.resource_of(machine, row), child, None, job.created_at // 1000)


def outcome(loader: Loader, machine: states.Machine, row: TaskRun) -> Outcome:
    """Of an awaited one. Raises `StateError`."""
    if row.error and (row.child is None or row.stop):
        return visits.failure_of(row.stop or row.error)
    assert row.child is not None
    end: Outcome
    if row.error is None:
        end = Succeeded(loader.value(row.job_ref, row.result))
    else:
        end = Failed(row.error.type, row.error.message or None)
    route, input = visits.effect(loader, row, BoundWorkflow), loader.value(row.job_ref, row.input)
    child = _execution(route, row.child.id, row.started_at or 0, input)
    ended_at = (row.finished_at or 0) // 1000
    return answers.nested(visits.resource_of(machine, row), child, end, ended_at)


def _execution(route: BoundWorkflow, job_id: str, started_at: int, input: Any) -> Execution:
    name = route.workflow.partition("@")[0]
    return Execution(route.name or job_id, name, input, started_at // 1000)
