"""The monitor's tick: open attempts, held slots, and what a lost wake-up left half done."""

from typing import Any

from taskmill.engine.limits import slot_rules
from taskmill.engine.runs import attempts, outcomes
from taskmill.engine.runs.tasks import hand_over
from taskmill.engine.work import denials, tick, wake
from taskmill.model import wake_ups
from taskmill.model.base import Record
from taskmill.model.limits import Slot
from taskmill.model.runs import TaskRun
from taskmill.model.states import Awaited
from taskmill.model.wake_ups import Look, Wake
from taskmill.ports import Denied, Unavailable
from taskmill.stack import Stack
from taskmill.store import keys, records, tasks

from . import destinations


def run(stack: Stack, event: dict[str, Any]) -> None:
    if "requestPayload" in event:
        destinations.receive(stack, event)
        return
    cursors: tick.Cursors = dict.fromkeys(keys.RUNNING)
    if "detail-type" in event:
        tick.note_time(stack, "monitor")
    else:
        cursors = wake_ups.decode(event).resume or {}
    for page in tick.walk(stack, cursors):
        try:
            rows = stack.rows.get_many(page).values()
        except (Unavailable, Denied) as error:
            denials.log(stack, "A page was not read", error)
            continue
        # The index may be stale, and name rows that have since left the monitor's half.
        # A row with no body is damaged, and reading it puts it in the log.
        own = (it for it in rows if not it.body or (it.queue and it.queue.name in keys.RUNNING))
        handed = stack.each(lambda it: _try(stack, it), records.readable(stack, Record, own))
        wake.now(stack, [Look(keys.of(record)) for record in handed if record])
    if cursors:
        wake.send(stack, Wake(resume=cursors), stack.settings.monitor_function)


def _try(stack: Stack, record: Record) -> Record | None:
    """Returns the record if it is now the scheduler's to move on."""
    try:
        match record:
            case TaskRun():
                return _review(stack, record)
            case Slot():
                return _audit(stack, record)
            case _:
                # Writing a record puts it in the half of the index where it belongs.
                return records.write(stack, record)[1]
    except Exception as error:
        # It is still in the index. One bad record must not stop the others.
        denials.log(stack, "A tick will try again", error, key=keys.of(record))
    return None


def _review(stack: Stack, task: TaskRun) -> TaskRun | None:
    if task.deadline is None:
        # Its handler has reported, and no scheduler has stored what follows from that.
        return records.change(stack, task, lambda it: hand_over(it) if _is_left(it) else None)
    terms, jitter = outcomes.terms_of(stack, task), stack.chance.random()

    def decide(it: TaskRun) -> TaskRun | None:
        reviewed = attempts.review(it, terms, stack.moment(), jitter)
        return reviewed and hand_over(reviewed)

    reviewed = records.change(stack, task, decide)
    if reviewed is None or reviewed.watcher == "monitor":
        return None
    if not isinstance(task.state, Awaited) and not reviewed.is_in_attempt:
        outcomes.observe(stack, reviewed)
    return reviewed


def _is_left(task: TaskRun) -> bool:
    return task.deadline is None and task.due is not None


def _audit(stack: Stack, slot: Slot) -> Slot | None:
    """Vacate a slot that was taken for a task which never got it, or whose row is gone."""
    task = tasks.get_task(stack, slot.task_id or "")
    if task is not None and task.updated_at == slot.task_version:
        # A scheduler's claim may be on its way. Moving the task's version makes sure that it fails.
        _, task = records.write(stack, task)
    if task is not None and slot_rules.has_landed(slot, task):
        # Not `change`: a slot that has passed to another task needs an audit of its own.
        records.write(stack, slot_rules.confirmed(slot, task, stack.moment()))
        return None
    return records.change(stack, slot, lambda it: slot_rules.vacate(it, slot.token, stack.moment()))
