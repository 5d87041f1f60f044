"""Storing an event, handing it to the tasks that wait for it, and deleting it."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from taskmill import bounds
from taskmill.engine.events import rules
from taskmill.engine.rules import unindex
from taskmill.engine.work import parts, wake
from taskmill.engine.work.agenda import Agenda
from taskmill.model.events import Event, Listener
from taskmill.model.runs import TaskRun
from taskmill.model.wake_ups import Look
from taskmill.ports import Unavailable
from taskmill.problems import Conflict, NotFound, TooLarge, quoted
from taskmill.stack import Stack
from taskmill.store import jobs, keys, payloads, records, tasks
from taskmill.values import jsontext


def find(stack: Stack, namespace: str | None, key: str) -> Event | None:
    event = records.get(stack, Event, keys.event(namespace, key))
    return event if event and rules.is_kept(event, stack.clock.now()) else None


def send(stack: Stack, namespace: str | None, key: str, data: Any) -> tuple[Event, bool]:
    """The event, and whether this call stored it. Raises `Conflict` and `TooLarge`."""
    if len(text := jsontext.dump(data)) > bounds.EVENT_DATA_BYTES:
        raise TooLarge(f"data: it has {len(text):,} bytes, and the limit is 128 KB.")
    at = stack.moment()
    new = Event(
        namespace=namespace,
        key=key,
        data=text.decode(),
        sent_at=at.now,
        due=at.soon,
        expires_at=jobs.expiry(stack),
    )
    is_new, event = records.write(stack, new)
    while event is None or not (is_new or rules.is_kept(event, at.now)):
        is_new, event = records.write(
            stack, replace(new, updated_at=event.updated_at if event else 0)
        )
    if is_new:
        wake.about(stack, event)
    elif _sorted(event.data) != _sorted(new.data):
        raise Conflict(
            f"The event {quoted(key)} was already sent with other data. "
            "Use another key, or delete that event first."
        )
    return event, is_new


def _sorted(data: str) -> bytes:
    return jsontext.dump(jsontext.read(data), sort_keys=True)


def advance(agenda: Agenda, event: Event) -> None:
    """Hand it to one page of its listeners. It leaves the index after the last."""
    stack = agenda.stack
    if _hand_out(stack, event, agenda.add):
        # Not `change`: the row may by now be a later event with this key.
        records.write(stack, unindex(event) or event)
    else:
        agenda.add(records.reload(stack, event))


def missing(key: str) -> NotFound:
    return NotFound(f"There is no event {quoted(key)}.")


def delete(stack: Stack, namespace: str | None, key: str) -> None:
    """Tasks that were waiting when it was sent still get it. Raises `NotFound`."""
    if (event := find(stack, namespace, key)) is None:
        raise missing(key)
    deadline = parts.deadline(stack)
    while event is not None:
        ended: list[TaskRun] = []
        is_handed_out = event.due is None or _hand_out(stack, event, ended.append)
        wake.now(stack, [Look(keys.of(task)) for task in ended])
        if is_handed_out and records.delete(stack, event):
            return
        if stack.clock.now() > deadline:
            raise Unavailable("Tasks are still being given the event.")
        current = records.reload(stack, event)
        event = current if current and current.sent_at == event.sent_at else None


def _hand_out(stack: Stack, event: Event, then: Callable[[TaskRun], None]) -> bool:
    """Serve one page of listeners, and return whether it was the last. `then` gets each task."""
    rows = stack.rows.range(keys.listeners(event.namespace, event.key), limit=keys.PAGE)
    # Read again after the listeners: one that came after the event was deleted must not get it.
    current = find(stack, event.namespace, event.key) if rows else None
    if current is None:
        return True

    def serve(listener: Listener) -> None:
        if ended := give(stack, current, listener):
            then(ended)

    stack.each(serve, records.readable(stack, Listener, rows))
    return len(rows) < keys.PAGE


def give(stack: Stack, event: Event, listener: Listener) -> TaskRun | None:
    """End the listener's task with the event's data. Returns it if this call did."""
    task, ended = tasks.get_task(stack, listener.task_id), None
    if task is not None and task.ended is None:
        data = payloads.save(stack, task.job_ref, event.data.encode(), payloads.INLINE_RESULT)
        ended = records.change(stack, task, lambda it: rules.receive(it, data, stack.moment()))
    stack.rows.delete(keys.of(listener))
    return ended
