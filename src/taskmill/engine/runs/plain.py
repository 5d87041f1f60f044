"""The event for a plain Lambda, which has no SDK to fetch or check anything for it."""

import threading

import msgspec

from taskmill import bounds
from taskmill.engine.runs.attempts import Failed
from taskmill.model.base import error
from taskmill.model.runs import AnyRun, TaskRun
from taskmill.model.types import Type
from taskmill.problems import Invalid
from taskmill.protocol import Span
from taskmill.stack import Stack
from taskmill.store import cache, jobs, payloads, tasks
from taskmill.values import checks as items
from taskmill.values import jsontext

_TOO_LARGE = Failed(
    error(
        "undeliverable",
        "The input and the results before it do not fit the 1 MB event of a plain Lambda. "
        "Use the SDK for this type, or pass a smaller value.",
    ),
    retry=False,
)


_PARSING = threading.Lock()
"""A megabyte of JSON can take 25 as objects, and a scheduler builds many events side by side."""


def event(stack: Stack, task: TaskRun, type: Type) -> bytes | Failed | None:
    """None if the task's tree is paused."""
    # The shared input may be larger than the event, as an item's fields replace its own.
    own, shared = payloads.size(task.input), payloads.size(task.shared)
    if own > bounds.EVENT_BYTES or shared > bounds.BODY_BYTES:
        return _TOO_LARGE
    text, idempotency_key = tasks.read_input(stack, task)
    room = bounds.EVENT_BYTES - len(text)
    if room < 0:
        return _TOO_LARGE
    try:
        if type.input_schema is not None:
            with _PARSING:
                items.check_input(type, jsontext.read(text))
    except Invalid as refusal:
        return Failed(error("invalid_input", f"input: {refusal}"), retry=False)
    parents = _parents(stack, task)
    results = {}
    for parent in filter(tasks.has_result, parents):
        if not (result := _result(stack, parent, room)):
            return _TOO_LARGE
        results[parent.step.name] = msgspec.Raw(result)
        room -= len(result)
    about = {
        "version": 1,
        "task_id": str(task.id),
        "job_id": task.job_id,
        "step": task.step.name,
        "index": tasks.shown_index(stack, task),
        "attempt": task.attempt,
        "idempotency_key": idempotency_key,
        "errors": {it.step.name: it.error.shown() for it in parents if it.error},
    }
    data = msgspec.json.encode({"input": msgspec.Raw(text), "results": results, "taskmill": about})
    if len(data) > bounds.EVENT_BYTES:
        return _TOO_LARGE
    # Last, and never from a cache: this is the only check of the flags that a plain task gets.
    flags = jobs.flags_of(stack, task.job_ref)
    if flags.stop:
        return Failed(flags.stop, retry=False)
    return None if flags.is_paused else data


def _parents(stack: Stack, task: TaskRun) -> list[AnyRun]:
    """They are final, and the same for every item of a batch."""

    def load() -> tuple[list[AnyRun], int]:
        found = tasks.parents(stack, task)
        return found, len(found) * cache.SMALL_BYTES

    if not isinstance(task.step.after, Span):
        return tasks.parents(stack, task)
    return cache.load_once(stack, (task.job_ref, task.step.after, list), list, load)


def _result(stack: Stack, step: AnyRun, room: int) -> bytes | None:
    """Nothing if it does not fit. A batch's takes reading every item, so it is remembered."""

    def load() -> tuple[bytes, int]:
        text = tasks.result_within(stack, step, bounds.EVENT_BYTES) or b""
        return text, len(text)

    if not tasks.is_batch(step):
        return tasks.result_within(stack, step, room)
    text = cache.load_once(stack, (step.id, bytes), bytes, load)
    return text if len(text) <= room else None
