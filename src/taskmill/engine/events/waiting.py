"""A task's side of an event.

The task becomes a listener, and then reads the event. A sender does the reverse: the event is
stored, and then its listeners are read. So whichever is second sees the other's write.
"""

from typing import Any

from taskmill.engine.events import rules, sending
from taskmill.engine.work.agenda import Agenda
from taskmill.model.events import Listener, deletable, key_of
from taskmill.model.runs import TaskRun
from taskmill.problems import Invalid
from taskmill.stack import Stack
from taskmill.store import jobs, keys, records


def begin(agenda: Agenda, task: TaskRun, input: Any) -> None:
    stack = agenda.stack
    try:
        listener = _listener(stack, task, deletable(key_of(input["key"])))
    except ValueError as refusal:
        raise Invalid(f"input.key: {refusal}.") from None
    records.create(stack, listener)
    if event := sending.find(stack, listener.namespace, listener.key):
        agenda.add(sending.give(stack, event, listener))
    else:
        # Not `change`: a task that has meanwhile had its event, or been stopped, stays as it is.
        agenda.add(records.write(stack, rules.wait(task, listener.key, stack.moment()))[1])


def time_out(agenda: Agenda, task: TaskRun, key: str) -> None:
    """The event may have come in time, and be yet to be handed out."""
    stack = agenda.stack
    listener = _listener(stack, task, key)
    if event := sending.find(stack, listener.namespace, key):
        agenda.add(sending.give(stack, event, listener))
    else:
        agenda.add(records.change(stack, task, lambda it: rules.time_out(it, stack.moment())))
        stack.rows.delete(keys.of(listener))


def _listener(stack: Stack, task: TaskRun, key: str) -> Listener:
    namespace = jobs.fixed_facts(stack, task.job_ref).namespace
    return Listener(namespace=namespace, key=key, task_id=str(task.id), expires_at=task.expires_at)
