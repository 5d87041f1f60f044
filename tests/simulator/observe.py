"""From the product's rows and events to plain observations. No other module knows their shape.

An observation holds only what the API shows of a job or a task, and who holds which slot. The
product's own bookkeeping stays out, so that no check can come to trust it.
"""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from taskmill.model.base import Status
from taskmill.model.jobs import JobRow
from taskmill.model.limits import Slot as SlotRow
from taskmill.model.runs import GroupRun, Run, TaskId
from taskmill.model.schedules import SCHEDULE_LABEL, Schedule
from taskmill.model.states import Queued
from taskmill.store import chunks as chunk_store
from taskmill.store import flows, keys, payloads, records, tasks
from taskmill.store import items as item_store


@dataclass(slots=True)
class Job:
    id: str
    ref: str
    """Unlike its id, never used again."""
    name: str
    retry_of: str | None
    schedule: str | None
    scheduled_for: int | None
    run_at: int
    replaced_by: str | None
    parent_task: str | None
    undoes: str | None
    """Of an undo job, whose tasks the API shows as each task's `undo`: the job that it undoes."""
    labels: dict
    status: Status
    is_stopped: bool
    code: str | None
    counts: dict | None
    """Of tasks by status, once it has ended."""
    total: int
    created_at: int
    finished_at: int | None
    _record: JobRow = field(compare=False, repr=False)


@dataclass(slots=True)
class Task:
    """A step, an item of a batch, a round of a loop, or the delivery of a job's webhook.

    A chunk is observed as one too, since limits and lanes count it. Its index is its number.
    """

    id: str
    job_ref: str
    step: str
    index: int | None
    type: str
    is_webhook: bool
    is_batch: bool
    """Or a loop."""
    is_chunk: bool
    is_in_chunk: bool
    size: int | None
    """A batch's, once its items are known."""
    has_turn: bool
    """It no longer waits for the steps before it, its job's time or room in its batch."""
    is_queued: bool
    """It waits for its type's concurrency, rate or pause."""
    status: Status
    code: str | None
    error_type: str | None
    message: str | None
    priority: int
    attempt: int
    child: str | None
    is_kept: bool
    """It ended in the job that this one retries."""
    finished_at: int | None
    slots: tuple
    """The key and the token of each that it holds."""
    _record: Run = field(compare=False, repr=False)

    @property
    def written_at(self):
        return self._record.updated_at

    @property
    def is_indexed(self):
        return self._record.due is not None

    @property
    def waits_for_child(self):
        return self.status is Status.PROGRESS and self.child is not None

    @property
    def is_running(self):
        return self.status is Status.PROGRESS and self.child is None


class Slot(NamedTuple):
    task_id: str | None
    token: str


class Firing(NamedTuple):
    schedule: str
    time: int


class Waiting(NamedTuple):
    """A schedule that is not firing at the clock's word just now."""

    schedule: str
    overlaps: int
    is_paused: bool
    last_job_id: str | None


def row(row):
    """What a row says, or None if it is of no concern to the checks."""
    match record := records.from_row(row) if row and row.body else None:
        case JobRow():
            return _job(record)
        case Run():
            return _task(record)
        case SlotRow():
            return Slot(record.task_id, record.token)
        case Schedule() if record.firing:
            return Firing(record.name, record.firing)
        case Schedule():
            skips = record.skipped.get("overlap")
            overlaps = skips.count if skips else 0
            return Waiting(record.name, overlaps, record.paused, record.last_job_id)
    return None


