"""Deciding where a task goes once its turn has come: to its handler, or into a limit's queue."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from taskmill.engine.builtins import run as builtins
from taskmill.engine.builtins import types as builtin_types
from taskmill.engine.children import child_jobs as children
from taskmill.engine.children.rules import needs_no_handler
from taskmill.engine.groups import start
from taskmill.engine.limits.arrive import arrive
from taskmill.engine.limits.waiters import needs_key, own_limit
from taskmill.engine.runs import dispatch, prepare, tasks
from taskmill.engine.work.agenda import MOST_CALLS, Agenda
from taskmill.model.limits import HeldSlot, LimitId
from taskmill.model.runs import TaskRun
from taskmill.model.types import Type
from taskmill.store import items, limits, records
from taskmill.store.upgrade import remnants

Route = tuple[str, LimitId | None]
"""A type, and the limit that some of its tasks must pass next."""


def admit(agenda: Agenda, due: Sequence[TaskRun], spent: Sequence[HeldSlot] = ()) -> list[TaskRun]:
    """Claim each task, have it wait under a limit, end it, or put it in the index to be prepared.

    `spent` are the slots of the task whose end has started these, which they may take over.
    Returns the tasks that someone else changed first, as they now are.
    """
    stack, now = agenda.stack, agenda.stack.clock.now()
    due = [task for task in due if tasks.is_admissible(task, now)]
    if len(due) > MOST_CALLS:
        agenda.send_calls()
    unprepared, changed = _store_items(agenda, [it for it in due if not tasks.is_prepared(it)])
    due = list(filter(tasks.is_prepared, due))
    for is_ready, task in stack.each(lambda it: prepare.task_if_small(agenda, it), unprepared):
        if is_ready and task:
            due.append(task)
        else:
            changed.append(task)
    built_in = {it for it in {task.step.type for task in due} if builtin_types.find(stack, it)}
    own_work = [it for it in due if needs_no_handler(it) or it.step.type in built_in]
    due = [it for it in due if not (needs_no_handler(it) or it.step.type in built_in)]
    claims = stack.each(
        lambda it: (children if needs_no_handler(it) else builtins).claim(agenda, it), own_work
    )
    changed += [current for won, current in claims if not won]
    by_limit: dict[Route, list[TaskRun]] = defaultdict(list)
    types: dict[str, Type] = {}
    for task in due:
        if (type := dispatch.type_for(agenda, task)) is not None:
            types[task.step.type] = type
            limit = limits.of_key(stack, task) if needs_key(task, type) else own_limit(type)
            by_limit[task.step.type, limit].append(task)

    def send(route: Route) -> list[TaskRun | None]:
        type, limit = types[route[0]], route[1]
        if limit is None:
            claim = partial(dispatch.claim, agenda, type=type, may_call=True)
            claims = stack.each(claim, by_limit[route])
            return [current for won, current in claims if not won]
        if limit.key_digest:
            limit = remnants.limit_to_pass(stack, by_limit[route][0])
        stored, lost = _store_items(agenda, by_limit[route])
        return [*lost, *(arrive(agenda, limit, type, stored, spent) if stored else ())]

    changed += [task for lost in stack.each(send, list(by_limit)) for task in lost]
    return [task for task in changed if task]


def _store_items(agenda: Agenda, due: list[TaskRun]) -> tuple[list[TaskRun], list[TaskRun | None]]:
    """Insert the items that cannot be claimed at once, as they must be prepared or meet a limit.

    Returns the tasks that are to go on, and those that had a row after all.
    """
    stack = agenda.stack
    written = stack.each(lambda it: (True, it) if it.updated_at else records.write(stack, it), due)
    stored = [task for won, task in written if won and task]
    # After the inserts: a sweep that has passed these items would never end them in their queue.
    members = (it for it in due if it.index is not None)
    starting = {it.id.of_step for it in members if it.is_blocked or not it.updated_at}
    stops = {id: items.stop_of(stack, id) for id in sorted(starting)}
    going_on = []
    for task in stored:
        if stop := stops.get(task.id.of_step):
            start.end(agenda, task, stop)
        else:
            going_on.append(task)
    return going_on, [task for won, task in written if not won]
