"""Finding a job's tasks, and their inputs and results."""

from collections.abc import Iterable, Sequence
from typing import TypeGuard, cast

from taskmill.model.base import Status
from taskmill.model.flow import Undone
from taskmill.model.jobs import JobRow
from taskmill.model.places import Item
from taskmill.model.runs import AnyRun, GroupRun, Run, TaskId, TaskRun
from taskmill.protocol import idempotency_key
from taskmill.stack import Stack
from taskmill.store import flows, handed, items, keys, payloads, records, upgrade
from taskmill.values.slices import merged


def get(stack: Stack, id: TaskId) -> AnyRun | None:
    return cast("AnyRun | None", records.get(stack, Run, keys.task(id)))


def get_task(stack: Stack, id: str | TaskId) -> TaskRun | None:
    parsed = TaskId.parse(id) if isinstance(id, str) else id
    return None if parsed is None else records.get(stack, TaskRun, keys.task(parsed))


def get_steps(stack: Stack, job_ref: str, ordinals: Iterable[int]) -> list[AnyRun]:
    wanted = [keys.task(TaskId(job_ref, ordinal)) for ordinal in ordinals]
    return cast("list[AnyRun]", records.get_many(stack, Run, wanted))


def shown(stack: Stack, id: TaskId) -> AnyRun | None:
    """The step or item as readers see it. An item that has not started has no row."""
    return get(stack, id) if id.item is None else items.get(stack, id)


def shown_index(stack: Stack, task: TaskRun) -> int | None:
    """The index that its handler is told. An undo has that of the item or round that it undoes."""
    if isinstance(task.place, Item) and task.step.flow and flows.of(stack, task).undone:
        return int(payloads.load(stack, task.job_ref, task.step.input))
    return task.index


def undone_by(stack: Stack, task: TaskRun, undone: Undone) -> TaskRun | None:
    """The task that a task of an undo job stands for."""
    found = shown(stack, TaskId(undone.job_ref, undone.ordinal, shown_index(stack, task)))
    return found if isinstance(found, TaskRun) else None


def step_page(stack: Stack, job_ref: str, first: int, steps: int) -> list[AnyRun]:
    """The steps from ordinal `first` to the end of its page."""
    key = keys.task(TaskId(job_ref, first))
    found = records.readable(stack, Run, stack.rows.range(key.pk, start=key.sk, limit=keys.PAGE))
    return cast("list[AnyRun]", [step for step in found if step.ordinal < steps])


def every_step(stack: Stack, job: JobRow) -> list[AnyRun]:
    """Those that can be read."""
    firsts = range(0, job.outline.steps, keys.PAGE)
    pages = stack.each(lambda first: step_page(stack, job.ref, first, job.outline.steps), firsts)
    return [step for page in pages for step in page]


def before(stack: Stack, job_ref: str, steps: Sequence[Run]) -> list[list[int]]:
    """The ordinals that each step is after."""
    stored = payloads.load_lists(stack, job_ref, [step.step.after for step in steps], int)
    return list(map(upgrade.parents, stored))


def parents(stack: Stack, step: Run) -> list[AnyRun]:
    [ordinals] = before(stack, step.job_ref, [step])
    found = get_steps(stack, step.job_ref, ordinals)
    if len(found) < len(ordinals):
        raise records.Unreadable(f"A step before {step.id} cannot be read.")
    return found


def read_input(stack: Stack, step: AnyRun) -> tuple[bytes, str]:
    """The input as the handler gets it, and the task's idempotency key."""
    own = payloads.load(stack, step.job_ref, step.input)
    if isinstance(step, GroupRun):
        return own, ""
    shared = payloads.text(stack, step.job_ref, step.shared).data
    return merged(shared, own), key_of(stack, step)


def key_of(stack: Stack, task: TaskRun) -> str:
    """Its idempotency key. For an item of a chunk, `task` must have its input."""
    if task.lineage.key is not None:
        return task.lineage.key.key
    if task.index is None:
        return idempotency_key(task.key_stem, "")
    # The handler derives the same key from its envelope's `input`, which is the holder's.
    holder = handed.holder(stack, task)
    own = payloads.load(stack, holder.job_ref, holder.input)
    return idempotency_key(task.key_stem, own.decode())


def is_batch(step: AnyRun) -> TypeGuard[GroupRun]:
    return isinstance(step, GroupRun) and not step.is_loop


def lists_results(step: AnyRun) -> TypeGuard[GroupRun]:
    """A batch's result is the list of its items', unless it writes those to S3. Any other run
    holds its own."""
    return is_batch(step) and step.batch.results_to is None


def has_result(step: AnyRun) -> bool:
    """A batch that ran has one even if it failed."""
    if is_batch(step) and step.status is Status.FAILURE:
        return (step.size if lists_results(step) else step.result) is not None
    return step.status is Status.SUCCESS


def read_result(stack: Stack, step: AnyRun) -> bytes:
    if lists_results(step):
        return b"[" + b",".join(items.results(stack, step)) + b"]"
    return payloads.load(stack, step.job_ref, step.result)


def result_within(stack: Stack, step: AnyRun, most_bytes: int) -> bytes | None:
    """The result, or None as soon as it is known to be larger."""
    if lists_results(step):
        return members_within(stack, step, most_bytes)
    return None if payloads.size(step.result) > most_bytes else read_result(stack, step)


def members_within(stack: Stack, step: GroupRun, most_bytes: int) -> bytes | None:
    """The list of its items' or rounds' results, or None as soon as that is known to be larger."""
    texts = []
    for found in items.pages(stack, step):
        if (most_bytes := most_bytes - sum(payloads.size(it.result) + 1 for it in found)) <= 0:
            return None
        texts.append(b",".join(items.results_of(stack, found)))
    return b"[%s]" % b",".join(texts)


def holds_result(run: AnyRun) -> bool:
    """Whether it has a result on its own row, as a task and a loop do."""
    return has_result(run) and not lists_results(run)