def _job(job):
    counts = job.counts and {
        Status.SUCCESS: job.counts.succeeded,
        Status.FAILURE: job.counts.failed,
        Status.CANCELLED: job.counts.cancelled,
        Status.SKIPPED: job.counts.skipped,
    }
    return Job(
        id=job.id,
        ref=job.ref,
        name=job.options.name,
        retry_of=job.retry.of,
        schedule=job.options.labels.get(SCHEDULE_LABEL),
        scheduled_for=job.options.scheduled_for,
        run_at=job.options.run_at,
        replaced_by=job.replaced_by,
        parent_task=None if job.tree.undoes else job.tree.parent,
        undoes=job.tree.undoes,
        labels=job.options.labels,
        status=job.status,
        is_stopped=bool(job.stop),
        code=job.error.code if job.error and job.status.final else None,
        counts=counts,
        total=job.outline.total + (job.counts.extra if job.counts else 0),
        created_at=job.created_at,
        finished_at=job.finished_at,
        _record=job,
    )


def _task(node):
    is_batch = isinstance(node, GroupRun)
    holds = () if is_batch else node.slots
    return Task(
        id=str(node.id),
        job_ref=node.job_ref,
        step=node.step.name,
        index=None if is_batch else node.index,
        type=node.step.type,
        is_webhook=not is_batch and node.is_webhook,
        is_batch=is_batch,
        is_chunk=not is_batch and node.chunk is not None,
        is_in_chunk=not is_batch and node.is_in_chunk,
        size=node.size if is_batch else None,
        has_turn=not node.is_blocked,
        is_queued=isinstance(node.state, Queued) and not node.state.limit.key_digest,
        status=node.status,
        code=node.error and node.error.code,
        error_type=node.error and node.error.type,
        priority=node.step.priority,
        child=None if is_batch else node.child and node.child.id,
        is_kept=node.is_kept,
        message=node.error and node.error.message,
        attempt=0 if is_batch else node.attempt,
        finished_at=node.finished_at,
        slots=tuple((keys.slot(hold.limit, hold.number), hold.token) for hold in holds),
        _record=node,
    )


def result(stack, task):
    return json.loads(tasks.read_result(stack, task._record))


def job_result(stack, job):
    return json.loads(payloads.load(stack, job.ref, job._record.result))


def undone_index(stack, task):
    """The index of the item or round that a task of an undo job stands for."""
    if task.index is None:
        return None
    return int(payloads.load(stack, task.job_ref, task._record.step.input))


def undone_job(stack, task):
    """The reference of the job whose task it undoes, which may be earlier than the undone job."""
    return flows.of(stack, task._record).undone.job_ref


def reports_a_result(row):
    return bool(row and row.report and "result" in json.loads(row.report))


def items(stack, batch):
    """As the product shows them, whether or not each has a row."""
    if batch._record.is_loop:
        return [_task(round) for round in item_store.every_stored(stack, batch._record)]
    return [_task(item) for page in item_store.pages(stack, batch._record) for item in page]


def items_in(stack, chunk):
    return [_task(item) for item in chunk_store.items(stack, chunk._record)]


def dispatched(event):
    """The task's id and the attempt that an event hands to a handler; None for any other event."""
    if about := event.get("taskmill"):
        return about["task_id"], about["attempt"]
    if "claim" in event:
        number = event.get("items") and int(event["row"][0].rpartition(".c")[2]) * keys.PAGE
        is_chunk = number is not None
        chunk = is_chunk and TaskId.parse(event["id"])._replace(
            item=number + int(event["row"][1]), is_chunk=True
        )
        return str(chunk or event["id"]), event["attempt"]
    return None


class Summary(NamedTuple):
    """A row in a trace, which is only for people: formatted only if the trace is shown."""

    row: object

    def __str__(self):
        record = records.from_row(self.row)
        names = "state phase stop pause attempt place slots spent task_id firing child lineage tree"
        shown = [f"{it}={value}" for it in names.split() if (value := getattr(record, it, None))]
        shown = [re.sub(r"\w+=(None|False|0|''|\(\))(, |(?=\)))", "", it)[:300] for it in shown]
        if chunk := getattr(record, "chunk", None):
            shown.append(f"taken={[it.items for it in chunk.taken]} open={chunk.open}")
        name = getattr(record, "id", None) or getattr(record, "limit", "")
        return f"{type(record).__name__} {name} {' '.join(shown)} indexed={record.due is not None}"
