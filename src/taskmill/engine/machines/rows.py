"""Moving on a row that runs no handler: a machine's own, or that of one of its branches."""

from taskmill.engine.children import child_jobs, rules
from taskmill.engine.machines import branches, errands, nested, programs, visits
from taskmill.engine.machines.loader import Loader
from taskmill.engine.plans.submit import Draft
from taskmill.engine.runs.admit import admit
from taskmill.engine.work.agenda import Agenda
from taskmill.model.jobs import JobRow
from taskmill.model.places import Visit
from taskmill.model.runs import TaskRun
from taskmill.stack import Stack
from taskmill.states import StateError
from taskmill.store import jobs, records


def advance(agenda: Agenda, task: TaskRun) -> None:
    stack = agenda.stack
    if isinstance(task.place, Visit) and task.place.note.kind in errands.KINDS:
        errands.run(agenda, task)
        return
    if not task.is_parked("children"):
        # The scheduler that inserted this row died before it claimed it for its child.
        for changed in admit(agenda, [task]):
            agenda.add(changed)
        return
    try:
        child_jobs.advance(agenda, task, _plan)
    except StateError as error:
        why = visits.error_of(error.failed)
        agenda.add(records.change(stack, task, lambda it: rules.refuse(it, why, stack.moment())))


def _plan(stack: Stack, task: TaskRun, job: JobRow) -> Draft:
    loader, lineage = Loader(stack), task.lineage
    if lineage.earlier and not lineage.is_stale and jobs.stored(stack, lineage.earlier):
        return branches.adopted(stack, task, child_jobs.plan_child(stack, task, job))
    if not isinstance(task.place, Visit):
        return branches.plan_branch(loader, task, job)
    if programs.note(task).kind == "nested":
        return nested.plan(loader, task, job)
    return branches.plan_batch(loader, task, job)
