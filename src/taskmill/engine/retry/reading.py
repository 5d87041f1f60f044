"""What a handler reads of the steps before its task is part of its input."""

import hashlib

from taskmill.engine.undo import acts, owed
from taskmill.engine.work import room
from taskmill.model.runs import AnyRun, GroupRun, TaskId, TaskRun
from taskmill.stack import Stack
from taskmill.store import cache, items, jobs, keys, payloads, tasks
from taskmill.values import jsontext


def reader(task: TaskRun) -> str | None:
    """The step, in this job or an earlier one, whose parents the work may last have read."""
    if task.step.after and owed.has_run(task) and acts.may_have_read_parents(task):
        return str(task.id.of_step)
    return task.lineage.key and task.lineage.key.reader


def differs(stack: Stack, run: AnyRun, reader: str | None) -> bool:
    """Whether `run`, whose turn has come, would read something else than that step did."""
    if (id := TaskId.parse(reader or "")) is None:
        return False

    def compare() -> tuple[bool, int]:
        if (old := tasks.get(stack, id)) is None:
            return True, 0
        if max(payloads.size(it.step.after) for it in (old, run)) > keys.PAGE:
            room.need(stack)
        then, now = ({it.step.name: it for it in tasks.parents(stack, of)} for of in (old, run))
        is_next = jobs.fixed_facts(stack, run.job_ref).retry.of == id.job_ref
        return then.keys() != now.keys() or any(
            _seen(stack, it) != _seen(stack, then[name])
            for name, it in now.items()
            if not (it.is_kept and is_next)
        ), 0

    return cache.load_once(stack, (run.id.of_step, id), bool, compare)


def _seen(stack: Stack, step: AnyRun) -> bytes:
    """A digest. It leaves out errors' messages, which often differ for the same failure."""
    size = (step.size or 0) if isinstance(step, GroupRun) else 0
    is_listed = tasks.has_result(step) and tasks.lists_results(step)
    is_large = is_listed or size > keys.PAGE or payloads.size(step.result) > payloads.SMALL_BYTES
    if is_large:
        room.need(stack)
    failed = items.every_failed(stack, step) if isinstance(step, GroupRun) else ()
    errors = [(it.id.item, it.error.code, it.error.type) for it in (step, *failed) if it.error]
    seen = hashlib.sha256(repr(errors).encode())
    if is_listed and isinstance(step, GroupRun):
        for text in items.results(stack, step):
            seen.update(in_order(text) + b"\n")
    elif tasks.has_result(step) and step.result != payloads.UNJOINED:
        seen.update(in_order(payloads.load(stack, step.job_ref, step.result)))
    return seen.digest()


def in_order(text: bytes) -> bytes:
    """The same for equal values, whatever the order of their fields."""
    is_sorted = b"{" in text and len(text) <= payloads.SMALL_BYTES
    return jsontext.dump(jsontext.read(text), sort_keys=True) if is_sorted else text
